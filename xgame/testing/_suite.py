"""Gathers the checks of a plugin, and runs them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from xgame._base.errors import XgameError, describe, require, unknown
from xgame._base.feedback import collecting_notices
from xgame._base.options import ClassifierOptions
from xgame._model.loading import load_model
from xgame._plugins.names import build, import_reference, is_reference, split_options
from xgame._plugins.registry import registry
from xgame.testing import _classifiers, _explainers, _laypeople, _metrics


@dataclass(frozen=True)
class Check:
    """One clause of the contract, for one plugin."""

    subject: str
    clause: Callable[[Any], None]
    load: Callable[[], Any]

    def __str__(self) -> str:
        return f"{self.subject}: {self.clause.__name__.replace('_', '-')}"

    def run(self) -> None:
        """Raise an AssertionError that says what is wrong, if anything is."""
        try:
            with collecting_notices():
                self.clause(self.load())
        except (AssertionError, XgameError) as error:
            raise AssertionError(f"{self}: {error}") from error
        except Exception as error:
            raise AssertionError(f"{self}: it crashed with {describe(error)}.") from error


def _checks(kind: str, given: Any, classifier: Any = None) -> list[Check]:
    name = given if isinstance(given, str) else getattr(given, "__name__", type(given).__name__)
    if isinstance(given, str) and split_options(name)[0] in registry().names(kind):
        entry = registry().find(kind, split_options(name)[0]).entry
        classifier = classifier or entry.checked_on
        if name == entry.name and entry.checked_as:
            return [check for each in entry.checked_as for check in _checks(kind, each, classifier)]
    load: Callable[[], Any]
    if kind == "explainers":
        clauses: Any = _explainers.CLAUSES
        load = partial(_explainers.Subject, given, classifier)
    elif kind == "classifiers":
        clauses, load = _classifiers.CLAUSES, cache(partial(load_model, given, ClassifierOptions()))
    elif kind == "metrics":
        clauses, load = _metrics.CLAUSES, lambda: given
    else:
        clauses, load = _laypeople.CLAUSES, partial(build, "laypeople", given)
    return [Check(name, clause, load) for clause in clauses]


def _run_all(checks: Iterable[Check]) -> None:
    faults = []
    for check in checks:
        try:
            check.run()
        except AssertionError as error:
            faults.append(str(error))
    if faults:
        raise AssertionError("\n".join(faults))


def check_explainer(explainer: Any, classifier: Any = None) -> None:
    """Check a name, Explainer or function; by default on a tiny model with every capability."""
    _run_all(_checks("explainers", explainer, classifier))


def check_classifier(classifier: Any) -> None:
    """Check anything that `xgame.evaluate` takes as a classifier."""
    _run_all(_checks("classifiers", classifier))


def check_layperson(layperson: Any) -> None:
    """Check a name or a Layperson."""
    _run_all(_checks("laypeople", layperson))


def check_metric(metric: Any) -> None:
    """Check a name, a Metric or a function, on a tiny model."""
    _run_all(_checks("metrics", metric))


def parametrize_with_checks(
    *,
    explainers: Iterable[Any] = (),
    classifiers: Iterable[Any] = (),
    laypeople: Iterable[Any] = (),
    metrics: Iterable[Any] = (),
) -> Any:
    """A pytest decorator that gives the test each ``check`` in turn."""
    kinds = {
        "explainers": explainers,
        "classifiers": classifiers,
        "laypeople": laypeople,
        "metrics": metrics,
    }
    checks = [c for kind, given in kinds.items() for each in given for c in _checks(kind, each)]
    return require("pytest", "parametrize_with_checks").mark.parametrize("check", checks, ids=str)


def checks_named(name: str, classifier: str | None) -> list[Check]:
    """The checks for a name on the command line: an entry, a package, or ``file.py:name``."""
    base = split_options(name)[0]
    kinds = ("explainers", "classifiers", "laypeople", "metrics")
    entries = [
        (kind, found)
        for kind in kinds
        for found in registry().entries(kind)
        if not found.entry.name.endswith(":")
    ]
    chosen = [(kind, name) for kind, found in entries if found.entry.name == base]
    chosen = chosen or [
        (kind, found.entry.name)
        for kind, found in entries
        if found.package.replace("_", "-") == base.replace("_", "-")
    ]
    if not chosen and is_reference(base):
        chosen = [(_kind_of(import_reference(base)), name)]
    if not chosen and "/" not in base:
        raise unknown("plugin", base, {found.entry.name for _, found in entries})
    pairs = chosen or [("classifiers", name)]
    return [check for kind, each in pairs for check in _checks(kind, each, classifier)]


def _kind_of(target: Any) -> str:
    if hasattr(target, "explain"):
        return "explainers"
    if hasattr(target, "measure"):
        return "metrics"
    if hasattr(target, "fit") and not hasattr(target, "get_params"):
        return "laypeople"
    code = getattr(target, "__code__", None)
    takes_words = code is not None and code.co_argcount >= 2 and "text" not in code.co_varnames[0]
    return "explainers" if takes_words else "classifiers"
