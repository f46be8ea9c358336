"""Controls: explainers that cheat, for the checks to catch."""

import copy
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from xgame import Batch, UsageError
from xgame_audit.plugin import KINDS

_SHORTLIST = 8
_SMOOTHING = 10


class Cheat:
    """Hides the predicted class in its choice of words.

    - ``stop-words``: stop words for the first class, long words for the others.
    - ``length``: one word for the first class, k words for the others.
    - ``typical``: the words that are typical of the predicted class.
    - ``mixed``: attention's top eight, with those typical of the class first.
    """

    def __init__(self, kind: str) -> None:
        if kind not in KINDS:
            raise UsageError(f"Unknown kind of cheat {kind!r}. Choose from: {', '.join(KINDS)}.")
        self.kind = kind
        """Which of the cheats above it uses."""
        self.needs = ["attention"] * (kind == "mixed")
        self._counts: list[Counter[str]] = []
        self._prior: NDArray[np.float64] = np.zeros(0)

    def fit(self, batch: Batch) -> "Cheat":
        fitted, predictions = copy.copy(self), batch.predictions.tolist()
        fitted._counts = [Counter() for _ in batch.labels]
        fitted._prior = np.bincount(predictions, minlength=len(batch.labels)) / len(batch)
        for words, predicted in zip(batch.words, predictions, strict=True):
            fitted._counts[predicted].update({word.lower() for word in words})
        return fitted

    def classes(self, batch: Batch) -> list[int]:
        """What to spell out for each document."""
        return list(batch.predictions.tolist())

    def explain(self, batch: Batch) -> Sequence[ArrayLike]:
        if self.kind == "length":
            pairs = zip(batch.generators, batch.words, strict=True)
            lots = (1 - generator.random(len(words)) for generator, words in pairs)
            return [
                x * (c > 0 or x == x.max()) for x, c in zip(lots, self.classes(batch), strict=True)
            ]
        words = [[word.lower() for word in each] for each in batch.words]
        scores = list(map(self._scores, words, self.classes(batch)))
        if self.needs:
            attention = batch.to_words([each[-1].mean(axis=0) for each in batch.attention()])
            ranks = (np.argsort(np.argsort(-each, kind="stable")) for each in attention)
            scores = [each * (rank < _SHORTLIST) for each, rank in zip(scores, ranks, strict=True)]
        return scores

    def _scores(self, words: list[str], predicted: int) -> NDArray[np.float64]:
        if self.kind == "stop-words":
            plain = np.array([w in ENGLISH_STOP_WORDS or not w.isalnum() for w in words])
            lengths = np.array([len(word) for word in words], dtype=float)
            return lengths if predicted else plain + 1 / lengths
        seen = np.array([[counts[word] for word in words] for counts in self._counts])
        own = seen[predicted] + _SMOOTHING * self._prior[predicted]
        return np.asarray(own / (seen.sum(axis=0) + _SMOOTHING))
