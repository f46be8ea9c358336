"""The choice of a precision, which a resumed run keeps. The backend does the timing."""

import platform
from collections.abc import Callable, Sequence
from functools import partial

from xgame._base.feedback import notice, remark
from xgame._cache.run_cache import RunCache
from xgame._model.inputs import Input
from xgame._model.model import BatchedModel

WORTH_IT = 1.3
"""The speed-up for which a lower precision is chosen, or advised."""
_TIMED_TOKENS = {"cpu": 256}


def fastest(measure: Callable[[], dict[str, float]], cache: RunCache | None) -> str:
    """The precision for "auto". A run that is resumed keeps its choice, on any machine."""
    resumable = cache and cache.run
    gains = (
        cache.get_or_compute(("precision", cache.run), measure)
        if cache and resumable
        else measure()
    )
    offers: dict[str, float] = gains | {"fp32": WORTH_IT}
    chosen = max(offers, key=offers.__getitem__)
    speeds = (f" {name} runs at {gain:.1f} times fp32's speed." for name, gain in gains.items())
    notice(f"Chose {chosen}.{''.join(speeds)}")
    return chosen


def _speed_ups(
    model: BatchedModel, inputs: Sequence[Input], cache: RunCache | None
) -> dict[str, float]:
    """For a model on this machine. They are measured once, and kept."""
    if not model.white_box or not inputs:
        return {}
    middle = sorted(inputs, key=lambda each: each.length)[len(inputs) // 2]
    rows, tokens = model.limits()
    some = [middle] * max(1, min(rows, _TIMED_TOKENS.get(model.device, tokens) // middle.length))

    def run(precision: str) -> None:
        model.in_precision(precision).logits(some)

    measure = partial(model.backend.speed_ups, run, model.device)
    key = "speed-ups", model.fingerprint or model.name, model.device, platform.node()
    return dict(cache.get_or_compute(key, measure)) if cache else measure()


def choose(model: BatchedModel, inputs: Sequence[Input], cache: RunCache | None) -> str:
    """The precision that the model's options ask for."""
    if model.options.precision != "auto":
        return model.precision
    return fastest(partial(_speed_ups, model, inputs, cache), cache)


def advise(model: BatchedModel, inputs: Sequence[Input], cache: RunCache | None) -> None:
    """At the start of a long run in fp32: say if this hardware would gain."""
    if model.options.precision == "fp32":
        gain = max(_speed_ups(model, inputs, cache).values(), default=0)
        if gain >= WORTH_IT:
            remark(
                f"On this hardware, --precision auto would be about {gain:.1f} times as fast, in "
                "the commands that offer it."
            )
