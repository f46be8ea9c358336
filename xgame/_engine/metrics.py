"""Metrics: a number per decision for one explainer's messages."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from xgame._base.abilities import MetricAbilities
from xgame._base.errors import UsageError, XgameError, blaming
from xgame._base.feedback import progress
from xgame._base.protocols import CAPABILITIES
from xgame._engine.messages import RowKey
from xgame._engine.trials import Trial, TrialContext
from xgame._plugins.names import lookup, split_items, split_options, typed_options
from xgame._plugins.registry import registry

CSR = "csr"


@runtime_checkable
class Metric(Protocol):
    """Judges messages. xgame gives it its intervals, paired tests and column."""

    def measure(self, trial: Trial) -> ArrayLike | Mapping[str, ArrayLike] | None:
        """A number for each of the trial's decisions, or for a first part of them.

        NaN leaves a decision out, and None the explainer. A dict gives its own numbers
        first, and then those of further metrics, by name.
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
    metric: Any
    measure: Callable[[Trial], Any]
    abilities: MetricAbilities
    asked: bool = True
    """If not, it is a default, and its failure leaves the rest of the run as it is."""


def parse_metrics(given: Any) -> list[MetricConfig]:
    """From names with options, joined by commas; Metrics; functions; or a dict of them by name."""
    if isinstance(given, Mapping):
        found = [_parse(each, str(name)) for name, each in given.items()]
    else:
        found = [_parse(each) for each in split_items(given)]
    if sum(bool(each.abilities.rounds) for each in found) > 1:
        raise UsageError("Only one metric can be taken in rounds. Leave the others out.")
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
    return MetricConfig(name or base, typed, target, measure, MetricAbilities.of(target))


def supported(
    metrics: Sequence[MetricConfig] | None, offered: Collection[str]
) -> list[MetricConfig]:
    """The metrics, if the model and the data offer all they need. By default, those that apply."""
    defaults = [each.entry.name for each in registry().entries("metrics") if each.entry.default]
    if metrics is None:
        found = (replace(each, asked=False) for each in parse_metrics(defaults))
        return [each for each in found if {*each.abilities.needs} <= {*offered}]
    for each in metrics:
        if missing := [CAPABILITIES.get(n, n) for n in each.abilities.needs if n not in offered]:
            raise UsageError(
                f"The metric {each.name} needs {' and '.join(missing)}, which this model or data "
                "does not offer. Leave it out of --metric."
            )
    return list(metrics)


@dataclass(frozen=True)
class Measured:
    """One metric's values by row and decision. A decision that says nothing has none."""

    name: str
    abilities: MetricAbilities
    values: dict[RowKey, dict[int, float]] = field(default_factory=dict)
    curves: dict[RowKey, dict[float, dict[int, float]]] = field(default_factory=dict)
    """By the share of the words."""
    asked: dict[RowKey, list[int]] = field(default_factory=dict)
    """For a metric that is taken in rounds: the decisions that it was given."""


def measure(
    metric: MetricConfig, context: TrialContext, only: Sequence[int] | None = None
) -> list[Measured]:
    """The metric, then any others that it gives, for each row that picks words."""
    found = {metric.name: Measured(metric.name, metric.abilities)}
    rows = [row if only is None else replace(row, only=frozenset(only)) for row in context.rows]
    rows = [row for row in rows if row.scores and row.scored]
    # In rounds the first row does the work of all, which has a bar of its own.
    with progress(None if only else metric.name.capitalize(), len(rows)) as advance:
        for row in rows:
            trial, curve = context.trial(row), metric.abilities.curve
            with blaming(f"On {row.name}, the metric {metric.name}"):
                given = metric.measure(trial)
                named = given if isinstance(given, Mapping) else {metric.name: given}
                for number, (name, numbers) in enumerate(named.items()):
                    own = found.setdefault(
                        name if number else metric.name, Measured(name, metric.abilities)
                    )
                    if values := by_decision(name, numbers, row.scored):
                        own.values[row.key] = values
                        own.asked[row.key] = [] if only is None else row.scored
                if curve and row.key in found[metric.name].values:
                    points = {
                        float(x): by_decision(metric.name, y, row.scored)
                        for x, y in curve(trial).items()
                    }
                    found[metric.name].curves[row.key] = points
            advance(1)
    return list(found.values())


def by_decision(name: str, given: ArrayLike | None, indexes: Sequence[int]) -> dict[int, float]:
    found = np.array(() if given is None else given, dtype=float)
    if found.ndim != 1 or len(found) > len(indexes) or np.isinf(found).any():
        raise XgameError(
            f"The metric {name} returned an array of shape {found.shape} for {len(indexes)} "
            "decisions. It must return a finite number, or NaN, for each."
        )
    return {i: x for i, x in zip(indexes, found.tolist(), strict=False) if not np.isnan(x)}
