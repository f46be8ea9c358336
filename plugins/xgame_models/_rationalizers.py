"""Rationalizers: classifiers that read only the words that their gates select."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from xgame_models._gates import Gates
from xgame_models._layers import BiLSTM
from xgame_models._networks import Network, Output
from xgame_models._texts import Text


class Rationalizer(Network):
    """A subclass scores the gates, and classifies through them."""

    offers = ("gradients", "differentiable", "rationale")

    def __init__(self, gates: Gates) -> None:
        super().__init__()
        self.gates = gates

    def gated(self, text: Text, query: Text | None) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The logits; and the gates' scores, values and mask."""
        raise NotImplementedError

    def forward(self, text: Text, query: Text | None) -> Output:
        return Output(self.gated(text, query)[0])

    def rationale(self, text: Text, query: Text | None) -> Tensor:
        """``[documents, words]`` gates; for pairs, each word's largest."""
        raise NotImplementedError

    def loss(self, text: Text, query: Text | None, targets: Tensor, done: float) -> Tensor:
        logits, *gating = self.gated(text, query)
        errors = cross_entropy(
            logits, targets.repeat(len(logits) // len(targets)), reduction="none"
        )
        return self.gates.loss(errors, done, *gating)


class TextRationalizer(Rationalizer):
    """One BiLSTM sets the gates. Another reads the gated vectors; closed words stay as zeros."""

    def __init__(self, width: int, classes: int, gates: Gates) -> None:
        super().__init__(gates)
        self.generator, self.encoder = BiLSTM(width, 150), BiLSTM(width, 150)
        self.scorer = nn.Linear(self.generator.size, gates.parameters_per_gate)
        self.output = nn.Linear(self.encoder.size, classes)
        self.dropout = nn.Dropout(0.5)

    def _scores(self, text: Text) -> Tensor:
        scores: Tensor = self.scorer(self.generator(text.reading(self.dropout(text.vectors)))[0])
        return scores.float()  # The gates' logarithms and powers need more than bf16.

    def rationale(self, text: Text, query: Text | None) -> Tensor:
        return self.gates.forward(self._scores(text), text.mask)

    def gated(self, text: Text, query: Text | None) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        samples = self.gates.samples if self.training else 1

        def repeated(rows: Tensor) -> Tensor:
            return rows if samples == 1 else torch.cat([rows] * samples)

        # A document's samples share a dropout mask, so that only their gates differ.
        scores, mask = repeated(self._scores(text)), repeated(text.mask)
        gates = self.gates(scores, mask)
        vectors = repeated(self.dropout(text.vectors)) * gates[..., None]
        last = self.encoder(Text(repeated(text.ids), vectors, repeated(text.lengths), mask))[1]
        kept = repeated(self.dropout(torch.ones_like(last[: len(text.ids)])))
        return self.output(last * kept), scores, gates, mask


def _two_layers(width: int) -> nn.Module:
    first = [nn.Dropout(0.2), nn.Linear(width, 200), nn.ReLU()]
    return nn.Sequential(*first, nn.Dropout(0.2), nn.Linear(200, 200), nn.ReLU())


class PairRationalizer(Rationalizer):
    """Decomposable attention (Parikh et al. 2016), with a gate per pair of words as alignment."""

    def __init__(self, width: int, classes: int, gates: Gates) -> None:
        super().__init__(gates)
        self.projection = nn.Linear(width, 200)
        # Bernoulli gates have a linear map per side; HardKuma's, a shared net per parameter.
        self._shared = gates.parameters_per_gate == 2
        self.maps = nn.ModuleList(
            _two_layers(200) if self._shared else nn.Linear(200, 200) for _ in range(2)
        )
        self.compare, self.aggregate = _two_layers(400), _two_layers(400)
        self.output = nn.Linear(200, classes)

    def rationale(self, text: Text, query: Text | None) -> Tensor:
        return self.gated(text, query)[2].amax(dim=2)

    def gated(self, text: Text, query: Text | None) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        assert query is not None
        p, r = self.projection(text.vectors), self.projection(query.vectors)
        sides = [(each, each) for each in self.maps] if self._shared else [tuple(self.maps)]
        scores = torch.stack([left(p) @ right(r).mT for left, right in sides], dim=-1).float()
        mask = text.mask[:, :, None] & query.mask[:, None, :]
        gates = self.gates(scores, mask)
        sums = [
            (self.compare(torch.cat([own, aligned], dim=2)) * side.mask[..., None]).sum(dim=1)
            for side, own, aligned in ((text, p, gates @ r), (query, r, gates.mT @ p))
        ]
        return self.output(self.aggregate(torch.cat(sums, dim=1))), scores, gates, mask
