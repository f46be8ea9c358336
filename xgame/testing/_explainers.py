"""The contract of an explainer."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xgame._base.abilities import ExplainerAbilities
from xgame._base.options import ClassifierOptions
from xgame._base.protocols import OF_DATA
from xgame._explain.explainers import ExplainerConfig, RequestedExplainers
from xgame._explain.runtime import FoldExplainer, Runtime
from xgame._explain.scores import WordScores
from xgame._model.backend import load_backend
from xgame._model.loading import load_model
from xgame.testing._material import DOCUMENTS, fail_unless, no_misspelt_ability


class Subject:
    """An explainer and a model to try it on."""

    def __init__(self, explainer: Any, classifier: Any) -> None:
        self.model = load_model(classifier or load_backend().tiny_classifier(), ClassifierOptions())
        (self.config,) = RequestedExplainers([explainer]).supported_by(self.model, OF_DATA)
        self._inputs, self._runtime = self.model.prepare(DOCUMENTS), Runtime(self.model, [3], 0)

    def ready(self) -> ExplainerConfig:
        """The explainer, fitted if it learns."""
        if not self.config.learns:
            return self.config
        logits = self.model.logits(self._inputs)
        return FoldExplainer(self._runtime, self.config, self._inputs, logits).fitted[0]

    def results(
        self, config: ExplainerConfig, indexes: Sequence[int] | None = None
    ) -> list[WordScores | None]:
        inputs = self._inputs if indexes is None else [self._inputs[i] for i in indexes]
        return self._runtime.explain([config], inputs).outputs[config.name].at(3)


def _agree(
    first: Sequence[WordScores | None], second: Sequence[WordScores | None], fault: str
) -> None:
    for document, a, b in zip(DOCUMENTS, first, second, strict=True):
        same = a is b
        if a is not None and b is not None:
            tolerance = 1e-3 * np.abs(a.scores).max(initial=0) + 1e-5
            same = a.selection == b.selection and np.allclose(a.scores, b.scores, 0, tolerance)
        fail_unless(same, f"the scores for {document.text!r} {fault}")


def one_finite_score_per_word(subject: Subject) -> None:
    results = subject.results(subject.ready())  # The core itself refuses anything else.
    fail_unless(any(results), "it returned None for every document. Return a score per word.")


def same_in_any_batch(subject: Subject) -> None:
    config = subject.ready()
    alone = [subject.results(config, [index])[0] for index in range(len(DOCUMENTS))]
    _agree(
        subject.results(config),
        alone,
        "change when it is explained alone. Use nothing from the other documents of the batch.",
    )


def same_for_a_seed(subject: Subject) -> None:
    _agree(
        subject.results(subject.ready()),
        subject.results(subject.ready()),
        "change from one call to the next. Draw random numbers from batch.generators alone.",
    )


def model_untouched(subject: Subject) -> None:
    before = load_backend().state_of(subject.model.source)
    subject.results(subject.ready())
    fail_unless(
        load_backend().state_of(subject.model.source) == before,
        "it changed the model's weights, gradients, mode or hooks. Put back what it changes.",
    )


def abilities_spelt_right(subject: Subject) -> None:
    no_misspelt_ability(subject.config.explainer, ExplainerAbilities)


CLAUSES = [
    one_finite_score_per_word,
    same_in_any_batch,
    same_for_a_seed,
    model_untouched,
    abilities_spelt_right,
]
