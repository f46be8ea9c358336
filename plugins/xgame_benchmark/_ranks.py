"""Each explainer's mean rank over the datasets, and those that it is tied with."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np

from xgame_benchmark._pooling import LEVEL, average
from xgame_benchmark._seeds import OF_A_LAYPERSON, Record, Seeds
from xgame_report.wording import lower_is_better

_ROUNDING = 1e-9


def ranks(blocks: Sequence[Seeds], table: Sequence[Record]) -> Iterator[Record]:
    """For each classifier, and then for all together, where "classifier" is None."""
    classifiers = list(dict.fromkeys(each.classifier for each in blocks))
    difference = cache(Seeds.difference)
    for scope in [*classifiers, *[None] * (len(classifiers) > 1)]:
        own = [row for row in table if scope in (row["classifier"], None)]
        for metric, k in dict.fromkeys((r["metric"], r["k"]) for r in own if not r["baseline"]):
            rows = [row for row in own if (row["metric"], row["k"]) == (metric, k)]
            places = {(row["classifier"], row["data"]) for row in rows}
            several_models = len({classifier for classifier, _ in places}) > 1
            if scope is None and (metric in OF_A_LAYPERSON or not several_models):
                continue
            used = [each for each in blocks if (each.classifier, each.data) in places]
            names = _rankable(rows, len(used))
            gaps = {
                pair: [difference(each, *pair, k, metric) for each in used]
                for pair in combinations(sorted(names), 2)
            }
            if gaps and all(map(all, gaps.values())):
                for found in _ranking(names, gaps, used, -1 if lower_is_better(metric) else 1):
                    yield {"classifier": scope, "metric": metric, "k": k, **found}


def _rankable(rows: Sequence[Record], blocks: int) -> list[str]:
    """Random words, and the explainers that can be ranked everywhere."""
    names = [
        row["explainer"]
        for row in rows
        if row["explainer"] == "random"
        or not (row["baseline"] or row["apart"] or row["failed_checks"])
    ]
    return [name for name in dict.fromkeys(names) if names.count(name) == blocks]


def _ranking(
    names: Sequence[str], gaps: dict[tuple[str, str], Any], blocks: Sequence[Seeds], sign: int
) -> list[Record]:
    """Ranks come from paired differences, since explainers may be scored on unequal samples."""
    rank, lead, tests = dict.fromkeys(names, 1.0), dict.fromkeys(names, 0.0), {}
    sources = dict.fromkeys(each.data for each in blocks)
    for (a, b), found in gaps.items():
        ahead = np.array([sign * each.mean for each in found])
        wins = float(np.mean(np.where(abs(ahead) < _ROUNDING, 0.5, ahead > 0)))
        rank[a], rank[b] = rank[a] + 1 - wins, rank[b] + wins
        lead[a], lead[b] = lead[a] + ahead.mean(), lead[b] - ahead.mean()
        placed = list(zip(blocks, found, strict=True))
        tests[a, b] = average([[x for block, x in placed if block.data == s] for s in sources])
    order = sorted(names, key=lambda name: (round(rank[name], 9), -round(lead[name], 9)))
    different = set()
    for done, (a, b) in enumerate(sorted(tests, key=lambda pair: tests[pair].p)):
        if tests[a, b].p * (len(tests) - done) >= LEVEL:  # Holm's correction.
            break
        if (sign * tests[a, b].mean > 0) == (order.index(a) < order.index(b)):
            different |= {(a, b), (b, a)}
    return [
        {
            "explainer": name,
            "mean_rank": rank[name],
            "rankings": len(blocks),
            "tied_with": [each for each in order if each != name and (name, each) not in different],
        }
        for name in order
    ]


def letters(ranking: Sequence[Record]) -> dict[str, str]:
    """By explainer, the letters that it shares with those that it is tied with."""
    names = [each["explainer"] for each in ranking]
    groups = {frozenset(names)}
    for first, second in combinations(ranking, 2):
        if (b := second["explainer"]) not in first["tied_with"]:
            pair = {first["explainer"], b}
            split = {group - {x} if pair <= group else group for group in groups for x in pair}
            groups = {group for group in split if not any(group < other for other in split)}
    tied = sorted(sorted(map(names.index, group)) for group in groups if len(group) > 1)
    return {
        name: "".join(_letter(n) for n, group in enumerate(tied) if place in group)
        for place, name in enumerate(names)
    }


def _letter(number: int) -> str:
    return chr(ord("a") + number % 26) + "'" * (number // 26)
