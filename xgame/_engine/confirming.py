"""Measures a leader from outside xgame again, on samples that it cannot have fitted."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from xgame._base.errors import blaming
from xgame._base.feedback import notice
from xgame._engine.checks import Audit, Finding, candidates
from xgame._engine.messages import Messages, RowKey
from xgame._engine.metrics import Measured, MetricConfig, by_decision
from xgame._engine.trials import TrialContext
from xgame._results.statistics import least_lead

_DOUBT, _FAILURE = 0.025, 0.0005
"""If its values fall at the first level, the new ones stand. At the second it also fails."""
_ROUNDING = 1e-4


class Confirmation:
    """It is applied after each round, and measures no decision twice."""

    def __init__(self, metric: MetricConfig, audits: Mapping[RowKey, Audit]) -> None:
        self._metric, self._audits = metric, audits
        self._fresh: defaultdict[RowKey, dict[int, float]] = defaultdict(dict)
        self._asked: defaultdict[RowKey, set[int]] = defaultdict(set)
        self._doubted: set[RowKey] = set()

    def apply(self, context: TrialContext, measured: Measured, sample: Sequence[int]) -> None:
        """At each k, from the top down, until a leader's values stand."""
        values, rows = measured.values, {row.key: row for row in context.rows}
        for key in self._doubted & values.keys():
            self._stands(context, rows[key], measured, sample)
        for k in context.runtime.ks if self._metric.abilities.afresh else ():
            left = {(name, k) for name in candidates(context.rows, self._audits, k)} & values.keys()
            while left:
                left.remove(key := max(sorted(left), key=lambda e: fmean(values[e].values())))
                config = rows[key].config
                if (config and config.built_in) or self._stands(
                    context, rows[key], measured, sample
                ):
                    break

    def _stands(
        self, context: TrialContext, row: Messages, measured: Measured, sample: Sequence[int]
    ) -> bool:
        name, afresh, fresh = self._metric.name, self._metric.abilities.afresh, self._fresh[row.key]
        new = replace(row, only=frozenset(sample) - self._asked[row.key])
        self._asked[row.key].update(sample)
        if afresh and new.scored:
            with blaming(f"On {row.name}, the metric {name}"):
                fresh |= by_decision(name, afresh(context.trial(new)), new.scored)
        elif row.key in self._doubted and measured.values[row.key].items() <= fresh.items():
            return False
        if not (both := sorted(fresh.keys() & measured.values[row.key].keys())):
            return True
        before, after = ([each[i] for i in both] for each in (measured.values[row.key], fresh))
        doubted, failed = (
            least_lead(before, after, context.decisions.groups[both], level) > _ROUNDING
            for level in (_DOUBT, _FAILURE)
        )
        text = (
            f"Its {name} is {fmean(before):.1%} on the copies that all share, and "
            f"{fmean(after):.1%} on new ones, drawn after it chose its words."
        )
        figures = {"shared": fmean(before), "fresh": fmean(after)}
        self._audits[row.key].findings[f"overfits-{name}"] = Finding(not failed, text, figures)
        if doubted or row.key in self._doubted:
            self._doubted.add(row.key)
            measured.values[row.key] = dict(zip(both, after, strict=True))
            notice(f"{row.name} has a lower {name} on new copies, so that is the one shown.")
        return row.key not in self._doubted
