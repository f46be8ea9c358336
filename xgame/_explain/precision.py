"""Choosing a precision by measuring, and saying what the choice costs in agreement."""

import platform
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from xgame._base.documents import content_hash
from xgame._base.errors import XgameError
from xgame._base.feedback import notice, remark
from xgame._base.protocols import RANDOM
from xgame._cache.memory import Memory
from xgame._explain.outputs import Outcome
from xgame._explain.running import Runner
from xgame._explain.work import Work
from xgame._model.inputs import Input, predicted
from xgame._model.model import Model

WORTH_IT = 1.3
"""The speed-up for which a lower precision is chosen, or advised."""
_TRIAL_TOKENS = {"cpu": 256}
_SAMPLE = 20


def time_precisions(trial: Callable[[str], object], device: str) -> dict[str, float]:
    """How much faster than in fp32 ``trial(precision)`` is in each lower precision."""

    def seconds(precision: str, limit: float) -> float:
        times: list[float] = []
        while len(times) < 3 and min(times, default=0) < limit:
            started = perf_counter()
            trial(precision)
            times.append(perf_counter() - started)
        return min(times)

    plain, found = seconds("fp32", np.inf), {}
    for precision in ("bf16",) if device == "cpu" else ("bf16", "fp16"):
        with suppress(XgameError):  # This model or device cannot run in it.
            found[precision] = plain / seconds(precision, 3 * plain + 0.2)
    return found


def fastest(measure: Callable[[], dict[str, float]], memory: Memory | None) -> str:
    """The precision for "auto". A run that is resumed keeps its choice, on any machine."""
    gains = memory.note(("precision", memory.run), measure) if memory and memory.run else measure()
    offers: dict[str, float] = gains | {"fp32": WORTH_IT}
    chosen = max(offers, key=offers.__getitem__)
    speeds = (f" {name} runs at {gain:.1f} times fp32's speed." for name, gain in gains.items())
    notice(f"Chose {chosen}.{''.join(speeds)}")
    return chosen


def speed_ups(model: Model, inputs: Sequence[Input], memory: Memory | None) -> dict[str, float]:
    """`time_precisions` for a classifier on this machine. It is measured once, and kept."""
    if model.opened is None or not inputs:
        return {}
    middle = sorted(inputs, key=lambda each: each.length)[len(inputs) // 2]
    tokens = _TRIAL_TOKENS.get(model.device, model.options.batch_tokens)

    def trial(precision: str) -> None:
        with model.using(precision):
            model.logits([middle] * max(1, min(model.options.batch_size, tokens // middle.length)))

    measure = partial(time_precisions, trial, model.device)
    key = "speed-ups", model.fingerprint() or model.name, model.device, platform.node()
    return dict(memory.note(key, measure)) if memory else measure()


def settle(model: Model, inputs: Sequence[Input], memory: Memory | None) -> None:
    """Give the model the precision that its options ask for."""
    if model.options.precision == "auto":
        model.precision = fastest(partial(speed_ups, model, inputs, memory), memory)


def advise(model: Model, inputs: Sequence[Input], memory: Memory | None) -> None:
    """At the start of a long run in fp32: say if this hardware would gain."""
    if model.options.precision == "fp32":
        gain = max(speed_ups(model, inputs, memory).values(), default=0)
        if gain >= WORTH_IT:
            remark(f"On this hardware, --precision auto would be about {gain:.1f} times as fast.")


def agreement(
    work: Work, inputs: Sequence[Input], outcome: Outcome, runner: Runner
) -> dict[str, Any]:
    """What was used and, if that is not fp32, how far a sample's top words agree with fp32's."""
    model, k = work.model, max(work.ks)
    found = {"asked": model.options.precision, "used": model.precision}
    entrants = [each for each in work.entrants if each.name != RANDOM and not each.learns]
    if model.precision == "fp32":
        return found | {"documents": None, "top_words_agree": None, "predictions_agree": None}
    sample = sorted(range(len(inputs)), key=lambda i: content_hash(inputs[i].document, work.seed))[
        :_SAMPLE
    ]
    some = [inputs[i] for i in sample]
    apart = replace(runner, memory=runner.memory and runner.memory.variant("exact"))
    with model.using("fp32"):
        exact = apart.over(replace(work, entrants=entrants), some)
    shares = {}
    for entrant in entrants:
        low, signed = outcome.outputs[entrant.name].at(k), entrant.rank == "signed"
        pairs = zip((low[i] for i in sample), exact.outputs[entrant.name].at(k), strict=True)
        picks = [({*a.picks(k, signed)}, {*b.picks(k, signed)}) for a, b in pairs if a and b]
        if size := sum(max(len(a), len(b)) for a, b in picks):
            shares[entrant.name] = sum(len(a & b) for a, b in picks) / size
    same = float(np.mean(predicted(some, exact.logits) == predicted(some, outcome.logits[sample])))
    words = "".join(f", {share:.0%} of the top words of {name}" for name, share in shares.items())
    notice(
        f"On {len(sample)} documents, {model.precision} agrees with fp32 on {same:.0%} of the "
        f"predictions{words}."
    )
    return found | {"documents": len(sample), "top_words_agree": shares, "predictions_agree": same}
