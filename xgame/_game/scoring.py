"""From the played rows of a classifier's game to their records."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from xgame._base.protocols import Record
from xgame._game.game import Game
from xgame._game.rows import Row
from xgame._results.comparing import Tally, judge
from xgame._results.statistics import balanced_share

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


def score(game: Game, rows: Sequence[Row], layperson: str) -> tuple[list[Record], list[Record]]:
    """The "results" and the "comparisons"."""
    results, comparisons = judge(
        [_tally(game, r) for r in rows], game.groups, game.noise, layperson
    )
    return [_completed(game, *pair) for pair in zip(rows, results, strict=True)], comparisons


def _tally(game: Game, row: Row) -> Tally:
    hits = dict(zip(row.guesses, game.hits(row, list(row.guesses)).tolist(), strict=True))
    compared = row.entrant is not None and not row.explains_gold
    return Tally(row.name, row.k, row.baseline, row.mean_words, hits, compared)


def _completed(game: Game, row: Row, found: Record) -> Record:
    indexes, answers = sorted(row.guesses), game.answers(row)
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
