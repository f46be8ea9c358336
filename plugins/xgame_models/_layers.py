"""The networks' layers. Padding does not affect their output."""

import math
from collections.abc import Callable

import torch
from entmax import entmax15, sparsemax
from torch import Tensor, nn

from xgame_models._texts import Text

_MAPS: dict[str, Callable[..., Tensor]] = {
    "softmax": torch.softmax,
    "entmax": entmax15,
    "sparsemax": sparsemax,
    "uniform": torch.softmax,
}
MAPS = tuple(_MAPS)
SPARSE_MAPS = ("entmax", "sparsemax")


def attend(scores: Tensor, mask: Tensor, kind: str) -> Tensor:
    """Weights over the last axis that sum to 1 over the unmasked positions, or 0 if none.

    Normalisation runs in fp32 on the scores minus their maximum, with a finite value for masked
    positions, because sparsemax and entmax give NaN on infinities and in half precision.
    """
    scores = scores.float() * (kind != "uniform")
    top = scores.detach().masked_fill(~mask, -torch.inf).amax(dim=-1, keepdim=True)
    shifted = (scores - top.nan_to_num(neginf=0)).masked_fill(~mask, -1e4)
    return _MAPS[kind](shifted, dim=-1) * mask


def at_places(rows: Tensor, places: Tensor) -> Tensor:
    """``rows[d, places[d, i]]``. Copying whole vectors is much faster than ``take_along_dim``."""
    starts = torch.arange(len(rows), device=rows.device)[:, None] * rows.shape[1]
    picked = rows.flatten(0, 1).index_select(0, (places + starts).flatten())
    return picked.view(*places.shape, rows.shape[2])


class BiLSTM(nn.Module):
    """Two LSTMs on padded rows, one of them on each row reversed within its own length.

    This equals a packed bidirectional LSTM, and is faster on a CPU.
    """

    def __init__(self, width: int, size: int = 128) -> None:
        super().__init__()
        self.size = 2 * size
        """The size of an output state: both directions, concatenated."""
        self.ahead = nn.LSTM(width, size, batch_first=True)
        """The forward LSTM."""
        self.back = nn.LSTM(width, size, batch_first=True)
        """The backward LSTM."""

    def forward(self, text: Text) -> tuple[Tensor, Tensor]:
        """``[documents, words, size]`` states, and the ``[documents, size]`` final states."""
        places = torch.arange(text.ids.shape[1], device=text.ids.device)
        ends = text.lengths[:, None] - 1
        mirror = torch.where(places <= ends, ends - places, places)
        ahead = self.ahead(text.vectors)[0]
        back = self.back(at_places(text.vectors, mirror))[0]
        last = torch.cat([at_places(each, ends.clamp(min=0)) for each in (ahead, back)], dim=2)
        return torch.cat([ahead, at_places(back, mirror)], dim=2), last[:, 0] * (ends >= 0)


def mean_state(states: Tensor, text: Text) -> Tensor:
    return (states * text.mask[..., None]).sum(dim=1) / text.mask.sum(1, keepdim=True).clamp(min=1)


class Average(nn.Module):
    """Jain and Wallace's encoder without context: ``h = tanh(W e + b)``."""

    def __init__(self, width: int, size: int = 128) -> None:
        super().__init__()
        self.size = size
        self.linear = nn.Linear(width, self.size)

    def forward(self, text: Text) -> tuple[Tensor, Tensor]:
        """The states, and their mean."""
        states = torch.tanh(self.linear(text.vectors))
        return states, mean_state(states, text)


class Convolutions(nn.Module):
    """Jain and Wallace's CNN: equally many filters of widths 1, 3, 5 and 7."""

    def __init__(self, width: int, size: int = 128) -> None:
        super().__init__()
        each = math.ceil(size / 4)
        self.size = 4 * each
        self.filters = nn.ModuleList(
            nn.Conv1d(width, each, n, padding=n // 2) for n in (1, 3, 5, 7)
        )

    def forward(self, text: Text) -> tuple[Tensor, Tensor]:
        """The states, and their mean."""
        states = torch.cat([each(text.vectors.mT) for each in self.filters], dim=1).relu().mT
        return states, mean_state(states, text)


Encoder = BiLSTM | Average | Convolutions


class Scorer(nn.Module):
    """Additive attention: ``v . tanh(W h + b)``; with a query, ``+ W' q``.

    With a query the scores are divided by sqrt(size), if ``scaled``.
    """

    def __init__(self, size: int, inner: int, query: int = 0, scaled: bool = True) -> None:
        super().__init__()
        self.states, self.output = nn.Linear(size, inner), nn.Linear(inner, 1, bias=False)
        self.query = nn.Linear(query, inner, bias=False) if query else None
        self.scale = size**-0.5 if query and scaled else 1.0

    def forward(self, states: Tensor, query: Tensor | None) -> Tensor:
        inner = self.states(states)
        if self.query is not None:
            inner = inner + self.query(query)[:, None]
        scores: Tensor = self.output(torch.tanh(inner))[..., 0] * self.scale
        return scores
