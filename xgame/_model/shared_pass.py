"""The one forward and backward pass that the prediction and all explainers share."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from time import perf_counter
from typing import Any

import numpy as np

from xgame._model.inputs import Input, predicted
from xgame._model.model import CLOSE, BatchedModel, Floats

BY_LAYER = frozenset({"layer-outputs", "layer-gradients", "attention-values"})
BACKWARD = frozenset(
    {"gradients", "layer-gradients", "layer-attributions"}
    | {"attention-gradients", "attention-knockouts", "attention-statistics"}
)
RECORDED = BY_LAYER | BACKWARD | {"attention", "attention-maps"}


def record_name(need: str, layers: Sequence[int] | None) -> str:
    """The need, with the layers if it concerns only some."""
    return f"{need}:{','.join(map(str, layers))}" if layers and need in BY_LAYER else need


class SharedPass:
    """What the model did on some inputs, computed on first use and then kept."""

    def __init__(
        self,
        model: BatchedModel,
        inputs: Sequence[Input],
        needs: Collection[str] = (),
        logits: Floats | None = None,
    ) -> None:
        self.model = model
        self.inputs = inputs
        self.seconds: dict[str, float] = defaultdict(float)
        """The time spent going "forward" and "backward"."""
        self._pending = {need for need in needs if need.partition(":")[0] in RECORDED}
        self._logits = logits
        self._records: dict[str, list[Any]] = {}

    @property
    def logits(self) -> Floats:
        if self._logits is None:
            self._run()
        assert self._logits is not None
        return self._logits

    def complete(self) -> Floats:
        """The logits, once all that was declared as needed is recorded too."""
        if self._pending and self.inputs:
            self._run()
        return self.logits

    def get(self, need: str, part: str | None = None) -> list[Any]:
        """An array per input: the record of that name, or a part that is made along with it."""
        if (part or need) not in self._records and self.inputs:
            self._pending.add(need)
            self._run()
        return self._records.get(part or need, [])

    def select(self, indexes: Sequence[int]) -> "SharedPass":
        """The pass on some of the inputs, with whatever is known of them already."""
        inputs, logits = [self.inputs[i] for i in indexes], self.logits[list(indexes)]
        part = SharedPass(self.model, inputs, self._pending, logits)
        part._records = {name: [row[i] for i in indexes] for name, row in self._records.items()}
        return part

    def by_word(self) -> "SharedPass":
        """The same pass, with each word as a unit."""
        other = self.select(range(len(self.inputs)))
        other.inputs = [each.by_word() for each in self.inputs]
        return other

    def _run(self) -> None:
        needs, self._pending = self._pending, set()
        started, before = perf_counter(), self.seconds["backward"]
        logits = self._record(self.model, range(len(self.inputs)), needs)
        best = np.sort(logits, axis=1)[:, -2:]
        near_tie = best[:, 1] - best[:, 0] < CLOSE[self.model.precision]
        if close := [
            i for i, e in enumerate(self.inputs) if near_tie[i] and e.decided_class is None
        ]:
            logits[close] = self._record(self.model.in_precision("fp32"), close, needs)
        self._logits = logits if self._logits is None else self._logits
        self.seconds["forward"] += perf_counter() - started - (self.seconds["backward"] - before)

    def _record(
        self, model: BatchedModel, indexes: Sequence[int], needs: Collection[str]
    ) -> Floats:
        """Run the model on some of the inputs, keep what is needed, and return their logits."""
        inputs = [self.inputs[i] for i in indexes]
        if not needs:
            return model.logits(inputs)
        logits = np.empty((len(inputs), len(self.model.labels)))
        for batch in model.plan(inputs):
            places = [indexes[i] for i in batch]
            some = [inputs[i] for i in batch]
            classes = None if self._logits is None else predicted(some, self._logits[places])
            traced = model.backend.trace(model, some, needs, classes)
            logits[batch] = traced.logits
            self.seconds["backward"] += traced.backward_seconds
            for name, arrays in traced.records.items():
                record = self._records.setdefault(name, [None] * len(self.inputs))
                for place, array in zip(places, arrays, strict=True):
                    array.flags.writeable = False  # Explainers share it.
                    record[place] = array
        return logits
