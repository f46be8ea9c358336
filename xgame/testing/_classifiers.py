"""The contract of a classifier."""

import numpy as np
from scipy.special import softmax

from xgame._base.documents import Document
from xgame._model.model import BatchedModel, Floats
from xgame._model.shared_pass import RECORDED, SharedPass
from xgame.testing._material import DOCUMENTS, fail_unless


def _probabilities(model: BatchedModel, documents: list[Document]) -> Floats:
    return np.asarray(softmax(model.logits(model.prepare(documents)), axis=1))


def _agree(first: Floats, second: Floats, fault: str) -> None:
    for document, a, b in zip(DOCUMENTS, first, second, strict=True):
        fail_unless(np.allclose(a, b, 0, 1e-4), f"the probabilities for {document.text!r} {fault}")


def a_probability_per_label(model: BatchedModel) -> None:
    _probabilities(model, [*DOCUMENTS, Document("")])  # The core itself refuses anything else.


def same_in_any_batch(model: BatchedModel) -> None:
    alone = np.concatenate([_probabilities(model, [each]) for each in DOCUMENTS])
    _agree(_probabilities(model, DOCUMENTS), alone, "change with the batch. Mask the padding.")


def same_every_time(model: BatchedModel) -> None:
    first, second = _probabilities(model, DOCUMENTS), _probabilities(model, DOCUMENTS)
    _agree(first, second, "change from one call to the next. Turn dropout and sampling off.")


def same_when_looked_into(model: BatchedModel) -> None:
    logits = SharedPass(model, model.prepare(DOCUMENTS), model.offers & RECORDED).logits
    _agree(
        np.asarray(model.source.predict(DOCUMENTS)),
        softmax(logits, axis=1),
        "differ between predict and forward. Both must compute the same.",
    )


def model_untouched(model: BatchedModel) -> None:
    before = model.backend.state_of(model.source)
    SharedPass(model, model.prepare(DOCUMENTS), model.offers & RECORDED).logits  # noqa: B018
    fail_unless(
        model.backend.state_of(model.source) == before,
        "predicting changed the model's weights, gradients, mode or hooks. Put them back.",
    )


# The first clause must meet the model as it was loaded.
CLAUSES = [
    model_untouched,
    a_probability_per_label,
    same_in_any_batch,
    same_every_time,
    same_when_looked_into,
]
