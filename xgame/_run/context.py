"""What surrounds an evaluation: the cache, the workers, the time budget and the run folder."""

import os
import platform
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import lru_cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, Self

from xgame._base.documents import digest
from xgame._base.errors import UsageError, XgameError
from xgame._base.feedback import collecting_notices, remark
from xgame._base.options import whole_number
from xgame._base.protocols import Record
from xgame._cache import size, values
from xgame._cache.database import Cache
from xgame._cache.run_cache import RunCache, document_key
from xgame._data.dataset import Dataset
from xgame._data.folds import Layout
from xgame._explain.forecast import Mapper
from xgame._plugins.names import build
from xgame._results import store
from xgame._results.documents import Documents
from xgame._results.evaluation import Evaluation
from xgame._results.run import Run, Unsaved, save_in_or_beside
from xgame._run.budget import Budget, within

_PACKAGES = (
    "explanation-game",
    "torch",
    "transformers",
    "captum",
    "scipy",
    "numpy",
    "regex",
    "icu4py",
    "sentencex",
    "datasketch",
)


class RunContext:
    """The arguments are those of `evaluate`. Notices given inside it are recorded with the run."""

    def __init__(
        self,
        *,
        budget: Any = None,
        cache: bool = True,
        out: str | os.PathLike[str] | bool | None = None,
        name: str | None = None,
        workers: int | None = None,
        ray: str | None = None,
        executor: Any = None,
    ) -> None:
        if name is not None and not (isinstance(name, str) and name.strip()):
            raise UsageError(f"--name takes a text, such as 'BERT on SST-2', not {name!r}.")
        self._name = name and " ".join(name.split())
        self._limit = size.limit() if cache else 0
        self._budget = None if budget is None else Budget.of(budget)
        self._out, self._stack = out, ExitStack()
        self.mapper = _mapper(executor, workers, ray, self._stack)
        """The built-in ``map``, or the executor's, which runs work on the workers."""
        path = size.default_path() if cache else None
        self._database = Cache(path) if cache or self._budget else None
        if self._database:
            self._stack.callback(self._database.close)

    def __enter__(self) -> Self:
        self._notices = self._stack.enter_context(collecting_notices())
        self._stack.enter_context(values.using(self._database))
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def run(
        self,
        evaluate: Callable[[RunCache | None, Layout], Evaluation],
        dataset: Dataset,
        layout: Layout,
        settings: Record,
        fingerprint: str | None,
    ) -> Run:
        """Evaluate on the layout, or on as much of it as the budget allows, and save the run.

        The settings, which name the "classifier", and that model's fingerprint tell this run
        from others. A given folder that holds another is refused before any work. If that shows
        only in the results, the run is saved beside it.
        """
        budget, seed = self._budget, layout.seed
        identity = {
            "settings": settings | {"budget": budget and budget.seconds, "seed": seed},
            "fingerprints": {"classifier": fingerprint, "data": _fingerprint(layout)},
        }
        identity = store.as_stored(identity)
        folder = self._claim(identity)
        place = str(folder.resolve()) if folder else os.urandom(8).hex()
        resumable = [identity, place] if folder or budget else None
        cache = RunCache(self._database, resumable) if self._database else None

        def on_sample(count: int) -> tuple[tuple[Layout, Evaluation], Evaluation]:
            found = evaluate(cache, part := Layout.of(dataset, seed, count))
            return (part, found), found

        if budget and cache:
            most = max(len(dataset.splits[name].documents) for name in layout.splits)
            layout, found = within(budget, cache, most, on_sample)
        else:
            found = evaluate(cache, layout)
        summary: Record = {"format": store.FORMAT, "run": None, "name": self._name}
        summary |= {**found.summary, "versions": dict(_versions())}
        summary["data"] = _sizes(dataset, layout) | found.summary.get("data", {})
        documents = Documents.of(found.documents())  # The engine's own refer to the model.
        run = Run(summary | identity | {"notices": self._notices}, documents)
        try:
            diverted = None if folder is None else save_in_or_beside(run, folder)
        except XgameError as error:
            raise Unsaved(str(error), run) from error
        if cache:
            cache.clear_temporary()
            cache.database.trim(self._limit)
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


@lru_cache
def _versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found
