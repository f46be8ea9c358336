"""What any game is played in: the cache, the workers, the time and the run folder."""

import os
import platform
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, Self

from xgame._base.documents import digest
from xgame._base.errors import UsageError, XgameError
from xgame._base.feedback import collecting_notices, remark
from xgame._base.options import whole_number
from xgame._base.protocols import Record
from xgame._cache import fingerprints
from xgame._cache.database import Cache, default_path
from xgame._cache.memory import Memory, document_key
from xgame._data import Dataset
from xgame._data.folds import Layout
from xgame._explain import precision
from xgame._explain.pacing import Mapper, paced
from xgame._game.budget import Budget, within
from xgame._plugins.names import build
from xgame._results import store
from xgame._results.documents import Documents
from xgame._results.run import Run, Unsaved, save_in_or_beside

_PACKAGES = (
    "explanation-game",
    "torch",
    "transformers",
    "captum",
    "scipy",
    "numpy",
    "regex",
    "icu4py",
    "datasketch",
)


@dataclass(frozen=True)
class Played:
    """What a game made of some documents."""

    summary: Record
    """The run's JSON, less what the arena adds: the format, the data's sizes and the settings."""
    documents: Callable[[], Iterator[Record]]
    """Gives a record for each document."""
    seconds: float
    """The part of its time that went into work which the cache keeps."""


class Arena:
    """The context of one run. The arguments are those of `evaluate`.

    Notices that are given inside it are recorded with the run.
    """

    def __init__(
        self,
        *,
        budget: Any = None,
        cache: bool = True,
        out: str | os.PathLike[str] | bool | None = None,
        workers: int | None = None,
        ray: str | None = None,
        executor: Any = None,
    ) -> None:
        self._budget = None if budget is None else Budget.of(budget)
        self._out, self._stack = out, ExitStack()
        self._mapper = _mapper(executor, workers, ray, self._stack)
        self._memory = None
        if cache or self._budget:
            self._memory = Memory(Cache(default_path() if cache else None))
            self._stack.callback(self._memory.cache.close)

    def __enter__(self) -> Self:
        self._notices = self._stack.enter_context(collecting_notices())
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def play(
        self,
        game: Callable[[Layout], Played],
        dataset: Dataset,
        layout: Layout,
        settings: Record,
        fingerprint: str | None,
    ) -> Run:
        """Play on the layout, or on as much of it as the budget allows, and save the run.

        The settings, which name the "classifier", and that model's fingerprint tell this run
        from others. A given folder that holds another is refused before any work. If that shows
        only in the results, the run is saved beside it.
        """
        budget, memory = self._budget, self._memory
        identity = {
            "settings": settings | {"budget": budget and budget.seconds, "seed": layout.seed},
            "fingerprints": {"classifier": fingerprint, "data": _fingerprint(layout)},
        }
        identity = store.as_stored(identity)
        folder = self._claim(identity)
        if memory and (folder or budget):
            memory.run = [identity, str(folder.resolve()) if folder else os.urandom(8).hex()]
        if budget and memory:
            layout, played = within(budget, memory, game, dataset, layout)
        else:
            played = game(layout)
        summary = {"format": store.FORMAT, "run": None, **played.summary, "versions": _versions()}
        summary["data"] = _sizes(dataset, layout) | played.summary.get("data", {})
        documents = Documents.of(played.documents())  # The game's own hold on to the model.
        run = Run(summary | identity | {"notices": self._notices}, documents)
        try:
            diverted = None if folder is None else save_in_or_beside(run, folder)
        except XgameError as error:
            raise Unsaved(str(error), run) from error
        if memory:
            memory.finish()
        if diverted and self._out is not True:
            raise Unsaved(diverted, run)
        if diverted:
            remark(diverted)
        return run

    def _claim(self, identity: Record) -> Path | None:
        if self._out is None or self._out is False:
            return None
        folder = store.default_folder(identity) if self._out is True else Path(self._out)
        store.check_writable(folder)
        if self._out is not True:
            store.check_free(folder, identity)
        return folder

    def map(
        self, work: Any, shards: Iterable[Any], sizes: Sequence[int], documents: int
    ) -> Iterator[Any]:
        """``work(shard)`` for each shard, on the workers if there are any, with a forecast.

        ``sizes`` are the shards' costs, in any unit. ``work`` is as an executor needs it.
        """
        forecast = None if self._budget else lambda: None
        return paced(self._mapper, work, shards, sizes, documents, forecast)

    def fastest(self, trial: Callable[[str], object], device: str) -> str:
        """The precision for "auto", from timing ``trial(precision)`` on that kind of device."""
        return precision.fastest(partial(precision.time_precisions, trial, device), self._memory)

    def shelf(self, about: Any, makers: Iterable[Any]) -> str:
        """A place in the cache, for these JSON values and the present code of these objects."""
        return f"{digest(about, [fingerprints.of_code(each) for each in makers]):016x}"

    def recall(self, shelf: str, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """The entries that the shelf has of these."""
        return self._memory.cache.get(shelf, keys) if self._memory else {}

    def keep(self, entries: Mapping[tuple[str, bytes], bytes]) -> None:
        """Put entries into the cache, by shelf and key."""
        if self._memory:
            self._memory.cache.put(entries)


def _mapper(given: Any, workers: int | None, ray: str | None, stack: ExitStack) -> Mapper:
    if workers is not None or ray is not None:
        if given is not None:
            raise UsageError("Give either an executor, or workers and ray, and not both.")
        count = "" if workers is None else f":workers={whole_number('--workers', workers, 1)}"
        given = "ray" + count + ("" if ray is None else f":address={ray}")
    if given is None:
        return map
    executor = build("executors", given)
    if executor is not given and hasattr(executor, "close"):
        stack.callback(executor.close)
    mapper: Mapper = executor.map
    return mapper


def _fingerprint(layout: Layout) -> str:
    contents = sorted(
        digest(document_key(document).hex(), document.label, i < layout.scored)
        for i, document in enumerate(layout.documents)
    )
    return f"{digest(contents):016x}"


def _sizes(dataset: Dataset, layout: Layout) -> Record:
    return {
        "source": dataset.name,
        "documents": layout.scored,
        "protocol": "splits" if layout.training else "cross-fit",
        "truncated": 0,
        "skipped": sum(dataset.splits[name].skipped for name in layout.splits),
        "split": layout.splits[0],
        "training_documents": layout.training or None,
        "overlap": layout.overlap,
        "variance_factor": layout.noise,
        "skewed": False,
    }


def _versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found
