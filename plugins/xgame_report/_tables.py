"""The results as CSV, Markdown and LaTeX. A user's text stays text in each."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from xgame.toolkit import printable
from xgame_report import _rows
from xgame_report._pages import percent
from xgame_report._rows import CSR, FIDELITY, Record, in_order, is_best, k_of, remarks, title_of

_COLUMNS = (  # noqa: SIM905
    "explainer baseline k layperson documents csr csr_low csr_high balanced_csr "
    "layperson_accuracy mean_words beats_random neutral_csr seconds target argues"
).split()
_CHOICE = ("passes", "recommended", "cheaper")
_SHRINK = (
    r"\providecommand{\resizebox}[3]{#3}% With graphicx, a wide table shrinks to fit.",
    r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
)
_TEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
}


def _line(text: str) -> str:
    return " ".join(printable(text).split())


def _cell(value: Any) -> Any:
    """A spreadsheet takes a text that starts with one of these signs for a formula."""
    if not isinstance(value, str):
        return value
    text = _line(value)
    return "'" + text if text.startswith(tuple("=+-@\uff1d\uff0b\uff0d\uff20")) else text


def as_csv(summaries: Sequence[Record]) -> str:
    """Every figure in full, as a fraction of 1."""
    records, rows = [], []
    for summary in summaries:
        for row in in_order(summary, CSR, FIDELITY):
            low, high = row["csr_interval"] or (None, None)
            whole = row | {"csr_low": low, "csr_high": high}
            record = {
                "classifier": summary["classifier"]["name"],
                "data": summary["data"]["source"],
            }
            record |= {key: whole[key] for key in _COLUMNS} | {"best": is_best(summary, row)}
            record |= row["checks"]
            for measure, figures in row["audit"].items():
                plain = {key: x for key, x in figures.items() if not isinstance(x, dict | list)}
                record |= {f"{measure}.{key}": value for key, value in plain.items()}
            records.append(record)
            rows.append((summary, row))
    keys = dict.fromkeys(key for record in records for key in record)
    taken = {*keys, *_CHOICE}
    for record, (summary, row) in zip(records, rows, strict=True):
        record |= _metric_cells(summary, row, taken)
    keys |= dict.fromkeys(key for record in records for key in record)
    return csv_text([list(keys), *([record.get(key) for key in keys] for record in records)])


def _metric_cells(summary: Record, row: Record, taken: set[str]) -> Record:
    """The columns that follow those of release 0.1. A metric never takes another column's name."""
    cells: Record = {}
    for name in _beside_csr(summary):
        keys = [name + end for end in ("", "_low", "_high", "_documents")]
        keys = [f"metrics.{key}" for key in keys] if taken & {*keys} else keys
        own = row["metrics"].get(name)
        values = [own["value"], *own["interval"], own["documents"]] if own else [None] * len(keys)
        cells |= dict(zip(keys, values, strict=True))
    choice = _rows.choice(summary, row)
    marks = (row["passes"], choice == "recommended", choice == "cheaper")
    return cells and cells | dict(zip(_CHOICE, marks, strict=True))


def _beside_csr(summary: Record) -> list[str]:
    return [name for name in _rows.metrics_of(summary) if name != CSR]


def is_earlier_csv(old: bytes, new: bytes) -> bool:
    """Whether the new table has all that the old one has, but for times and an audit's verdicts.

    CSV has no comments in which to say what a table is of.
    """
    try:
        then, now = (list(csv.DictReader(io.StringIO(x.decode("utf-8-sig")))) for x in (old, new))
    except (ValueError, csv.Error):
        return False
    fixed = {"classifier", "data", *_COLUMNS} - {"seconds"}
    return len(then) == len(now) and all(
        a.keys() <= b.keys()
        and all(a.get(key) == b[key] for key in fixed)
        and all(_about_equal(a[key], b[key]) for key in a if f"{key}_low" in a)
        for a, b in zip(then, now, strict=True)
    )


def _about_equal(old: str, new: str) -> bool:
    try:
        return old == new or math.isclose(float(old), float(new), abs_tol=1e-4)
    except (TypeError, ValueError):
        return False


def csv_text(lines: Sequence[Iterable[Any]]) -> str:
    """CSV for a spreadsheet, in which no text is taken for a formula."""
    output = io.StringIO()
    csv.writer(output).writerows([map(_cell, line) for line in lines])
    return "\ufeff" + output.getvalue()  # By this mark Excel knows UTF-8.


def _with_interval(metric: str, row: Record) -> str:
    if not (found := row["metrics"].get(metric)):
        return ""
    return f"{_rows.number(found['value'], metric)} ({_rows.span(found['interval'], metric)})"


