"""From played rows to the results and comparisons of the JSON."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from xgame.entrants import RANDOM
from xgame.game import Game, Row
from xgame.statistics import LEVEL, balanced_share, holm, paired, share_interval

Record = dict[str, Any]

CHECKS = ("private-code", "encodes-label", "ignores-model")
"""The checks that every result lists, whether or not a plugin ran them."""

SKEW = 0.15
"""Predictions are skewed if their commonest class has this much more than an even share."""


def prediction_counts(game: Game) -> Record:
    counts = Counter(game.predictions[: game.layout.scored])
    return {
        "predictions": {label: counts[label] for label in game.work.model.labels},
        "skewed": max(counts.values()) / counts.total() >= 1 / len(counts) + SKEW,
    }


def accuracy(guesses: Sequence[str], gold: Sequence[str | None]) -> float | None:
    """The share of labelled documents on which the guess is the gold label."""
    pairs = zip(guesses, gold, strict=True)
    hits = [guess == label for guess, label in pairs if label is not None]
    return float(np.mean(hits)) if hits else None


def compare(game: Game, rows: Sequence[Row]) -> list[Record]:
    """Paired comparisons of the rows with equal k, corrected for their number at that k.

    A row that picks its own k meets only random, at its mean length.
    """
    players = [row for row in rows if row.entrant is not None and not row.explains_gold]
    comparisons = []
    for k in sorted({row.rival_k for row in players}):
        family: list[Record] = []
        for a, b in combinations([row for row in players if row.rival_k == k], 2):
            shared = sorted(a.guesses.keys() & b.guesses.keys())
            if not shared or (None in (a.k, b.k) and RANDOM not in (a.name, b.name)):
                continue
            hits = game.hits(a, shared), game.hits(b, shared)
            found = paired(*hits, game.groups[shared], game.noise)
            family.append(
                {
                    "a": a.name,
                    "b": b.name,
                    "k": k,
                    "difference": found.mean,
                    "interval": list(found.interval),
                    "p": found.p,
                }
            )
        adjusted = holm([each["p"] for each in family])
        comparisons += [each | {"p_adjusted": p} for each, p in zip(family, adjusted, strict=True)]
    return comparisons


def comparison(comparisons: Sequence[Record], a: str, b: str, k: int) -> Record | None:
    """The comparison of two rows, in whichever order it stands."""
    return next((c for c in comparisons if c["k"] == k and {c["a"], c["b"]} == {a, b}), None)


def beats(comparisons: Sequence[Record], a: str, b: str, k: int) -> bool | None:
    """Whether a is surely better than b; None if they were not compared."""
    if (pair := comparison(comparisons, a, b, k)) is None:
        return None
    ahead = pair["difference"] > 0 if pair["a"] == a else pair["difference"] < 0
    return bool(ahead and pair["p_adjusted"] < LEVEL)


def result(game: Game, row: Row, layperson: str, comparisons: Sequence[Record]) -> Record:
    """A row's entry under "results"."""
    indexes = sorted(row.guesses)
    hits = game.hits(row, indexes)
    guesses, answers = [row.guesses[i] for i in indexes], game.answers(row)
    versus_random = None if row.baseline else beats(comparisons, row.name, RANDOM, row.rival_k)
    return {
        "explainer": row.name,
        "baseline": row.baseline,
        "k": row.k,
        "layperson": layperson,
        "documents": len(indexes),
        "csr": float(np.mean(hits)),
        "csr_interval": list(share_interval(hits, game.groups[indexes], game.noise)),
        "balanced_csr": balanced_share(hits, [str(answers[i]) for i in indexes]),
        "layperson_accuracy": accuracy(guesses, [game.gold[i] for i in indexes]),
        "mean_words": row.mean_words,
        "empty_messages": float(np.mean([not row.messages[i].words for i in indexes])),
        "beats_random": versus_random,
        "neutral_csr": float(np.mean(game.hits(row, indexes, True))) if row.neutral else None,
        "checks": dict.fromkeys(CHECKS, "not-run") | row.checks,
        "findings": row.findings,
        "audit": row.audit,
        "seconds": row.cost.seconds,
        "model_rows": round(row.cost.rows),
        "target": "gold" if row.explains_gold else "prediction",
        "rank": row.entrant.rank if row.entrant else None,
        "argues": row.entrant is not None and row.entrant.argues,
        "options": row.entrant.options if row.entrant else {},
        "hide": row.entrant.hide if row.entrant else None,
        "measures": {
            name: {"mean": math.fsum(values) / len(values), "max": float(np.max(values))}
            for name, values in row.measures.items()
            if values and np.isfinite(values).all()
        },
    }
