"""Stored predictions, and the check that the classifier still gives them.

A fingerprint cannot cover all that changes a model's behaviour. So before the cache is believed,
some of the stored predictions are made again: all of them, for a model without a fingerprint.
"""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from xgame._base.feedback import remark
from xgame._cache.run_cache import RunCache, identity, input_key
from xgame._model import agreement
from xgame._model.inputs import Input
from xgame._model.model import BatchedModel, Floats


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


def verified(
    cache: RunCache, model: BatchedModel, inputs: Sequence[Input], tolerance: float
) -> RunCache:
    """The cache without all that is stored of the model, unless it answers as it did."""
    generation = "generation", identity(model)
    cache = replace(cache, generation=cache.get(generation))
    if (namespace := cache.namespace(model)) is None:
        return cache
    keys = [input_key(each) for each in inputs]
    found = cache.database.get(namespace.name, keys)
    stored = {i: Prediction.unpacked(found[key]) for i, key in enumerate(keys) if key in found}
    by_writer = defaultdict(list)
    for i, each in stored.items():
        if each.writer != cache.writer:
            by_writer[each.writer].append(i)
    size = max(agreement.FEWEST, agreement.SAMPLE // max(1, len(by_writer)))
    chosen: list[int] = []
    for own in by_writer.values():
        places = agreement.sample([inputs[i] for i in own], size)
        chosen += [own[place] for place in places] if namespace.persistent else own
    now = model.logits_with_retry([inputs[i] for i in chosen])
    before = np.reshape([stored[i].logits for i in chosen], now.shape)
    if not np.isnan(now).any() and agreement.log_gaps(now, before).max(initial=0) <= tolerance:
        return cache
    remark(f"{model.name} has changed since its results were stored, so they are computed again.")
    cache.database.clear([namespace.name])
    cache = replace(cache, generation=os.urandom(8).hex())
    cache.put(generation, cache.generation)
    return cache
