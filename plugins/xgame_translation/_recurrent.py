"""The recurrent translator: an encoder and a decoder with additive attention, over whole words."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from xgame import Tokens, word_spans
from xgame_models.training import SPARSE_MAPS, BiLSTM, Text, attend
from xgame_torch import frozen, padded

SPECIALS = ["<pad>", "<unk>", "<s>", "</s>"]
PAD, UNKNOWN, START, END = range(4)
_WIDTH = 256


class Seq2Seq(nn.Module):
    def __init__(self, sources: int, targets: int, attention: str) -> None:
        super().__init__()
        self.attention = attention
        self.source, self.target = nn.Embedding(sources, _WIDTH, PAD), nn.Embedding(targets, _WIDTH)
        self.encoder, self.decoder = BiLSTM(_WIDTH), nn.LSTM(_WIDTH, _WIDTH, batch_first=True)
        self.keys, self.queries = nn.Linear(_WIDTH, 64), nn.Linear(_WIDTH, 64, bias=False)
        self.scorer, self.mixer = nn.Linear(64, 1, bias=False), nn.Linear(2 * _WIDTH, _WIDTH)
        self.output, self.dropout = nn.Linear(_WIDTH, targets), nn.Dropout(0.1)

    def encode(
        self, ids: Tensor, swap: Callable[[Tensor], Tensor] | None = None
    ) -> tuple[Any, Any]:
        """What the decoder attends to, and its first state."""
        vectors, mask = self.dropout(self.source(ids)), ids != PAD
        states, last = self.encoder(
            Text(ids, swap(vectors) if swap else vectors, mask.sum(1), mask)
        )
        return (states, self.keys(states), mask), (last[None], torch.zeros_like(last)[None])

    def decode(self, earlier: Tensor, memory: Any, state: Any) -> tuple[Tensor, Tensor, Any]:
        """For each step, what `output` reads and the attention; and the state after the last."""
        states, keys, mask = memory
        read, state = self.decoder(self.dropout(self.target(earlier)), state)
        scores = self.scorer(torch.tanh(keys[:, None] + self.queries(read)[:, :, None]))[..., 0]
        weights = attend(scores, mask[:, None].expand_as(scores), self.attention)
        mixed = torch.tanh(self.mixer(torch.cat([weights @ states, read], dim=2)))
        return self.dropout(mixed), weights, state


class RecurrentTranslator:
    """A `Seq2Seq` behind the protocol `Translator`. Text is lower-cased."""

    def __init__(self, network: Seq2Seq, card: dict[str, Any]) -> None:
        self.network, self._card, self.name = network, card, card["model"]
        self._numbers = {word: number for number, word in enumerate(card["words"])}
        self.offers = [
            "attention",
            "gradients",
            *["sparse-attention"] * (network.attention in SPARSE_MAPS),
        ]
        self.dataset, self.device = card["dataset"], next(network.parameters()).device

    def fingerprint(self) -> Any:
        return [self._card[key] for key in ("model", "weights", "words", "targets")]

    def tokenize(self, sentences: Sequence[str]) -> list[Tokens]:
        found = []
        for text in sentences:
            spans = word_spans(text, dictionary=self._card.get("dictionary", False))
            ids = [self._numbers.get(text[a:b].lower(), UNKNOWN) for a, b in spans.tolist()]
            found.append(Tokens(np.array(ids, dtype=np.int64), spans))
        return found

    def pieces(self, ids: Sequence[int]) -> list[str]:
        return [self._card["targets"][each] for each in ids]

    def text(self, ids: Sequence[int]) -> str:
        """Punctuation is spaced as in the training data, so that "t", "-", "shirt" is a word."""
        words, joined = self.pieces(ids), self._card.get("joined", {"left": (), "right": ()})
        rest = (
            word if before in joined["right"] or word in joined["left"] else f" {word}"
            for before, word in pairwise(words)
        )
        return "".join([*words[:1], *rest])

    @torch.no_grad()
    def translate(self, tokens: Sequence[Tokens], limits: Sequence[int]) -> list[list[int]]:
        steps = [torch.full((len(tokens), 1), START, device=self.device)]
        with frozen(self.network):
            memory, state = self.network.encode(padded([each.ids for each in tokens], self.device))
            while len(steps) <= max(limits) and not (torch.cat(steps, 1) == END).any(1).all():
                mixed, _, state = self.network.decode(steps[-1], memory, state)
                steps.append(self.network.output(mixed).argmax(dim=2))
        rows = ([*row[1:], END] for row in torch.cat(steps, 1).tolist())
        return [row[: min(limit, row.index(END))] for row, limit in zip(rows, limits, strict=True)]

    def forward(
        self,
        tokens: Sequence[Tokens],
        outputs: Sequence[Sequence[int]],
        swap: Callable[[Tensor], Tensor] | None = None,
        attention: bool = False,
    ) -> tuple[Tensor, Tensor]:
        earlier = padded([[START, *each[:-1]] for each in outputs], self.device)
        with frozen(self.network):
            encoded = self.network.encode(padded([each.ids for each in tokens], self.device), swap)
            mixed, weights, _ = self.network.decode(earlier, *encoded)
            return self.network.output(mixed), weights[:, None, None]
