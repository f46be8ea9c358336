"""The contract of an explainer."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xgame._base.options import ClassifierOptions
from xgame._base.protocols import OF_DATA
from xgame._explain.entrants import Lineup
from xgame._explain.messages import Scored
from xgame._explain.running import Runner
from xgame._explain.work import Work
from xgame._model.loading import load_model
from xgame.testing._material import DOCUMENTS, TinyClassifier, fail_unless, state_of


class Subject:
    """An explainer and a model to try it on."""

    def __init__(self, explainer: Any, classifier: Any) -> None:
        self.model = load_model(classifier or TinyClassifier(), ClassifierOptions())
        (self._entrant,) = Lineup([explainer]).against(self.model, OF_DATA)
        self._inputs = self.model.prepare(DOCUMENTS)

    def work(self) -> Work:
        work = Work(self.model, [self._entrant], [3], seed=0)
        if self._entrant.learns:
            fitted, _ = work.fit(self._entrant, self._inputs, self.model.logits(self._inputs))
            return Work(self.model, [fitted], [3], seed=0)
        return work

    def results(self, work: Work, indexes: Sequence[int] | None = None) -> list[Scored | None]:
        inputs = self._inputs if indexes is None else [self._inputs[i] for i in indexes]
        return Runner().over(work, inputs).outputs[self._entrant.name].at(3)


def _agree(first: Sequence[Scored | None], second: Sequence[Scored | None], fault: str) -> None:
    for document, a, b in zip(DOCUMENTS, first, second, strict=True):
        same = a is b
        if a is not None and b is not None:
            tolerance = 1e-3 * np.abs(a.scores).max(initial=0) + 1e-5
            same = a.selection == b.selection and np.allclose(a.scores, b.scores, 0, tolerance)
        fail_unless(same, f"the scores for {document.text!r} {fault}")


def one_finite_score_per_word(subject: Subject) -> None:
    results = subject.results(subject.work())  # The core itself refuses anything else.
    fail_unless(any(results), "it returned None for every document. Return a score per word.")


def same_in_any_batch(subject: Subject) -> None:
    work = subject.work()
    alone = [subject.results(work, [index])[0] for index in range(len(DOCUMENTS))]
    _agree(
        subject.results(work),
        alone,
        "change when it is explained alone. Use nothing from the other documents of the batch.",
    )


def same_for_a_seed(subject: Subject) -> None:
    _agree(
        subject.results(subject.work()),
        subject.results(subject.work()),
        "change from one call to the next. Draw random numbers from batch.generators alone.",
    )


def model_untouched(subject: Subject) -> None:
    before = state_of(subject.model.classifier)
    subject.results(subject.work())
    fail_unless(
        state_of(subject.model.classifier) == before,
        "it changed the model's weights, gradients, mode or hooks. Put back what it changes.",
    )


CLAUSES = [one_finite_score_per_word, same_in_any_batch, same_for_a_seed, model_untouched]
