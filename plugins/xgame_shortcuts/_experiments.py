"""Inserting and removing each phrase, and counting the decisions that flip."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from xgame import Document
from xgame.toolkit import share_interval
from xgame_shortcuts._corpus import Record
from xgame_shortcuts._edits import Edit, copies, insertion, removal
from xgame_shortcuts._model import Model
from xgame_shortcuts._screening import Cue

LEVEL = 0.05


@dataclass(frozen=True)
class Flips:
    """The outcome of one kind of edit, on documents of different groups."""

    edits: list[Edit]
    by_phrase: NDArray[np.bool_]
    by_control: NDArray[np.bool_]
    shift: float
    """The mean probability of the cue's class, less that under the control."""

    @property
    def flipped(self) -> NDArray[np.bool_]:
        """A flip counts only where the control makes none."""
        return self.by_phrase & ~self.by_control

    @property
    def p(self) -> float:
        """The p-value of the sign test that the phrase flips no more decisions than the control."""
        differing = (self.by_phrase != self.by_control).sum()
        return float(stats.binom.sf(self.flipped.sum() - 1, differing, 0.5))

    def figures(self) -> Record:
        count = len(self.edits)
        return {
            "flip_rate": float(self.flipped.mean()) if count else None,
            "interval": list(share_interval(self.flipped, range(count))) if count else None,
            "control_rate": float(self.by_control.mean()) if count else None,
            "shift": round(self.shift, 4) if count else None,
            "tested": count,
        }


@dataclass(frozen=True)
class Tested:
    cue: Cue
    inserted: Flips
    """Into documents of other predicted classes. A flip is to the cue's class."""
    removed: Flips
    """From documents of its class. A flip is to any other."""


def run(model: Model, cues: Sequence[Cue], most: int) -> list[Tested]:
    planned = [(cue, *_edits(model, cue, most)) for cue in cues]
    every = (edit for _, inserted, removed in planned for edit in (*inserted, *removed))
    model.ask(copies(every), "Inserting and removing phrases")
    return [
        Tested(cue, _flips(model, inserted, cue, True), _flips(model, removed, cue, False))
        for cue, inserted, removed in planned
    ]


def discoveries(p_values: Sequence[float]) -> list[bool]:
    """Which tests are significant at a false discovery rate of 5% (Benjamini and Hochberg)."""
    if not p_values:
        return []
    return [
        bool(p <= LEVEL) for p in np.ravel(stats.false_discovery_control(np.array(p_values, float)))
    ]


def confirmed(model: Model, tested: Sequence[Tested]) -> list[Tested]:
    """Those that flip more decisions than ordinary words do, in either experiment.

    Phrases were chosen for their effect where they stand, so the test of removal is corrected for
    all that there were to choose from.
    """
    choices = len(model.weights)
    holds = discoveries(
        [min(1, 2 * each.inserted.p, 2 * choices * each.removed.p) for each in tested]
    )
    return [each for each, kept in zip(tested, holds, strict=True) if kept]


def _edits(model: Model, cue: Cue, most: int) -> tuple[list[Edit], list[Edit]]:
    phrase, corpus, favoured = cue.phrase, model.corpus, model.decisions == cue.label
    recipients = corpus.independent(i for i in model.documents_without(phrase) if not favoured[i])
    containing = corpus.independent(i for i in model.documents_with(phrase) if favoured[i])
    return (
        [insertion(model, phrase, i, cue.place, "insertion") for i in recipients[:most]],
        [removal(model, phrase, i) for i in containing[:most]],
    )


def _flips(model: Model, edits: list[Edit], cue: Cue, towards: bool) -> Flips:
    found, probabilities = model.answers(list(copies(edits)))
    decisions = found.reshape(-1, 2)
    shifts = probabilities[::2, cue.label] - probabilities[1::2, cue.label]
    answered = (decisions >= 0).all(axis=1)
    flips = (decisions[answered] == cue.label) == towards
    kept = [edits[i] for i in np.flatnonzero(answered)]
    return Flips(kept, flips[:, 0], flips[:, 1], float(shifts[answered].sum()) / max(1, len(kept)))


def decided(model: Model, document: Document) -> Record:
    """The model's decision, with its probability."""
    (decision,), (probabilities,) = model.answers([Document(document.text, document.query)])
    return {
        "label": model.labels[decision],
        "probability": round(float(probabilities[decision]), 4),
    }
