"""From the played rows of a classifier's game to their records."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from xgame.comparing import Judge, Tally
from xgame.game import Game, Row
from xgame.statistics import balanced_share

Record = dict[str, Any]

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


def _tally(game: Game, row: Row) -> Tally:
    hits = dict(zip(row.guesses, game.hits(row, list(row.guesses)).tolist(), strict=True))
    return Tally(row.name, row.k, row.baseline, row.mean_words, hits)


def compare(game: Game, rows: Sequence[Row]) -> list[Record]:
    players = [_tally(game, row) for row in rows if row.entrant and not row.explains_gold]
    return Judge(game.groups, game.noise).compare(players)


def result(game: Game, row: Row, layperson: str, comparisons: Sequence[Record]) -> Record:
    """A row's entry under "results"."""
    indexes, answers = sorted(row.guesses), game.answers(row)
    found = Judge(game.groups, game.noise).result(_tally(game, row), layperson, comparisons)
    return found | {
        "balanced_csr": balanced_share(game.hits(row, indexes), [str(answers[i]) for i in indexes]),
        "layperson_accuracy": accuracy(
            [row.guesses[i] for i in indexes], [game.gold[i] for i in indexes]
        ),
        "empty_messages": float(np.mean([not row.messages[i].words for i in indexes])),
        "neutral_csr": float(np.mean(game.hits(row, indexes, True))) if row.neutral else None,
        "checks": found["checks"] | row.checks,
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
