"""Reference explainers, which use none of the model's internals."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from xgame import Batch, Selection, UsageError
from xgame.toolkit import limited


@limited
class PMI:
    """Pointwise mutual information: ``max over classes c of log p(c | word) / p(c)``.

    It is counted on the predictions for the training documents. After that it ignores the model
    and a document's own prediction. ``smoothing`` adds that many pseudo-counts per word,
    distributed like the classes, so that a rare word does not score high by chance.
    """

    def __init__(self, smoothing: float = 10.0) -> None:
        if not 0 < smoothing < np.inf:
            raise UsageError(f"The smoothing of pmi must be above 0, but it is {smoothing}.")
        self._smoothing = smoothing
        self._scores: dict[str, float] = {}

    def fit(self, batch: Batch) -> "PMI":
        answers = [str(each.answer) for each in batch.decisions]
        _, classes, sizes = np.unique(answers, return_inverse=True, return_counts=True)
        prior = sizes / len(batch)
        rows: dict[str, int] = {}
        cells = [
            rows.setdefault(word, len(rows)) * len(prior) + predicted
            for words, predicted in zip(batch.words, classes.tolist(), strict=True)
            for word in {word.lower() for word in words}
        ]
        counts = np.tile(self._smoothing * prior, (len(rows), 1))
        np.add.at(counts.reshape(-1), cells, 1)
        scores = np.log((counts / counts.sum(axis=1, keepdims=True) / prior).max(axis=1))
        fitted = PMI(self._smoothing)
        fitted._scores = dict(zip(rows, scores.tolist(), strict=True))
        return fitted

    def explain(self, batch: Batch) -> list[ArrayLike]:
        return [[self._scores.get(word.lower(), 0) for word in words] for words in batch.words]


@dataclass
class Human:
    """The words that people highlighted. As in the paper, they stand for the gold label.

    A document in which nothing is marked is left out, unless ``keep_empty`` is set: in e-SNLI
    an empty premise reveals the neutral label.
    """

    keep_empty: bool = False
    """Whether a document with an empty rationale is scored, with an empty message."""

    needs = ("highlights",)
    explains_gold = True

    def explain(self, batch: Batch) -> list[Selection | None]:
        selections: list[Selection | None] = []
        for document, words in zip(batch.documents, batch.spans, strict=True):
            marks = document.highlights
            if marks is None or not (marks or self.keep_empty):
                selections.append(None)
                continue
            touched = [any(a < end and start < b for a, b in marks) for start, end in words]
            selections.append(Selection(np.flatnonzero(touched).tolist()))
        return selections
