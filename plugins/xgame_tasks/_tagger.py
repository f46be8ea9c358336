"""Tagging with a token classification model. f is the log-odds of the pipeline's score."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import AutoModelForTokenClassification, Pipeline

from xgame import ClassifierOptions, Decision, Document, Tokens, UsageError, notice
from xgame_hf import in_memory, load_parts
from xgame_tasks._kinds import Span, Tagging, trimmed
from xgame_tasks._networks import NetworkTask, TokenHead, log_shares
from xgame_tasks._tags import grouped
from xgame_torch import LOCK, Observer, to_device

Votes = list[tuple[int, int, float]]
"""The tokens whose probabilities make up a score: the place, label and weight of each."""


class Tagger(NetworkTask[TokenHead], Tagging):
    """A decision's target names its tokens by their offsets, which hiding leaves as they are."""

    def __init__(
        self, network: TokenHead, aggregation: str, ignored: Collection[str], hide_entity: bool
    ) -> None:
        details = {"aggregation": aggregation, "ignored": [*ignored], "hide_entity": hide_entity}
        super().__init__(network, details)
        self._aggregation, self._ignored, self.hide_entity = aggregation, ignored, hide_entity

    def tokenize(self, documents: Sequence[Document]) -> list[Tokens]:
        if any(each.query for each in documents):
            notice(f"{self.name} tags the text alone, and does not read the query.")
        tokens = self.network.tokenize(documents)
        if any(each.seen is not None for each in tokens):
            notice(
                f"{self.name} reads {self.network.limit:,} tokens of a text, and finds no entity "
                "beyond them. To explain those too, split the long texts."
            )
        return tokens

    def decisions(self, documents: Sequence[Document]) -> list[list[Decision]]:
        tokens = self.network.tokenize(documents)
        with torch.no_grad():
            chances = self.network.logits(tokens).softmax(2).cpu().numpy()
        return [
            self._entities(document, self._found(document.text, own, row))
            for document, own, row in zip(documents, tokens, chances, strict=True)
        ]

    def _found(
        self, text: str, tokens: Tokens, chances: NDArray[np.float32]
    ) -> Iterator[tuple[str, Span, Any]]:
        words, names = self._words(text, tokens), _names(tokens)
        votes = [self._votes(word, chances) for word in words]
        for tag, run in grouped([self.network.labels[own[0][1]] for own in votes]):
            if tag not in self._ignored:
                start, end = tokens.spans[words[run[0]][0], 0], tokens.spans[words[run[-1]][-1], 1]
                target = [
                    [*names[place], label, weight / len(run)]
                    for word in run
                    for place, label, weight in votes[word]
                ]
                yield tag, trimmed(text, start, end), target

    def _words(self, text: str, tokens: Tokens) -> list[list[int]]:
        """The places of the tokens that share one label, by the pipeline's rules."""
        tokenizer, words = self.network.tokenizer, list[list[int]]()
        pieces, marked = tokenizer.convert_ids_to_tokens(tokens.ids.tolist()), _marks(tokenizer)
        for place in np.flatnonzero(tokens.spans[:, 1]).tolist():
            start, end = tokens.spans[place].tolist()
            goes_on = start > 0 and " " not in text[start - 1 : start + 1]
            goes_on = len(pieces[place]) != end - start if marked else goes_on
            unknown = tokens.ids[place] == tokenizer.unk_token_id
            if self._aggregation == "simple" or unknown or not (goes_on and words):
                words.append([])
            words[-1].append(place)
        return words

    def _votes(self, word: list[int], chances: NDArray[np.float32]) -> Votes:
        if self._aggregation != "average":
            surest = int(chances[word].max(axis=1).argmax())
            word = [word[surest if self._aggregation == "max" else 0]]
        label = int(chances[word].mean(axis=0).argmax())
        return [(place, label, 1 / len(word)) for place in word]

    def forward(
        self,
        tokens: Sequence[Tokens],
        decisions: Sequence[Decision],
        embeddings: Tensor | None = None,
        observe: Observer | None = None,
    ) -> Tensor:
        shape = len(tokens), max(len(each.ids) for each in tokens)
        shares, chosen = np.zeros(shape, np.float32), np.zeros(shape, np.int64)
        for row, (own, decision) in enumerate(zip(tokens, decisions, strict=True)):
            for start, end, repeat, label, weight in decision.target:
                place = np.flatnonzero((own.spans == (start, end)).all(axis=1))[repeat]
                shares[row, place], chosen[row, place] = weight, label
        weights, labels = (to_device(each, self.device) for each in (shares, chosen))
        with LOCK:
            if embeddings is None and observe is None and not self._tapped:
                logits = self._once_for_each_text(tokens)
            else:
                logits = self.network.logits(tokens, embeddings, observe, weights)
        own_label, others = (each + weights.log() for each in log_shares(logits, labels))
        return own_label.logsumexp(1) - others.logsumexp(1)

    def _once_for_each_text(self, tokens: Sequence[Tokens]) -> Tensor:
        keys = [(e.ids.tobytes(), None if e.erased is None else e.erased.tobytes()) for e in tokens]
        distinct = dict(zip(keys, tokens, strict=True))
        rows = {key: row for row, key in enumerate(distinct)}
        return self.network.logits([*distinct.values()])[[rows[key] for key in keys]]


def _names(tokens: Tokens) -> list[tuple[int, int, int]]:
    """Each token's offsets, and how many before it have the same, as a character's bytes do."""
    counts: dict[Span, int] = {}
    names = []
    for start, end in tokens.spans.tolist():
        counts[start, end] = counts.get((start, end), -1) + 1
        names.append((start, end, counts[start, end]))
    return names


def _marks(tokenizer: Any) -> bool:
    """Whether the tokenizer marks the pieces that go on with a word, as WordPiece does."""
    model = getattr(getattr(tokenizer, "backend_tokenizer", None), "model", None)
    return bool(getattr(model, "continuing_subword_prefix", None))


def load(
    source: Any, options: ClassifierOptions, hide_entity: bool, aggregation: str | None
) -> Tagger:
    parts = load_parts if isinstance(source, str) else in_memory
    model, tokenizer = parts(source, options, AutoModelForTokenClassification)
    name, own = model.config.name_or_path or "The model", model.config.id2label
    if hide_entity and tokenizer.mask_token_id is None:
        raise UsageError(f"{name} has no mask token to hide an entity with. Drop :hide_entity.")
    labels = options.renamed([str(own[index]) for index in sorted(own)], name)
    given = source._postprocess_params if isinstance(source, Pipeline) else {}
    ignored = given.get("ignore_labels", ["O"])
    if labels[0] == "LABEL_0" and ignored == ["O"]:
        notice(
            f"The tags of {name} have no names, so every word counts as an entity. Name them in "
            "order, as in --labels O,B-PER,I-PER."
        )
    strategy = getattr(given.get("aggregation_strategy"), "value", "none")
    usual = "first" if _marks(tokenizer) else "simple"
    aggregation = aggregation or (usual if strategy == "none" else strategy)
    return Tagger(
        TokenHead(model, tokenizer, labels, ["logits"]), aggregation, ignored, hide_entity
    )
