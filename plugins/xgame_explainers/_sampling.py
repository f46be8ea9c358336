"""Captum's methods that sample sets of words, with the model's work pooled across documents."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from captum import attr
from captum._utils.models.linear_model import SkLearnRidge
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from xgame import Batch, XgameError
from xgame.toolkit import limited
from xgame_explainers._options import at_least
from xgame_torch import seeded

Forward = Callable[[Tensor], Tensor]
"""From ``[copies, words]``, where 1 keeps a word and 0 hides it, to ``[copies]`` log-odds."""


def seeds(batch: Batch) -> list[int]:
    return [int(generator.integers(2**32)) for generator in batch.generators]


class _Recorded(Exception):
    """Ends a run of Captum whose masks are all known."""


class Pooled(ABC):
    """Runs Captum twice from one seed: to record its masks, and then with the model's outputs.

    In between, the core scores the copies of all documents together, and each only once.
    """

    _one_call = False
    """Whether Captum asks for all copies at once. The first run then ends there."""

    @abstractmethod
    def attribute(self, forward: Forward, kept: Tensor) -> Any:
        """Captum's attribution of ``kept``, a ``[1, words]`` tensor of ones."""

    def explain(self, batch: Batch) -> Sequence[ArrayLike]:
        documents = list(zip(seeds(batch), map(len, batch.words), strict=True))
        masks = [self._record_masks(*document) for document in documents]
        found = zip(documents, masks, batch.log_odds_without(masks), batch.log_odds, strict=True)
        return [self._replay(*document, own, odds - whole) for document, own, odds, whole in found]

    def _run(self, forward: Forward, seed: int, count: int) -> NDArray[np.float64]:
        if count == 1:  # Every method reduces to leave-one-out, and not all can sample one word.
            return -forward(torch.zeros(1, 1)).numpy()
        with seeded(seed):
            return np.asarray(self.attribute(forward, torch.ones(1, count))[0].detach(), float)

    def _record_masks(self, seed: int, count: int) -> NDArray[np.bool_]:
        asked = []

        def record(kept: Tensor) -> Tensor:
            asked.append(kept.numpy() == 0)
            if self._one_call:
                raise _Recorded
            return torch.zeros(len(kept))

        with suppress(_Recorded):
            self._run(record, seed, count)
        return np.concatenate(asked)

    def _replay(
        self, seed: int, count: int, masks: NDArray[np.bool_], odds: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        done = 0

        def answer(kept: Tensor) -> Tensor:
            nonlocal done
            start, done = done, done + len(kept)
            if not np.array_equal(kept.numpy() == 0, masks[start:done]):
                raise XgameError(
                    f"{type(self).__name__} drew other masks the second time from the same seed, "
                    "so its scores would be wrong. Draw only from torch's or numpy's global "
                    "generator, and let no other thread use those meanwhile."
                )
            return torch.tensor(odds[start:done].tolist())

        return self._run(answer, seed, count)


@limited
@dataclass
class Surrogate(Pooled):
    samples: int | None = None
    """The number of perturbed copies. By default 200, and two more for each word."""

    _one_call = True

    def __post_init__(self) -> None:
        at_least(2, samples=self.samples)

    def fitted(self, method: Any, kept: Tensor) -> Any:
        """The attribution of ``kept`` by a Captum surrogate method, fitted on `samples` copies."""
        samples = self.samples or 200 + 2 * kept.shape[1]
        return method.attribute(kept, n_samples=samples, perturbations_per_eval=samples)


class Lime(Surrogate):
    """Ribeiro et al. (2016): the weights of a ridge regression on copies with words hidden.

    Captum hides each word with probability one half, and weighs a copy by its cosine similarity.
    """

    def attribute(self, forward: Forward, kept: Tensor) -> Any:
        return self.fitted(attr.Lime(forward, SkLearnRidge(alpha=1.0)), kept)


class KernelShap(Surrogate):
    """Lundberg and Lee (2017): Shapley values, estimated by a weighted linear regression."""

    def attribute(self, forward: Forward, kept: Tensor) -> Any:
        return self.fitted(attr.KernelShap(forward), kept)


@dataclass
class ShapleyValueSampling(Pooled):
    """Shapley values: what a word adds, averaged over random orders of adding the words."""

    samples: int = 10

    def __post_init__(self) -> None:
        at_least(1, samples=self.samples)

    def attribute(self, forward: Forward, kept: Tensor) -> Any:
        method = attr.ShapleyValueSampling(forward)
        return method.attribute(kept, n_samples=self.samples, perturbations_per_eval=kept.shape[1])


@dataclass
class Occlusion(Pooled):
    """The mean drop in the log-odds over the windows that contain the word."""

    window: int = 3

    def __post_init__(self) -> None:
        at_least(1, window=self.window)

    def attribute(self, forward: Forward, kept: Tensor) -> Any:
        return attr.Occlusion(forward).attribute(kept, (min(self.window, kept.shape[1]),))
