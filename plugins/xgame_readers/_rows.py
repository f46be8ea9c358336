"""Turns one row of a table into a document."""

from collections.abc import Mapping
from functools import lru_cache

from xgame import Columns, Document
from xgame_readers import _limits as limits
from xgame_readers._cells import as_highlights, as_label, as_text
from xgame_readers._columns import shown
from xgame_readers._tables import Column, Row


class BadCell(Exception):
    """A value cannot be what its column is taken for. The message lacks only the place."""


_text_label = lru_cache(maxsize=1024)(as_label)


def _text(row: Row, column: Column | None, flag: str) -> str:
    try:
        text = "" if column is None else as_text(row.get(column))
    except ValueError as error:
        raise BadCell(f"{shown(column or 0)} is not text ({error}). Check {flag}.") from error
    if len(text) > limits.TEXT:
        raise BadCell(limits.excess("a text", limits.TEXT))
    return text


def to_document(row: Row, columns: Columns, classes: Mapping[str, str]) -> Document | None:
    pieces = [_text(row, column, "--text-column") for column in columns.text]
    text = pieces[0] if len(pieces) == 1 else " ".join(filter(None, map(str.strip, pieces)))
    if not text.strip():
        return None
    query, group = (
        _text(row, columns.query, "--query-column"),
        _text(row, columns.group, "--group-column"),
    )
    label, highlights = None, None
    if columns.label is not None:
        value = row.get(columns.label)
        try:
            label = _text_label(value) if isinstance(value, str) else as_label(value)
        except ValueError as error:
            raise BadCell(
                "there are several labels where one is needed. Name another column, or none, "
                "with --label-column."
            ) from error
        label = classes.get(label, label) if label else None
    if columns.highlights is not None:
        try:
            highlights = as_highlights(row.get(columns.highlights), len(text))
        except (ValueError, TypeError, RecursionError) as error:
            raise BadCell(
                f"{shown(columns.highlights)} must hold [start, end] character offsets ({error}). "
                "Mend it, or rename the column."
            ) from error
    return Document(text, query if query.strip() else None, label, highlights, group or None)
