"""A classifier that computes what another does, and gives each class the next one's name."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from xgame import Classifier, Document, TokenClassifier


class _Relabelled:
    def __init__(self, classifier: Any, fingerprint: str | None) -> None:
        self._classifier, self.labels = classifier, classifier.labels
        self._fingerprint = fingerprint and f"{fingerprint} relabelled"

    def __getattr__(self, name: str) -> Any:
        return getattr(self._classifier, name)

    def fingerprint(self) -> str | None:
        return self._fingerprint

    def predict(self, documents: Sequence[Document]) -> ArrayLike:
        return np.roll(np.asarray(self._classifier.predict(documents), dtype=float), 1, axis=1)


class _RelabelledTokens(_Relabelled):
    def __init__(self, classifier: TokenClassifier, fingerprint: str | None) -> None:
        super().__init__(classifier, fingerprint)
        # A protocol check does not look through __getattr__.
        self.offers, self.tokenize = classifier.offers, classifier.tokenize
        self.embed = classifier.embed

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        return self._classifier.forward(*arguments, **keywords).roll(1, dims=1)


def relabelled(classifier: Classifier, fingerprint: str | None) -> Classifier:
    if isinstance(classifier, TokenClassifier):
        return _RelabelledTokens(classifier, fingerprint)
    return _Relabelled(classifier, fingerprint)
