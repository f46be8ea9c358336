"""The results of runs as CSV, Markdown and LaTeX."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from xgame_report import _rows
from xgame_report._pages import percent
from xgame_report._rows import CSR, FIDELITY, Record, in_order, is_best, k_of
from xgame_report.tables import Cell, Table, latex_file, one_line
from xgame_report.wording import heading, number, short_names, slug

_COLUMNS = (  # noqa: SIM905
    "explainer baseline k layperson documents csr csr_low csr_high balanced_csr "
    "layperson_accuracy mean_words beats_random neutral_csr seconds target argues"
).split()
_CHOICE = ("passes", "recommended", "cheaper")
_OF_RUN = ("name", "seed", "fails_check", "task", "unit", "mean_units", "random_csr_at_length")
_MEANINGS = {
    "Random %": "Random is the CSR of random {unit}s, cut to that row's number of words.",
    "Words": "Words is the mean length of a message.",
    "Bal. %": "Bal. is CSR with equal weight for each class.",
    "Acc. %": "Acc. is the layperson's accuracy on the gold labels.",
    "Passes": "Passes are runs of the model per decision.",
}


def _cell(value: Any) -> Any:
    """A spreadsheet takes a text that starts with one of these signs for a formula."""
    if not isinstance(value, str):
        return value
    text = one_line(value)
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
    taken = {*keys, *_CHOICE, *_OF_RUN}
    for record, (summary, row) in zip(records, rows, strict=True):
        record |= _metric_cells(summary, row, taken)
    keys |= dict.fromkeys(key for record in records for key in record) | dict.fromkeys(_OF_RUN)
    for record, (summary, row) in zip(records, rows, strict=True):
        values = [summary["name"], summary["settings"]["seed"], _rows.failed(summary, row)]
        values += summary["task"], summary["unit"], row["mean_units"], row["random_csr_at_length"]
        record |= dict(zip(_OF_RUN, values, strict=True))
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


def _measured(summary: Record, metric: str, row: Record) -> Cell:
    """The best CSR is in bold, and so is the fidelity of the recommended explainer."""
    if not (found := row["metrics"].get(metric)):
        return Cell()
    best = {CSR: is_best(summary, row), FIDELITY: _rows.choice(summary, row) == "recommended"}
    ends = [number(end, metric) for end in found["interval"]]
    return Cell(number(found["value"], metric), ends, bold=best.get(metric, False))


def _marks(summary: Record, row: Record) -> Iterator[tuple[str, str]]:
    """Each mark of a row, with what the caption says of it."""
    name = _rows.printed_name(summary, row)
    if choice := _rows.choice(summary, row):
        yield ("★", "Recommended.") if choice == "recommended" else ("◇", "A cheaper choice.")
    if failures := _rows.failures(summary, row):
        yield "†", f"{name} fails {failures}."
    if reason := _rows.apart(summary, row):
        yield "‡", f"Ranked apart on CSR: {name} {reason}."


def _table(summary: Record, title: str, label: str) -> Table:
    metrics, rows = _rows.metrics_of(summary), in_order(summary, FIDELITY, CSR)
    swept = len({k_of(row) for row in rows if not row["baseline"]}) > 1

    def name(row: Record) -> Cell:
        marks = "".join(mark for mark, _ in _marks(summary, row))
        return Cell(_rows.printed_name(summary, row), marks=marks)

    columns: list[tuple[str, Callable[[Record], Cell]]] = [
        ("Explainer", name),
        ("k", lambda row: Cell(k_of(row))),
        *((heading(metric, True), partial(_measured, summary, metric)) for metric in metrics),
        ("Random %", lambda row: Cell(percent(row["random_csr_at_length"]))),
        ("Bal. %", lambda row: Cell(percent(row["balanced_csr"]) * summary["data"]["skewed"])),
        ("Acc. %", lambda row: Cell(percent(row["layperson_accuracy"]))),
        ("Words", lambda row: Cell(f"{row['mean_words']:.1f}")),
        ("Passes", lambda row: Cell(_rows.passes(row))),
    ]
    columns = [(head, cell) for head, cell in columns if any(cell(row).text for row in rows)]
    lines: list[list[Cell] | None] = []
    for before, row in zip([rows[0], *rows], rows, strict=False):
        new_k = swept and not row["baseline"] and row["k"] != before["k"]
        lines += [None] * (new_k or row["baseline"] != before["baseline"])
        lines.append([cell(row) for _, cell in columns])
    heads = [head for head, _ in columns]
    return Table([("", head) for head in heads], lines, _caption(summary, title, heads), label, 2)


def _caption(summary: Record, title: str, heads: Sequence[str]) -> str:
    data, metrics = summary["data"], _rows.metrics_of(summary)
    length = "a share k of the" if 0 < max(summary["settings"]["k"]) < 1 else "k"
    sentences = [f"{title}. Means with 95% intervals, for messages of {length} {summary['unit']}s."]
    if CSR in metrics:
        typed = re.split(r":[\w-]+=", summary["settings"]["layperson"])[0]
        scored = max(row["documents"] for row in summary["results"])
        sentences.append(
            f"CSR is the Communication Success Rate: {scored:,} documents, "
            f"{data['protocol']} protocol, {short_names([typed])[typed]} layperson"
            f"{', model-labelled' * summary['model_labelled']}. Bold CSR marks the best and those "
            "tied with it."
        )
    extents: dict[str, list[str]] = {}
    for name in _beside_csr(summary):
        counts = [row["metrics"][name]["documents"] for row in _rows.measured(summary, name)]
        extent = " to ".join(f"{n:,}" for n in sorted({min(counts), max(counts)}))
        extents.setdefault(extent, []).append(heading(name))
    sentences += [f"{', '.join(names)}: {extent} documents." for extent, names in extents.items()]
    sentences += [
        _MEANINGS[head].format(unit=summary["unit"]) for head in heads if head in _MEANINGS
    ]
    notes = dict.fromkeys(note for row in summary["results"] for note in _marks(summary, row))
    in_turn = sorted(notes, key=lambda note: "★◇†‡".index(note[0]))
    return " ".join([*sentences, *map(" ".join, in_turn)])


def _tables(summaries: Sequence[Record]) -> list[Table]:
    titles = _rows.printed_titles(summaries)
    stems = [
        slug(summary["name"] or "")
        or f"{slug(title.rpartition(', ')[0])}-{summary['settings']['seed']}"
        for summary, title in zip(summaries, titles, strict=True)
    ]
    return [
        _table(summary, title, f"tab:{stem}" + f"-{n + 1}" * (stems.count(stem) > 1))
        for n, (summary, title, stem) in enumerate(zip(summaries, titles, stems, strict=True))
    ]


def as_markdown(summaries: Sequence[Record]) -> str:
    return "\n".join(table.markdown() for table in _tables(summaries))


def as_latex(summaries: Sequence[Record]) -> str:
    return latex_file(_tables(summaries))


TABLES = {".csv": as_csv, ".md": as_markdown, ".tex": as_latex}
