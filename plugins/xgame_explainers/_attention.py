"""Explainers that read attention weights. Only the knockout has a sign."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from xgame import Batch, UsageError
from xgame.toolkit import limited


@limited
@dataclass
class Attention:
    """The attention from the classification token, such as [CLS]: one layer, the mean of heads."""

    layer: int = -1
    head: int | None = None
    heads: list[int] | None = None
    """Several heads to average, written as ``heads=0+3``."""

    needs: ClassVar[tuple[str, ...]] = ("attention",)

    def explain(self, batch: Batch) -> Sequence[ArrayLike]:
        return self.weights(batch)

    def weights(self, batch: Batch) -> list[NDArray[np.float64]]:
        """Each word's attention weight, averaged over the chosen heads."""
        return batch.to_words([self._row(each) for each in batch.attention()])

    def _row(self, attention: NDArray[np.float32]) -> ArrayLike:
        layers, heads, _ = attention.shape
        if self.head is not None and self.heads:
            raise UsageError("Give :head= or :heads=, and not both.")
        chosen = (self.heads or range(heads)) if self.head is None else [self.head]
        _check_index("layer", self.layer, layers)
        for head in chosen:
            _check_index("head", head, heads)
        return np.asarray(attention[self.layer, list(chosen)].mean(axis=0))


def _check_index(name: str, index: int, count: int) -> None:
    if not -count <= index < count:
        raise UsageError(f"There is no {name} {index}. Choose from 0 to {count - 1}.")


class Erasure(Attention):
    """Treviso and Martins (2020): k times, pick the most attended word and erase it.

    Erasing zeroes the word's embeddings and masks them from attention; erasures accumulate.
    The first pick scores k, the next k - 1, and so on.
    """

    needs = ("attention", "erasing")
    depends_on_k = "largest"

    def explain(self, batch: Batch) -> Sequence[ArrayLike]:
        scores = [np.zeros(len(words)) for words in batch.words]
        active, view = list(range(len(batch))), batch
        for rank in range(batch.k or 0, 0, -1):
            for index, weights in zip(active, self.weights(view), strict=True):
                left = np.where(scores[index] > 0, 0, weights)
                scores[index][left.argmax()] += rank * (left.max() > 0)
            active = [i for i in active if rank in scores[i] and not scores[i].all()]
            view = batch.select(active).without([scores[i] > 0 for i in active], "erase")
        return scores


class Rollout:
    """Abnar and Zuidema (2020): the [CLS] token's row of the product of all ``(A + I) / 2``."""

    needs = ("attention-maps",)

    def explain(self, batch: Batch) -> Sequence[ArrayLike]:
        rows = []
        for row, layers in zip(batch.readers(), batch.attention_maps(), strict=True):
            for attention in layers[::-1]:
                row = (row + row @ attention) / 2
            rows.append(row)
        return batch.to_words(rows)


class GradientAttention:
    """Chefer et al. (2021): the [CLS] token's row of the product of all ``I + (A * dA)+``.

    The identity is subtracted at the end, or a decoder's last word would always come first.
    """

    needs = ("attention-gradients",)
    argues = True

    def explain(self, batch: Batch) -> Sequence[ArrayLike]:
        rows = []
        for reader, layers in zip(batch.readers(), batch.attention_gradients(), strict=True):
            row = np.zeros(len(reader))
            for relevance in layers[::-1]:
                row += (reader + row) @ relevance
            rows.append(row)
        return batch.to_words(rows)


class Knockout:
    """``A * (dA - sum(A * dA))``, the gradient at a token's attention logits, summed over layers,
    heads and queries: to first order, what is lost if nothing attends to it."""

    needs = ("attention-knockouts",)
    reliable_signs = True

    def explain(self, batch: Batch) -> Sequence[ArrayLike]:
        return batch.to_words([each.sum(axis=(0, 1)) for each in batch.attention_knockouts()])
