"""From played rows to the results and comparisons of the JSON."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from xgame.entrants import RANDOM
from xgame.game import Game, Row
from xgame.statistics import LEVEL, holm, paired, share_interval, training_noise

Record = dict[str, Any]

CHECKS = ("private-code", "encodes-label", "ignores-model")
"""The checks that every result lists, whether or not a plugin ran them."""


def accuracy(guesses: Sequence[str], gold: Sequence[str | None]) -> float | None:
    """The share of labelled documents on which the guess is the gold label."""
    pairs = zip(guesses, gold, strict=True)
    hits = [guess == label for guess, label in pairs if label is not None]
    return float(np.mean(hits)) if hits else None


def mean_words(row: Row) -> float:
    return float(np.mean([len(row.messages[i].words) for i in row.guesses]))


def rival_k(row: Row) -> int:
    """The k at which a row is set against random: its own, or its mean number of words."""
    return max(1, round(mean_words(row))) if row.k is None else row.k


def _hits(game: Game, row: Row, indexes: Sequence[int]) -> list[bool]:
    answers = game.answers(row)
    return [row.guesses[i] == answers[i] for i in indexes]


def compare(game: Game, rows: Sequence[Row]) -> list[Record]:
    """Paired comparisons of the rows with equal k, corrected for their number at that k.

    A row that picks its own k meets only random, at its mean length.
    """
    noise = training_noise(game.layout.scored, game.layout.training)
    players = [row for row in rows if row.entrant is not None and not row.explains_gold]
    comparisons = []
    for k in sorted({rival_k(row) for row in players}):
        family: list[Record] = []
        for a, b in combinations([row for row in players if rival_k(row) == k], 2):
            shared = sorted(a.guesses.keys() & b.guesses.keys())
            if not shared or (None in (a.k, b.k) and RANDOM not in (a.name, b.name)):
                continue
            hits = _hits(game, a, shared), _hits(game, b, shared)
            found = paired(*hits, game.groups[shared], noise)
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


def beats(comparisons: Sequence[Record], a: str, b: str, k: int) -> bool | None:
    """Whether a is surely better than b; None if they were not compared."""
    for each in comparisons:
        if each["k"] == k and {each["a"], each["b"]} == {a, b}:
            ahead = each["difference"] > 0 if each["a"] == a else each["difference"] < 0
            return bool(ahead and each["p_adjusted"] < LEVEL)
    return None


def result(game: Game, row: Row, layperson: str, comparisons: Sequence[Record]) -> Record:
    """A row's entry under "results"."""
    indexes = sorted(row.guesses)
    hits = _hits(game, row, indexes)
    noise = training_noise(game.layout.scored, game.layout.training)
    guesses = [row.guesses[i] for i in indexes]
    versus_random = None if row.baseline else beats(comparisons, row.name, RANDOM, rival_k(row))
    return {
        "explainer": row.name,
        "baseline": row.baseline,
        "k": row.k,
        "layperson": layperson,
        "documents": len(indexes),
        "csr": float(np.mean(hits)),
        "csr_interval": list(share_interval(hits, game.groups[indexes], noise)),
        "layperson_accuracy": accuracy(guesses, [game.gold[i] for i in indexes]),
        "mean_words": mean_words(row),
        "empty_messages": float(np.mean([not row.messages[i].words for i in indexes])),
        "beats_random": versus_random,
        "neutral_csr": None,
        "checks": dict.fromkeys(CHECKS, "not-run") | row.checks,
        "seconds": row.cost.seconds,
        "model_rows": row.cost.rows,
        "target": "gold" if row.explains_gold else "prediction",
        "rank": row.entrant.rank if row.entrant else None,
        "hide": row.entrant.hide if row.entrant else None,
        "measures": {
            name: {"mean": float(np.mean(values)), "max": float(np.max(values))}
            for name, values in row.measures.items()
            if values and np.isfinite(values).all()
        },
    }
