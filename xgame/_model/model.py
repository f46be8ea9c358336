"""Runs a classifier: the one place that forms batches and checks what comes back."""

import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from xgame._base.documents import Document, content_hash
from xgame._base.errors import UsageError, XgameError, blaming, excerpt
from xgame._base.feedback import progress, remark
from xgame._base.options import ClassifierOptions
from xgame._base.protocols import Classifier, NoPrediction, TokenClassifier, Tokens
from xgame._model.agreement import check_reference
from xgame._model.inputs import Input
from xgame._model.tensors import casting

Floats = NDArray[np.float64]
T = TypeVar("T")

CLOSE = {"fp32": 0.0, "bf16": 0.5, "fp16": 0.1}
"""A prediction whose lead in logits is under this is made again in fp32."""
_MOST_PADDING, _FULL_ENOUGH = 0.04, {"cpu": 128}
"""A batch with this many tokens takes no row that is shorter than its first by this share."""

SMALLEST_PROBABILITY = 1e-12
"""A black box's probabilities are clipped here, so that their logarithms are finite."""


def log_odds(logits: Floats, classes: Any) -> Floats:
    """``log(p / (1 - p))`` of one class for each row, computed without saturating."""
    chosen = np.arange(logits.shape[1]) == np.reshape(classes, (-1, 1))
    others = logsumexp(np.where(chosen, -np.inf, logits), axis=1)
    return np.asarray(np.where(chosen, logits, 0).sum(axis=1) - others)


def tokens_of(inputs: Sequence[Input]) -> list[Tokens]:
    """The tokens of inputs that were prepared for a TokenClassifier."""
    return [each.tokens for each in inputs if each.tokens is not None]


def _out_of_memory(error: BaseException | None) -> bool:
    while error is not None:
        said = str(error).lower() if isinstance(error, RuntimeError) else ""
        if isinstance(error, MemoryError) or "out of memory" in said or "allocate memory" in said:
            return True
        error = error.__cause__
    return False


