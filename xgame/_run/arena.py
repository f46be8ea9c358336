"""`Arena`, which release 0.1 offered for a game of one's own. A Task is the shorter way."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from xgame._base.documents import digest
from xgame._base.protocols import Record
from xgame._cache import fingerprints
from xgame._cache.run_cache import RunCache
from xgame._data.dataset import Dataset
from xgame._data.folds import Layout
from xgame._explain.forecast import with_forecast
from xgame._explain.precision import fastest
from xgame._model.backend import load_backend
from xgame._results.evaluation import Evaluation
from xgame._results.run import Run
from xgame._run.context import RunContext


class Arena(RunContext):
    """The cache, workers, budget and folder of one run. The arguments are those of `evaluate`."""

    _cache: RunCache | None = None

    def play(
        self,
        game: Callable[[Layout], Evaluation],
        dataset: Dataset,
        layout: Layout,
        settings: Record,
        fingerprint: str | None,
    ) -> Run:
        """Call ``game`` on the layout, or on as much as the budget allows, and save the run."""

        def evaluate(cache: RunCache | None, part: Layout) -> Evaluation:
            self._cache = cache
            return game(part)

        return self.run(evaluate, dataset, layout, settings, fingerprint)

    def map(
        self, work: Any, shards: Iterable[Any], sizes: Sequence[int], documents: int
    ) -> Iterator[Any]:
        """``work(shard)`` for each shard, on the workers if there are any, with a forecast.

        ``sizes`` are the shards' costs, in any unit. ``work`` is as an executor needs it.
        """
        forecast = None if self._budget else lambda: None
        return with_forecast(self.mapper, work, shards, sizes, documents, forecast)

    def fastest(self, trial: Callable[[str], object], device: str) -> str:
        """The precision for "auto", from timing ``trial(precision)`` on that kind of device."""
        return fastest(partial(load_backend().speed_ups, trial, device), self._cache)

    def shelf(self, about: Any, makers: Iterable[Any]) -> str:
        """A place in the cache, for these JSON values and the present code of these objects."""
        return f"{digest(about, [fingerprints.of_code(each) for each in makers]):016x}"

    def recall(self, shelf: str, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """The entries that the shelf has of these."""
        return self._database.get(shelf, keys) if self._database else {}

    def keep(self, entries: Mapping[tuple[str, bytes], bytes]) -> None:
        """Put entries into the cache, by shelf and key."""
        if self._database:
            self._database.put(entries)
