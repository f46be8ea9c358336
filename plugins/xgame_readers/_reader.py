"""From the tables of a source to the documents of each split."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from xgame import Columns, DataOptions, Document, Source, UsageError, XgameError
from xgame_readers._columns import Detector
from xgame_readers._rows import BadCell, to_document
from xgame_readers._shapes import flat
from xgame_readers._sources import find_tables
from xgame_readers._tables import Table
from xgame_readers._vocabulary import key

_Part = tuple[Table, Columns]


def read(source: Any, options: DataOptions) -> Source:
    """Find the source's tables and their columns. Rows become documents only when asked for."""
    tables = find_tables(source, options)
    parts: dict[str, list[_Part]] = {}
    notes: list[str] = []
    for split in sorted(tables, key=["train", "validation", "test", "all"].index):
        for table in (flat(each, options) for each in tables[split]):
            detector = Detector(table, options)
            parts.setdefault(split, []).append((table, detector.columns(len(tables) == 1)))
            notes += [*table.notes, *detector.notes]
    every = [part for split in parts.values() for part in split]
    table, columns = next((part for part in every if part[1].label is not None), every[0])
    if columns.label is None and options.label_column not in (None, "none"):
        Detector(table, options).columns(label_needed=True)
    for other, found in every:
        if _inputs(found) != _inputs(columns) and _named(found) == _named(columns):
            raise UsageError(
                f"{table.name} and {other.name} seem to keep their texts in different columns. "
                "Name them with --text-column and --query-column, or make the files alike."
            )
    used = {option for each, _ in every for option in each.options}
    return Source(
        {split: partial(_documents, each) for split, each in parts.items()},
        table.format,
        columns,
        notes,
        classes=[name for part in every for name in _class_names(*part)],
        options={f"{role}_column" for role in ("text", "query", "label", "group", "target")} | used,
    )


def _documents(parts: Sequence[_Part]) -> Iterator[Document | str]:
    for table, columns in parts:
        named = {
            column: {str(number): name for number, name in enumerate(names)}
            for column, names in table.class_names.items()
        }
        for number, row in table:
            try:
                yield to_document(row, columns, named) or table.place(number)
            except BadCell as error:
                raise XgameError(f"{table.place(number)}: {error}") from error


def _class_names(table: Table, columns: Columns) -> list[str]:
    return [] if columns.label is None else table.class_names.get(columns.label, [])


def _inputs(columns: Columns) -> list[str]:
    """The text and query columns, as far as two files can be compared by them."""
    used = [*columns.text, *([] if columns.query is None else [columns.query])]
    return [key(column) if isinstance(column, str) else "" for column in used]


def _named(columns: Columns) -> bool:
    return isinstance(columns.text[0], str)
