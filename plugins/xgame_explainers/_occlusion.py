"""Explainers that hide words and measure the change in the prediction's log-odds f."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from xgame import Batch, Selection, notice
from xgame.toolkit import limited
from xgame_explainers._gradients import InputTimesGradient
from xgame_explainers._options import at_least


@limited
@dataclass
class LeaveOneOut:
    """``f(text) - f(text without the word)``."""

    screen: int | None = None
    """Test only this many words: those with the largest |e . gradient|. The rest get 0."""

    reliable_signs = True

    def __post_init__(self) -> None:
        at_least(1, screen=self.screen)
        self.needs = [] if self.screen is None else ["gradients"]

    def explain(self, batch: Batch) -> Sequence[ArrayLike]:
        if self.screen is None:
            return _drops(batch, [np.ones(len(words), dtype=bool) for words in batch.words])
        orders = (
            np.argsort(-np.abs(s), kind="stable") for s in InputTimesGradient().explain(batch)
        )
        return _drops(batch, [np.argsort(order) < self.screen for order in orders])


def _drops(batch: Batch, wanted: Sequence[NDArray[np.bool_]]) -> list[NDArray[np.float64]]:
    """The drop in f when each wanted word is hidden alone; 0 for the other words."""
    masks = [_identity(len(e)) if e.all() else _identity(len(e))[e] for e in wanted]
    drops = [np.zeros(len(each)) for each in wanted]
    for i, without in enumerate(batch.log_odds_without(masks)):
        drops[i][wanted[i]] = batch.log_odds[i] - without
    return drops


def _identity(size: int) -> NDArray[np.bool_]:
    """The identity matrix as a strided view. A full one takes 400 MB for 20,000 words."""
    return sliding_window_view(np.arange(2 * size - 1) == size - 1, size)[::-1]


class InputReduction:
    """Feng et al. (2018): remove the least important word until the prediction would change.

    The words that are left are the message, so it picks its own k. Importance is leave-one-out,
    approximated as in the paper by embedding times gradient where there are gradients. The
    search is greedy, without the paper's beam.

    It needs a prediction that can change, so it explains neither a target nor another task.
    """

    needs = ("classes",)

    def explain(self, batch: Batch) -> list[Selection | None]:
        applies = [document.target is None for document in batch.documents]
        if not all(applies):
            notice("input-reduction explains only the model's own prediction, and not a target.")
        needs = ["gradients"] if batch.offers("gradients") else []
        hidden = [np.zeros(len(words), dtype=bool) for words in batch.words]
        active = [i for i, words in enumerate(batch.words) if len(words) > 1 and applies[i]]
        view = batch.select(active)
        while active:
            trials = [hidden[i].copy() for i in active]
            left = [~trial for trial in trials]
            importance = InputTimesGradient().explain(view) if needs else _drops(view, left)
            for trial, scores in zip(trials, importance, strict=True):
                trial[np.where(trial, np.inf, scores).argmin()] = True
            view = batch.select(active).without(trials, needs=needs)
            held = np.flatnonzero(view.predictions == batch.predictions[active]).tolist()
            for place in held:
                hidden[active[place]] = trials[place]
            going = [place for place in held if (~trials[place]).sum() > 1]
            active, view = [active[place] for place in going], view.select(going)
        return [
            Selection(np.flatnonzero(~gone).tolist()) if applied else None
            for gone, applied in zip(hidden, applies, strict=True)
        ]
