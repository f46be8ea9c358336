"""The bag-of-words and attention classifiers."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, embedding

from xgame_models._layers import SPARSE_MAPS, BiLSTM, Encoder, Scorer, attend, mean_state
from xgame_models._texts import Text


@dataclass(frozen=True)
class Output:
    logits: Tensor
    weights: Tensor | None = None
    """``[documents, words]`` attention."""


class Network(nn.Module):
    """A classifier of a `Text` and, for pairs, a query."""

    offers: tuple[str, ...] = ()
    tuning: Tensor
    """If the word vectors are fine-tuned: the learnt offset for each word of the training data."""

    def tune(self, ids: Tensor, vectors: Tensor) -> Tensor:
        if not hasattr(self, "tuning"):
            return vectors
        return vectors + embedding(ids * (ids < len(self.tuning)), self.tuning, padding_idx=0)

    def forward(self, text: Text, query: Text | None) -> Output:
        raise NotImplementedError

    def loss(self, text: Text, query: Text | None, targets: Tensor, done: float) -> Tensor:
        """The training loss, once this fraction of training is done."""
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

    For pairs a second encoder summarises the query. That summary conditions the attention, and is
    concatenated with the context vector.
    """

    def __init__(
        self,
        encoder: type[Encoder],
        width: int,
        classes: int,
        attention: str,
        pairs: bool,
        tuned_words: int = 0,
        hidden: int = 128,
        scaled: bool = True,
    ) -> None:
        super().__init__()
        self.attention = attention
        self.encoder = encoder(width, hidden)
        size = self.encoder.size
        self.reader = encoder(width, hidden) if pairs else None
        self.scorer = Scorer(size, 100, size, scaled) if pairs else Scorer(size, size // 2)
        inner = [nn.Linear(2 * size, 128), nn.Tanh()] if pairs else []
        self.output = nn.Sequential(*inner, nn.Linear(128 if pairs else size, classes))
        if tuned_words:
            self.tuning = nn.Parameter(torch.zeros(tuned_words, width))
        self.offers = ("gradients", "differentiable", "attention", "erasing", "hidden-states")
        self.offers += ("sparse-attention",) * (attention in SPARSE_MAPS)

    def forward(self, text: Text, query: Text | None, weights: Tensor | None = None) -> Output:
        """With its own attention, unless ``[documents, words]`` weights are given."""
        states, asked = self.read(text, query)
        if weights is None:
            weights = attend(self.scorer(states, asked), text.mask, self.attention).to(states)
        return Output(self.decide(weights[:, None], states, asked)[:, 0], weights)

    def read(self, text: Text, query: Text | None) -> tuple[Tensor, Tensor | None]:
        """The text's states, and the query's summary."""
        states = self.encoder(self._tuned(text))[0]
        if self.reader is None or query is None:
            return states, None
        return states, self.reader(self._tuned(query))[1]

    def _tuned(self, text: Text) -> Text:
        return text if text.tuned else text.reading(self.tune(text.ids, text.vectors))

    def decide(self, weights: Tensor, states: Tensor, asked: Tensor | None) -> Tensor:
        """``[documents, copies, classes]`` logits from ``[documents, copies, words]`` weights."""
        context = weights @ states
        if asked is not None:
            context = torch.cat([context, asked[:, None].expand_as(context)], dim=2)
        logits: Tensor = self.output(context)
        return logits

    def mean_states(self, text: Text, query: Text | None) -> Tensor:
        """The text's mean hidden state, concatenated with the query's."""
        means = [mean_state(self.encoder(text)[0], text)]
        if self.reader is not None and query is not None:
            means.append(mean_state(self.reader(query)[0], query))
        return torch.cat(means, dim=1)
