"""report.html, from one or more runs."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from xgame import Run, notice
from xgame_report import _figures, _rows, plotting
from xgame_report._browsing import Packer
from xgame_report._marks import write_marked
from xgame_report._pages import render
from xgame_report._reliance import Reliance
from xgame_report._rows import Record

_STUDY_FORMAT = 1
NAME = "report.html"
_SENTENCES, _MOST_CELLS = 12, 900


def add_report(run: Run, folder: Path) -> None:
    refusal = (
        f"{folder / NAME} is not this run's report, or was edited, and is left as it is. Write the "
        "report elsewhere with 'xgame report RUN --out FILE', or replace it with --overwrite."
    )
    write_marked(folder / NAME, page([run]), about([run.to_dict()]), refusal, _of_one_run)


def about(summaries: Sequence[Record]) -> list[Any]:
    """What tells these runs from others. Repeating or auditing a run does not change it."""
    return [
        [each["settings"], each["fingerprints"], [row["csr"] for row in each["results"]]]
        for each in summaries
    ]


def _of_one_run(found: bytes) -> bool:
    """Whether this is the report of a single run, as releases up to 0.1.1 wrote it."""
    head = found[:1000]
    return b'content="xgame report"' in head and not re.search(rb"xgame: \d+ runs</title>", head)


def page(runs: Sequence[Run]) -> str:
    views = [_view(run) for run in runs]
    lines = dict.fromkeys((row["explainer"], _rows.k_of(row)) for v in views for row in v["rows"])
    return render("report.html", "xgame_report", ["browser.js"], runs=views, lines=lines, of=_rows)


def _view(run: Run) -> dict[str, Any]:
    """All that the template shows of one run."""
    summary = run.to_dict()
    ordered, k = _rows.in_order(summary), summary["conclusion"]["k"]
    main = [row for row in ordered if row["k"] in (k, None) or row["explainer"] == "no-words"]
    classifying = summary["task"] == "classification"
    return (_documents(run, summary, ordered) if classifying else _sentences(run)) | {
        "summary": summary,
        "rows": ordered,
        "main": main,
        "by_line": {(row["explainer"], _rows.k_of(row)): row for row in ordered},
        "axis": _axis(ordered),
        "figures": _drawings(summary),
        "measures": _measures(main),
        "studies": list(_studies(summary)),
    }


def _documents(run: Run, summary: Record, ordered: Sequence[Record]) -> Record:
    """A classifier's documents for the browser, and the words that the laypeople rely on."""
    ks, k = summary["settings"]["k"], summary["conclusion"]["k"]
    shown = [
        row
        for row in ordered
        if not row["baseline"] or (row["explainer"] == "random" and row["k"] in ks)
    ]
    packer = Packer(summary["classifier"]["labels"], shown)
    reliance = {(row["explainer"], row["k"]): Reliance() for row in shown if row["k"] in (k, None)}
    for document in run.documents():
        if document["fold"] is not None:
            packer.add(document)
            for each in document["explanations"]:
                counts = reliance.get((each["explainer"], each["k"]))
                if counts is not None and each["guess"] is not None:
                    counts.add(each)
    return {
        "reliance": {name: counts.top() for (name, _), counts in reliance.items()},
        "chunks": packer.chunks(),
        "browser": {
            "labels": summary["classifier"]["labels"],
            "rows": [{key: row[key] for key in ("explainer", "k", "target")} for row in shown],
        },
    }


def _sentences(run: Run) -> Record:
    """The first of a translator's sentences that are short enough to draw."""
    scored = (each for each in run.documents() if each["fold"] is not None)
    short = (each for each in scored if 0 < len(each["words"]) * len(each["output"]) <= _MOST_CELLS)
    return {"sentences": list(islice(short, _SENTENCES))}


def _studies(summary: Record) -> Iterator[Record]:
    """The tables that ``xgame study score`` has left in the run's folder."""
    for path in sorted(Path(summary["run"]).glob("study-*.json")) if summary["run"] else ():
        try:
            if (study := json.loads(path.read_bytes()))["format"] <= _STUDY_FORMAT:
                yield study
            else:
                notice(f"{path} has a newer format, and is left out. Upgrade xgame to show it.")
        except (OSError, ValueError, KeyError, TypeError):
            notice(f"{path} is damaged, and is left out. Run 'xgame study score' again.")


def _axis(results: Sequence[Record]) -> tuple[int, int]:
    """The ends of the scale of the intervals, in whole tens of percent."""
    lows, highs = zip(*(row["csr_interval"] for row in results), strict=True)
    return 10 * math.floor(10 * min(lows)), 10 * math.ceil(10 * max(highs))


def _drawings(summary: Record) -> dict[str, Any]:
    wanted = {"cost": "CSR against seconds"}
    if len(summary["settings"]["k"]) > 1:
        wanted["sweep"] = "CSR against the number of words"
    with plotting.styled():
        return {
            kind: plotting.inline_svg(
                _figures.draw(kind, [summary]), f"{text}. The table has the figures."
            )
            for kind, text in wanted.items()
        }


def _measures(results: Sequence[Record]) -> dict[str, tuple[list[str], list[Any]]]:
    """By measure: the heads of its table, and each row with its values."""
    tables = {}
    for name in dict.fromkeys(name for row in results for name in row["audit"]):
        flat = [(row, _flat(row["audit"][name])) for row in results if name in row["audit"]]
        heads = list(dict.fromkeys(key for _, values in flat for key in values))
        tables[name] = heads, [(row, [values.get(head) for head in heads]) for row, values in flat]
    return tables


def _flat(figures: Record) -> Record:
    values: Record = {}
    for key, value in figures.items():
        head = key.replace("_", " ")
        values |= (
            {f"{head} {name}": x for name, x in value.items()}
            if isinstance(value, dict)
            else {head: value}
        )
    return values
