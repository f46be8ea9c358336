"""The results of runs as CSV."""

import csv
import io
import math
from collections.abc import Iterable, Sequence
from typing import Any

from xgame_report import _rows
from xgame_report._rows import CSR, FIDELITY, Record, in_order, is_best
from xgame_report.tables import one_line

_COLUMNS = (  # noqa: SIM905
    "explainer baseline k layperson documents csr csr_low csr_high balanced_csr "
    "layperson_accuracy mean_words beats_random neutral_csr seconds target argues"
).split()
_CHOICE = ("passes", "recommended", "cheaper")


def _cell(value: Any) -> Any:
    """A spreadsheet takes a text that starts with one of these characters for a formula."""
    if not isinstance(value, str):
        return value
    text = one_line(value)
    return "'" + text if text.startswith(tuple("=+-@\uff1d\uff0b\uff0d\uff20")) else text


def as_csv(summaries: Sequence[Record]) -> str:
    """Every value in full, as a fraction of 1. New columns follow those of release 0.1."""
    rows = [(summary, row) for summary in summaries for row in in_order(summary, CSR, FIDELITY)]
    released = [_released_cells(*each) for each in rows]
    of_run = [_run_cells(*each) for each in rows]
    taken = {*_keys(released), *_CHOICE, *_keys(of_run)}
    metrics = [_metric_cells(*each, taken) for each in rows]
    records = [a | b | c for a, b, c in zip(released, metrics, of_run, strict=True)]
    keys = _keys([*released, *metrics, *of_run])
    return csv_text([keys, *([record.get(key) for key in keys] for record in records)])


def _keys(records: Iterable[Record]) -> list[str]:
    return list(dict.fromkeys(key for record in records for key in record))


def _released_cells(summary: Record, row: Record) -> Record:
    """The columns of release 0.1: CSR, the checks and the audit's measures."""
    low, high = row["csr_interval"] or (None, None)
    whole = row | {"csr_low": low, "csr_high": high}
    cells = {"classifier": summary["classifier"]["name"], "data": summary["data"]["source"]}
    cells |= {key: whole[key] for key in _COLUMNS} | {"best": is_best(summary, row)}
    cells |= row["checks"]
    for measure, values in row["audit"].items():
        cells |= {
            f"{measure}.{key}": value
            for key, value in values.items()
            if not isinstance(value, dict | list)
        }
    return cells


def _run_cells(summary: Record, row: Record) -> Record:
    return {
        "name": summary["name"],
        "seed": summary["settings"]["seed"],
        "fails_check": _rows.failed(summary, row),
        "task": summary["task"],
        "unit": summary["unit"],
        "mean_units": row["mean_units"],
        "random_csr_at_length": row["random_csr_at_length"],
    }


def _metric_cells(summary: Record, row: Record, taken: set[str]) -> Record:
    """The columns of the metrics other than CSR. A metric never takes another column's name."""
    cells: Record = {}
    for name in _rows.other_metrics(summary):
        keys = [name + end for end in ("", "_low", "_high", "_documents")]
        keys = [f"metrics.{key}" for key in keys] if taken & {*keys} else keys
        own = row["metrics"].get(name)
        values = [own["value"], *own["interval"], own["documents"]] if own else [None] * len(keys)
        cells |= dict(zip(keys, values, strict=True))
    choice = _rows.choice(summary, row)
    marks = (row["passes"], choice == "recommended", choice == "cheaper")
    return cells and cells | dict(zip(_CHOICE, marks, strict=True))


def is_earlier_csv(old: bytes, new: bytes) -> bool:
    """Whether the new table has all that the old one has, but for times and an audit's verdicts.

    CSV has no comments in which to store a hash.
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
    return "\ufeff" + output.getvalue()  # Excel needs the byte order mark.
