"""Turns one value of a table into a text, a label or spans."""

import ast
import json
import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise, zip_longest
from numbers import Real
from typing import Any

from xgame.readers import plain_label, well_formed
from xgame_readers._tables import Column, Row

_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def as_text(value: Any) -> str:
    """The value as a text; empty for a missing one. The words "NA" and "null" are not missing."""
    if isinstance(value, str):
        return well_formed(value)
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    if isinstance(value, bytes):
        return value.decode("utf-8")
    if isinstance(value, list | tuple | dict) or getattr(value, "ndim", 0) > 0:
        raise ValueError("it holds a list or an object")
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, float) and (value != value or value.is_integer()):
        return "" if value != value else str(int(value))
    return str(value)


def as_label(value: Any) -> str:
    """The label as written, without stray spaces and the ".0" that a spreadsheet adds."""
    if isinstance(value, list | tuple) and len(value) <= 1:
        value = value[0] if value else None
    return plain_label(as_text(value))


def _parsed(value: Any) -> Any:
    """The list or object in a cell of text, as JSON or as pandas writes it; else the value."""
    if not (isinstance(value, str) and value.lstrip().startswith(("[", "{"))):
        return value
    with suppress(ValueError, RecursionError):
        return json.loads(value, strict=False)
    with (
        suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore"),
    ):
        # NumPy writes no commas, and Python would join its strings into one.
        if repr(found := ast.literal_eval(value.strip())) == value.strip():
            return found
    return value


def as_list(value: Any) -> list[Any] | None:
    """A list from any kind of array, or from its JSON; None for anything else."""
    value = _parsed(value.tolist() if hasattr(value, "tolist") else value)
    return list(value) if isinstance(value, list | tuple) else None


def items_of(row: Row, column: Column) -> list[Any] | None:
    """The list in a column. An object of lists, as datasets writes, is a list of objects."""
    value, prefix = _parsed(row.get(column)), f"{column}."
    if value is None:
        value = {
            str(c).removeprefix(prefix): v for c, v in row.items() if str(c).startswith(prefix)
        }
    if not isinstance(value, Mapping):
        return as_list(value)
    lists = {name: items for name, part in value.items() if (items := as_list(part)) is not None}
    if not lists:
        return None
    return [dict(zip(lists, item, strict=True)) for item in zip_longest(*lists.values())]


def without(row: Row, column: Column) -> dict[Any, Any]:
    """The row without the dotted columns under this one."""
    return {name: value for name, value in row.items() if not str(name).startswith(f"{column}.")}


def as_span(value: Any) -> tuple[int, int] | None:
    """From ``[start, end]`` or ``{"start", "end"}``; None for anything else."""
    ends: Any = (
        [value.get("start"), value.get("end")] if isinstance(value, Mapping) else as_list(value)
    )
    if ends and len(ends) == 2 and all(isinstance(n, Real) and float(n) % 1 == 0 for n in ends):
        return int(ends[0]), int(ends[1])
    return None


def as_units(value: Any, length: int) -> tuple[tuple[int, int], ...] | None:
    """Spans that do not overlap, in the order given. None for an empty cell."""
    if (items := as_list(value)) is None:
        if as_text(value).strip():
            raise ValueError("it is not a list in JSON")
        return None
    spans = []
    for item in items:
        if (span := as_span(item)) is None:
            raise ValueError(f"{str(item)[:40]} is not a span")
        if span[0] > span[1]:
            raise ValueError(f"{list(span)} ends before it starts")
        if span[0] < 0 or span[1] > length:
            raise ValueError(f"{list(span)} lies outside the text's {length} characters")
        spans.append(span)
    for first, second in pairwise(sorted(spans)):
        if first[1] > second[0]:
            raise ValueError(f"{list(first)} overlaps {list(second)}")
    return tuple(spans)


def as_highlights(value: Any, length: int) -> tuple[tuple[int, int], ...] | None:
    """``[start, end)`` spans from a list of pairs, or from its JSON. None where there is none."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(value, list | tuple):
        if not as_text(value).strip():
            return None
        value = json.loads(as_text(value))
    spans = tuple((int(start), int(end)) for start, end in value)
    if not all(0 <= start <= end <= length for start, end in spans):
        raise ValueError(f"a span lies outside the text's {length} characters")
    return spans
