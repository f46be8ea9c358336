"""Scores copies of inputs with units hidden, holding a bounded number of them at a time."""

from collections.abc import Callable, Hashable, Iterator, Sequence

import numpy as np

from xgame._base.feedback import progress, remark
from xgame._base.forecast import Forecast
from xgame._base.units import WORD
from xgame._model.inputs import Input, Mask
from xgame._model.model import BatchedModel, Floats

POOL = 2**20
"""The tokens of the copies that are sorted into batches together. No more are held."""


def score_copies(
    model: BatchedModel,
    inputs: Sequence[Input],
    masks: Sequence[Mask],
    how: str,
    logits_of: Callable[[list[Input]], Floats],
    scored: dict[Hashable, Floats],
) -> list[Floats]:
    """``[copies, classes]`` for each input. ``scored`` has and gets logits by `Input.key`."""
    keys: list[list[Hashable]] = [[] for _ in inputs]
    total = sum(len(rows) * each.length for each, rows in zip(inputs, masks, strict=True))
    forecast = Forecast(total)
    with progress("Hiding words" if total > POOL else None, total) as advance:
        for size, pool in _pools(inputs, masks):
            fresh: dict[Hashable, Input] = {}
            for i, rows in pool:
                for copy in inputs[i].hiding(rows, how, model.abilities.mask_id):
                    keys[i].append(key := copy.key())
                    if key not in scored:
                        fresh[key] = copy
            scored.update(zip(fresh, logits_of(list(fresh.values())), strict=True))
            advance(size)
            if (rest := forecast.after(size)) and len(inputs) == 1:
                _say_how_long(inputs[0], rest)
    classes = len(model.labels)
    return [np.array([scored[key] for key in own]).reshape(-1, classes) for own in keys]


def _pools(
    inputs: Sequence[Input], masks: Sequence[Mask]
) -> Iterator[tuple[int, list[tuple[int, Mask]]]]:
    """Each pool's tokens, and its masks with the index of their input."""
    size, pool = 0, list[tuple[int, Mask]]()
    for i, (each, rows) in enumerate(zip(inputs, masks, strict=True)):
        step = max(1, POOL // each.length)
        for some in (rows[start : start + step] for start in range(0, len(rows), step)):
            if pool and size + len(some) * each.length > POOL:
                yield size, pool
                size, pool = 0, []
            size += len(some) * each.length
            pool.append((i, some))
    yield size, pool


def _say_how_long(source: Input, rest: str) -> None:
    advice = " --unit sentence is far faster." if source.unit == WORD else ""
    remark(f"A text of {len(source.spans):,} {source.unit}s will take about {rest} more.{advice}")
