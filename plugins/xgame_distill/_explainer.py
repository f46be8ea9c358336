"""The explainer `distilled`."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from xgame import Batch, Document, UsageError, XgameError
from xgame.toolkit import TooFew, limited
from xgame_distill import _file, _regression
from xgame_distill._features import Features, Floats, features, usable_needs

DOCUMENTS, COPIES = 60, 64
_MOST = 10_000
_ROUNDING = 1e-4

_fingerprints: WeakKeyDictionary[Any, str | None] = WeakKeyDictionary()


def fingerprint_of(classifier: Any) -> str | None:
    """A hash of its weights. That takes longer than explaining, so it is kept for each object."""
    with suppress(KeyError, TypeError):
        return _fingerprints[classifier]
    own = getattr(classifier, "weights_fingerprint", None) or getattr(
        classifier, "fingerprint", None
    )
    found: str | None = own() if callable(own) else None
    with suppress(TypeError):
        _fingerprints[classifier] = found
    return found


def _task(batch: Batch) -> str:
    if batch.offers("classes"):
        return "classification"
    return str(getattr(batch.classifier, "kind", "other"))


def _query_first(batch: Batch) -> bool | None:
    """Whether a longer query puts the text's tokens later. None for single texts."""
    if all(each.query is None for each in batch.documents):
        return None
    classifier: Any = batch.classifier
    short, long = classifier.tokenize([Document("good", query) for query in ("is", "is it so")])
    return bool(short.spans[:, 1].argmax() != long.spans[:, 1].argmax())


@dataclass(frozen=True)
class _TrainingData:
    """For each decision: f on some copies, the copies, and the features, as one row of numbers.

    The copies come from ``batch.generators``, which fidelity never uses.
    """

    needs: tuple[str, ...]
    copies: int

    def explain(self, batch: Batch) -> list[Floats]:
        pairs = zip(batch.generators, batch.spans, strict=True)
        masks = [generator.random((self.copies, len(spans))) < 0.5 for generator, spans in pairs]
        parts = zip(batch.log_odds_without(masks), masks, features(batch, self.needs), strict=True)
        return [np.concatenate([f, hidden.ravel(), own.packed()]) for f, hidden, own in parts]

    def example(self, row: Floats, words: int) -> _regression.Example:
        response, hidden, rest = np.split(row, [self.copies, self.copies * (1 + words)])
        return _regression.Example(Features.unpacked(rest), hidden.reshape(-1, words) > 0, response)

    def fingerprint(self) -> str:
        return repr(self)


@limited
class Distilled:
    """Predicts each word's effect on f from one pass, having measured it on a few documents.

    The scores of a document have about unit length: they are not in log-odds.
    """

    by_unit = True
    reliable_signs = True

    def __init__(
        self, file: str | None = None, documents: int = DOCUMENTS, copies: int = COPIES
    ) -> None:
        if not (5 <= documents <= _MOST and 8 <= copies <= _MOST):
            raise UsageError(
                f"distilled learns from 5 to {_MOST:,} documents, with 8 to {_MOST:,} copies each."
            )
        if file is not None and (documents, copies) != (DOCUMENTS, COPIES):
            raise UsageError("distilled:file= is trained already. Drop :documents= and :copies=.")
        self.file, self.documents, self.copies = file, documents, copies
        self.learns_from = documents
        self.needs: tuple[str, ...] = ("gradients",)
        self.learnt: _file.Learnt | None = None
        if file is None:
            self.fit = self._fit
        else:
            self.learnt = _file.read(file)
            self.documents, self.copies = self.learnt.documents, self.learnt.copies
            self.needs = self.learnt.needs

    def _fit(self, batch: Batch) -> "Fitted":
        usable = [i for i, spans in enumerate(batch.spans) if len(spans) > 1][: self.documents]
        some, examples = batch.select(usable), []
        if usable:
            training = _TrainingData(usable_needs(some), self.copies)
            rows = zip(some.compute(training), some.spans, strict=True)
            examples = [training.example(row, len(spans)) for row, spans in rows]
        if not (examples := [each for each in examples if each.response.std() > _ROUNDING]):
            raise TooFew(
                f"distilled has nothing to learn from: no document has two {batch.unit}s whose "
                "hiding changes the output. Use longer texts, or a shorter --unit."
            )
        learnt = _file.Learnt(
            model="",  # `Fitted.for_model` sets this and the fingerprint, for a file.
            fingerprint=None,
            task=_task(batch),
            labels=batch.labels,
            query_first=_query_first(some),
            unit=batch.unit,
            needs=training.needs,
            documents=len(examples),
            copies=self.copies,
            weights=_regression.fit(examples),
        )
        return Fitted(learnt)

    def explain(self, batch: Batch) -> list[Floats]:
        assert self.learnt is not None
        _check(self.learnt, batch, str(self.file))
        return Fitted(self.learnt).explain(batch)


@dataclass
class Fitted:
    """`Distilled` after training."""

    learnt: _file.Learnt

    by_unit = True

    @property
    def needs(self) -> tuple[str, ...]:
        return self.learnt.needs

    def explain(self, batch: Batch) -> list[Floats]:
        return [self.learnt.weights.scores(each) for each in features(batch, self.needs)]

    def for_model(self, name: str, classifier: Any) -> _file.Learnt:
        """What it has learnt, with the name and the fingerprint of this model."""
        return replace(self.learnt, model=name, fingerprint=fingerprint_of(classifier))


def _check(learnt: _file.Learnt, batch: Batch, file: str) -> None:
    again = "Run 'xgame distill' for"
    if fingerprint_of(batch.classifier) != learnt.fingerprint:
        raise XgameError(
            f"{file} was distilled from another model: {learnt.model}, with the fingerprint "
            f"{learnt.fingerprint}. {again} this one."
        )
    if _task(batch) != learnt.task:
        raise UsageError(f"{file} was distilled for --task {learnt.task}. {again} this task.")
    if batch.unit != learnt.unit:
        raise UsageError(f"{file} was distilled for --unit {learnt.unit}. {again} this unit.")
    if batch.labels != learnt.labels:
        raise UsageError(f"{file} was distilled for the labels {learnt.labels}. {again} these.")
    if {learnt.query_first, _query_first(batch)} == {True, False}:
        first = "query" if learnt.query_first else "text"
        raise UsageError(
            f"{file} was distilled with the model reading the {first} first. Give --{first}-first, "
            f"or in Python {first}_first=True when loading the classifier."
        )
