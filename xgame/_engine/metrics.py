"""Metrics: a number per decision for one explainer's messages."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from xgame._base.abilities import MetricAbilities
from xgame._base.errors import UsageError, XgameError, blaming
from xgame._base.feedback import progress
from xgame._engine.trials import Trial
from xgame._model.model import Floats
from xgame._plugins.names import lookup, split_options, typed_options

CSR = "csr"

Values = Mapping[str, Mapping[Trial, Floats]]
"""By metric and trial: a number per decision of the trial, or NaN."""


@runtime_checkable
class Metric(Protocol):
    """Judges messages. xgame gives it its intervals, paired tests and column."""

    def measure(self, trial: Trial) -> ArrayLike | None:
        """A number for each of the trial's decisions, or for a first part of them.

        NaN leaves a decision out, and None the explainer.
        """


_One = str | Metric | Callable[..., Any]
Metrics = _One | Iterable[_One] | Mapping[str, _One] | None


class Csr:
    """The Communication Success Rate. Its figures have keys of their own in a run's JSON."""

    def measure(self, trial: Trial) -> ArrayLike:
        return trial.hits


@dataclass(frozen=True)
class MetricConfig:
    name: str
    typed: str
    """With its options."""
    measure: Callable[[Trial], ArrayLike | None]
    abilities: MetricAbilities


def parse_metrics(given: Any) -> list[MetricConfig]:
    """From names with options, joined by commas; Metrics; functions; or a dict of them by name."""
    if isinstance(given, Mapping):
        return [_parse(each, str(name)) for name, each in given.items()]
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    parts = [p for item in items for p in (item.split(",") if isinstance(item, str) else [item])]
    found = [_parse(part) for part in parts]
    if len({each.name for each in found}) < len(found):
        raise UsageError("A metric is named twice. In Python, pass a dict to name your metrics.")
    return found


def _parse(given: Any, name: str | None = None) -> MetricConfig:
    own = getattr(given, "__name__", type(given).__name__)
    base, options = split_options(given) if isinstance(given, str) else (own, {})
    target = lookup("metrics", base) if isinstance(given, str) else given
    with blaming(f"The metric {base}"):
        if inspect.isclass(target):
            target, options = target(**typed_options(target, base, options)), {}
    measure = target.measure if isinstance(target, Metric) else target
    if not callable(measure):
        raise UsageError(
            f"{base} is not a metric. Give a function of a Trial, or a class with one as measure."
        )
    measure = partial(measure, **typed_options(measure, base, options, skip=1))
    typed = given.strip() if isinstance(given, str) else name or base
    return MetricConfig(name or base, typed, measure, MetricAbilities.of(target))


def measure(metrics: Sequence[MetricConfig], trials: Sequence[Trial]) -> Values:
    """Each metric's values for the trials that it applies to."""
    values: dict[str, dict[Trial, Floats]] = {each.name: {} for each in metrics}
    with progress("Measuring", len(metrics) * len(trials)) as advance:
        for metric in metrics:
            for trial in trials:
                if (found := _checked(metric, trial)) is not None:
                    values[metric.name][trial] = found
                advance(1)
    return values


def _checked(metric: MetricConfig, trial: Trial) -> Floats | None:
    count = len(trial.documents)
    with blaming(f"On {trial.name}, the metric {metric.name}"):
        if (given := metric.measure(trial)) is None:
            return None
        found = np.array(given, dtype=float)
    if found.ndim != 1 or len(found) > count or np.isinf(found).any():
        raise XgameError(
            f"The metric {metric.name} returned an array of shape {found.shape} for {count} "
            "decisions. It must return a finite number, or NaN, for each."
        )
    return None if np.isnan(found).all() else np.append(found, [np.nan] * (count - len(found)))
