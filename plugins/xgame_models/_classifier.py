"""A trained network behind the TokenClassifier protocol. Each word is one token."""

import copy
import hashlib
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from xgame import Document, Tokens, UsageError, split_words, word_spans
from xgame_models._layers import at_places
from xgame_models._networks import Attentive, Network
from xgame_models._rationalizers import Rationalizer
from xgame_models._texts import Text, Vocabulary
from xgame_torch import Observer, Steering, fp32_head, frozen, padded, shuffle_weights, to_device


class TrainedClassifier:
    """A document's tokens are its text's words, then its query's, marked in ``extras``."""

    def __init__(
        self, network: Network, vocabulary: Vocabulary, card: dict[str, Any], query_first: bool
    ) -> None:
        if query_first:
            raise UsageError(
                "A model from 'xgame train' encodes the query separately. Drop --query-first."
            )
        self.network, self.vocabulary, self._card = network.eval(), vocabulary, card
        self.name, self.labels, self.offers = card["model"], card["labels"], network.offers
        self.seed: int = card["seed"]
        self.dictionary: bool = card.get("dictionary", False)
        self.vectors: str | None = card["vectors"]
        self.dataset, self.dataset_options = card["dataset"]["source"], card["dataset"]["options"]
        self.device = next(network.parameters()).device

    def fingerprint(self) -> str:
        parts = [self._card[key] for key in ("model", "weights", "vector_sample", "words")]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]

    weights_fingerprint = fingerprint

    def twin(self, seed: int) -> "TrainedClassifier":
        """A copy with shuffled weights, for the randomisation test. The word vectors are kept."""
        network = copy.deepcopy(self.network)
        shuffle_weights(network, seed)
        card = self._card | {"weights": [self._card["weights"], "twin", seed]}
        return TrainedClassifier(network, self.vocabulary, card, query_first=False)

    def tokenize(self, documents: Sequence[Document]) -> list[Tokens]:
        if not self._card["pairs"] and any(each.query is not None for each in documents):
            raise UsageError(
                f"The data has text pairs, but this {self.name} model was trained on single texts. "
                "Pass --query-column none to ignore the queries."
            )
        if self._card["pairs"] and documents and all(each.query is None for each in documents):
            raise UsageError(
                f"This {self.name} model was trained on pairs. Give it a query too, with --query "
                "or --query-column."
            )
        spans = [word_spans(each.text, dictionary=self.dictionary) for each in documents]
        words = [
            [each.text[start:end] for start, end in own.tolist()]
            + split_words(each.query or "", dictionary=self.dictionary)
            for each, own in zip(documents, spans, strict=True)
        ]
        return [
            Tokens(
                ids,
                np.pad(own, ((0, len(ids) - len(own)), (0, 0))),
                {"query": (np.arange(len(ids)) >= len(own)).astype(np.int64)},
            )
            for ids, own in zip(self.vocabulary.encode(words), spans, strict=True)
        ]

    def embed(self, tokens: Sequence[Tokens]) -> Tensor:
        ids = padded([each.ids for each in tokens], torch.device("cpu"))
        vectors = self.vocabulary.embed(ids)  # Its table is on the CPU.
        return self.network.tune(*(to_device(e, self.device) for e in (ids, vectors))).detach()

    def forward(
        self,
        tokens: Sequence[Tokens],
        embeddings: Tensor | None = None,
        observe: Observer | None = None,
    ) -> Tensor:
        embeddings = self.embed(tokens) if embeddings is None else embeddings
        with frozen(self.network), fp32_head(self.network, len(self.labels), self.device):
            output = self.network(*self._sides(tokens, embeddings))
        if observe is not None:
            room = embeddings.shape[1] - output.weights.shape[1]
            weights = torch.nn.functional.pad(output.weights, (0, room))
            observe(weights[:, None, None], weights.new_ones(len(tokens), 1))
        logits: Tensor = output.logits
        return logits

    @torch.no_grad()
    def steering(
        self, tokens: Sequence[Tokens], layer: int = -1, heads: Sequence[int] | None = None
    ) -> Steering | None:
        network = self.network
        if not isinstance(network, Attentive):
            return None
        if not {layer, *(heads or ())} <= {0, -1}:
            raise UsageError(f"{self.name} has one layer with one head. Drop --layer and --heads.")
        embedded = self.embed(tokens)
        sides = self._sides(tokens, embedded)
        own, cached = network(*sides).weights, network.read(*sides)
        width = own.shape[1]

        def replay(weights: Tensor) -> Tensor:
            with frozen(network.output):
                return network.decide(weights[:, :, 0, :width], *cached)

        def rerun(weights: Tensor, embeddings: Tensor | None) -> Tensor:
            text, query = self._sides(tokens, embedded if embeddings is None else embeddings)
            with frozen(network):
                return network.forward(text, query, weights[:, 0, :width]).logits

        weights = torch.nn.functional.pad(own, (0, embedded.shape[1] - width))
        return Steering(weights[:, None], replay, rerun, cheap=True)

    def _sides(self, tokens: Sequence[Tokens], embeddings: Tensor) -> tuple[Text, Text | None]:
        """The text and the query, each moved to the start of its own rows."""
        ids = padded([each.ids for each in tokens], self.device)
        erased = padded([[] if t.erased is None else t.erased for t in tokens], self.device)
        kept = torch.nn.functional.pad(erased, (0, ids.shape[1] - erased.shape[1])) == 0

        def side(which: int) -> Text:
            rows = [np.flatnonzero(each.extras["query"] == which) + 1 for each in tokens]
            counted = padded(rows, self.device)
            real, places = counted > 0, (counted - 1).clamp(min=0)
            mask = real & kept.gather(1, places)
            vectors = at_places(embeddings, places) * mask[..., None]
            return Text(ids.gather(1, places) * real, vectors, real.sum(dim=1), mask, tuned=True)

        return side(0), side(1) if self._card["pairs"] else None

    def _read(self, documents: Sequence[Document]) -> tuple[Text, Text | None]:
        tokens = self.tokenize(documents)
        return self._sides(tokens, self.embed(tokens))

    @torch.no_grad()
    def predict(self, documents: Sequence[Document]) -> NDArray[np.float64]:
        """``[documents, classes]`` probabilities."""
        parts = [documents[start : start + 32] for start in range(0, len(documents), 32)]
        logits = torch.cat([self.forward(self.tokenize(part)) for part in parts])
        return logits.cpu().double().softmax(dim=1).numpy()

    @torch.no_grad()
    def rationale(self, documents: Sequence[Document]) -> list[NDArray[np.float32]]:
        """The gate of each word of each text; for pairs, its largest. Offered as "rationale"."""
        assert isinstance(self.network, Rationalizer)
        text, query = self._read(documents)
        gates = self.network.rationale(text, query).cpu().numpy()
        return [row[:length] for row, length in zip(gates, text.lengths.tolist(), strict=True)]

    @torch.no_grad()
    def mean_states(self, documents: Sequence[Document]) -> Tensor:
        """``[documents, size]`` means of the encoder's states. Offered as "hidden-states"."""
        assert isinstance(self.network, Attentive)
        return self.network.mean_states(*self._read(documents))
