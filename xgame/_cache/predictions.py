"""Stored predictions, and the check that the classifier still gives them.

A fingerprint cannot cover all that changes a model's behaviour. So before the cache is believed,
some of the stored predictions are made again: all of them, for a model without a fingerprint.
"""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xgame._base.feedback import remark
from xgame._cache.memory import Memory, input_key
from xgame._model import agreement
from xgame._model.inputs import Input
from xgame._model.model import Floats, Model


@dataclass(frozen=True)
class Prediction:
    """One document's entry."""

    writer: bytes
    """Eight bytes that stand for the run which made it."""
    seconds: float
    logits: Floats

    def packed(self) -> bytes:
        return self.writer + np.array([self.seconds, *self.logits], "<f8").tobytes()

    @classmethod
    def unpacked(cls, packed: bytes) -> "Prediction":
        numbers = np.frombuffer(packed[8:], "<f8")
        return cls(packed[:8], float(numbers[0]), numbers[1:])


def verify(memory: Memory, model: Model, inputs: Sequence[Input], tolerance: float) -> None:
    """Give up all that is stored of the model, unless it answers as it did."""
    key = "generation", memory.identity(model)
    memory.generation = memory.recall(key)
    if (shelf := memory.shelf(model)) is None:
        return
    keys = [input_key(each) for each in inputs]
    found = memory.cache.get(shelf.name, keys)
    stored = {i: Prediction.unpacked(found[key]) for i, key in enumerate(keys) if key in found}
    by_writer = defaultdict(list)
    for i, each in stored.items():
        if each.writer != memory.writer:
            by_writer[each.writer].append(i)
    size = max(agreement.FEWEST, agreement.SAMPLE // max(1, len(by_writer)))
    chosen: list[int] = []
    for own in by_writer.values():
        places = agreement.sample([inputs[i] for i in own], size)
        chosen += [own[place] for place in places] if shelf.lasting else own
    if not chosen:
        return
    some = [inputs[i] for i in chosen]
    now = model.patiently(lambda: model.logits(some), some)
    before = np.array([stored[i].logits for i in chosen])
    if np.isnan(now).any() or agreement.log_gaps(now, before).max() > tolerance:
        remark(
            f"{model.name} has changed since its results were stored, so they are computed again."
        )
        memory.cache.clear([shelf.name])
        memory.generation = os.urandom(8).hex()
        memory.keep(key, memory.generation)
