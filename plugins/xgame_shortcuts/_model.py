"""A classifier with its decisions and word scores on the documents."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax

import xgame
from xgame import Document, XgameError, notice
from xgame.toolkit import BatchedModel, progress
from xgame_shortcuts._corpus import Corpus, Floats, Indexes, Phrase, has_letters

_COMMON_WORDS = 200


class Model:
    """Classes are numbered as in ``labels``. The model's own output has them at ``columns``."""

    def __init__(
        self,
        batched: BatchedModel,
        labels: Sequence[str],
        columns: Sequence[int],
        corpus: Corpus,
        explainer: Any,
    ) -> None:
        self.batched, self.labels, self.corpus = batched, labels, corpus
        self._columns = list(columns)
        self._answers: dict[Document, tuple[int, Floats]] = {}
        if explainer is None:
            explainer = "layer-grad" if "layer-attributions" in batched.offers else "leave-one-out"
        self.scores = np.zeros(len(corpus.words))
        """Each word's score, over the largest magnitude in its document."""
        self.seen = np.zeros(len(corpus.words), dtype=bool)
        """False for a word that was truncated, or whose document got no prediction."""
        self.decisions = np.full(len(corpus.documents), -1)
        self.truncated = 0
        self.explainer = self._explain(explainer)
        self._sums = np.cumsum([0, *self.scores])
        if unanswered := int((self.decisions < 0).sum()):
            notice(f"Left out {unanswered:,} documents, for which {batched.name} gave no result.")
        if len(classes := set(self.decisions.tolist()) - {-1}) == 1:
            notice(
                f"{batched.name} predicts {labels[classes.pop()]!r} for every document, so no "
                "phrase can be tested for that class. Use data of several classes."
            )

    def _explain(self, explainer: Any) -> str:
        corpus, options = self.corpus, self.batched.options
        explanations = xgame.explain(
            self.batched.source,
            explainers=explainer,
            data=[replace(each, label=None) for each in corpus.documents],
            seed=corpus.seed,
            batch_size=options.batch_size,
            batch_tokens=options.batch_tokens,
        )
        if not explanations:
            raise XgameError("The explainer scored none of the documents. Choose another.")
        numbers = {(each.text, each.query): i for i, each in enumerate(corpus.documents)}
        names = [self.batched.labels[column] for column in self._columns]
        for each in explanations:
            i = numbers[each.text, each.query]
            scores = np.array([word["score"] for word in each.words], dtype=float)
            own = slice(corpus.starts[i], corpus.starts[i + 1])
            self.seen[own], scores = ~np.isnan(scores), np.nan_to_num(scores)
            self.scores[own] = scores / (np.abs(scores).max(initial=0) or 1)
            self.decisions[i] = names.index(each.prediction)
            self.truncated += not self.seen[own].all()
            probabilities = np.array([each.probabilities[name] for name in names])
            self._answers[Document(each.text, each.query)] = int(self.decisions[i]), probabilities
        return explanations[0].explainer

    def ask(self, documents: Iterable[Document], title: str | None = None) -> None:
        """Run the model on those that it has not answered yet."""
        new = [each for each in dict.fromkeys(documents) if each not in self._answers]
        inputs = self.batched.prepare(new) if new else []
        with progress(title, sum(each.length for each in inputs)) as advance:
            for batch in self.batched.plan(inputs):
                some = [inputs[i] for i in batch]
                for i, logits in zip(batch, self.batched.logits_with_retry(some), strict=True):
                    own = inputs[i].decided_class
                    decision = self._columns.index(int(logits.argmax()) if own is None else own)
                    probabilities = softmax(logits)[self._columns]
                    answered = not np.isnan(logits).any()
                    self._answers[new[i]] = decision if answered else -1, probabilities
                advance(sum(each.length for each in some))

    def answers(self, documents: Sequence[Document]) -> tuple[Indexes, Floats]:
        """Each one's class and probabilities; -1 and NaN where the model gives no prediction."""
        self.ask(documents)
        found = [self._answers[each] for each in documents]
        probabilities = np.reshape([row for _, row in found], (-1, len(self.labels)))
        return np.array([decision for decision, _ in found], dtype=np.intp), probabilities

    def places(self, phrase: Phrase) -> Indexes:
        """Where the model sees the phrase whole."""
        places = self.corpus.places[phrase]
        return places[self.seen[places] & self.seen[places + len(phrase) - 1]]

    def documents_with(self, phrase: Phrase) -> list[int]:
        """The documents in which the model sees the phrase."""
        return list(dict.fromkeys(self.corpus.document_of[self.places(phrase)].tolist()))

    def documents_without(self, phrase: Phrase) -> list[int]:
        """The documents with a decision, less the groups of those that hold the phrase."""
        groups = self.corpus.groups
        taken = {groups[i] for i in self.documents_with(phrase)}
        return [i for i in np.flatnonzero(self.decisions >= 0).tolist() if groups[i] not in taken]

    @cached_property
    def weights(self) -> dict[Phrase, float]:
        """For each phrase that the model sees, the mean magnitude of the sum of its scores."""
        return {
            phrase: float(np.abs(self._sums[places + len(phrase)] - self._sums[places]).mean())
            for phrase in self.corpus.places
            if len(places := self.places(phrase))
        }

    @cached_property
    def ordinary(self) -> list[str]:
        """The half of the commonest words that have the lower scores."""
        words = [each for each in self.weights if len(each) == 1 and has_letters(each)]
        common = sorted(words, key=lambda each: -self.corpus.counts[each])[:_COMMON_WORDS]
        light = sorted(common, key=self.weights.__getitem__)[: len(common) // 2]
        return [self.corpus.text(each) for each in light] or ["the"]
