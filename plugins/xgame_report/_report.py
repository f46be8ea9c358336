"""report.html, from one or more runs."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from markupsafe import Markup

from xgame import Run, list_plugins, notice, split_words
from xgame.toolkit import printable
from xgame_report import _decisions, _figures, _rows, plotting, wording
from xgame_report._browsing import Packer
from xgame_report._marks import write_marked
from xgame_report._pages import render
from xgame_report._reliance import Reliance
from xgame_report._rows import CSR, FIDELITY, Record

_STUDY_FORMAT = 1
NAME = "report.html"
_SENTENCES, _MOST_CELLS = 12, 900
_CAPTIONS = {
    "csr-fidelity": (
        "CSR against fidelity",
        "Further right, the {unit}s affect the decision more. Higher up, they convey it better.",
    ),
    "fidelity-cost": (
        "Fidelity against cost",
        "Higher is better, and further left is cheaper. Those in one grey band cost the same.",
    ),
    "fidelity-sweep": ("Fidelity against k", "Higher is better. The bands are 95% intervals."),
    "sweep": ("CSR against k", "Higher is better. The bands are 95% intervals."),
    "cost": ("CSR against cost", "Higher is better, and further left is cheaper."),
}


def add_report(run: Run, folder: Path) -> None:
    refusal = (
        f"{folder / NAME} is not this run's report, or was edited, and is left as it is. Write the "
        "report elsewhere with 'xgame report RUN --out FILE', or replace it with --overwrite."
    )
    write_marked(folder / NAME, page([run]), about([_rows.summary_of(run)]), refusal, _of_one_run)


def about(summaries: Sequence[Record]) -> list[Any]:
    """What identifies these runs. Repeating or auditing a run does not change it."""

    def scores(row: Record) -> Any:
        rounded = [round(found["value"], 3) for found in row["metrics"].values()]
        return rounded if row["csr"] is None else row["csr"]

    return [[s["settings"], s["fingerprints"], [*map(scores, s["results"])]] for s in summaries]


def _of_one_run(found: bytes) -> bool:
    """Whether this is the report of a single run, as releases up to 0.1.1 wrote it."""
    head = found[:1000]
    return b'content="xgame report"' in head and not re.search(rb"xgame: \d+ runs</title>", head)


def page(runs: Sequence[Run]) -> str:
    views = [_view(run) for run in runs]
    names = wording.ordered(m for view in views for m in view["metrics"] if m != _rows.LDS)
    lines = {name: _lines(views, name) for name in names}
    return render(
        "report.html", "xgame_report", ["browser.js"], runs=views, lines=lines, row_info=_rows
    )


def _lines(views: Sequence[Record], metric: str) -> list[tuple[str, str]]:
    """Each explainer and k that some run has a value for, the baselines last."""
    rows = [row for view in views for row in _rows.measured(view["summary"], metric)]
    rows.sort(key=lambda row: row["baseline"])
    return list(dict.fromkeys((row["explainer"], _rows.k_of(row)) for row in rows))


def _view(run: Run) -> dict[str, Any]:
    """All that the template shows of one run."""
    summary = _rows.summary_of(run)
    ordered, metrics = _rows.in_order(summary, FIDELITY, CSR), _rows.metrics_of(summary)
    main, conclusion = _rows.at_main_k(summary, ordered), summary["conclusion"]
    # The many steps of a translation, or of a plugin's like task, are best seen in one grid.
    as_heat_maps = summary["task"] not in wording.TASKS and summary["unit"] == "word"
    # After a recommendation, the first note is the verdict on CSR.
    second = int(CSR in metrics and FIDELITY in metrics)
    counts = (row["metrics"][FIDELITY]["documents"] for row in main if FIDELITY in row["metrics"])
    return (
        (_sentences(run) if as_heat_maps else _documents(run, summary, ordered))
        | _drawings(summary)
        | {
            "summary": summary,
            "opening": [conclusion["headline"], *conclusion["notes"][:second]],
            "notes": conclusion["notes"][second:],
            "metrics": metrics,
            "rows": ordered,
            "main": main,
            "documents": max(counts, default=0),
            "any_not_significant": any(
                found.get("beats_random") is False
                for row in ordered
                for name, found in row["metrics"].items()
                if name in (FIDELITY, CSR)
            ),
            "by_line": {(row["explainer"], _rows.k_of(row)): row for row in ordered},
            "axes": {name: _axis(summary, name) for name in (FIDELITY, CSR) if name in metrics},
            "example": summary["example"] and list(_decisions.pieces(summary)),
            "query": _decisions.other_text(summary),
            "glossary": wording.glossary(main, summary["unit"]),
            "layperson": _layperson(summary),
            "paired": next(run.documents()).get("query") is not None,
            "measures": _measures(main),
            "studies": list(_studies(summary)),
        }
    )


def _layperson(summary: Record) -> str:
    """What the run's layperson is, as far as that is known."""
    name = (summary["settings"]["layperson"] or "").partition(":")[0]
    lines = {each["name"].rstrip(":"): each["help"] for each in list_plugins()["laypeople"]}
    return lines.get(name, "")