class Model:
    """A classifier under the batch limit."""

    def __init__(
        self, classifier: Classifier, name: str, options: ClassifierOptions, dataset: Any = None
    ) -> None:
        self.classifier = classifier
        self.name = name
        self.options = options
        self.dataset = dataset
        self.opened = classifier if isinstance(classifier, TokenClassifier) else None
        """The classifier, if it can be looked into."""
        self.mask_id: int | None = getattr(self.opened, "mask_id", None)
        self.spec: str | None = None
        """What loads it again in another process."""
        self.precision = "fp32" if options.precision == "auto" else options.precision
        if self.precision != "fp32" and self.opened is None:
            raise UsageError(
                f"{name} is a black box, so xgame cannot set its precision. Drop --precision."
            )
        self.spares_padding = self.opened is not None
        self._halvings = 0
        self._fingerprint: list[str | None] = []
        self.rows = 0
        """How many rows the classifier has been given so far."""
        self.refusals: dict[Document, str] = {}
        """Why it gave no prediction for a text, by the document as it read it."""
        with self.blaming():
            self.labels = [str(label) for label in classifier.labels]
            self.offers = set(getattr(classifier, "offers", ()))
        if self.mask_id is not None:
            self.offers.add("mask-token")
        if len(set(self.labels)) < max(2, len(self.labels)):
            raise XgameError(
                f"The classifier {name} needs two or more distinct labels, but it has "
                f"{self.labels}. Name its classes with --labels."
            )

    def blaming(self) -> AbstractContextManager[None]:
        return blaming(f"The classifier {self.name}")

    def fingerprint(self) -> str | None:
        """A hash of the weights and settings, if the classifier can give one."""
        if not self._fingerprint:
            with self.blaming():
                self._fingerprint = [getattr(self.classifier, "fingerprint", lambda: None)()]
        return self._fingerprint[0]

    def with_classifier(self, classifier: Classifier) -> "Model":
        """Another classifier, under the same settings."""
        other = Model(classifier, self.name, self.options)
        other.precision, other._halvings = self.precision, self._halvings
        return other

    def __reduce__(self) -> Any:
        from xgame._model.loading import load_again

        if self.spec is None:
            raise UsageError(
                "Workers load the classifier for themselves, so give it as a spec: a folder, a "
                "Hub id, a plugin's name or FILE.py:NAME."
            )
        options = replace(self.options, precision=self.precision)
        return load_again, (self.spec, options, self.fingerprint())

    @cached_property
    def device(self) -> str:
        """The kind of device that it runs on."""
        return str(getattr(getattr(self.opened, "device", None), "type", "cpu"))

    @contextmanager
    def using(self, precision: str) -> Iterator[None]:
        before, self.precision = self.precision, precision
        try:
            yield
        finally:
            self.precision = before

    @cached_property
    def _thrift(self) -> AbstractContextManager[Any]:
        from xgame._model.lowering import Thrift

        return Thrift()

    @contextmanager
    def casting(self) -> Iterator[None]:
        """Run the forward pass inside this. The weights stay as they are."""
        thrifty = self.precision != "fp32" and self.device == "cpu"
        with casting(self.precision, self.device), self._thrift if thrifty else nullcontext():
            yield

    def patiently(self, work: Callable[[], T], inputs: Sequence[Input]) -> T:
        """Do some work on these inputs. If memory runs out, halve the batches and try again."""
        while True:
            try:
                return work()
            except (XgameError, MemoryError) as error:
                if not _out_of_memory(error):
                    raise
                if self._limits()[0] == 1:
                    raise XgameError(
                        f"{self.name} runs out of memory on a single text, the longest here having "
                        f"{max(each.length for each in inputs):,} tokens. Shorten the texts, or "
                        "use a --device with more memory."
                    ) from None
            self._halvings += 1
            remark(f"Out of memory. Going on with batches of at most {self._limits()[0]} rows.")
            if (torch := sys.modules.get("torch")) and self.device != "cpu":
                torch.get_device_module(self.device).empty_cache()

    def _limits(self, halved: bool = True) -> tuple[int, int]:
        """The most rows and tokens in a call."""
        tokens = self.options.batch_tokens // getattr(self.opened, "copies", 1)
        halvings = self._halvings * halved
        return max(1, self.options.batch_size >> halvings), tokens >> halvings

    def prepare(self, documents: Sequence[Document]) -> list[Input]:
        """Split and tokenise the documents. Their gold labels go no further than this."""
        inputs = []
        with progress("Tokenising", len(documents)) as advance, self.blaming():
            for start in range(0, len(documents), 512):
                some = [replace(each, label=None) for each in documents[start : start + 512]]
                tokens = self.opened.tokenize(some) if self.opened else [None] * len(some)
                inputs += [Input.of(*pair) for pair in zip(some, tokens, strict=True)]
                advance(len(some))
        check_reference(self, inputs)
        return self.decided(inputs)

    def decided(self, inputs: Sequence[Input]) -> list[Input]:
        """The inputs, each with the class that the classifier chooses, if it has ``decide``."""
        decide, classes = getattr(self.classifier, "decide", None), list[Any]()
        if decide is None:
            return [replace(each, decision=None) for each in inputs]
        rows = self._limits()[0]
        with self.blaming():
            for start in range(0, len(inputs), rows):
                classes += list(decide([each.as_read() for each in inputs[start : start + rows]]))
        if len(classes) != len(inputs) or not set(classes) <= set(range(len(self.labels))):
            raise XgameError(
                f"The decide of {self.name} returned {classes[:3]} and so on. It must return the "
                f"index of a class for each text, from 0 to {len(self.labels) - 1}."
            )
        return [replace(each, decision=int(c)) for each, c in zip(inputs, classes, strict=True)]

    def plan(self, inputs: Sequence[Input], halved: bool = True) -> list[list[int]]:
        """The indexes of each batch: inputs of like length, within the limits, longest first."""
        key = getattr(self.opened, "batch_key", lambda tokens: None)
        rows, tokens = self._limits(halved)
        enough = _FULL_ENOUGH.get(self.device, tokens) if self.spares_padding else tokens
        batches: list[list[int]] = []
        filling: dict[Hashable, list[int]] = {}
        for index in sorted(range(len(inputs)), key=lambda i: -inputs[i].length):
            kind = key(inputs[index].tokens)
            batch = filling.get(kind)
            width = inputs[index if batch is None else batch[0]].length
            pads = inputs[index].length < (1 - _MOST_PADDING) * width
            if (
                batch is None
                or len(batch) >= min(rows, tokens // width)
                or (pads and len(batch) * width >= enough)
            ):
                batches.append(batch := [])
                filling[kind] = batch
            batch.append(index)
        return batches

    def shards(self, inputs: Sequence[Input]) -> list[list[int]]:
        """Like `plan`, and the batches do not depend on the order of the inputs."""
        order = sorted(range(len(inputs)), key=lambda i: content_hash(inputs[i].document))
        plan = self.plan([inputs[i] for i in order], halved=False)
        return [[order[i] for i in batch] for batch in plan]

    def logits(self, inputs: Sequence[Input]) -> Floats:
        """``[inputs, classes]``; for a black box, the logarithms of its probabilities.

        A row is NaN where it gave no prediction, and `refusals` then has the reason.
        """
        logits = np.empty((len(inputs), len(self.labels)))
        plan = self.plan(inputs)
        with progress("Running the model" if len(plan) > 1 else None, len(plan)) as advance:
            for batch in plan:
                logits[batch] = self._logits([inputs[i] for i in batch])
                advance(1)
        return logits

    def _logits(self, inputs: list[Input]) -> Floats:
        with self.blaming():
            if self.opened:
                import torch

                with torch.no_grad(), self.casting():
                    output = self.opened.forward(tokens_of(inputs))
                return self.checked(output.cpu().double().numpy(), inputs)
            documents = [each.as_read() for each in inputs]
            answer: Any = self.classifier.predict(documents)
            listed = enumerate(answer if isinstance(answer, list | tuple) else ())
            refused = {i: row.reason for i, row in listed if isinstance(row, NoPrediction)}
            if refused:
                even = np.full(len(self.labels), 1 / len(self.labels))
                answer = [even if i in refused else row for i, row in enumerate(answer)]
            probabilities = self.checked(np.asarray(answer, dtype=float), inputs)
        wrong = (probabilities < -1e-6).any(axis=1) | (abs(probabilities.sum(axis=1) - 1) > 0.02)
        for row in np.flatnonzero(wrong).tolist():
            raise XgameError(
                f"The classifier {self.name} returned {probabilities[row].round(3).tolist()[:8]} "
                f"for {excerpt(inputs[row].as_read().text)!r}. Return probabilities that sum to "
                "1: apply a softmax to logits."
            )
        self.refusals |= {documents[i]: reason for i, reason in refused.items()}
        unanswered = np.isin(np.arange(len(inputs)), list(refused))[:, None]
        probabilities = np.where(unanswered, np.nan, probabilities)
        return np.log(np.maximum(probabilities, SMALLEST_PROBABILITY))

    def checked(self, output: Floats, inputs: Sequence[Input]) -> Floats:
        """Count one call's rows, and refuse output of the wrong shape or with NaN in it."""
        self.rows += len(inputs)
        if output.shape != (len(inputs), len(self.labels)):
            raise XgameError(
                f"The classifier {self.name} returned an array of shape {output.shape} for "
                f"{len(inputs)} texts and {len(self.labels)} labels. It must return a row per "
                "text and a column per label."
            )
        for row in np.flatnonzero(~np.isfinite(output).all(axis=1)).tolist():
            raise XgameError(
                f"The classifier {self.name} returned NaN or infinity for "
                f"{excerpt(inputs[row].as_read().text)!r}, or for a copy with words hidden. It "
                "must give finite numbers for every text, the empty one too."
            )
        return output
