"""Parquet files and xlsx workbooks."""

import io
import json
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

from xgame import DataOptions, UsageError, XgameError
from xgame.readers import describe, unknown
from xgame_readers import _limits as limits
from xgame_readers._cells import as_text
from xgame_readers._files import chunks
from xgame_readers._grids import Numbered, find_heading
from xgame_readers._tables import SAMPLE_ROWS, Row, Table, flattened
from xgame_readers._vocabulary import split_named


@contextmanager
def _opened(path: Path, magic: bytes, kind: str) -> Iterator[IO[bytes]]:
    """The content, seekable. Whatever the library raises while reading becomes a message."""
    try:
        with open(path, "rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            packed = not file.peek(len(magic)).startswith(magic)
            yield io.BytesIO(b"".join(chunks(path))) if packed else file
    except XgameError:
        raise
    except Exception as error:
        raise XgameError(
            f"{path} cannot be read as {kind} ({describe(error)}). Save or copy it again."
        ) from error


def read_parquet(path: Path) -> Table:
    from pyarrow import parquet

    opened = partial(_opened, path, b"PAR1", "Parquet")
    with opened() as file:
        content = parquet.ParquetFile(file)
        groups = map(content.metadata.row_group, range(content.num_row_groups))
        unpacked = sum(group.total_byte_size for group in groups)
        limits.check_unpacked(str(path), unpacked, path.stat().st_size)
        stored = (content.schema_arrow.metadata or {}).get(b"huggingface", "{}")
        features = json.loads(stored).get("info", {}).get("features") or {}

    def rows() -> Iterator[tuple[int, Row]]:
        with opened() as file:
            content = parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
            batches = content.iter_batches(256, use_threads=False)
            records = (record for batch in batches for record in batch.to_pylist())
            yield from enumerate(map(flattened, records), 1)

    names = {
        column: feature["names"]
        for column, feature in features.items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    }
    return Table(str(path), "Parquet", rows, "row", class_names=names)


@contextmanager
def _workbook(path: Path) -> Iterator[Any]:
    import openpyxl

    with _opened(path, b"PK", "xlsx") as file:
        parts = {part.filename: part.file_size for part in zipfile.ZipFile(file).infolist()}
        limits.check_unpacked(str(path), sum(parts.values()), path.stat().st_size)
        if not any(name.startswith("xl/") and name.endswith(".xml") for name in parts):
            raise XgameError(
                f"{path} is a zip archive, not an xlsx workbook. Extract it, or save the table as "
                "xlsx or CSV."
            )
        yield openpyxl.load_workbook(file, read_only=True, data_only=True)


def _cells(sheet: Any) -> Iterator[Numbered]:
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # Some programs state a wrong size, which would cut rows off.
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = ["" if c.data_type == "e" else unescape(as_text(c.value)).strip() for c in row]
        if any(cells):
            yield number, cells


def read_workbook(path: Path, options: DataOptions) -> dict[str, list[Table]]:
    """Sheets that are named as splits; else the named sheet, or the only one of any size."""

    def grid(title: str) -> Iterator[Numbered]:
        with _workbook(path) as book:
            yield from _cells(book[title])

    with _workbook(path) as book:
        shown = [s for s in book.worksheets if s.sheet_state == "visible" or options.sheet]
        samples = {sheet.title: list(islice(_cells(sheet), SAMPLE_ROWS)) for sheet in shown}
    titles = _choose_sheets(path, {title: len(rows) for title, rows in samples.items()}, options)
    tables = {}
    for split, title in titles.items():
        heading = find_heading(samples[title], options.header)
        rows = partial(heading.rows, partial(grid, title))
        tables[split] = [
            Table(str(path), f"xlsx (sheet {title}, {heading.described()})", rows, "row")
        ]
    return tables


def _choose_sheets(path: Path, sizes: dict[str, int], options: DataOptions) -> dict[str, str]:
    if options.sheet is not None:
        named = [title for title in sizes if title.casefold() == options.sheet.casefold()]
        if not named:
            raise unknown("sheet", options.sheet, sizes)
        return {"all": named[0]}
    splits = [(split, title) for title in sizes if (split := split_named(title))]
    if len(dict(splits)) == len(splits) > 1:
        return dict(splits)
    large = [title for title, size in sizes.items() if size > max(sizes.values()) / 2]
    if not large:
        raise XgameError(f"{path} is empty. Check that the file is complete.")
    if len(large) > 1:
        raise UsageError(
            f"The sheets {' and '.join(large)} of {path} are equally likely. Name one with --sheet."
        )
    return {"all": large[0]}
