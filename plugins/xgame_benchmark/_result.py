"""The results of a benchmark: showing, exporting, saving and loading them."""

import copy
import json
import os
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

import xgame
from xgame import Run, UsageError, XgameError, notice
from xgame.toolkit import printable, write_file
from xgame_benchmark import _figures, _page, _table
from xgame_benchmark._seeds import Record
from xgame_report import plotting, write_marked
from xgame_report.tables import Cell, Table, latex_file
from xgame_report.wording import heading

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT = 1
SUMMARY = "benchmark.json"
_WRITTEN = ("report.html", "table.tex", "table.md", "table.csv", "figure.pdf")
Place = str | os.PathLike[str]


class Benchmark:
    """The results of `benchmark`. Its parts have the keys of ``xgame benchmark --json``."""

    def __init__(self, summary: Record, runs: Sequence[Run] | None = None) -> None:
        self._summary, self._runs = summary, runs

    @property
    def runs(self) -> list[Run]:
        """The runs that finished."""
        return list(self._runs or map(xgame.load, self._summary["runs"]))

    @property
    def failures(self) -> list[Record]:
        """The "classifier", "data", "seed" and "error" of each run that failed."""
        return list(self.to_dict()["failures"])

    def to_dict(self) -> Record:
        """What ``xgame benchmark --json`` prints."""
        return copy.deepcopy(self._summary)

    def results_frame(self) -> pd.DataFrame:
        """A row per classifier, dataset, explainer, k and metric."""
        rows = _table.records(self._summary)
        return pd.DataFrame(rows).assign(k=pd.array([row["k"] for row in rows]))

    def ranks_frame(self) -> pd.DataFrame:
        """A row per classifier, metric, k and explainer. One without a classifier is over all."""
        return pd.DataFrame(self.to_dict()["ranks"])

    def documents_frame(self) -> pd.DataFrame:
        """`Run.documents_frame` of every run, concatenated."""
        frames = [
            run.documents_frame().assign(classifier=cell["classifier"], data=cell["data"])
            for run, cell in zip(self.runs, self._summary["cells"], strict=True)
        ]
        return pd.concat(frames, ignore_index=True)

    def figure(self, metric: str | None = None) -> "Figure":
        """A matplotlib Figure of a metric, by default the first, with a panel per classifier."""
        return _figures.draw(_table.blocks(self._summary), self._metrics(metric)[0])

    def export(
        self, out: Place, metric: str | Sequence[str] | None = None, *, overwrite: bool = False
    ) -> Path:
        """Write the report (.html), a table (.tex, .md, .csv) or a figure (.svg, .pdf, .png).

        ``metric`` chooses what a .tex or .md table, or a figure, shows. Without ``overwrite``,
        only an unedited export of the same benchmark is replaced.
        """
        about = [self._summary["titles"], self._summary["settings"], self._metrics(metric)]
        path, content = Path(out), self._content(Path(out), metric)
        refusal = (
            f"{path} exists, and is not an unedited export of this benchmark. Choose another file, "
            "or pass overwrite=True."
        )
        write_marked(path, content, about, None if overwrite else refusal)
        return path

    def _metrics(self, given: str | Sequence[str] | None) -> list[str]:
        known = _table.metrics_of(self._summary)
        chosen = given.split(",") if isinstance(given, str) else list(given or known)
        for name in set(chosen) - set(known):
            raise UsageError(f"The benchmark has no {name!r}. Choose from: {', '.join(known)}.")
        return chosen

    def _content(self, path: Path, metric: str | Sequence[str] | None = None) -> str | bytes:
        metrics, kind = self._metrics(metric), path.suffix.lower()[1:]
        if kind in ("svg", "pdf", "png"):
            return plotting.saved(self.figure(metrics[0]), kind)
        if kind in ("tex", "md"):
            table = _table.table(self._summary, metrics)
            return latex_file([table]) if kind == "tex" else table.markdown()
        if kind == "csv":
            return _table.as_csv(self._summary)
        if kind == "html":
            folder = self._summary["folder"]
            inside = folder is not None and Path(folder).resolve() == path.resolve().parent
            return _page.page(self._summary, inside)
        raise UsageError(f"{path} must end in .html, .tex, .md, .csv, .svg, .pdf or .png.")

    def __repr__(self) -> str:
        conclusion = self._summary["conclusion"]
        metrics, whole = self._metrics(None), _table.table(self._summary)
        parts = [(_table.table(self._summary, [m]), heading(m, True)) for m in metrics]
        parts += [(whole, group) for group in _table.length_groups(self._summary, metrics)]
        lines = [line for part in parts for line in _as_text(*part)]
        lines.append(textwrap.fill(whole.caption, 100))
        lines += ["", textwrap.fill(conclusion["headline"], 100)]
        lines += [
            textwrap.fill(f"- {note}", 100, subsequent_indent="  ") for note in conclusion["notes"]
        ]
        return printable("\n".join(lines))


def _as_text(table: Table, group: str) -> Iterator[str]:
    """One group of the table's columns, beside those that name a row."""

    def shown(cell: Cell) -> str:
        ends = f"({' to '.join(cell.interval)})" * bool(cell.interval)
        return " ".join(filter(None, [cell.text, ends, cell.marks]))

    kept = [i for i, (own, _) in enumerate(table.columns) if own in (group, "")]
    head = [group, *(table.columns[i][1] for i in kept[1:])]
    rows = [r if isinstance(r, str) else [shown(r[i]) for i in kept] for r in table.rows if r]
    cells = [row for row in rows if isinstance(row, list)]
    widths = [max(map(len, column)) for column in zip(head, *cells, strict=True)]
    for row in [head, *rows]:
        if isinstance(row, str):
            yield row
        else:
            name = ("  " * (row is not head) + row[0]).ljust(widths[0] + 2)
            rest = zip(row[1:], widths[1:], head[1:], strict=True)
            aligned = (x.ljust(n) if title == _table.RANK else x.rjust(n) for x, n, title in rest)
            yield "  ".join([name, *aligned]).rstrip()
    yield ""


def save(found: Benchmark, folder: Path, earlier: Benchmark | None) -> None:
    """Write the summary, report, tables and figure. A file that was edited is left as it is."""
    write_file(folder / SUMMARY, json.dumps(found._summary, indent=2, allow_nan=False) + "\n")
    csv = earlier and _table.as_csv(earlier._summary).encode()
    for path in (folder / name for name in _WRITTEN):
        refusal = f"{path} was edited, and is left as it is: it lacks these results. Move it away."
        try:
            write_marked(path, found._content(path), "benchmark", refusal, lambda old: old == csv)
        except XgameError as error:
            notice(str(error))


def load(folder: Place) -> Benchmark:
    """Open the folder of a benchmark."""
    path = Path(folder, SUMMARY)
    if not path.is_file():
        raise XgameError(f"{folder} is not a benchmark: it has no {SUMMARY}. Check the path.")
    try:
        summary = json.loads(path.read_bytes())
        if summary["format"] > FORMAT:
            raise XgameError(
                f"{path} has format {summary['format']}, and this xgame reads up to {FORMAT}. "
                "Upgrade xgame to open it."
            )
        _table.records(summary)
        runs = [str(Path(folder, cell["run"])) for cell in summary["cells"]]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise XgameError(
            f"{path} is damaged, or is not from xgame. Choose another --out, or delete that file "
            "and run the benchmark again."
        ) from error
    return Benchmark(summary | {"folder": str(folder), "runs": runs})
