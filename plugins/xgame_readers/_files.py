"""Opens a file, compressed or not, as bytes or as text."""

import codecs
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import chardet
from xopen import xopen

from xgame import UsageError, XgameError
from xgame_readers import _limits as limits

HEAD = 2**20
"""How much of a file's start is looked at, in bytes or characters."""

_UNICODE = ["utf-8", "utf-8-sig", *(f"utf-{n}{e}" for n in (16, 32) for e in ("", "-le", "-be"))]
_CODE_PAGES = [f"cp{page}" for page in (*range(1250, 1259), 874, 932, 949)]
_ENCODINGS = ["ascii", *_UNICODE, *_CODE_PAGES, "gb18030", "big5", "euc-jp", "koi8-r", "mac-roman"]
_FENCE = re.compile(r"```\w*\s*")


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """The file's content, decompressed. Any failure while reading becomes a message."""
    try:
        # Opened without its name, so that xopen goes by the content and not the extension.
        with open(os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0)), "rb") as file:
            yield xopen(file, "rb", threads=0)
    except (XgameError, UnicodeError):
        raise
    except Exception as error:  # Each decompressor has errors of its own.
        if reason := getattr(error, "strerror", None):
            raise XgameError(f"Cannot read {path}: {reason}. Check the file.") from error
        raise XgameError(f"{path} is damaged or cut short ({error}). Copy it again.") from error


def chunks(path: Path) -> Iterator[bytes]:
    """The whole content, within the limit on decompressed size."""
    with open_bytes(path) as file:
        packed, total = path.stat().st_size, 0
        while chunk := file.read(HEAD):
            total += len(chunk)
            if total > packed:
                limits.check_unpacked(str(path), total, packed)
            yield chunk


def _sample(path: Path) -> bytes:
    """The part of the file from just before its first non-ASCII byte, since chardet reads only
    the start of what it is given."""
    first, parts = b"", chunks(path)
    for chunk in parts:
        if not chunk.isascii() and (found := re.search(rb"[\x80-\xff]", chunk)):
            return chunk[max(0, found.start() // 4 * 4 - 1024) :] + next(parts, b"")
        first = first or chunk
    return first


def _detect_encoding(path: Path) -> str:
    encoding = chardet.detect(
        _sample(path), include_encodings=_ENCODINGS, compat_names=False, no_match_encoding="utf-8"
    )["encoding"]
    if encoding is None:
        raise XgameError(
            f"{path} is not a text file, nor Parquet or xlsx. Save the data as CSV, JSON Lines, "
            "Parquet or xlsx; or, if it is text, name its encoding with --encoding."
        )
    return "utf-8" if encoding == "ascii" else encoding


@dataclass(frozen=True)
class TextFile:
    """A text file whose every byte is known to decode."""

    path: Path
    encoding: str
    guessed: bool = False
    """Whether the encoding is a code page that the user did not name."""

    @classmethod
    def of(cls, path: Path, given: str | None) -> "TextFile":
        encoding = given or _detect_encoding(path)
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except LookupError:
            raise UsageError(
                f"Unknown --encoding {given!r}. Try one such as utf-8, utf-16 or cp1252."
            ) from None
        found = cls(path, encoding, guessed=not given and encoding not in _UNICODE)
        found._check_decoding()
        return found

    @property
    def shown(self) -> str:
        return self.encoding.removesuffix("-sig").upper()

    @property
    def notes(self) -> tuple[str, ...]:
        note = (
            f"{self.path} is not valid UTF-8, and is read as {self.shown}. If its accents or "
            "letters look wrong, set --encoding."
        )
        return (note,) if self.guessed else ()

    def _check_decoding(self) -> None:
        decoder, line = codecs.getincrementaldecoder(self.encoding)(), 1
        try:
            for chunk in chunks(self.path):
                line += decoder.decode(chunk).count("\n")
            decoder.decode(b"", final=True)
        except UnicodeError as error:
            line += getattr(error, "object", b"")[: getattr(error, "start", 0)].count(b"\n")
            raise XgameError(
                f"{self.path}, line {line}: these bytes are not {self.shown}. Correct that line, "
                "or name the file's encoding with --encoding."
            ) from error

    @contextmanager
    def open(self) -> Iterator[IO[str]]:
        with open_bytes(self.path) as file:
            yield io.TextIOWrapper(file, self.encoding, newline="")

    def head(self, size: int = HEAD) -> str:
        with self.open() as file:
            return file.read(size).removeprefix("\ufeff")

    def lines(self) -> Iterator[str]:
        """Each line with its end. Only CR and LF end one. A code fence around all is blanked."""
        fenced = False
        with self.open() as file:
            for number, line in enumerate(iter(lambda: file.readline(limits.ROW + 1), ""), 1):
                if len(line) > limits.ROW:
                    raise limits.too_long(f"{self.path}, line {number}", "the line", limits.ROW)
                if (fenced or number == 1) and _FENCE.fullmatch(line):
                    fenced, line = True, "\n"
                yield line.removeprefix("\ufeff").removesuffix("\x1a")
