"""Data that is in memory already: lists, dicts, DataFrames, and Hugging Face datasets."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from functools import partial
from typing import Any

from xgame import Columns, Document, Source, UsageError, XgameError
from xgame_readers._tables import Row, Table, flattened
from xgame_readers._vocabulary import ALSO_TEXT, SPLITS, TEXT, UNITS, key, split_named


def are_columns(parts: Mapping[Any, Any]) -> bool:
    """Whether the keys are columns, even if some, such as "eval_note", sound like splits."""
    sizes = {len(part) if isinstance(part, list | tuple | dict) else 0 for part in parts.values()}
    texts = any(key(name) in TEXT | ALSO_TEXT for name in parts)
    others = any(not split_named(name) for name in parts)
    exact = any(key(name) in names for name in parts for names in SPLITS.values())
    return len(sizes) == 1 and sizes != {0} and (texts or (others and not exact))


def by_split(parts: Mapping[Any, Any], where: str) -> dict[str, Any]:
    """The parts whose keys name splits. Of several for one split, an exact name wins."""
    splits: dict[str, list[Any]] = {}
    for name in parts:
        if split := split_named(name):
            splits.setdefault(split, []).append(name)
    for split, names in splits.items():
        if len(names) > 1 and split not in names:
            how = "Pass just the ones to use."
            if where.startswith("hf:"):
                spec = ":".join([*where.split(":"), ""][:3])
                how = (
                    f"Name the ones to use, as in {spec}:{'train,' * ('train' in parts)}{names[0]}."
                )
            raise UsageError(
                f"{where} has several {split} splits: {', '.join(map(str, names))}. {how}"
            )
    return {split: parts[split if split in names else names[0]] for split, names in splits.items()}


def table_of(value: Any, name: str) -> Table:
    """One table from a Python value."""
    if hasattr(value, "features") and hasattr(value, "with_format"):
        features = (value.features or {}).items()
        classes = {column: kind.names for column, kind in features if hasattr(kind, "int2str")}
        rows = partial(_numbered, value.with_format(None))
        return Table(name, "a Hugging Face dataset", rows, "row", class_names=classes)
    if hasattr(value, "columns") and (hasattr(value, "itertuples") or hasattr(value, "iter_rows")):
        return Table(name, "a DataFrame", partial(_frame_rows, value), "row")
    if hasattr(value, "to_pylist"):
        value = value.to_pylist()
    elif isinstance(value, Mapping):
        value = _records(value, name)
    if not isinstance(value, Iterable) or isinstance(value, bytes):
        raise UsageError(
            f"Cannot read data of type {type(value).__name__}. Pass a path, a list of texts, a "
            "DataFrame or a Dataset."
        )
    items = value.tolist() if hasattr(value, "tolist") else list(value)
    columns = None
    if documents := [item for item in items if isinstance(item, Document)]:
        query = "query" if any(each.query for each in documents) else None
        columns = Columns(("text",), query, "label", "highlights", "group", **_filled(documents))
    return Table(name, "a list", partial(_numbered, items), "item", columns)


def table_from(source: Source, split: str, name: str) -> Table:
    """One split of what another plugin's reader returned."""

    def rows() -> Iterator[tuple[int, Row]]:
        return _numbered(row if isinstance(row, Document) else "" for row in source.splits[split]())

    query, label = source.columns.query is not None, source.columns.label is not None
    own = _filled(row for row in source.splits[split]() if isinstance(row, Document))
    columns = Columns(
        ("text",),
        "query" if query else None,
        "label" if label else None,
        "highlights",
        "group",
        **own,
    )
    notes, options = tuple(source.notes), tuple(source.options)
    return Table(name, source.format, rows, "item", columns, notes=notes, options=options)


def _filled(documents: Iterable[Document]) -> dict[str, Any]:
    """The columns for those of the target and the spans that any document has."""
    rare = ("target", *UNITS)
    return {name: name for each in documents for name in rare if getattr(each, name) is not None}


def _numbered(items: Iterable[Any]) -> Iterator[tuple[int, Row]]:
    for number, item in enumerate(items, 1):
        if isinstance(item, Document):
            item = {field.name: getattr(item, field.name) for field in fields(item)}
        yield number, flattened(item)


def _frame_rows(frame: Any) -> Iterator[tuple[int, Row]]:
    names = list(frame.columns)
    if len(set(names)) < len(names):
        raise UsageError("The DataFrame has two columns of one name. Rename or drop one.")
    rows = frame.itertuples(index=False) if hasattr(frame, "itertuples") else frame.iter_rows()
    return _numbered(dict(zip(names, row, strict=True)) for row in rows)


def _records(parts: Mapping[Any, Any], name: str) -> list[Any]:
    """The rows of a dict: of columns, around one list of records, or itself one record."""
    lists = {k: list(v) for k, v in parts.items() if isinstance(v, Iterable) and _plural(v)}
    if {"columns", "data"} <= lists.keys():
        return [dict(zip(lists["columns"], row, strict=False)) for row in lists["data"]]
    only_lists = bool(parts) and len(lists) == len(parts)
    same_length = len({len(column) for column in lists.values()}) == 1
    several_columns = only_lists and same_length and len(lists) > 1
    nested = [rows for rows in lists.values() if rows and isinstance(rows[0], Mapping)]
    if len(nested) == 1 and not several_columns and not isinstance(parts.get("text"), str):
        return nested[0]
    if only_lists:
        if not same_length:
            raise XgameError(f"The columns of {name} differ in length. Give each a value per row.")
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    if parts and all(isinstance(part, Mapping) for part in parts.values()):
        inner = list(next(iter(parts.values())))
        if not all(str(index).isdigit() for index in inner):
            return list(parts.values())  # Records by id.
        return [{column: part.get(index) for column, part in parts.items()} for index in inner]
    return [parts]


def _plural(value: Any) -> bool:
    return not isinstance(value, str | bytes | Mapping)
