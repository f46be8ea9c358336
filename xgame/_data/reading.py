"""Hands a source to the reader that accepts it, and counts and samples its documents."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, Unpack

from xgame._base.documents import Document
from xgame._base.errors import UsageError, XgameError, blaming
from xgame._base.feedback import notice
from xgame._base.options import DataKeywords, DataOptions, sort_options
from xgame._data.dataset import Columns, Dataset, Source, Split
from xgame._data.labels import clean_labels, rename_labels, rename_targets
from xgame._data.sampling import sample
from xgame._plugins.registry import Registered, registry

SAMPLE = Path(__file__).parent / "sample" / "reviews.jsonl"
_MOST_LABELS = 100_000
_COLUMN_OPTIONS = ("text_column", "query_column", "label_column", "group_column", "target_column")
_FILE_OPTIONS = ("encoding", "separator", "header", "sheet")


def read_data(source: Any = None, **options: Unpack[DataKeywords]) -> Dataset:
    """Read a source as `evaluate` would. The result has ``splits``, each with its ``documents``.

    Its ``describe()`` says how they were found. Without a source, this is the bundled sample of
    model-written reviews. ``label_map`` renames the labels. An option that would have no effect is
    refused.
    """
    loading, reading = sort_options(options)
    for each in fields(loading):
        if getattr(loading, each.name) != each.default:
            raise UsageError(f"{each.name} is an option of a classifier, and not of data. Drop it.")
    dataset = read(SAMPLE if source is None else source, reading, strict=True)
    if label_map := reading.mapped_labels():
        rename_labels(dataset, label_map)
    return dataset


def default_source(named: Any) -> Any:
    """The dataset that the classifier names, or else the bundled sample."""
    if named is not None:
        return named
    notice(
        "No --data was given, so this runs on the bundled sample: 500 short English reviews, "
        "model-written and model-labelled."
    )
    return SAMPLE


def read(
    given: Any,
    options: DataOptions,
    classes: Callable[[], Iterable[str]] = tuple,
    strict: bool = False,
) -> Dataset:
    """The labels stay the data's own. ``classes`` gives the classifier's, should they be needed."""
    name = os.fspath(given) if isinstance(given, str | os.PathLike) else "the data"
    name = "the model-written sample" if given is SAMPLE else name
    with blaming(f"Reading {name}"):
        source = open_source(given, options)
        for option in (*_COLUMN_OPTIONS, *_FILE_OPTIONS):
            if getattr(options, option) not in (None, ()) and option not in source.options:
                flag = option.replace("_", "-")
                text = f"--{flag} has no effect on {name}, which is read as {source.format}."
                if strict:
                    raise UsageError(f"{text} Drop it.")
                notice(text)
        splits = {split: Split(rows) for split, rows in source.splits.items()}
        dataset = Dataset(name, splits, source.columns, source.format, [*source.notes])
        for split in splits.values():
            split.documents = sample(_counted(split, dataset), options.limit, options.seed)
    if not any(split.total for split in splits.values()):
        raise XgameError(
            f"Every text of {name} in {Columns.shown(source.columns.text[0])} is empty. Name the "
            "right column with --text-column."
        )
    clean_labels(dataset, source.classes, options.mapped_labels(), classes)
    rename_targets(dataset, options.mapped_labels())
    return replace(dataset, notes=list(dict.fromkeys(dataset.notes)))


def find_reader(source: Any) -> Registered | None:
    """The first reader that accepts this path, name or object."""
    readers = registry().entries("readers")
    return next((r for r in readers if r.entry.accepts and r.entry.accepts(source)), None)


def announce(dataset: Dataset, given: Any) -> None:
    """Say how the data was read. In a list of documents, there were no columns to find."""
    if isinstance(given, list) and all(isinstance(each, Document) for each in given):
        for note in dataset.notes:
            notice(note)
    else:
        dataset.announce()


def open_source(source: Any, options: DataOptions) -> Source:
    """What the source's reader makes of it, before any document is counted or sampled."""
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        path = os.path.expanduser(name)
        source = Path(path) if os.path.exists(path) else name
    if (reader := find_reader(source)) is None:
        return _without_reader(source)
    if isinstance(found := reader.load()(source, options), Source):
        return found
    values = open_source(found, options)
    return replace(values, format=reader.entry.name, options={*values.options, *_FILE_OPTIONS})


def _without_reader(source: Any) -> Source:
    if isinstance(source, str):
        raise XgameError(
            f"The data {source[:200] or repr(source)} does not exist. Check the path; a dataset on "
            "the Hugging Face Hub is written hf:NAME."
        )
    if isinstance(source, Path) and source == SAMPLE:
        source = [Document(**json.loads(line)) for line in source.read_bytes().splitlines()]
    if not isinstance(source, list | tuple) or {type(each) for each in source} - {str, Document}:
        raise XgameError(
            "No installed reader takes this data. Install one, or pass a list of texts or of "
            "xgame.Document."
        )
    documents = [each if isinstance(each, Document) else Document(each) for each in source]
    rows = [each if each.text.strip() else f"item {n}" for n, each in enumerate(documents, 1)]
    query, label = (
        r if any(getattr(d, r) for d in documents) else None for r in ("query", "label")
    )
    return Source({"all": lambda: rows}, "a list", Columns(("text",), query, label))


def _counted(split: Split, dataset: Dataset) -> Iterator[Document]:
    """The split's documents, which are counted as they go by."""
    place = ""
    for row in split._rows():
        if isinstance(row, str):
            split.skipped, place = split.skipped + 1, place or row
            continue
        split.first, split.total = split.first or row, split.total + 1
        if row.label is not None:
            split.labels[row.label] += 1
            if len(split.labels) > _MOST_LABELS:
                raise XgameError(
                    f"{dataset.name} has over {_MOST_LABELS:,} distinct labels, which is the "
                    "limit. Name the right column, or none, with --label-column."
                )
        yield row
    if split.skipped:
        note = f"Skipped {split.skipped:,} of the rows for an empty text, first at {place}."
        dataset.notes.append(note)