def _grid(summary: Record, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    """The head and the rows of a table for people.

    The best CSR is in bold, and so is the fidelity of the recommended explainer.
    """
    metrics, skewed = _beside_csr(summary), summary["data"]["skewed"]
    columns: list[tuple[str, Callable[[Record], str]]] = [
        ("Explainer", lambda row: row["explainer"]),
        ("k", k_of),
        ("CSR %", lambda row: percent(row["csr"])),
        ("95% interval", lambda row: " to ".join(map(percent, row["csr_interval"] or ()))),
        ("Balanced CSR %", lambda row: percent(row["balanced_csr"]) * skewed),
        ("Layperson accuracy %", lambda row: percent(row["layperson_accuracy"])),
        ("Mean words", lambda row: f"{row['mean_words']:.1f}"),
        ("Remarks", lambda row: "; ".join(remarks(summary, row))),
        *((_rows.heading(m) + " %" * (m == FIDELITY), partial(_with_interval, m)) for m in metrics),
        ("Passes", lambda row: _rows.passes(row) if metrics else ""),
    ]
    rows = in_order(summary, CSR, FIDELITY)
    columns = [(head, cell) for head, cell in columns if any(map(cell, rows))]

    def shown(head: str, text: str, row: Record) -> str:
        chosen = _rows.choice(summary, row) == "recommended"
        strong = {"CSR %": is_best(summary, row), "Fidelity %": chosen}.get(head)
        return (bold if strong else "%s") % escape(_line(text))

    grid = [[shown(head, cell(row), row) for head, cell in columns] for row in rows]
    return [[escape(_line(head)) for head, _ in columns], *grid]


def _caption(summary: Record) -> str:
    data, source = summary["data"], ", model-labelled" * summary["model_labelled"]
    conclusion, metrics, sentences = summary["conclusion"], _beside_csr(summary), []
    if CSR in _rows.metrics_of(summary):
        sentences.append(
            f"Communication Success Rate (CSR) of {title_of(summary)}: {data['documents']:,} "
            f"documents, {data['protocol']} protocol, {summary['settings']['layperson']} layperson"
            f"{source}. Bold{' CSR' * bool(metrics)} marks the best explainer and those tied with "
            "it."
        )
    else:
        sentences.append(f"Explainers of {title_of(summary)}.")
    for name in metrics:
        counts = [row["metrics"][name]["documents"] for row in _rows.measured(summary, name)]
        extent = " to ".join(f"{n:,}" for n in sorted({min(counts), max(counts)}))
        sentences.append(f"{_rows.heading(name)} is from {extent} documents.")
    sentences += ["Brackets hold 95% intervals."] * bool(metrics)
    if chosen := conclusion["recommended"]:
        other = f", and {conclusion['cheaper']} is a cheaper choice" * bool(conclusion["cheaper"])
        sentences.append(f"Bold fidelity marks the recommended explainer, {chosen}{other}.")
    return _line(" ".join(sentences))


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$!#]", r"\\\g<0>", text).replace("://", ":\\/\\/")


def as_markdown(summaries: Sequence[Record]) -> str:
    parts = []
    for summary in summaries:
        head, *rows = _grid(summary, _markdown, "**%s**")
        rule = ["---" if each in ("Explainer", "Remarks") else "---:" for each in head]
        table = "".join(f"| {' | '.join(cells)} |\n" for cells in (head, rule, *rows))
        parts.append(f"{_markdown(_caption(summary))}\n\n{table}")
    return "\n".join(parts)


def _latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", text.translate(str.maketrans(_TEX)))


def as_latex(summaries: Sequence[Record]) -> str:
    parts = ["% Needs \\usepackage{booktabs}.\n"]
    for summary in summaries:
        grid = _grid(summary, _latex, "\\textbf{%s}")
        head, *rows = (" & ".join(cells) + r" \\" for cells in grid)
        rows.insert(sum(not row["baseline"] for row in summary["results"]), r"\midrule")
        aligned = "".join({"Explainer": "l", "Remarks": "p{8em}"}.get(x, "r") for x in grid[0])
        tabular = [
            rf"\begin{{tabular}}{{{aligned}}}",
            *(r"\toprule", head, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"),
        ]
        lines = [
            r"\begin{table*}\centering\small",
            *([*_SHRINK, *tabular, "}"] if _beside_csr(summary) else tabular),
            rf"\caption{{{_latex(_caption(summary))}}}",
            r"\end{table*}",
        ]
        parts.append("\n".join(lines) + "\n")
    return "\n".join(parts)


TABLES = {".csv": as_csv, ".md": as_markdown, ".tex": as_latex}
