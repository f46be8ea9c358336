"""Explainers that read attention weights. Their scores have no sign."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from xgame import Batch, UsageError


@dataclass
class Attention:
    """The attention paid by the token that the head reads: one layer, the mean of its heads."""

    layer: int = -1
    head: int | None = None

    needs = ("attention",)

    def explain(self, batch: Batch) -> Sequence[ArrayLike]:
        return self.weights(batch)

    def weights(self, batch: Batch) -> list[NDArray[np.float64]]:
        return batch.to_words([self._row(each) for each in batch.attention()])

    def _row(self, attention: NDArray[np.float32]) -> ArrayLike:
        layers, heads, _ = attention.shape
        for name, index, count in (("layer", self.layer, layers), ("head", self.head, heads)):
            if index is not None and not -count <= index < count:
                raise UsageError(f"There is no {name} {index}. Choose from 0 to {count - 1}.")
        chosen = attention[self.layer]
        return np.asarray(chosen.mean(axis=0) if self.head is None else chosen[self.head])
