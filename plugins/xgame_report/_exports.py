"""`export`: a report, a table or a figure, by the suffix of the file."""

import os
from collections.abc import Iterable
from pathlib import Path

import xgame
from xgame import Run, UsageError
from xgame.toolkit import digest
from xgame_report import _figures, _report, plotting
from xgame_report._csv import as_csv, is_earlier_csv
from xgame_report._marks import write_marked
from xgame_report._rows import summary_of
from xgame_report._tables import as_latex, as_markdown

Place = str | os.PathLike[str]

_TABLES = {".csv": as_csv, ".md": as_markdown, ".tex": as_latex}
_DRAWINGS = (".svg", ".pdf", ".png")
_SUFFIXES = (".html", *_TABLES, *_DRAWINGS)


def export(
    runs: Run | Place | Iterable[Run | Place],
    out: Place | None = None,
    figure: str | None = None,
    *,
    overwrite: bool = False,
) -> Path:
    """Write runs, or run folders, to a file, and return its path.

    By default that is report.html in the run's folder, or for several runs a page under
    ``xgame-runs``. ``figure`` is as for ``xgame report --figure``, for .svg, .pdf or .png.
    Without ``overwrite``, only an earlier export of the same runs is replaced.
    """
    given = [runs] if isinstance(runs, Run | str | os.PathLike) else runs
    loaded = [run if isinstance(run, Run) else xgame.load(run) for run in given]
    summaries = [summary_of(run) for run in loaded]
    if not loaded or (out is None and len(loaded) == 1 and summaries[0]["run"] is None):
        raise UsageError("Name a saved run, or a run and a file to write.")
    about, folder = _report.about(summaries), summaries[0]["run"]
    own = Path(folder, _report.NAME) if folder and len(loaded) == 1 else None
    several = Path("xgame-runs", f"report-{digest(about) >> 32:08x}.html")
    path = (own or several) if out is None else Path(out)
    suffix = path.suffix.lower()
    if suffix not in _SUFFIXES:
        raise UsageError(f"--out must end in one of {', '.join(_SUFFIXES)}, but it is {path}.")
    if figure is not None and suffix not in _DRAWINGS:
        raise UsageError("--figure goes with an --out that ends in .svg, .pdf or .png.")
    if own and not overwrite and path.resolve() == own.resolve():
        _report.add_report(loaded[0], own.parent)
        return path
    if suffix in _DRAWINGS:
        about.append(kind := _figures.chosen(figure, summaries))
        content = plotting.saved(_figures.draw(kind, summaries), suffix[1:])
    else:
        content = (
            _TABLES[suffix](summaries) if suffix in _TABLES else _report.page(loaded)
        ).encode()
    refusal = (
        f"{path} exists, and is not an unedited export of the same runs. Choose another --out, or "
        "add --overwrite."
    )
    write_marked(
        path,
        content,
        about,
        None if overwrite else refusal,
        lambda found: suffix == ".csv" and is_earlier_csv(found, content),
    )
    return path
