"""Encoded documents, in batches for training and for validation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import cross_entropy

from xgame_models._texts import Ids, Text, Vocabulary

Record = dict[str, float]
"""An epoch's validation metrics. The epoch with the highest "score" is kept."""


@dataclass(frozen=True)
class Examples:
    """Encoded documents and their classes."""

    vocabulary: Vocabulary
    """The vocabulary that encoded the documents."""
    texts: Sequence[Ids]
    """The word ids of each text."""
    queries: Sequence[Ids] | None
    """The word ids of each query. None for single texts."""
    targets: Ids
    """The index of each document's class."""
    device: torch.device

    def batch(self, indexes: Sequence[int]) -> tuple[Text, Text | None, Tensor]:
        """The padded texts, the padded queries and the targets of these examples."""

        def side(rows: Sequence[Ids]) -> Text:
            return self.vocabulary.text([rows[i] for i in indexes], self.device)

        targets = torch.tensor(self.targets[list(indexes)], device=self.device)
        return side(self.texts), None if self.queries is None else side(self.queries), targets

    def _size(self, index: int) -> int:
        return len(self.texts[index]) + (0 if self.queries is None else len(self.queries[index]))

    def in_order(self, indexes: Sequence[int]) -> Iterator[list[int]]:
        """Batches for validation: texts of similar length, about 8,000 words at a time."""
        order = sorted(indexes, key=self._size, reverse=True)
        while order:
            size = min(256, max(1, 8192 // max(1, self._size(order[0]))))
            yield order[:size]
            del order[:size]

    @torch.no_grad()
    def apply(self, indexes: Sequence[int], function: Callable[..., Tensor]) -> list[Tensor]:
        """Each example's row of ``function(text, query, targets)``."""
        rows: dict[int, Tensor] = {}
        for batch in self.in_order(indexes):
            rows.update(zip(batch, function(*self.batch(batch)).cpu(), strict=True))
        return [rows[i] for i in indexes]

    def success(self, indexes: Sequence[int], logits: Callable[..., Tensor]) -> Record:
        """The accuracy on these examples, as a "score" in which the loss breaks ties."""
        rows, targets = torch.stack(self.apply(indexes, logits)), self.targets[list(indexes)]
        loss = float(cross_entropy(rows, torch.tensor(targets)))
        return {"score": float(np.mean(rows.argmax(dim=1).numpy() == targets)) - 1e-7 * loss}

    def shuffled(
        self, indexes: Sequence[int], size: int, generator: np.random.Generator
    ) -> list[list[int]]:
        """Batches for training, sorted by length within pools of 50 batches to reduce padding."""
        order, batches = generator.permutation(indexes).tolist(), []
        for start in range(0, len(order), 50 * size):
            pool = sorted(order[start : start + 50 * size], key=self._size)
            batches += [pool[i : i + size] for i in range(0, len(pool), size)]
        return [batches[i] for i in generator.permutation(len(batches))]


def hold_out(groups: ArrayLike) -> tuple[list[int], list[int]]:
    """Indexes to train on, and a tenth of the groups to validate on."""
    members = np.unique(groups, return_inverse=True)[1]
    held = members % 10 == 0
    return np.flatnonzero(~held).tolist() or [0], np.flatnonzero(held).tolist()
