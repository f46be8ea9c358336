"""The result of an evaluation, which shows, saves and loads itself."""

import copy
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from xgame._base.errors import XgameError, blaming
from xgame._base.feedback import notice
from xgame._base.protocols import Record
from xgame._plugins.registry import registry
from xgame._results import display, frames, store, table
from xgame._results.documents import Documents
from xgame._results.types import Comparison, Conclusion, MetricComparison, Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


class Run:
    """The results of `evaluate`. Its parts have the keys of ``xgame evaluate --json``."""

    def __init__(self, summary: Record, documents: Callable[[], Iterator[Record]]) -> None:
        self._summary, self._documents = summary, documents

    @property
    def results(self) -> list[Result]:
        """A record per explainer and k, then the baselines'."""
        return list(self.to_dict()["results"])

    @property
    def comparisons(self) -> list[Comparison]:
        """A record per pair of explainers with equal k."""
        return list(self.to_dict()["comparisons"])

    @property
    def metric_comparisons(self) -> list[MetricComparison]:
        """The same under each metric beside CSR."""
        return list(self.to_dict().get("metric_comparisons", ()))

    @property
    def conclusion(self) -> Conclusion:
        """The "best" explainers, and the verdict as "text"."""
        found: Conclusion = self.to_dict()["conclusion"]
        return found

    def to_dict(self) -> Record:
        """What ``xgame evaluate --json`` prints."""
        return copy.deepcopy(self._summary)

    def documents(self) -> Iterator[Record]:
        """Each document with its fold, prediction, word scores, messages and guesses."""
        return self._documents()

    def results_frame(self) -> "DataFrame":
        """A pandas DataFrame with a row per explainer, k and metric."""
        return frames.of_results(self._summary)

    def documents_frame(self) -> "DataFrame":
        """A pandas DataFrame with a row per scored decision, explainer and k."""
        return frames.of_documents(self._summary, self.documents())

    def figure(self, name: str | None = None) -> "Figure":
        """A matplotlib Figure. The names are those of ``xgame report --figure``."""
        for found in registry().entries("plotters"):
            if found.entry.accepts is None or found.entry.accepts(name):
                figure: Figure = found.load()(self, name)
                return figure
        raise XgameError("No installed plugin draws figures. Install explanation-game again.")

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the run folder. One that holds a different run is refused."""
        path, given = Path(folder), self._documents
        documents = given if isinstance(given, Documents) else Documents.of(given())
        self._summary = store.write(path, self._summary, documents)
        for name in registry().names("writers"):
            try:
                with blaming(f"The writer {name}"):
                    registry().find("writers", name).load()(self, path)
            except XgameError as error:
                notice(f"{error} The results are saved in {path}.")

    def __repr__(self) -> str:
        return display.as_text(table.results(self._summary))

    def _repr_html_(self) -> str:
        return display.as_html(table.results(self._summary))


class Unsaved(XgameError):
    """The evaluation finished, but is not in the folder asked for. ``run`` has the results."""

    def __init__(self, message: str, run: Run) -> None:
        super().__init__(message)
        self.run = run


def save_in_or_beside(run: Run, folder: Path) -> str | None:
    """Save the run. If the folder is taken, use a sibling, and return a text that says so."""
    try:
        run.save(folder)
    except store.Taken as taken:
        for sibling in store.siblings(folder):
            with suppress(store.Taken):
                run.save(sibling)
                return f"{taken.cause} It is left as it is, and this run is saved in {sibling}."
    return None


def load(run: str | os.PathLike[str]) -> Run:
    """Open a run folder."""
    folder = Path(run)
    folder = folder.parent if folder.name == store.SUMMARY else folder
    summary = store.read_summary(folder) | {"run": str(folder)}
    return Run(summary, store.read_documents(folder, summary))
