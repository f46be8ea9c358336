"""A batch of tokens as tensors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

from xgame import Tokens
from xgame_torch._devices import to_device


@dataclass(frozen=True)
class Rows:
    """``[documents, tokens]`` inputs, padded on the right with zeros."""

    ids: Tensor
    mask: Tensor
    """1 for the tokens to attend to: neither padding nor erased."""
    lengths: Tensor
    extras: dict[str, Tensor]
    """Other per-token inputs by name, such as ``token_type_ids``."""
    last_ids: frozenset[int] | None = None
    """Those that the rows end in, where that is known without asking the device."""

    @classmethod
    def of(cls, tokens: Sequence[Tokens], blank_id: int, device: torch.device) -> Self:
        """An input without any token becomes the lone token ``blank_id``."""
        lengths = np.array([max(1, len(each.ids)) for each in tokens])
        mask = (np.arange(lengths.max()) < lengths[:, None]).astype(np.int64)
        ids = mask * blank_id
        extras = {name: np.zeros_like(ids) for name in tokens[0].extras}
        for row, each in enumerate(tokens):
            ids[row, : len(each.ids)] = each.ids
            for name, values in each.extras.items():
                extras[name][row, : len(values)] = values
            if each.erased is not None:
                mask[row, np.flatnonzero(each.erased)] = 0
        return cls(
            to_device(ids, device),
            to_device(mask, device),
            to_device(lengths, device),
            {name: to_device(values, device) for name, values in extras.items()},
            frozenset(ids[np.arange(len(ids)), lengths - 1].tolist()),
        )

    @property
    def real(self) -> Tensor:
        """True where there is no padding."""
        return torch.arange(self.ids.shape[1], device=self.ids.device) < self.lengths[:, None]

    def followed_by(self, ids: Any, extras: Mapping[str, Any]) -> "Rows":
        """These rows with the same tokens added to the end of each."""
        places = self.lengths[:, None] + torch.arange(len(ids), device=self.ids.device)

        def longer(rows: Tensor, values: Any) -> Tensor:
            added = to_device(values, rows.device).to(rows.dtype).expand_as(places)
            return pad(rows, (0, len(ids))).scatter(1, places, added)

        return Rows(
            longer(self.ids, ids),
            longer(self.mask, 1),
            self.lengths + len(ids),
            {name: longer(rows, extras.get(name, 0)) for name, rows in self.extras.items()},
            frozenset([int(ids[-1])]) if len(ids) else self.last_ids,
        )


def padded(rows: Sequence[ArrayLike], device: torch.device) -> Tensor:
    """Rows of ids as ``[rows, longest]``, filled with zeros, and at least one wide."""
    tensors = [*(torch.from_numpy(np.array(row, dtype=np.int64)) for row in rows), torch.zeros(1)]
    return to_device(pad_sequence([each.long() for each in tensors], batch_first=True)[:-1], device)
