"""The hooks through which plugins register things. A hook does no work: it returns entries."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pluggy

hookimpl = pluggy.HookimplMarker("xgame")
hookspec = pluggy.HookspecMarker("xgame")


@dataclass(frozen=True)
class Entry:
    """One thing that a plugin offers."""

    name: str
    target: Any
    """``"module:attribute"``, imported only when it is used; or the object itself."""
    help: str = ""
    """One line for ``xgame plugins list``."""
    default: bool = False
    """For an explainer: it costs about one pass, so it runs when the user names none. For a
    metric: it is taken when the user names none, wherever it applies."""
    checked_as: Sequence[str] = ()
    """For an explainer that needs options: the full names that ``plugins check`` tries."""
    checked_on: Any = None
    """For an explainer that needs more than the tiny test model offers: a classifier for it."""
    dataset: Any = None
    """For a classifier: the source to use when the user gives no data."""
    accepts: Callable[[Any], bool] | None = None
    """For a classifier loader: whether it takes a folder (a Path), a Hub id or an object.
    For a reader: whether it takes this data."""


class Hooks:
    """Each hook's docstring says what its entries' targets are."""

    @hookspec
    def xgame_readers(self) -> Iterable[Entry]:
        """``target(source, options)``, for the data that it ``accepts``: a Path that exists, any
        other name as a str, or an object. It returns Documents or dicts, a dict of these by split,
        or a Source."""
        raise NotImplementedError

    @hookspec
    def xgame_classifiers(self) -> Iterable[Entry]:
        """A name that ends in a colon is a loader, ``target(source, options)``, for specs with
        that prefix and for whatever it ``accepts``. Any other name is a model, and its target is
        anything that ``file.py:name`` could name."""
        raise NotImplementedError

    @hookspec
    def xgame_tasks(self) -> Iterable[Entry]:
        """``target(source, options)``, which returns a Task for what the user gave as the model.
        Its further arguments are the task's options."""
        raise NotImplementedError

    @hookspec
    def xgame_metrics(self) -> Iterable[Entry]:
        """A Metric class, whose arguments are its options, or a function of a Trial."""
        raise NotImplementedError

    @hookspec
    def xgame_explainers(self) -> Iterable[Entry]:
        """An Explainer class, whose arguments are its options, or a function of the words and
        the prediction."""
        raise NotImplementedError

    @hookspec
    def xgame_laypeople(self) -> Iterable[Entry]:
        """A Layperson class, whose arguments are its options. If the name ends in a colon, what
        follows it is the option ``model``."""
        raise NotImplementedError

    @hookspec
    def xgame_checks(self) -> Iterable[Entry]:
        """``target(trial)``, called with each explainer's Trial: a Finding; or True if it passed,
        False if it failed, None if the check could not run."""
        raise NotImplementedError

    @hookspec
    def xgame_measures(self) -> Iterable[Entry]:
        """``target(trial)``, called under ``--audit`` with the Trial of each explainer and of the
        baselines that pick words: a dict of JSON values, or None if it does not apply."""
        raise NotImplementedError

    @hookspec
    def xgame_writers(self) -> Iterable[Entry]:
        """``target(run, folder)``, which adds files to a run folder that has been saved."""
        raise NotImplementedError

    @hookspec
    def xgame_plotters(self) -> Iterable[Entry]:
        """``target(run, name)``, which returns the matplotlib Figure for `Run.figure`. The first
        whose ``accepts``, if it has one, takes the name is used."""
        raise NotImplementedError

    @hookspec
    def xgame_executors(self) -> Iterable[Entry]:
        """A class whose ``map(work, shards)`` yields ``work(shard)`` for each shard, in order.
        It may have ``close()``. ``work`` can be pickled, and has the user's ``device``."""
        raise NotImplementedError

    @hookspec
    def xgame_backends(self) -> Iterable[Entry]:
        """A ``toolkit.Backend`` class, which runs the models that can be looked into."""
        raise NotImplementedError

    @hookspec
    def xgame_commands(self) -> Iterable[Entry]:
        """A click command, which becomes ``xgame NAME``."""
        raise NotImplementedError
