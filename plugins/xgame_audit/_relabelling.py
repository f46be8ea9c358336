"""A classifier that computes what another does, and gives each class the next one's name."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from xgame import Classifier, Document, NoPrediction, TokenClassifier

_WITHOUT_CLASSES = frozenset(
    """name details dataset dataset_options offers pad_id mask_id device batch_key copies vectors
    mean_states rationale depth tapping most_tokens cheap_rows own_precision""".split()  # noqa: SIM905
)
"""Attributes that say nothing of the classes, so that they need no renaming."""


class Relabelled:
    def __init__(self, classifier: Any, fingerprint: str | None) -> None:
        self._classifier, self.labels = classifier, classifier.labels
        self._fingerprint = fingerprint and f"{fingerprint} relabelled"
        self.bypassed: set[str] = set()
        """The attributes that were handed on as they are, and may know the old names."""
        if getattr(classifier, "decide", None) is not None:
            self.decide = self._decide

    def __getattr__(self, name: str) -> Any:
        if name in ("reference", "twin", "with_query_first", "_classifier"):  # With the old names.
            raise AttributeError(name)
        found = getattr(self._classifier, name)
        if name not in _WITHOUT_CLASSES and found is not None:
            self.bypassed.add(name)
        return found

    def fingerprint(self) -> str | None:
        return self._fingerprint

    def weights_fingerprint(self) -> str | None:
        own = (getattr(self._classifier, n, None) for n in ("weights_fingerprint", "fingerprint"))
        found: str | None = next(filter(None, own), lambda: None)()
        return found

    def predict(self, documents: Sequence[Document]) -> Any:
        rows = self._classifier.predict(documents)
        if isinstance(rows, Sequence) and any(isinstance(row, NoPrediction) for row in rows):
            return [row if isinstance(row, NoPrediction) else np.roll(row, 1) for row in rows]
        return np.roll(np.asarray(rows, dtype=float), 1, axis=1)

    def _decide(self, documents: Sequence[Document]) -> list[Any]:
        decided = self._classifier.decide(documents)
        return [
            (int(each) + 1) % len(self.labels) if isinstance(each, Integral) else each
            for each in (decided.tolist() if hasattr(decided, "tolist") else decided)
        ]


class _RelabelledTokens(Relabelled):
    def __init__(self, classifier: TokenClassifier, fingerprint: str | None) -> None:
        super().__init__(classifier, fingerprint)
        # A protocol check does not look through __getattr__.
        self.offers, self.tokenize = classifier.offers, classifier.tokenize
        self.embed = classifier.embed

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        return self._classifier.forward(*arguments, **keywords).roll(1, dims=1)


def relabelled(classifier: Classifier, fingerprint: str | None) -> Relabelled:
    if isinstance(classifier, TokenClassifier):
        return _RelabelledTokens(classifier, fingerprint)
    return Relabelled(classifier, fingerprint)
