"""Captum's methods that take gradients at many points around the word embeddings."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from captum import attr
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from xgame import Batch, UsageError, notice
from xgame.toolkit import limited
from xgame_explainers import _adaptive
from xgame_explainers._options import at_least
from xgame_explainers._sampling import seeds
from xgame_torch import seeded

_POINTS = 32
"""How many points of the path Captum holds in memory at once."""
_LARGE_ERROR = 0.2


@dataclass
class FromBaseline:
    baseline: str = "pad"
    """What replaces every word at the start of the path: "pad", "mask" or "zero"."""

    @property
    def needs(self) -> list[str]:
        return ["differentiable"] + ["mask-token"] * (self.baseline == "mask")

    def __post_init__(self) -> None:
        if self.baseline not in ("pad", "mask", "zero"):
            raise UsageError(f"The baseline must be pad, mask or zero, not {self.baseline!r}.")


@limited
@dataclass
class IntegratedGradients(FromBaseline):
    """Sundararajan et al. (2017): ``(e - baseline) . mean gradient`` along the straight path.

    The scores should add up to ``f(e) - f(baseline)``. The gap is reported in log-odds as
    ``convergence_error``.
    """

    steps: int | None = None
    """A fixed number of steps. By default each document gets as many as it needs."""
    tolerance: float = 0.05
    """The error at which a document has converged, as a share of its change in log-odds."""
    most_steps: int = 64
    """The most steps for one document, unless ``steps`` is given."""

    def __post_init__(self) -> None:
        super().__post_init__()
        at_least(1, steps=self.steps)
        at_least(_adaptive.FIRST_STEPS, most_steps=self.most_steps)
        if not 0 < self.tolerance < 1:
            raise UsageError(f"The option tolerance must be between 0 and 1, not {self.tolerance}.")

    def explain(self, batch: Batch) -> Sequence[ArrayLike]:
        f = batch.differentiable()
        start = f.baseline(self.baseline)
        if self.steps is None:
            scores, changes, steps = _adaptive.integrate(f, start, self.tolerance, self.most_steps)
            batch.report("steps", steps)
        else:
            scores = _fixed(f, start, self.steps)
            changes = batch.log_odds - _at_baseline(f, start, batch)
        gaps = np.abs(scores.sum(axis=1) - changes)
        batch.report("convergence_error", gaps)
        if (gaps > _LARGE_ERROR * np.abs(changes).clip(min=1)).any():
            most, option = (self.steps, "steps") if self.steps else (self.most_steps, "most_steps")
            notice(
                f"With {most} steps, integrated gradients miss some documents' change in log-odds "
                f"by over {_LARGE_ERROR:.0%}. Raise :{option}=, or try another :baseline=."
            )
        return batch.to_words(list(scores))


def _fixed(f: Any, start: Tensor, steps: int) -> NDArray[np.float64]:
    """``[documents, tokens]`` scores. A path's points are batched together, without padding."""
    scores = []
    for rows in f.rows.split(max(1, _POINTS // steps)):
        attributions = attr.IntegratedGradients(f).attribute(
            f.embeddings[rows],
            start[rows],
            additional_forward_args=(rows,),
            n_steps=steps,
            internal_batch_size=_POINTS,
        )
        scores += attributions.sum(dim=2).tolist()
    return np.array(scores)


def _at_baseline(f: Any, start: Tensor, batch: Batch) -> list[float]:
    """f at each baseline. A classifier's documents that differ only in their words share a pass."""
    if not batch.offers("classes"):  # A task's f also depends on the decision.
        return list(f(start, f.rows).tolist())
    first: dict[Hashable, int] = {}
    places = []
    for row, (tokens, shares) in enumerate(zip(batch.tokens, batch.alignments, strict=True)):
        frame = np.where(shares.sum(axis=1) > 0, -1, tokens.ids)
        parts = (each.tobytes() for each in (frame, *tokens.extras.values()))
        places.append(first.setdefault((batch.predictions[row], *parts), row))
    rows = list(first.values())
    values = dict(zip(rows, f(start[rows], f.rows[rows]).tolist(), strict=True))
    return [values[place] for place in places]


class PerDocument(ABC):
    """Attributes one document at a time, so that random draws do not depend on the batch."""

    @abstractmethod
    def attribute(self, f: Any) -> Tensor:
        """``[1, tokens, width]`` attributions for a `Batch.differentiable` of one document."""

    def explain(self, batch: Batch) -> Sequence[ArrayLike]:
        scores = []
        for index, seed in enumerate(seeds(batch)):
            with seeded(seed):
                attributions = self.attribute(batch.select([index]).differentiable())
            scores.append(attributions[0].sum(dim=1).tolist())
        return batch.to_words(scores)


@dataclass
class GradientShap(FromBaseline, PerDocument):
    """Integrated gradients, estimated from random points of the path."""

    samples: int = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        at_least(1, samples=self.samples)

    def attribute(self, f: Any) -> Tensor:
        found: Tensor = attr.GradientShap(f).attribute(
            f.embeddings, f.baseline(self.baseline), self.samples, additional_forward_args=(f.rows,)
        )
        return found


@dataclass
class SmoothGrad(PerDocument):
    """Smilkov et al. (2017): embedding times the mean gradient under Gaussian noise."""

    samples: int = 20
    noise: float = 0.15
    """The noise's standard deviation, as a share of the embeddings' own."""

    needs = ("differentiable",)

    def __post_init__(self) -> None:
        at_least(1, samples=self.samples)

    def attribute(self, f: Any) -> Tensor:
        gradient: Tensor = attr.NoiseTunnel(attr.Saliency(f)).attribute(
            f.embeddings.clone().requires_grad_(),
            nt_samples=self.samples,
            stdevs=abs(self.noise) * float(f.embeddings.std()),
            additional_forward_args=(f.rows,),
            abs=False,
        )
        return gradient.detach().mul(f.embeddings)
