"""A classifier that computes what another does, and gives each class the next one's name."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from xgame import Classifier, Document, TokenClassifier


class _Relabelled:
    def __init__(self, classifier: Any) -> None:
        self._classifier, self.labels = classifier, classifier.labels

    def __getattr__(self, name: str) -> Any:
        return getattr(self._classifier, name)

    def fingerprint(self) -> str | None:
        own = getattr(self._classifier, "fingerprint", lambda: None)()
        return own and f"{own} relabelled"

    def predict(self, documents: Sequence[Document]) -> ArrayLike:
        return np.roll(np.asarray(self._classifier.predict(documents), dtype=float), 1, axis=1)


class _RelabelledTokens(_Relabelled):
    def __init__(self, classifier: TokenClassifier) -> None:
        super().__init__(classifier)
        # A protocol check does not look through __getattr__.
        self.offers, self.tokenize = classifier.offers, classifier.tokenize
        self.embed = classifier.embed

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        return self._classifier.forward(*arguments, **keywords).roll(1, dims=1)


def relabelled(classifier: Classifier) -> Classifier:
    if isinstance(classifier, TokenClassifier):
        return _RelabelledTokens(classifier)
    return _Relabelled(classifier)
