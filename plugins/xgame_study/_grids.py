"""Every cell of a returned sheet. `xgame.read_data` would skip cells outside the table."""

import csv
import io
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import chardet
from xopen import xopen

import xgame
from xgame import XgameError
from xgame.readers import describe
from xgame.toolkit import collecting_notices

Grid = list[list[str]]

_MOST_BYTES = 2**28
_ASCII_ESCAPES = ("utf-7", "hz")
"""Encodings whose escapes, such as "+" and "~{", also occur in plain ASCII."""
_SAVE_AS = "Save it as xlsx or as CSV in UTF-8."


def read_grids(path: Path, is_heading: Callable[[list[str]], bool]) -> list[Grid]:
    """One for each worksheet. A text file is split by the separator that shows its heading."""
    content = _unpacked(path)
    if content.startswith(b"PAR1"):
        return [_records(path)]
    if content.startswith(b"PK\x03\x04"):
        return workbook_grids(path, content)
    detected = chardet.detect(content, max_bytes=_MOST_BYTES, exclude_encodings=_ASCII_ESCAPES)
    if detected["encoding"] is None:
        raise XgameError(f"{path} is neither CSV nor xlsx. {_SAVE_AS}")
    text = content.decode(detected["encoding"], "replace").removesuffix("\x1a")
    grid: Grid = []
    for separator in ";\t|,":
        with suppress(csv.Error):
            lines = io.StringIO(text, newline="")
            grid = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
            if any(map(is_heading, grid)):
                return [grid]
    return [_records(path) if text.lstrip().startswith(("[", "{", "```")) else grid]


def _unpacked(path: Path) -> bytes:
    """The content decides how, and not the name."""
    try:
        with xopen(io.BytesIO(path.read_bytes()), "rb", threads=0) as file:
            content: bytes = file.read(_MOST_BYTES + 1)
    except Exception as error:  # Each decompressor has errors of its own.
        cause = getattr(error, "strerror", None) or describe(error)
        raise XgameError(f"Cannot read {path}: {cause}. Check the name and the file.") from error
    if len(content) > _MOST_BYTES:
        raise XgameError(f"{path} is too large for a sheet. Check its name.")
    return content


def workbook_grids(path: Path, content: bytes) -> list[Grid]:
    """A formula that was never calculated is read as its text, and not as a blank."""
    from openpyxl import load_workbook

    try:
        with warnings.catch_warnings(action="ignore"):
            values, typed = (load_workbook(io.BytesIO(content), data_only=d) for d in (True, False))
    except Exception as error:  # zipfile, the XML parser and openpyxl each have their own.
        if b"opendocument" in content[:200]:
            raise XgameError(f"{path} is an OpenDocument file. {_SAVE_AS}") from error
        raise XgameError(f"{path} is not xlsx ({describe(error)}). {_SAVE_AS}") from error
    return [
        [
            [str(next((v for v in cell if v is not None), "")) for cell in zip(*row, strict=True)]
            for row in zip(first.values, second.values, strict=True)
        ]
        for first, second in zip(values.worksheets, typed.worksheets, strict=True)
    ]


def _records(path: Path) -> Grid:
    """Forms that programs write, with the fields item and answer."""
    try:
        with collecting_notices(quiet=True):
            read = xgame.read_data(
                path, text_column="item", query_column="answer", label_column="none"
            )
            rows = [each for split in read.splits.values() for each in split.documents]
    except XgameError as error:
        raise XgameError(f"{path} has no fields item and answer to read. {_SAVE_AS}") from error
    if any(split.skipped for split in read.splits.values()):
        raise XgameError(
            f"{path} has a record with no item code. Restore it, or delete the record."
        )
    return [["item", "answer"], *([row.text, row.query or ""] for row in rows)]
