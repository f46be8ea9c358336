"""Turns one row of a table into a document."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from xgame import Columns, Document
from xgame_readers import _limits as limits
from xgame_readers._cells import as_highlights, as_label, as_list, as_text, as_units
from xgame_readers._tables import Column, Row
from xgame_readers._vocabulary import key


class BadCell(Exception):
    """A value cannot be what its column is taken for. The message lacks only the place."""


_Spans = tuple[tuple[int, int], ...] | None
_text_label = lru_cache(maxsize=1024)(as_label)


def _text(row: Row, column: Column | None, flag: str) -> str:
    if column is None:
        return ""
    try:
        text = as_text(row.get(column))
    except ValueError as error:
        raise BadCell(f"{Columns.shown(column)} is not text ({error}). Check {flag}.") from error
    if len(text) > limits.TEXT:
        raise BadCell(limits.excess("a text", limits.TEXT))
    return text


def _target(row: Row, column: Column) -> str:
    """Of a question's several answers, the first."""
    value = row.get(column)
    several = key(column) == "answers"
    items = as_list(value) if several or not isinstance(value, str) else None
    if items is not None and (len(items) < 2 or several):
        value = items[0] if items else None
    return _text({column: value}, column, "--target-column")


def _spans(
    row: Row, column: Column | None, text: str, parse: Callable[[Any, int], _Spans] = as_units
) -> _Spans:
    if column is None:
        return None
    try:
        return parse(row.get(column), len(text))
    except (ValueError, TypeError, RecursionError) as error:
        raise BadCell(
            f"{Columns.shown(column)} must hold [start, end] character offsets ({error}). "
            "Fix it, or rename the column."
        ) from error


def to_document(
    row: Row, columns: Columns, classes: Mapping[Column, Mapping[str, str]]
) -> Document | None:
    """``classes`` has, for a column of class numbers, the name of each."""
    pieces = [_text(row, column, "--text-column") for column in columns.text]
    text = pieces[0] if len(pieces) == 1 else " ".join(filter(None, map(str.strip, pieces)))
    if not text.strip():
        return None
    query, group = (
        _text(row, columns.query, "--query-column"),
        _text(row, columns.group, "--group-column"),
    )
    label, target = None, None
    if columns.label is not None:
        value = row.get(columns.label)
        try:
            label = _text_label(value) if isinstance(value, str) else as_label(value)
        except ValueError as error:
            raise BadCell(
                "there are several labels where one is needed. Name another column, or none, "
                "with --label-column."
            ) from error
        label = classes.get(columns.label, {}).get(label, label) if label else None
    if columns.target is not None and (given := _target(row, columns.target)).strip():
        target = classes.get(columns.target, {}).get(given, given)
    return Document(
        text,
        query if query.strip() else None,
        label,
        _spans(row, columns.highlights, text, as_highlights),
        group or None,
        target,
        _spans(row, columns.phrases, text),
        _spans(row, columns.sentences, text),
        _spans(row, columns.paragraphs, text),
    )
