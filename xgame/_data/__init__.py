"""Reads documents from files, folders and Python values."""

from collections.abc import Callable, Iterable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from xgame._base.errors import UsageError
from xgame._base.feedback import notice
from xgame._base.options import DataOptions, sort_options
from xgame._data.dataset import Dataset, collect
from xgame._data.labels import rename_labels
from xgame._data.sources import find_tables
from xgame._data.tables import FILE_OPTIONS

__all__ = ["Dataset", "default_source", "read", "read_data"]

SAMPLE = Path(__file__).parent / "sample" / "reviews.jsonl"


def read_data(source: Any = None, **options: Any) -> Dataset:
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


def read(
    source: Any,
    options: DataOptions,
    classes: Callable[[], Iterable[str]] = tuple,
    strict: bool = False,
) -> Dataset:
    """The labels stay the data's own. ``classes`` gives the classifier's, should they be needed."""
    name, tables = find_tables(source, options)
    every = [table for split in tables.values() for table in split]
    for option in FILE_OPTIONS:
        if getattr(options, option) is not None and not any(option in t.options for t in every):
            text = f"--{option} has no effect on {name}, which is read as {every[0].format}."
            if strict:
                raise UsageError(f"{text} Drop it.")
            notice(text)
    dataset = collect(name, tables, options, classes)
    return replace(dataset, name="the model-written sample") if source is SAMPLE else dataset


def default_source(named: Any) -> Any:
    """The dataset that the classifier names, or else the bundled sample."""
    if named is not None:
        return named
    notice(
        "No --data was given, so this runs on the bundled sample: 500 short English reviews, "
        "model-written and model-labelled."
    )
    return SAMPLE
