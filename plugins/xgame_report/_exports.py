"""`export`: a report, a table or a figure, by the suffix of the file."""

import os
from collections.abc import Iterable
from pathlib import Path

import xgame
from xgame import Run, UsageError
from xgame.toolkit import write_file
from xgame_report import _canvas, _figures, _report
from xgame_report._tables import TABLES

Place = str | os.PathLike[str]

_DRAWINGS = (".svg", ".pdf")
_SUFFIXES = (".html", *TABLES, *_DRAWINGS)


def export(
    runs: Run | Place | Iterable[Run | Place], out: Place | None = None, figure: str | None = None
) -> Path:
    """Write runs, or run folders, to a file, and return its path.

    By default that is _report.html in the first run's folder. ``figure`` is "csr", "sweep" or
    "cost", for an .svg or .pdf file.
    """
    given = [runs] if isinstance(runs, Run | str | os.PathLike) else runs
    loaded = [run if isinstance(run, Run) else xgame.load(run) for run in given]
    summaries = [run.to_dict() for run in loaded]
    if not loaded or (out is None and summaries[0]["run"] is None):
        raise UsageError("Name a saved run, or a run and a file to write.")
    path = _report.own_place(Path(summaries[0]["run"])) if out is None else Path(out)
    suffix = path.suffix.lower()
    if suffix not in _SUFFIXES:
        raise UsageError(f"--out must end in one of {', '.join(_SUFFIXES)}, but it is {path}.")
    if figure is not None and (suffix not in _DRAWINGS or figure not in _figures.FIGURES):
        raise UsageError(
            f"--figure is one of {', '.join(_figures.FIGURES)}, and goes with an --out that ends "
            "in .svg or .pdf."
        )
    if suffix in _DRAWINGS:
        with _canvas.styled():
            write_file(path, _canvas.saved(_figures.draw(figure or "csr", summaries), suffix[1:]))
    else:
        write_file(path, TABLES[suffix](summaries) if suffix in TABLES else _report.page(loaded))
    return path
