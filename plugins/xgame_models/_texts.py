"""From words to the padded tensors that the networks read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from xgame_models._vectors import Vectors, open_vectors, pinned
from xgame_torch import padded

Ids = NDArray[np.int64]


@dataclass(frozen=True)
class Text:
    """A batch of word sequences, padded on the right, and at least one position wide."""

    ids: Tensor
    vectors: Tensor
    """``[documents, words, width]``; zeros for padding."""
    lengths: Tensor
    mask: Tensor
    """True for the words to attend to: neither padding nor erased."""
    tuned: bool = False
    """Whether the vectors already include the network's fine-tuned offsets."""

    def reading(self, vectors: Tensor) -> "Text":
        """A copy with these vectors instead."""
        return replace(self, vectors=vectors)


class Vocabulary:
    """Assigns ids to words on first use, so a word unseen in training still gets its vector.

    Id 0 is padding. The ``first`` words get the next ids. A bag-of-words network uses only those.
    """

    def __init__(self, vectors: Vectors | None, first: Iterable[str] = ()) -> None:
        self._vectors = vectors
        self.width = 0 if vectors is None else vectors.width
        """The dimension of the word vectors, or 0 if there are none."""
        self._numbers: dict[str, int] = {"": 0}
        self._table = np.zeros((1, self.width), dtype=np.float32)
        self.encode([list(first)])

    @classmethod
    def of(cls, vectors: str) -> "Vocabulary":
        """An empty vocabulary. ``vectors`` is a source, as ``--vectors`` takes it."""
        return cls(open_vectors(pinned(vectors)))

    def __len__(self) -> int:
        return len(self._numbers)

    def encode(self, texts: Sequence[Sequence[str]]) -> list[Ids]:
        """The word ids of each text."""
        new = [w for w in dict.fromkeys(chain.from_iterable(texts)) if w not in self._numbers]
        start, end = len(self), len(self) + len(new)
        if end > len(self._table):
            self._table = np.pad(self._table, ((0, max(start, len(new))), (0, 0)))
        if new and self._vectors is not None:
            self._table[start:end] = self._vectors.lookup(new)
        self._numbers.update(zip(new, range(start, end), strict=True))
        return [np.array([self._numbers[w] for w in words], dtype=np.int64) for words in texts]

    def coverage(self, texts: Sequence[Ids]) -> float:
        """The share of these words that have a vector."""
        return float(np.take(self._table.any(axis=1), np.concatenate(texts)).mean())

    def embed(self, ids: Tensor) -> Tensor:
        return torch.from_numpy(self._table[ids.cpu().numpy()]).to(ids.device)

    def text(self, rows: Sequence[Ids], device: torch.device) -> Text:
        """These rows of word ids as a padded batch, with their vectors."""
        ids = padded(rows, device)
        return Text(ids, self.embed(ids), (ids > 0).sum(dim=1), ids > 0)
