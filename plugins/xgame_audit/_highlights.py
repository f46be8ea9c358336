"""Agreement with the words that people marked, as in ERASER (DeYoung et al. 2020)."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import auc, precision_recall_curve

from xgame import Trial, notice
from xgame_audit._shares import WithCurve, word_sets


def _marked(trial: Trial, place: int) -> NDArray[np.bool_]:
    spans = trial.spans[place]
    marked = np.zeros(len(spans), dtype=bool)
    for start, end in trial.documents[place].highlights or ():
        marked |= (spans[:, 0] < end) & (start < spans[:, 1])
    if (marked & ~trial.hideable[place]).any() and trial.unit == "word":
        notice(
            "Marked words that are a decision's own can never be picked, so plausibility leaves "
            "those decisions out. To credit the sentence that holds them, use --unit sentence."
        )
        return marked & False
    return marked & trial.hideable[place]


class Plausibility(WithCurve):
    """Token F1 with the marked words, on the documents that have some."""

    needs = ("highlights",)

    def _fill(self, table: NDArray[np.float64], trial: Trial) -> None:
        for place in range(len(table)):
            if (marked := _marked(trial, place)).any():
                sets = word_sets(trial, place)
                table[place] = 2 * (sets & marked).sum(axis=1) / (sets.sum(axis=1) + marked.sum())


def measure(trial: Trial) -> dict[str, Any] | None:
    """Token F1, IOU F1 and AUPRC, on the documents in which a word that the model saw is marked."""
    words, runs, areas = [], [], []
    for place in range(len(trial.documents)):
        if not (marked := _marked(trial, place)).any():
            continue
        picked, gold = set(trial.picks[place]), set(np.flatnonzero(marked).tolist())
        words.append((len(picked & gold), len(picked), len(gold)))
        own, theirs = _runs(picked), _runs(gold)
        hits = sum(any(2 * len(a & b) >= len(a | b) for b in theirs) for a in own)
        runs.append((hits / max(1, len(own)), hits / len(theirs)))
        precision, recall, _ = precision_recall_curve(marked, trial.weights[place])
        areas.append(auc(recall, precision))
    if not words:
        return None
    shared, sent, wanted = np.array(words).T
    precision, recall = np.mean(runs, axis=0)
    return {
        "token_f1": np.mean(2 * shared / (sent + wanted)),
        "token_f1_micro": 2 * shared.sum() / (sent + wanted).sum(),
        "iou_f1": 2 * precision * recall / (precision + recall) if precision else 0.0,
        "auprc": np.mean(areas),
        "documents": len(words),
    }


def _runs(positions: Iterable[int]) -> list[set[int]]:
    """The spans of neighbouring positions."""
    grouped = groupby(enumerate(sorted(positions)), lambda pair: pair[1] - pair[0])
    return [{position for _, position in run} for _, run in grouped]
