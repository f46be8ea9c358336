"""The contract of a metric."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from xgame._base.abilities import MetricAbilities
from xgame._base.protocols import Message
from xgame._engine.metrics import CSR, parse_metrics
from xgame._model.backend import load_backend
from xgame._model.batch import Batch
from xgame._run.evaluate import evaluate
from xgame.testing._material import DOCUMENTS, fail_unless, no_misspelt_ability


class _Longest:
    unwatched = True

    def explain(self, batch: Batch) -> list[list[int]]:
        return [[*map(len, words)] for words in batch.words]


class _FirstLabel:
    def fit(self, messages: Sequence[Message], predictions: Sequence[str]) -> Self:
        self._label = min(predictions)
        return self

    def predict(self, messages: Sequence[Message]) -> list[str]:
        return [self._label] * len(messages)


def _values(metric: Any, classifier: Any = None, backwards: bool = False) -> dict[str, Any]:
    """By text: the values of an explainer's messages."""
    run = evaluate(
        classifier or load_backend().tiny_classifier(),
        DOCUMENTS[:: -1 if backwards else 1],
        _Longest,
        k=1,
        layperson=_FirstLabel(),
        metric=[CSR, metric] if metric != CSR else {"again": CSR},
        cache=False,
        batch_size=1 if backwards else 64,
    )
    return {each["text"]: each["explanations"][0].get("metrics", {}) for each in run.documents()}


def _agree(first: dict[str, Any], second: dict[str, Any], fault: str) -> None:
    for text, own in first.items():
        same = own.keys() == second[text].keys() and all(
            np.isclose(value, second[text][name], 1e-3, 1e-3) for name, value in own.items()
        )
        fail_unless(same, f"its value for {text!r} {fault}")


def a_number_per_decision(metric: Any) -> None:
    found = _values(metric)  # The core itself refuses anything else.
    fail_unless(any(found.values()), "it gave no number for any document. Return one for each.")


def same_for_a_seed(metric: Any) -> None:
    _agree(_values(metric), _values(metric), "changes from run to run. Draw from trial.seed alone.")


def same_in_any_order(metric: Any) -> None:
    fault = "changes with the order of the documents, or the batch size."
    _agree(_values(metric), _values(metric, backwards=True), fault)


def model_untouched(metric: Any) -> None:
    backend = load_backend()
    before = backend.state_of(classifier := backend.tiny_classifier())
    _values(metric, classifier)
    fail_unless(
        backend.state_of(classifier) == before, "it changed the model. Put back what it changes."
    )


def abilities_spelt_right(metric: Any) -> None:
    (config,) = parse_metrics(metric)
    no_misspelt_ability(config.metric, MetricAbilities)


CLAUSES = [
    a_number_per_decision,
    same_for_a_seed,
    same_in_any_order,
    model_untouched,
    abilities_spelt_right,
]
