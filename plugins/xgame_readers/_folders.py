"""What a folder holds: splits, parts of one table, or a file per document."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from xgame import Columns, UsageError, XgameError, notice
from xgame.readers import excerpt, find_reader
from xgame_readers import _limits as limits
from xgame_readers._conll import SUFFIXES
from xgame_readers._files import TextFile
from xgame_readers._tables import Row, Table
from xgame_readers._vocabulary import SPLITS, key, split_named

_TABLES = {".csv", ".tsv", ".tab", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx"}
_COMPRESSED = {".gz", ".bz2", ".xz", ".zst"}
_METADATA = re.compile(
    r"(?i)(readme|licen[cs]e)\b(?![-. ]\d+\.txt(\.\w+)?$).*"
    r"|thumbs\.db|desktop\.ini|dataset_infos?\.json"
)
"""A name such as license-1.txt is a numbered text of the class "license"."""


def suffix_of(path: Path) -> str:
    """The extension that tells the format, in lower case."""
    return (Path(path.stem) if path.suffix.lower() in _COMPRESSED else path).suffix.lower()


def is_foreign(path: Path) -> bool:
    """Whether another plugin's reader takes the path."""
    reader = find_reader(path)
    return reader is not None and not str(reader.entry.target).startswith("xgame_readers.")


def _is_data(path: Path) -> bool:
    hidden = path.name.startswith((".", "_", "~"))
    return not (hidden or (_METADATA.fullmatch(path.name) and path.is_file()))


def _children(folder: Path) -> list[Path]:
    try:
        return sorted(filter(_is_data, folder.iterdir()))
    except OSError as error:
        raise XgameError(f"Cannot read {folder}: {error.strerror}. Check the folder.") from error


def split_paths(folder: Path) -> dict[str, list[Path]]:
    """The files or subfolders of each split; empty if the folder is not laid out by split."""
    found: dict[str, list[Path]] = {}
    for path in _children(folder):
        suffix = suffix_of(path)
        readable = suffix in {*_TABLES, *SUFFIXES, ".txt", ""} or split_named(suffix)
        if (split := split_named(path.name)) and (readable or path.is_dir() or is_foreign(path)):
            found.setdefault(split, []).append(path)
    if not found and (folder / "data").is_dir():
        return split_paths(folder / "data")
    if len(found) == 1:
        ((split, paths),) = found.items()
        _warn_of_unread(split, paths)
    return {split: _one_split(split, paths) for split, paths in found.items()}


def _warn_of_unread(split: str, paths: Sequence[Path]) -> None:
    """A class such as "development", or a text such as "test-drive.txt", looks like a split."""
    folder, kind = paths[0].parent, (paths[0].is_dir(), paths[0].suffix)
    unread = [
        p.name for p in _children(folder) if p not in paths and (p.is_dir(), p.suffix) == kind
    ]
    if unread:
        notice(
            f"{paths[0]} is read as the {split} split, and {excerpt(', '.join(unread))} beside it "
            f"is not read. If {paths[0].name} is a class or a single text, rename it."
        )


def _one_split(split: str, paths: list[Path]) -> list[Path]:
    """One path, or numbered shards. ``test.csv`` wins over ``test_labels.csv``."""
    if _are_shards(paths):
        return paths
    exact = [path for path in paths if key(path.name.partition(".")[0]) in SPLITS[split]]
    if len(exact) != 1:
        raise UsageError(
            f"{paths[0].parent} has several {split} files: {', '.join(p.name for p in paths[:6])}. "
            "Keep one in the folder, or pass one file as the data."
        )
    return exact


def _are_shards(paths: Sequence[Path]) -> bool:
    return len({re.sub(r"-[0-9a-f]{8,}|\d+", "", path.name) for path in paths}) == 1


def table_paths(folder: Path) -> list[Path]:
    """The files of the folder's one table; empty if it holds a file per document."""
    children = _children(folder)
    tables = [p for p in children if (suffix_of(p) in _TABLES or is_foreign(p)) and p.is_file()]
    if len(children) == 1 and children[0].is_file():
        return children
    if tables and not _are_shards(tables):
        raise UsageError(
            f"{folder} holds several tables ({', '.join(path.name for path in tables[:6])}), and "
            "none is named train or test. Pass one file as the data, or rename them."
        )
    return tables


def read_documents(folder: Path, encoding: str | None) -> Table:
    """A file per document. Where there are subfolders, their names are the labels."""
    classes = [path for path in _children(folder) if path.is_dir()]

    reported: set[str] = set()

    def files(part: Path) -> Iterator[Path]:
        for path in _children(part):
            if path.is_dir() or suffix_of(path) in _TABLES:
                raise XgameError(
                    f"{path} is not one text, as everything in a class folder must be. Pass the "
                    "folder that holds the splits or the classes, or one file."
                )
            yield path

    def rows() -> Iterator[tuple[int, Row]]:
        paths = (path for part in classes or [folder] for path in files(part))
        for number, path in enumerate(paths, 1):
            file = TextFile.of(path, encoding)
            if file.guessed and file.shown not in reported:
                reported.add(file.shown)
                notice(f"{file.notes[0]} The same may apply to other files in {folder}.")
            text = file.head(limits.TEXT + 1)
            if len(text) > limits.TEXT:
                raise limits.too_long(str(path), "the text", limits.TEXT)
            labelled = classes and path.parent.name not in ("unsup", "unlabelled", "unlabeled")
            yield number, {"text": text.strip(), "label": path.parent.name if labelled else None}

    described = "a folder per class" if classes else "a file per text"
    columns = Columns(("text",), label="label" if classes else None)
    return Table(str(folder), described, rows, "file", columns)
