"""Reads documents from files, folders and Python values."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from xgame._base.feedback import notice
from xgame._base.options import DataOptions, sort_options
from xgame._data.dataset import Dataset, collect
from xgame._data.sources import find_tables

__all__ = ["Dataset", "default_source", "read", "read_data"]

SAMPLE = Path(__file__).parent / "sample" / "reviews.jsonl"


def read_data(source: Any = None, **options: Any) -> Dataset:
    """Read a source as `evaluate` would. The result has ``splits``, each with its ``documents``.

    Its ``describe()`` says how they were found. Without a source, this is the bundled sample of
    model-written reviews.
    """
    return read(SAMPLE if source is None else source, sort_options(options)[1])


def read(source: Any, options: DataOptions) -> Dataset:
    name, tables = find_tables(source, options)
    dataset = collect(name, tables, options)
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
