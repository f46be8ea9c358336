"""Runs a model: the one place that forms batches and checks what comes back."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from xgame._base.abilities import ModelAbilities
from xgame._base.documents import Document, content_hash
from xgame._base.errors import UsageError, XgameError, blaming, excerpt, out_of_memory
from xgame._base.feedback import notice, progress, remark
from xgame._base.options import ClassifierOptions, Usual
from xgame._base.units import WORD
from xgame._model.backend import Backend, load_backend
from xgame._model.inputs import Input

Floats = NDArray[np.float64]
T = TypeVar("T")

CLOSE = {"fp32": 0.0, "bf16": 0.5, "fp16": 0.1}
"""A prediction whose lead in logits is under this is made again in fp32."""
_MOST_PADDING, _FULL_ENOUGH = 0.04, {"cpu": 256}
"""A batch with this many tokens takes no row that is shorter than its first by this share."""
_MOST_GROWTH = 32
"""How many times the usual batch an accelerator, or a model with cheap rows, may get."""


class BatchedModel(ABC):
    """A Classifier or a Task under the batch limit. Each gives logits for its inputs."""

    noun: str
    """What messages call it, such as "classifier"."""
    labels: list[str]
    abilities: ModelAbilities
    """The optional attributes of `source`, with defaults for those that it lacks."""

    def __init__(self, source: Any, name: str, options: ClassifierOptions, white_box: bool) -> None:
        self.source = source
        """The classifier or task that it wraps."""
        self.name = name
        """The model's name, to show."""
        self.options = options
        """The options that the model was loaded with."""
        self.white_box = white_box
        """Whether it has ``tokenize``, ``embed`` and ``forward``."""
        self.precision = "fp32" if options.precision == "auto" else options.precision
        """The autocast precision: "bf16" or "fp16", or "fp32" for no autocast."""
        if self.precision != "fp32" and not white_box:
            raise UsageError(
                f"{name} is a black box, so xgame cannot set its precision. Drop --precision."
            )
        if (own := self.abilities.own_precision) and options.precision != "fp32":
            notice(
                f"{name} is held in {own} and runs as it is, so --precision has no effect, and "
                "nothing is compared with fp32."
            )
            self.precision, self.options = "fp32", replace(options, precision="fp32")
        self.dataset = self.abilities.dataset
        """The data to use when none is given."""
        self.reload: Callable[..., BatchedModel] | None = None
        """From options, a fingerprint and a precision, loads it again in another process."""
        self.offers = set(self.abilities.offers)
        if "attention-knockouts" in self.offers:
            self.offers.add("attention-statistics")
        if white_box and self.abilities.mask_id is not None:
            self.offers.add("mask-token")
        self.device = str(getattr(self.abilities.device, "type", "cpu")) if white_box else "cpu"
        self.spares_padding = white_box
        """Whether a batch may end early to avoid padding."""
        self.rows = 0
        """How many rows it has been given so far."""
        self.refusals: dict[Document, str] = {}
        """Why it gave no prediction for a text, by the document as it read it."""
        self.repeats = False
        """Whether it is known to give the same answers alone as in a batch, in fp32."""
        self.growth = self._growth()
        """The factor on each batch limit that the user has not set."""
        self._halvings = 0

    def _growth(self) -> int:
        """A power of two, so that small changes in the free memory seldom change the batches."""
        if self.abilities.cheap_rows:
            return _MOST_GROWTH
        room = self.device != "cpu" and getattr(self.backend, "room_for_tokens", None)
        times = room(self) // ClassifierOptions.batch_tokens if room else 1
        return min(_MOST_GROWTH, 1 << max(0, int(times).bit_length() - 1))

    @abstractmethod
    def forward(self, inputs: Sequence[Input], *embeddings_and_observe: Any) -> Any:
        """For a white box: its own output, ``[inputs, classes]`` logits or ``[inputs]`` scores."""

    @abstractmethod
    def _black_box_logits(self, inputs: Sequence[Input]) -> Floats: ...

    @abstractmethod
    def with_source(self, source: Any) -> Self:
        """Another classifier or task, under the same settings."""

    def decided(self, inputs: Sequence[Input]) -> list[Input]:
        """The inputs, each with its ``decided_class`` where that need not be the likeliest."""
        return list(inputs)

    def blaming(self) -> AbstractContextManager[None]:
        """Inside this, a crash is reported as the model's."""
        return blaming(f"The {self.noun} {self.name}")

    @cached_property
    def backend(self) -> Backend:
        """The `Backend` that runs a white-box model. It is loaded on first use."""
        return load_backend()

    @cached_property
    def fingerprint(self) -> str | None:
        """A hash of the weights and settings, if the model can give one."""
        with self.blaming():
            return self.abilities.fingerprint() if self.abilities.fingerprint else None

    @property
    def place(self) -> str | None:
        """Its device, such as "cuda:0". For a black box, the one that the user has named."""
        return str(self.abilities.device or "cpu") if self.white_box else self.options.device

    def in_precision(self, precision: str) -> Self:
        """The same model, to be run in another precision."""
        if precision == self.precision:
            return self
        other = copy.copy(self)
        other.precision, other.backend = precision, self.backend
        return other

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    def __reduce__(self) -> Any:
        if self.reload is None:
            raise UsageError(
                f"Workers load the {self.noun} for themselves, so give it as a spec: a folder, a "
                "Hub id, a plugin's name or FILE.py:NAME."
            )
        return self.reload, (self.options, self.fingerprint, self.precision)

    def retry_on_oom(self, work: Callable[[], T], inputs: Sequence[Input]) -> T:
        """Do some work on these inputs. If memory runs out, halve the batches and try again."""
        while True:
            try:
                return work()
            except (XgameError, MemoryError) as error:
                if not out_of_memory(error):
                    raise
                if self.limits()[0] == 1:
                    raise XgameError(
                        f"{self.name} runs out of memory on a single text, the longest here having "
                        f"{max(each.length for each in inputs):,} tokens. Shorten the texts, or "
                        "use a --device with more memory."
                    ) from None
            self._halvings += 1
            remark(f"Out of memory. Going on with batches of at most {self.limits()[0]} rows.")
            if self.white_box:
                self.backend.free_memory(self.device)

    def limits(self, halved: bool = True) -> tuple[int, int]:
        """The most rows and tokens in a call."""
        rows, tokens = (
            each * self.growth if isinstance(each, Usual) else each
            for each in (self.options.batch_size, self.options.batch_tokens)
        )
        tokens //= self.abilities.copies if self.white_box else 1
        halvings = self._halvings * halved
        return max(1, rows >> halvings), tokens >> halvings

    def prepare(self, documents: Sequence[Document], unit: str = WORD) -> list[Input]:
        """Split and tokenise the documents. Their gold labels go no further than this."""
        inputs = []
        with progress("Tokenising", len(documents)) as advance, self.blaming():
            for start in range(0, len(documents), 512):
                some = [replace(each, label=None) for each in documents[start : start + 512]]
                tokens = self.source.tokenize(some) if self.white_box else [None] * len(some)
                inputs += [Input.of(*pair, unit) for pair in zip(some, tokens, strict=True)]
                advance(len(some))
        return self.decided(inputs)

    def plan(self, inputs: Sequence[Input], halved: bool = True) -> list[list[int]]:
        """The indexes of each batch: inputs of like length, within the limits, longest first."""
        key = self.abilities.batch_key
        rows, tokens = self.limits(halved)
        enough = _FULL_ENOUGH.get(self.device, tokens) if self.spares_padding else tokens
        batches: list[list[int]] = []
        filling: dict[Hashable, list[int]] = {}
        for index in sorted(range(len(inputs)), key=lambda i: -inputs[i].length):
            own = inputs[index].tokens
            kind = key(own) if key and own else None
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

    def _plan_for_logits(self, inputs: Sequence[Input]) -> list[list[int]]:
        return self.plan(inputs)

    def logits(self, inputs: Sequence[Input]) -> Floats:
        """``[inputs, classes]``; for a black box, the logarithms of its probabilities.

        A row is NaN where it gave no prediction, and `refusals` then has the reason.
        """
        logits = np.empty((len(inputs), len(self.labels)))
        plan = self._plan_for_logits(inputs)
        with progress("Running the model" if len(plan) > 1 else None, len(plan)) as advance:
            for batch in plan:
                some = [inputs[i] for i in batch]
                if self.white_box:
                    logits[batch] = self.backend.trace(self, some, (), None).logits
                else:
                    logits[batch] = self._black_box_logits(some)
                advance(1)
        return logits

    def logits_with_retry(self, inputs: Sequence[Input]) -> Floats:
        """Like `logits`, but halves the batches and retries if memory runs out."""
        return self.retry_on_oom(lambda: self.logits(inputs), inputs)

    def checked(self, output: Floats, inputs: Sequence[Input]) -> Floats:
        """Count one call's rows, and refuse output of the wrong shape or with NaN in it."""
        self.rows += len(inputs)
        if output.shape != (len(inputs), len(self.labels)):
            raise XgameError(
                f"The {self.noun} {self.name} returned an array of shape {output.shape} for "
                f"{len(inputs)} texts and {len(self.labels)} labels. It must return a row per "
                "text and a column per label."
            )
        for row in np.flatnonzero(~np.isfinite(output).all(axis=1)).tolist():
            raise XgameError(
                f"The {self.noun} {self.name} returned NaN or infinity for "
                f"{excerpt(inputs[row].as_read().text)!r}, or for a copy with words hidden. It "
                "must give finite numbers for every text, the empty one too."
            )
        return output
