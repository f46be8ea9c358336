"""Captum's methods that attribute to the output of one layer."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from captum import attr
from numpy.typing import ArrayLike
from torch import Tensor

from xgame import Batch
from xgame_explainers._options import at_least
from xgame_explainers._paths import FromBaseline, PerDocument


@dataclass
class AtLayer:
    layer: int = -2
    """Counted from 0. At the last layer's output, only the [CLS] token may have a gradient."""

    @property
    def reads_layers(self) -> list[int]:
        return [self.layer]


class LayerActivation(AtLayer):
    """The L2 norm of the hidden state. It has no sign."""

    needs = ("layer-outputs",)

    def explain(self, batch: Batch) -> list[ArrayLike]:
        return [*batch.to_words([np.linalg.norm(h[0], axis=1) for h in batch.hidden_states()])]


class LayerGradientXActivation(AtLayer):
    """The hidden state times its gradient. It equals Captum's, and uses the shared pass."""

    needs = ("layer-outputs", "layer-gradients")

    def explain(self, batch: Batch) -> list[ArrayLike]:
        pairs = zip(batch.hidden_states(), batch.hidden_gradients(), strict=True)
        return [*batch.to_words([(h * g).sum(axis=(0, 2)) for h, g in pairs])]


@dataclass
class AtLayerFromBaseline(AtLayer, FromBaseline, PerDocument):
    @property
    def needs(self) -> list[str]:
        return [*super().needs, "layer-gradients"]


@dataclass
class OnPath(AtLayerFromBaseline):
    """A method that integrates over ``steps`` points between the baseline and the input."""

    steps: int = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        at_least(2, steps=self.steps)

    @abstractmethod
    def method(self, *forward_and_layer: Any) -> Any: ...

    def attribute(self, f: Any) -> Tensor:
        found: Tensor = self.method(*f.through(self.layer)).attribute(
            f.embeddings,
            f.baseline(self.baseline),
            additional_forward_args=(f.rows,),
            n_steps=self.steps,
            internal_batch_size=max(2, f.batch_size),
        )
        return found.detach()


class LayerIntegratedGradients(OnPath):
    method = attr.LayerIntegratedGradients


class LayerConductance(OnPath):
    method = attr.LayerConductance


class InternalInfluence(OnPath):
    method = attr.InternalInfluence


@dataclass
class LayerGradientShap(AtLayerFromBaseline):
    samples: int = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        at_least(1, samples=self.samples)

    def attribute(self, f: Any) -> Tensor:
        method, start = attr.LayerGradientShap(*f.through(self.layer)), f.baseline(self.baseline)
        # Captum holds all samples at once, so it is given one at a time.
        found = (
            method.attribute(f.embeddings, start, 1, additional_forward_args=(f.rows,))
            for _ in range(self.samples)
        )
        total: Any = sum(each.detach() for each in found)
        mean: Tensor = total / self.samples
        return mean
