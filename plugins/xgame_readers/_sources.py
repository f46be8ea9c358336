"""Finds the tables of a source, by split. A file's content decides its format."""

import atexit
import os
import re
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from xgame import DataOptions, XgameError
from xgame.readers import open_source
from xgame_readers import _binary as binary
from xgame_readers import _folders as folders
from xgame_readers import _json_files as json_files
from xgame_readers import _lines as lines
from xgame_readers import _values as values
from xgame_readers._conll import read_conll
from xgame_readers._delimited import read_delimited
from xgame_readers._files import TextFile, open_bytes
from xgame_readers._hub import is_saved_dataset, load_hub_dataset
from xgame_readers._separators import find_separator
from xgame_readers._tables import Table

Splits = dict[str, list[Table]]


def find_tables(source: Any, options: DataOptions) -> Splits:
    """The tables of each split of a path, of hf:NAME or of a value. One split is called "all"."""
    if isinstance(source, str):
        return _from_value(load_hub_dataset(source.removeprefix("hf:")), source, options)
    if not isinstance(source, Path):
        return _from_value(source, "the data", options)
    if source.is_dir():
        return _from_folder(source, options)
    return _from_file(_spooled(source) if source.is_fifo() else source, options)


def _part(given: str | os.PathLike[str], options: DataOptions) -> list[Table]:
    """The tables of one split, whose file may be in a format that another plugin adds."""
    name = os.fspath(given)
    path = Path(os.path.expanduser(name))
    if name.startswith("hf:") or (name and path.exists() and not folders.is_foreign(path)):
        return _only(find_tables(name if name.startswith("hf:") else path, options), name)
    source = open_source(given, options)
    return _only({s: [values.table_from(source, s, name)] for s in source.splits}, name)


def _spooled(pipe: Path) -> Path:
    """A pipe can be read only once, and detection reads a file more often."""
    with open(pipe, "rb") as stream, tempfile.NamedTemporaryFile(delete=False) as copy:
        atexit.register(os.unlink, copy.name)
        shutil.copyfileobj(stream, copy)
    return Path(copy.name)


def _only(splits: Splits, name: str) -> list[Table]:
    if len(splits) > 1:
        raise XgameError(f"{name} has splits of its own. Pass it alone as the data.")
    return next(iter(splits.values()))


def _from_value(value: Any, name: str, options: DataOptions, paths: bool = True) -> Splits:
    by_split = isinstance(value, Mapping) and not values.are_columns(value)
    splits = values.by_split(value, name) if by_split else {}
    if not paths:  # A string in a file is a value, and never the path of another file.
        splits = {split: part for split, part in splits.items() if isinstance(part, list | dict)}
    if not splits:
        alone = isinstance(value, Mapping) and len(value) == 1
        if alone and hasattr(part := next(iter(value.values())), "features"):
            value = part
        return {"all": [values.table_of(value, name)]}
    return {
        split: _part(part, options)
        if isinstance(part, str | os.PathLike)
        else [values.table_of(part, f"{name} ({split})")]
        for split, part in splits.items()
    }


def _from_folder(folder: Path, options: DataOptions) -> Splits:
    if is_saved_dataset(folder):
        return _from_value(load_hub_dataset(str(folder)), str(folder), options)

    def tables(path: Path) -> list[Table]:
        if not path.is_dir():
            return _part(path, options)
        parts = folders.table_paths(path)
        found = [table for part in parts for table in tables(part)]
        return found or [
            replace(folders.read_documents(path, options.encoding), options=("encoding",))
        ]

    splits = folders.split_paths(folder) or {"all": [folder]}
    return {split: [t for path in paths for t in tables(path)] for split, paths in splits.items()}


def _from_file(path: Path, options: DataOptions) -> Splits:
    with open_bytes(path) as file:
        magic = file.read(64)
    if magic.startswith(b"PAR1") and not magic[4:5].isalnum():
        return {"all": [binary.read_parquet(path)]}
    if magic.startswith(b"PK\x03\x04"):
        return _using(binary.read_workbook(path, options), "header", "sheet")
    if magic.startswith(b"\xd0\xcf\x11\xe0"):
        raise XgameError(
            f"{path} is an old or password-protected Excel file. Save it as plain xlsx or CSV."
        )
    if magic.startswith(b"version https://git-lfs"):
        raise XgameError(f"{path} is a Git LFS pointer, not the data. Run 'git lfs pull'.")
    if magic.lstrip().lower().startswith((b"<!doctype html", b"<html", b"<?xml", b"%pdf-")):
        raise XgameError(f"{path} is a web page, XML or PDF. Download or save the table as CSV.")
    return _using(_from_text(TextFile.of(path, options.encoding), options), "encoding")


def _using(splits: Splits, *options: str) -> Splits:
    """The tables, marked as read with these options."""
    return {
        split: [replace(table, options=(*table.options, *options)) for table in tables]
        for split, tables in splits.items()
    }


def _from_text(file: TextFile, options: DataOptions) -> Splits:
    suffix = folders.suffix_of(file.path)
    if options.separator is None:
        kind = json_files.json_kind(file, suffix)
        if kind == "lines":
            return {"all": [json_files.read_json_lines(file)]}
        if kind is not None:
            splits = _from_value(json_files.read_json(file), str(file.path), options, paths=False)
            described = f"a JSON {kind} ({file.shown})"
            return {
                split: [replace(table, format=described, notes=file.notes)]
                for split, (table,) in splits.items()
            }
        if re.match(r"(?i)(\s|%.*)*+@relation\b", file.head()):
            raise XgameError(
                f"{file.path} is an ARFF file, which no installed reader takes. Save it as CSV."
            )
        if conll := read_conll(file, suffix):
            return {"all": [conll]}
        if lines.is_fasttext(file):
            return {"all": [lines.read_fasttext(file)]}
        if "\t" not in file.head() and lines.is_numbered(file):
            return {"all": [lines.read_numbered(file)]}
    separator = find_separator(file, options.separator, suffix)
    if separator is None:
        table = lines.read_lines(file, options.header, checked=options.separator is None)
    elif options.separator is not None and lines.is_joined(file, separator):
        table = lines.read_joined(file, separator, options.header)
    else:
        table = read_delimited(file, separator, options.header)
    return _using({"all": [table]}, "separator", "header")
