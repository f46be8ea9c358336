"""Classification: one decision for each document, which comes from the same pass as its logits."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from xgame._base.abilities import ClassifierAbilities
from xgame._base.errors import XgameError, blaming, excerpt, unknown
from xgame._base.options import ClassifierOptions
from xgame._base.protocols import Classifier, NoPrediction, TokenClassifier
from xgame._model.inputs import Input, tokens_of
from xgame._model.model import BatchedModel, Floats

SMALLEST_PROBABILITY = 1e-12
"""A black box's probabilities are clipped here, so that their logarithms are finite."""


class BatchedClassifier(BatchedModel):
    noun = "classifier"
    abilities: ClassifierAbilities

    def __init__(self, classifier: Classifier, name: str, options: ClassifierOptions) -> None:
        with blaming(f"The classifier {name}"):
            self.labels = [str(label) for label in classifier.labels]
            self.abilities = ClassifierAbilities.of(classifier)
        super().__init__(classifier, name, options, isinstance(classifier, TokenClassifier))
        self.offers |= {"scores", "log-odds", "classes"}
        if len(set(self.labels)) < max(2, len(self.labels)):
            raise XgameError(
                f"The classifier {name} needs two or more distinct labels, but it has "
                f"{self.labels}. Name its classes with --labels."
            )

    def with_source(self, source: Any) -> Self:
        return type(self)(source, self.name, self.options).in_precision(self.precision)

    def forward(self, inputs: Sequence[Input], *embeddings_and_observe: Any) -> Any:
        return self.source.forward(tokens_of(inputs), *embeddings_and_observe)

    def decided(self, inputs: Sequence[Input]) -> list[Input]:
        found = self.predicting(inputs)
        for i, each in enumerate(found):
            if (target := each.document.target) is not None:
                found[i] = replace(each, decided_class=self._index(target))
        return found

    def _index(self, label: str) -> int:
        folded = [each.casefold() for each in self.labels]
        if label not in self.labels and folded.count(label.casefold()) != 1:
            raise unknown("target", label, self.labels)
        return self.labels.index(label) if label in self.labels else folded.index(label.casefold())

    def predicting(self, inputs: Sequence[Input]) -> list[Input]:
        """The inputs, for the classifier's own decisions, whatever their targets."""
        if (decide := self.abilities.decide) is None:
            return [replace(each, decided_class=None) for each in inputs]
        rows, classes = self.limits()[0], list[Any]()
        with self.blaming():
            for start in range(0, len(inputs), rows):
                classes += list(decide([each.as_read() for each in inputs[start : start + rows]]))
        if len(classes) != len(inputs) or not set(classes) <= set(range(len(self.labels))):
            raise XgameError(
                f"The decide of {self.name} returned {classes[:3]} and so on. It must return the "
                f"index of a class for each text, from 0 to {len(self.labels) - 1}."
            )
        pairs = zip(inputs, classes, strict=True)
        return [replace(each, decided_class=int(index)) for each, index in pairs]

    def _black_box_logits(self, inputs: Sequence[Input]) -> Floats:
        documents = [each.as_read() for each in inputs]
        with self.blaming():
            answer = self.source.predict(documents)
            listed = enumerate(answer if isinstance(answer, list | tuple) else ())
            refused = {i: row.reason for i, row in listed if isinstance(row, NoPrediction)}
            if refused:
                even = np.full(len(self.labels), 1 / len(self.labels))
                answer = [even if i in refused else row for i, row in enumerate(answer)]
            probabilities = self.checked(np.array(answer, dtype=float), inputs)
        wrong = (probabilities < -1e-6).any(axis=1) | (abs(probabilities.sum(axis=1) - 1) > 0.02)
        for row in np.flatnonzero(wrong).tolist():
            raise XgameError(
                f"The classifier {self.name} returned {probabilities[row].round(3).tolist()[:8]} "
                f"for {excerpt(documents[row].text)!r}. Return probabilities that sum to 1: apply "
                "a softmax to logits."
            )
        self.refusals |= {documents[i]: reason for i, reason in refused.items()}
        probabilities[list(refused)] = np.nan
        return np.log(np.maximum(probabilities, SMALLEST_PROBABILITY))
