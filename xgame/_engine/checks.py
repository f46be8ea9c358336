"""Calls the plugins' checks, and their measures of ``--audit``, on each explainer."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from xgame._base.errors import XgameError, blaming
from xgame._base.feedback import notice, progress
from xgame._base.units import K
from xgame._engine.messages import Messages, RowKey
from xgame._engine.trials import Trial, TrialContext
from xgame._plugins.registry import registry

_State = Literal["passed", "failed", "not-run"]
_STATES: dict[bool | None, _State] = {True: "passed", False: "failed", None: "not-run"}


@dataclass(frozen=True)
class Finding:
    """The outcome of a check."""

    passed: bool | None
    """None if the check could not run."""
    text: str = ""
    """What was found, or why it could not run, in plain words."""
    figures: Mapping[str, Any] = field(default_factory=dict)
    """JSON values to record with it."""


@dataclass(frozen=True)
class Audit:
    """What was found of one row, by the name of the check or the measure."""

    findings: dict[str, Finding] = field(default_factory=dict)
    measures: Mapping[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def states(self) -> dict[str, _State]:
        return {name: _STATES[finding.passed] for name, finding in self.findings.items()}


def candidates(rows: Sequence[Messages], audits: Mapping[RowKey, Audit], k: K) -> set[str]:
    """The explainers that may be recommended: at most k words for all, and no check failed."""
    failed = {name for (name, _), audit in audits.items() if "failed" in audit.states.values()}
    entered = (row for row in rows if row.k == k and not (row.baseline or row.explains_gold))
    return {row.name for row in entered if row.complete and row.within_k} - failed


def run_checks(context: TrialContext) -> dict[RowKey, Audit]:
    """Every check on each explainer; and under the audit, every measure on the baselines too."""
    audits, trials = {}, [context.trial(row) for row in context.rows if row.scores and row.k != 0]
    with progress("Checking", len(trials)) as advance:
        for trial in trials:
            checks = () if trial.baseline else registry().names("checks")
            findings = {name: _check(name, trial) for name in checks}
            measures = registry().names("measures") if trial.thorough else ()
            taken = {name: found for name in measures if (found := _measure(name, trial))}
            audits[trial.name, trial.k] = Audit(findings, taken)
            advance(1)
    return audits


def _check(name: str, trial: Trial) -> Finding:
    try:
        with blaming(f"The check {name}"):
            found = registry().find("checks", name).load()(trial)
            finding = found if isinstance(found, Finding) else Finding(found)
            passed = None if finding.passed is None else bool(finding.passed)
            return Finding(passed, finding.text, _as_json(finding.figures))
    except XgameError as error:  # The run's results are worth keeping.
        notice(f"The check {name} could not run on {trial.name}. {error}")
        return Finding(None, str(error))


def _measure(name: str, trial: Trial) -> dict[str, Any] | None:
    try:
        with blaming(f"The measure {name}"):
            return _as_json(registry().find("measures", name).load()(trial) or {})
    except XgameError as error:
        notice(f"The measure {name} could not be taken of {trial.name}. {error}")
        return None


def _as_json(figures: Mapping[str, Any]) -> dict[str, Any]:
    """Plain values. NaN and infinity are refused."""
    return dict(json.loads(json.dumps(figures, allow_nan=False, default=lambda x: x.tolist())))
