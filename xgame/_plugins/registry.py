"""The plugin manager: finds plugins, and looks up what they registered."""

import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from typing import Any

import pluggy

from xgame._base.errors import XgameError, blaming, describe, unknown
from xgame._base.feedback import notice
from xgame._plugins.hooks import Entry, Hooks, hookimpl

DISTRIBUTION = "explanation-game"

KINDS = {
    "readers": "reader",
    "classifiers": "classifier",
    "tasks": "task",
    "explainers": "explainer",
    "laypeople": "layperson",
    "metrics": "metric",
    "checks": "check",
    "measures": "measure",
    "writers": "writer",
    "plotters": "plotter",
    "executors": "executor",
    "backends": "backend",
    "commands": "command",
}
"""Each hook's name, less ``xgame_``, and what one of its entries is called."""


@dataclass(frozen=True)
class Registered:
    """An entry, and the package that it came from."""

    entry: Entry
    package: str

    def load(self) -> Any:
        """Import the entry's target."""
        target = self.entry.target
        with blaming(f"Loading {self.entry.name!r} from {self.package}"):
            return pkgutil.resolve_name(target) if isinstance(target, str) else target


class _Core:
    """What no run can do without."""

    @staticmethod
    @hookimpl
    def xgame_explainers() -> list[Entry]:
        line = "Words drawn at random: the baseline to beat."
        return [Entry("random", "xgame._explain.baselines:Random", line)]

    @staticmethod
    @hookimpl
    def xgame_metrics() -> list[Entry]:
        line = "How often a layperson guesses the decision from the message."
        return [Entry("csr", "xgame._engine.metrics:Csr", line, default=True)]


class Registry:
    """The entries of the installed plugins, and of any given here."""

    def __init__(self, *plugins: object) -> None:
        self._manager = pluggy.PluginManager("xgame")
        self._manager.add_hookspecs(Hooks)
        self._packages: dict[str, str] = {}
        self._entries: dict[str, list[Registered]] = {}
        self._register("xgame", DISTRIBUTION, _Core)
        for point in sorted(entry_points(group="xgame"), key=lambda point: point.value):
            self._register(point.value, point.dist.name if point.dist else point.module, point)
        for number, plugin in enumerate(plugins):
            package = getattr(plugin, "__name__", type(plugin).__name__)
            self._register(f"{package}#{number}", package, plugin)

    def _register(self, name: str, package: str, source: Any) -> None:
        # Unlike pluggy's own loader, one broken plugin does not stop the rest.
        self._packages[name] = package
        try:
            plugin = source.load() if hasattr(source, "dist") else source
            trial = pluggy.PluginManager("xgame")
            trial.add_hookspecs(Hooks)
            trial.register(plugin, name)
            trial.check_pending()
            self._manager.register(plugin, name)
        except (Exception, SystemExit) as error:
            self._skipped(package, error)

    @staticmethod
    def _skipped(package: str, error: BaseException) -> None:
        notice(f"Skipped the plugin {package}: {describe(error)}. Fix or uninstall it.")

    def entries(self, kind: str) -> list[Registered]:
        """All entries of a kind, in pluggy's order: ``tryfirst`` first and ``trylast`` last."""
        if kind not in self._entries:
            self._entries[kind] = []
            for hook in reversed(getattr(self._manager.hook, f"xgame_{kind}").get_hookimpls()):
                package = self._packages[hook.plugin_name]
                try:
                    entries = list(hook.function() or ())
                    if not all(isinstance(entry, Entry) for entry in entries):
                        raise TypeError(f"xgame_{kind} must return a list of xgame.Entry")
                    self._entries[kind] += [Registered(entry, package) for entry in entries]
                except Exception as error:
                    self._skipped(package, error)
        return self._entries[kind]

    def names(self, kind: str) -> list[str]:
        """The distinct names of a kind."""
        return list(dict.fromkeys(found.entry.name for found in self.entries(kind)))

    def find(self, kind: str, name: str) -> Registered:
        """The one entry with this name."""
        found = [each for each in self.entries(kind) if each.entry.name == name]
        if not found:
            raise unknown(KINDS[kind], name, self.names(kind))
        if len(found) > 1:
            packages = " and ".join(sorted(each.package for each in found))
            raise XgameError(
                f"The {KINDS[kind]} {name!r} is registered by both {packages}. Uninstall one of "
                "them, or rename its entry."
            )
        return found[0]


_installed = cache(Registry)
_override: ContextVar[Registry | None] = ContextVar("registry", default=None)


def registry() -> Registry:
    """The registry in force."""
    return _override.get() or _installed()


def list_plugins() -> dict[str, list[dict[str, str]]]:
    """What ``xgame plugins list --json`` prints: each kind's names, packages and help."""
    return {
        kind: [
            {"name": found.entry.name, "package": found.package, "help": found.entry.help}
            for found in registry().entries(kind)
        ]
        for kind in KINDS
    }


@contextmanager
def using_plugins(*plugins: object) -> Iterator[None]:
    """Inside the block, treat these modules or objects as installed plugins too."""
    token = _override.set(Registry(*plugins))
    try:
        yield
    finally:
        _override.reset(token)
