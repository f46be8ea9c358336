"""Checks on a few of the user's documents that xgame's answers are the classifier's own."""

from collections.abc import Sequence
from contextlib import suppress
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import log_softmax, softmax

from xgame._base.documents import Document, content_hash
from xgame._base.errors import XgameError, excerpt
from xgame._base.feedback import notice
from xgame._base.units import WORD
from xgame._model.classifiers import BatchedClassifier
from xgame._model.inputs import Input
from xgame._model.model import BatchedModel, Floats

SAMPLE, FEWEST, _MOST_TOKENS = 16, 4, 1024
"""How many documents a check takes. Of long ones it takes fewer."""
_ROUNDING = 1e-3
"""What the order of a sum may change, in a probability or its logarithm."""
_MOST_NOISE = 0.5
"""A log-probability that moves by more has changed, however noisy the model is."""
_MOST_BATCH_NOISE = 0.02
"""What the company of other rows may change in a probability, for weights of low precision."""
_PASSED: WeakKeyDictionary[object, set[object]] = WeakKeyDictionary()


def sample(inputs: Sequence[Input], size: int = SAMPLE) -> list[int]:
    """Indexes: of the longest input, where truncation shows; of the shortest; then of any."""
    order = sorted(range(len(inputs)), key=lambda i: content_hash(inputs[i].document))
    by_length = sorted(order, key=lambda i: len(inputs[i].document.text))
    chosen = list(dict.fromkeys([*by_length[-1:], *by_length[:1], *order]))[:size]
    affordable = np.cumsum([inputs[i].length for i in chosen]) <= _MOST_TOKENS
    return chosen[: max(FEWEST, int(affordable.sum()))]


def _alone(model: BatchedModel, inputs: Sequence[Input]) -> Floats:
    return np.concatenate([model.logits_with_retry([each]) for each in inputs])


def _gaps(a: Floats, b: Floats) -> Floats:
    """The largest difference in each row, or 0 where one of the two has no answer."""
    return np.asarray(np.nan_to_num(abs(a - b)).max(axis=1))


def checked_inputs(
    model: BatchedModel, documents: Sequence[Document], unit: str = WORD, once: bool = False
) -> list[Input]:
    """The documents as inputs, once the model is known to give its own answers for them.

    With ``once``, a loaded classifier is not checked again on inputs like those that passed.
    """
    inputs = model.prepare(documents, unit)
    kinds = {(e.document.query is None, e.truncated, e.length.bit_length()) for e in inputs}
    passed: set[object] = set()
    with suppress(TypeError):  # Not every object can be a weak key.
        passed = _PASSED.setdefault(model.source, passed) if once else passed
    if not kinds <= passed:
        _check_reference(model, inputs)
        passed |= kinds
    return inputs


def _check_reference(model: BatchedModel, inputs: Sequence[Input]) -> None:
    """Refuse a wrapper whose probabilities are not those that the wrapped object gives."""
    reference = model.abilities.reference if isinstance(model, BatchedClassifier) else None
    some = [inputs[i] for i in sample(inputs)] if reference else []
    if reference is None or not some:
        return

    def asked() -> Floats:
        with model.blaming():
            rows = reference([each.as_read() for each in some])
            none = np.full(len(model.labels), np.nan)
            return np.array([none if row is None else row for row in rows], dtype=float)

    own = model.retry_on_oom(asked, some)
    if np.isnan(own).all():
        return
    exact = model.in_precision("fp32")
    ours = softmax(exact.logits_with_retry(some), axis=1)
    model.repeats = bool(np.allclose(ours, own, rtol=_ROUNDING / 3, atol=0))
    if (gaps := _gaps(ours, own)).max() <= _ROUNDING:
        return
    by_batch = _gaps(ours, softmax(_alone(exact, some), axis=1)).max()
    if (
        gaps.max()
        > _ROUNDING + 2 * min(by_batch, _MOST_BATCH_NOISE) + 3 * _gaps(own, asked()).max()
    ):
        worst = int(gaps.argmax())
        raise XgameError(
            f"xgame cannot reproduce the answers of {model.name}, so it will not explain them. "
            f"For {excerpt(some[worst].document.text)!r} the model gives "
            f"{own[worst].round(3).tolist()[:8]} by itself, and "
            f"{ours[worst].round(3).tolist()[:8]} as xgame runs it. Pass a function from a list of "
            "texts to its probabilities instead."
        )


def repeat_tolerance(model: BatchedModel, inputs: Sequence[Input]) -> float:
    """How far two answers for one text may differ in a log-probability, without any change.

    It gives a notice for a classifier whose answers vary by more than rounding.
    """
    if model.repeats and model.precision == "fp32":
        return _ROUNDING
    some = [inputs[i] for i in sample(inputs)]
    first, second = model.logits_with_retry(some), _alone(model, some)
    gaps = _gaps(softmax(first, axis=1), softmax(second, axis=1))
    if model.precision == "fp32" and gaps.max() > _MOST_BATCH_NOISE:
        notice(
            f"{model.name} answers differently when it is asked again, or in another batch: on "
            f"{(gaps > _MOST_BATCH_NOISE).sum()} of {len(some)} documents, by up to "
            f"{gaps.max():.2f} in a probability. That noise is in every score. Turn off its "
            "dropout or sampling, and check that it masks padding."
        )
    return _ROUNDING + min(3 * float(log_gaps(first, second).max()), _MOST_NOISE)


def log_gaps(a: Floats, b: Floats) -> Floats:
    """The largest difference in log-probability between two rows of logits, for each row."""
    return _gaps(log_softmax(a, axis=1), log_softmax(b, axis=1))
