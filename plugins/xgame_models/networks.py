"""The bag-of-words and attention classifiers."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from xgame_models.layers import SPARSE_MAPS, BiLSTM, Encoder, Scorer, attend, mean_state
from xgame_models.texts import Text


@dataclass(frozen=True)
class Output:
    logits: Tensor
    weights: Tensor | None = None
    """``[documents, words]`` attention."""


class Network(nn.Module):
    """A classifier of a `Text` and, for pairs, a query."""

    offers: tuple[str, ...] = ()

    def forward(self, text: Text, query: Text | None) -> Output:
        raise NotImplementedError

    def loss(self, text: Text, query: Text | None, targets: Tensor, done: float) -> Tensor:
        """What one step minimises, when this share of training is done."""
        return cross_entropy(self.forward(text, query).logits, targets)


class Counts(Network):
    """``softmax(W m + b)`` of word counts m; with a query q, ``W3 tanh(W1 m + W2 q + b)``.

    It is both the paper's BoW classifier and its layperson. q is the last states of a BiLSTM.
    """

    def __init__(self, words: int, classes: int, query_width: int = 0) -> None:
        super().__init__()
        self.table = nn.Parameter(nn.init.xavier_uniform_(torch.empty(words, classes)))
        self.bias = nn.Parameter(torch.zeros(classes))
        self.reader = BiLSTM(query_width) if query_width else None
        if self.reader is not None:
            self.from_query = nn.Linear(self.reader.size, classes, bias=False)
            self.output = nn.Linear(classes, classes)
            for layer in (self.from_query, self.output):
                nn.init.xavier_uniform_(layer.weight)

    def forward(self, text: Text, query: Text | None, counts: Tensor | None = None) -> Output:
        """``counts`` is how much each position counts; by default 1."""
        known = text.mask & (text.ids < len(self.table))
        amounts = known if counts is None else known * counts
        logits = (self.table[text.ids * known] * amounts[..., None]).sum(dim=1) + self.bias
        if self.reader is None:
            return Output(logits)
        return Output(self.output(torch.tanh(logits + self.from_query(self.reader(query)[1]))))


class Attentive(Network):
    """An encoder, additive attention over its states, and a linear output.

    For pairs a second encoder reads the query, which steers the attention and joins its result.
    """

    def __init__(
        self, encoder: type[Encoder], width: int, classes: int, attention: str, pairs: bool
    ) -> None:
        super().__init__()
        self.attention = attention
        self.encoder = encoder(width)
        size = self.encoder.size
        self.reader = encoder(width) if pairs else None
        self.scorer = Scorer(size, 100, size) if pairs else Scorer(size, size // 2)
        inner = [nn.Linear(2 * size, 128), nn.Tanh()] if pairs else []
        self.output = nn.Sequential(*inner, nn.Linear(128 if pairs else size, classes))
        self.offers = ("gradients", "differentiable", "attention", "erasing", "hidden-states")
        self.offers += ("sparse-attention",) * (attention in SPARSE_MAPS)

    def forward(self, text: Text, query: Text | None) -> Output:
        states = self.encoder(text)[0]
        asked = None if self.reader is None else self.reader(query)[1]
        weights = attend(self.scorer(states, asked), text.mask, self.attention).to(states)
        context = (weights[..., None] * states).sum(dim=1)
        joined = context if asked is None else torch.cat([context, asked], dim=1)
        return Output(self.output(joined), weights)

    def mean_states(self, text: Text, query: Text | None) -> Tensor:
        """The mean state of the text, and after it the query's."""
        means = [mean_state(self.encoder(text)[0], text)]
        if self.reader is not None and query is not None:
            means.append(mean_state(self.reader(query)[0], query))
        return torch.cat(means, dim=1)