def _documents(run: Run, summary: Record, ordered: Sequence[Record]) -> Record:
    """The documents for the browser, and the words that a classifier's laypeople rely on."""
    ks, k = summary["settings"]["k"], summary["conclusion"]["k"]
    shown = [
        row
        for row in ordered
        if not row["baseline"] or (row["explainer"] == "random" and row["k"] in ks)
    ]
    packer = Packer(summary, shown)
    reliance = {(row["explainer"], row["k"]): Reliance() for row in shown if row["k"] in (k, None)}
    for document in run.documents():
        if document["fold"] is not None:
            packer.add(document)
            for each in document["explanations"]:
                counts = reliance.get((each["explainer"], each["k"]))
                if counts is not None and each.get("guess") is not None:
                    counts.add(each["guess"], _words(each["message"], summary["unit"]))
    return {
        "reliance": {name: counts.top() for (name, _), counts in reliance.items()},
        "chunks": packer.chunks(),
        "browser": {
            "labels": list(packer.labels),
            "rows": [{key: row[key] for key in ("explainer", "k", "target")} for row in shown],
            "decision": wording.decision_title(summary["task"]),
            "query": _decisions.other_text(summary),
        },
    }


def _words(message: Sequence[str], unit: str) -> Sequence[str]:
    """Whole sentences seldom recur, so their words are counted."""
    if unit == "word":
        return message
    return [word for each in message for word in split_words(each) if any(map(str.isalnum, word))]


def _sentences(run: Run) -> Record:
    """The first of a translator's sentences that are short enough to draw."""
    scored = (each for each in run.documents() if each["fold"] is not None)
    short = (each for each in scored if 0 < len(each["words"]) * len(each["output"]) <= _MOST_CELLS)
    explained = (
        each
        for each in short
        if any(any(scores) for name, scores in each["scores"].items() if name != "random")
    )
    return {"sentences": list(islice(explained, _SENTENCES))}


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


def _axis(summary: Record, metric: str) -> tuple[int, int]:
    """The ends of the scale of the intervals, in whole tens of percent."""
    rows = _rows.measured(summary, metric)
    ends = [x for row in rows for x in row["metrics"][metric]["interval"]]
    matched = (row["random_csr_at_length"] for row in rows if metric == CSR)
    ends += [each for each in matched if each is not None]
    low = 10 * math.floor(10 * min(ends))
    return low, max(low + 10, 10 * math.ceil(10 * max(ends)))


def _drawings(summary: Record) -> Record:
    """The figures with their titles and captions, and the metrics' curves."""
    possible, swept = _figures.available(summary), len(summary["settings"]["k"]) > 1
    wanted = {"sweep": swept, "fidelity-sweep": swept, "cost": FIDELITY not in possible}

    def drawn(kind: str, title: str) -> Markup:
        figure = _figures.draw(kind, [summary], titled=False)
        return plotting.inline_svg(figure, f"{printable(title)}, as a plot.")

    return {
        "figures": [
            (title, caption.format(unit=summary["unit"]), drawn(kind, title))
            for kind, (title, caption) in _CAPTIONS.items()
            if kind in possible and wanted.get(kind, True)
        ],
        "curves": {
            name: drawn(
                _figures.CURVE + name,
                f"{wording.heading(name)} against the share of {summary['unit']}s",
            )
            for name in _rows.metrics_of(summary)
            if _figures.CURVE + name in possible
        },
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
