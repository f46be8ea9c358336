"""For the contract checks: a tiny model with every capability, and a module's state."""

import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from xgame import Document, Tokens
from xgame_torch._recording import Tap


def state_of(classifier: Any) -> list[Any]:
    """All that must be as before in the torch modules that a classifier is or holds."""
    held = [classifier, *getattr(classifier, "__dict__", {}).values()]
    state: list[Any] = []
    for model in (each for each in held if isinstance(each, nn.Module)):
        for module in model.modules():
            hooks = {name: len(value) for name, value in vars(module).items() if "_hooks" in name}
            state.append((module.training, hooks))
        for tensor in (*model.parameters(), *model.buffers()):
            total = float(tensor.detach().double().abs().nan_to_num().sum())
            state.append((tensor.requires_grad, tensor.grad is None, total))
    return state


class TinyClassifier:
    """Two random attention layers over pieces of up to four characters."""

    name = "the tiny test model"
    labels = ("negative", "neutral", "positive")
    offers = (
        *("gradients", "differentiable", "erasing"),
        *("attention", "attention-maps", "attention-gradients", "attention-knockouts"),
        *("attention-values", "layer-outputs", "layer-gradients", "layer-attributions"),
    )
    depth = 2
    _tap = Tap()
    pad_id, mask_id = 0, 1

    def __init__(self) -> None:
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(0)
            self.embedding = nn.Embedding(256, 8)
            self.places = nn.Embedding(512, 8)
            self.layers = nn.ModuleList(nn.Linear(8, 24) for _ in range(2))
            self.head = nn.Linear(8, 3, bias=False)
        self.places.weight.data *= 0.1

    def tokenize(self, documents: Sequence[Document]) -> list[Tokens]:
        found = []
        for document in documents:
            pieces = list(re.finditer(r"\w{1,4}|\S", document.text))
            ids = [2] + [3 + zlib.crc32(piece.group().encode()) % 253 for piece in pieces]
            spans = [(0, 0)] + [piece.span() for piece in pieces]
            found.append(Tokens(np.array(ids), np.array(spans)).cut_to(512))
        return found

    def embed(self, tokens: Sequence[Tokens]) -> Tensor:
        embeddings: Tensor = self.embedding(_padded([each.ids for each in tokens]))
        return embeddings

    def forward(
        self,
        tokens: Sequence[Tokens],
        embeddings: Tensor | None = None,
        observe: Callable[[Tensor, Tensor], None] | None = None,
    ) -> Tensor:
        kept = _padded([t.ids >= 0 if t.erased is None else ~t.erased for t in tokens])
        states = (self.embed(tokens) if embeddings is None else embeddings) * kept[..., None]
        states = states + self.places.weight[: kept.shape[1]]
        for layer in self.layers:
            queries, keys, values = layer(states).unflatten(2, (3, 2, 4)).permute(2, 0, 3, 1, 4)
            weights = (queries @ keys.mT).masked_fill(~kept[:, None, None], -torch.inf).softmax(3)
            if observe is not None:
                observe(weights, torch.eye(1, kept.shape[1]).expand_as(kept))
            if self._tap.values:
                self._tap.values(values)
            states = torch.tanh(states / 4 + 2 * (weights @ values).transpose(1, 2).flatten(2))
            states = self._tap.states(states) if self._tap.states else states
        logits: Tensor = 4 * self.head(states[:, 0])
        return logits

    @contextmanager
    def tapping(self, tap: Tap) -> Iterator[None]:
        self._tap = tap
        try:
            yield
        finally:
            del self._tap

    def predict(self, documents: Sequence[Document]) -> Any:
        with torch.no_grad():
            return self.forward(self.tokenize(documents)).softmax(1).numpy()


def _padded(rows: Sequence[Any]) -> Tensor:
    return pad_sequence([torch.tensor(row) for row in rows], batch_first=True)
