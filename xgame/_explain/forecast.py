"""Working through shards, in an order that tells early how long all will take."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from xgame._base.feedback import progress, remark
from xgame._base.forecast import Forecast

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""``map``, or an executor's."""

_GOLDEN = 0.6180339887


def pilot_first(plan: Sequence[list[int]], lengths: Sequence[int]) -> list[list[int]]:
    """Shards, from longest to shortest, in an order in which any first few are typical.

    The very first has the length of the document in which an average token stands.
    """
    if not plan:
        return []
    typical = np.average(lengths, weights=lengths)
    first = int(np.argmin([abs(lengths[shard[0]] - typical) for shard in plan]))
    order: list[list[int]] = []
    left, place = list(plan), first / len(plan)
    while left:
        order.append(left.pop(first if not order else int(place * len(left))))
        place = (place + _GOLDEN) % 1
    return order


def with_forecast(
    mapper: Mapper,
    work: Callable[[Any], Any],
    shards: Iterable[Any],
    sizes: Sequence[int],
    documents: int,
    on_long_run: Callable[[], object] | None = None,
    title: str = "Explaining",
) -> Iterator[Any]:
    """The work's result for each shard, under a progress bar.

    With ``on_long_run``, a run that proves long says once how long it will take, and calls that.
    """
    forecast = Forecast(sum(sizes), warming_up=mapper is not map)  # Workers take time to start.
    with progress(title, sum(sizes)) as advance:
        for result, size in zip(mapper(work, shards), sizes, strict=True):
            yield result
            advance(size)
            if on_long_run and (rest := forecast.after(size)):
                remark(
                    f"Explaining {documents:,} documents will take about {rest} more. "
                    "For less, use --limit."
                )
                on_long_run()
