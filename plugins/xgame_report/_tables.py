"""The results as CSV, Markdown and LaTeX. A user's text stays text in each."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from xgame.toolkit import printable
from xgame_report._pages import percent
from xgame_report._rows import Record, in_order, is_best, k_of, remarks, title_of

_COLUMNS = (  # noqa: SIM905
    "explainer baseline k layperson documents csr csr_low csr_high balanced_csr "
    "layperson_accuracy mean_words beats_random neutral_csr seconds target argues"
).split()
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
    records = []
    for summary in summaries:
        for row in in_order(summary):
            whole = row | dict(zip(("csr_low", "csr_high"), row["csr_interval"], strict=True))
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
    keys = dict.fromkeys(key for record in records for key in record)
    return csv_text([list(keys), *([record.get(key) for key in keys] for record in records)])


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
        a.keys() <= b.keys() and all(a.get(key) == b[key] for key in fixed)
        for a, b in zip(then, now, strict=True)
    )


def csv_text(lines: Sequence[Iterable[Any]]) -> str:
    """CSV for a spreadsheet, in which no text is taken for a formula."""
    output = io.StringIO()
    csv.writer(output).writerows([map(_cell, line) for line in lines])
    return "\ufeff" + output.getvalue()  # By this mark Excel knows UTF-8.


def _grid(summary: Record, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    """The head and the rows of a table for people, with the best CSR in bold."""
    columns: dict[str, Callable[[Record], str]] = {
        "Explainer": lambda row: row["explainer"],
        "k": k_of,
        "CSR %": lambda row: percent(row["csr"]),
        "95% interval": lambda row: " to ".join(map(percent, row["csr_interval"])),
        "Balanced CSR %": lambda row: percent(row["balanced_csr"]) * summary["data"]["skewed"],
        "Layperson accuracy %": lambda row: percent(row["layperson_accuracy"]),
        "Mean words": lambda row: f"{row['mean_words']:.1f}",
        "Remarks": lambda row: "; ".join(remarks(summary, row)),
    }
    rows = in_order(summary)
    heads = [head for head, cell in columns.items() if any(map(cell, rows))]
    grid = [[escape(_line(columns[head](row))) for head in heads] for row in rows]
    for row, cells in zip(rows, grid, strict=True):
        cells[2] = bold % cells[2] if is_best(summary, row) else cells[2]
    return [[*map(escape, heads)], *grid]


def _caption(summary: Record) -> str:
    data, source = summary["data"], ", model-labelled" * summary["model_labelled"]
    return _line(
        f"Communication Success Rate (CSR) of {title_of(summary)}: {data['documents']:,} "
        f"documents, {data['protocol']} protocol, {summary['settings']['layperson']} layperson"
        f"{source}. Bold marks the best explainer and those tied with it."
    )


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$!#]", r"\\\g<0>", text).replace("://", ":\\/\\/")


def as_markdown(summaries: Sequence[Record]) -> str:
    parts = []
    for summary in summaries:
        head, *rows = _grid(summary, _markdown, "**%s**")
        rule = ["---", *["---:"] * (len(head) - 2), "---"]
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
        lines = [
            r"\begin{table*}\centering\small",
            rf"\begin{{tabular}}{{l{'r' * (len(grid[0]) - 2)}p{{8em}}}}",
            *(r"\toprule", head, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"),
            rf"\caption{{{_latex(_caption(summary))}}}",
            r"\end{table*}",
        ]
        parts.append("\n".join(lines) + "\n")
    return "\n".join(parts)


TABLES = {".csv": as_csv, ".md": as_markdown, ".tex": as_latex}
