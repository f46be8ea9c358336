"""From the values of a metric to its means, intervals and paired tests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from xgame._base.protocols import NO_WORDS, RANDOM
from xgame._base.units import K
from xgame._plugins.registry import registry
from xgame._results.statistics import LEVEL, holm, mean_interval, paired
from xgame._results.types import Comparison, Result


def rival_k(k: K | None, mean_words: float) -> K:
    """The k at which a row is set against random: its own, or its mean number of words."""
    return max(1, round(mean_words)) if k is None else k


@dataclass(frozen=True)
class Tally:
    """How one row of the table did."""

    name: str
    """The explainer's name."""
    k: K | None
    """None if it picks its own number of words."""
    baseline: bool
    """Whether the row is a baseline, such as ``random``."""
    mean_words: float
    """The mean number of words in a message."""
    hits: Mapping[int, float]
    """Whether the layperson was right, or a metric's value, by the index of the decision."""
    compared: bool = True
    """Whether it enters the comparisons. The baseline no-words then meets the rows of every k."""
    random_hits: Mapping[int, float] | None = None
    """If given, these stand for random's when it is set against that."""

    @property
    def rival_k(self) -> K:
        """The k at which it is set against random."""
        return rival_k(self.k, self.mean_words)


def judge(
    tallies: Sequence[Tally], groups: NDArray[np.intp], noise: float, layperson: str | None
) -> tuple[list[Result], list[Comparison]]:
    """The "results", with every key, and the "comparisons". The caller fills in what else it knows.

    ``groups`` has a number for each decision; those of one group are not independent. ``noise`` is
    the factor on each variance.
    """
    comparisons = compare([each for each in tallies if each.compared], groups, noise)
    return [_result(each, groups, noise, layperson, comparisons) for each in tallies], comparisons


def compare(
    tallies: Sequence[Tally], groups: NDArray[np.intp], noise: float, continuous: bool = False
) -> list[Comparison]:
    """Paired comparisons of the rows with equal k, corrected for their number at that k.

    A row that picks its own k meets only random and no-words, at its mean length.
    """
    comparisons: list[Comparison] = []
    for k in sorted({each.rival_k for each in tallies if each.name != NO_WORDS}):
        family: list[Comparison] = []
        for a, b in combinations([t for t in tallies if t.rival_k == k or t.name == NO_WORDS], 2):
            shared = sorted(a.hits.keys() & b.hits.keys())
            if not shared or (None in (a.k, b.k) and not {a.name, b.name} & {RANDOM, NO_WORDS}):
                continue
            rival = a.random_hits if b.name == RANDOM and a.random_hits else b.hits
            hits = ([each[i] for i in shared] for each in (a.hits, rival))
            found = paired(next(hits), next(hits), groups[shared], noise, continuous)
            family.append(
                Comparison(
                    a=a.name,
                    b=b.name,
                    k=k,
                    difference=found.mean,
                    interval=list(found.interval),
                    p=found.p,
                    p_adjusted=found.p,
                )
            )
        for each, p in zip(family, holm([each["p"] for each in family]), strict=True):
            comparisons.append(each | {"p_adjusted": p})
    return comparisons


def _result(
    tally: Tally,
    groups: NDArray[np.intp],
    noise: float,
    layperson: str | None,
    pairs: Sequence[Comparison],
) -> Result:
    indexes = sorted(tally.hits)
    hits = [tally.hits[i] for i in indexes]

    def ahead_of(baseline: str) -> bool | None:
        return None if tally.baseline else beats(pairs, tally.name, baseline, tally.rival_k)

    return {
        "explainer": tally.name,
        "baseline": tally.baseline,
        "k": tally.k,
        "layperson": layperson,
        "documents": len(indexes),
        "csr": float(np.mean(hits)) if hits else None,
        "csr_interval": list(mean_interval(hits, groups[indexes], noise)) if hits else None,
        "balanced_csr": None,
        "layperson_accuracy": None,
        "mean_words": tally.mean_words,
        "mean_units": tally.mean_words,
        "random_csr_at_length": fmean(tally.random_hits.values()) if tally.random_hits else None,
        "empty_messages": None,
        "beats_random": ahead_of(RANDOM),
        "beats_no_words": ahead_of(NO_WORDS),
        "neutral_csr": None,
        "checks": dict.fromkeys(registry().names("checks"), "not-run"),
        "metrics": {},
        "findings": {},
        "audit": {},
        "seconds": 0.0,
        "model_rows": None,
        "passes": None,
        "target": "prediction",
        "rank": None,
        "argues": False,
        "options": {},
        "hide": None,
        "measures": {},
    }


def comparison(comparisons: Sequence[Comparison], a: str, b: str, k: K) -> Comparison | None:
    """The comparison of two rows, in whichever order it stands."""
    return next((c for c in comparisons if c["k"] == k and {c["a"], c["b"]} == {a, b}), None)


def beats(comparisons: Sequence[Comparison], a: str, b: str, k: K) -> bool | None:
    """Whether a is significantly better than b; None if they were not compared."""
    if (pair := comparison(comparisons, a, b, k)) is None:
        return None
    ahead = pair["difference"] > 0 if pair["a"] == a else pair["difference"] < 0
    return bool(ahead and pair["p_adjusted"] < LEVEL)
