"""Turns one value of a table into a text, a label or highlights."""

import json
import re
from typing import Any

from xgame.readers import plain_label, well_formed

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
    """The label as written, less stray spaces and the ".0" that a spreadsheet adds."""
    if isinstance(value, list | tuple) and len(value) <= 1:
        value = value[0] if value else None
    return plain_label(as_text(value))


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
