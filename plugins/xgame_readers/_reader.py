"""From the tables of a source to the documents of each split."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations
from typing import Any

from xgame import Columns, DataOptions, Document, Source, UsageError, XgameError
from xgame_readers._columns import Detector
from xgame_readers._rows import BadCell, to_document
from xgame_readers._shapes import reshape
from xgame_readers._sources import find_tables
from xgame_readers._tables import Column, Table
from xgame_readers._vocabulary import key


@dataclass
class _Part:
    """One table of a split, and its columns."""

    split: str
    table: Table
    columns: Columns
    filled: set[Column]
    """The named columns that have values."""


def read(source: Any, options: DataOptions) -> Source:
    """Find the source's tables and their columns. Rows become documents only when asked for."""
    tables = find_tables(source, options)
    parts: list[_Part] = []
    notes: list[str] = []
    for split in sorted(tables, key=["train", "validation", "test", "all"].index):
        for table in (reshape(each, options) for each in tables[split]):
            detector = Detector(table, options)
            filled = {each.column for each in detector.profiles if each.key and each.values}
            parts.append(_Part(split, table, detector.columns(len(tables) == 1), filled))
            notes += [*table.notes, *detector.notes]
    notes += _drop_substitute_labels(parts)
    first = next((part for part in parts if part.columns.label is not None), parts[0])
    if first.columns.label is None and options.label_column not in (None, "none"):
        Detector(first.table, options).columns(label_needed=True)  # Raises: no split has it.
    for part in parts:
        _check_same_inputs(first, part)
    used = {option for part in parts for option in part.table.options}
    splits = dict.fromkeys(part.split for part in parts)
    return Source(
        {split: partial(_documents, [p for p in parts if p.split == split]) for split in splits},
        first.table.format,
        first.columns,
        notes,
        classes=[name for part in parts for name in _class_names(part)],
        options={f"{role}_column" for role in ("text", "query", "label", "group", "target")} | used,
    )


def _drop_substitute_labels(parts: Sequence[_Part]) -> list[str]:
    """Leave a table unlabelled if it lacks the label column of another, and return notes.

    Detection would otherwise take some other column of an unlabelled test split for its label.
    """
    notes = []
    for part, other in permutations(parts, 2):
        guess, label = part.columns.label, other.columns.label
        if guess is None or label is None or guess == label:
            continue
        if guess in other.filled and label not in part.filled:
            part.columns = replace(part.columns, label=None)
            notes.append(
                f"{part.table.name} has no labels in {Columns.shown(label)}, so it is read as "
                f"unlabelled. If {Columns.shown(guess)} is the label, set --label-column."
            )
    return notes


def _check_same_inputs(first: _Part, other: _Part) -> None:
    comparable = _has_header(first.columns) == _has_header(other.columns)
    if comparable and _inputs(first.columns) != _inputs(other.columns):
        raise UsageError(
            f"{first.table.name} and {other.table.name} seem to have their texts in different "
            "columns. Name them with --text-column and --query-column, or give the files the same "
            "columns."
        )


def _documents(parts: Sequence[_Part]) -> Iterator[Document | str]:
    for part in parts:
        table = part.table
        named = {
            column: {str(number): name for number, name in enumerate(names)}
            for column, names in table.class_names.items()
        }
        for number, row in table:
            try:
                yield to_document(row, part.columns, named) or table.place(number)
            except BadCell as error:
                raise XgameError(f"{table.place(number)}: {error}") from error


def _class_names(part: _Part) -> list[str]:
    label = part.columns.label
    return [] if label is None else part.table.class_names.get(label, [])


def _inputs(columns: Columns) -> list[str]:
    """The text and query columns, as far as two files can be compared by them."""
    used = [*columns.text, *([] if columns.query is None else [columns.query])]
    return [key(column) if isinstance(column, str) else "" for column in used]


def _has_header(columns: Columns) -> bool:
    return isinstance(columns.text[0], str)
