"""Opens a file, packed or not, and finds its encoding."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from xgame import UsageError, XgameError
from xgame_readers import _limits as limits

HEAD = 2**20
"""How much of a file's start is looked at, in bytes or characters."""

_PACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip, rb"BZh\d1AY&SY": bz2, b"\xfd7zXZ\x00": lzma}
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_CODE_PAGES = [f"cp{page}" for page in (*range(1250, 1259), 874, 932, 949)]
_CODE_PAGES += ["gb18030", "big5", "euc-jp", "koi8-r", "mac-roman"]
# What other code pages look like when read as cp1252: rare letters, capitals and signs inside
# words, and runs of accents.
_NOT_WESTERN = re.compile(
    "[\ufffd\xf0\xfd\xfe]|[a-z][\xc0-\xd6\u017d\u0160]|[a-z][\xb3\xb9\xbf][a-z]|[\xc0-\xff]{4}"
    "|\u0153[^uidns]"
)
_FENCE = re.compile(r"```\w*\s*")


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """The file's content, unpacked. Any failure while reading becomes a message."""
    try:
        with open(path, "rb") as file:
            start = file.peek(10)
            packer = next((p for magic, p in _PACKERS.items() if re.match(magic, start)), None)
            with file if packer is None else packer.open(file) as content:
                yield content
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        if reason := getattr(error, "strerror", None):
            raise XgameError(f"Cannot read {path}: {reason}. Check the file.") from error
        raise XgameError(f"{path} is damaged or cut short ({error}). Copy it again.") from error


def chunks(path: Path) -> Iterator[bytes]:
    """The whole content, within the limit on unpacking."""
    with open_bytes(path) as file:
        packed, total = path.stat().st_size, 0
        while chunk := file.read(HEAD):
            total += len(chunk)
            if total > packed:
                limits.check_unpacked(str(path), total, packed)
            yield chunk


@dataclass(frozen=True)
class TextFile:
    """A text file whose every byte is known to decode."""

    path: Path
    encoding: str
    guessed: bool = False

    @classmethod
    def of(cls, path: Path, encoding: str | None) -> "TextFile":
        with open_bytes(path) as file:
            head = file.read(4096)
        marked = next((name for mark, name in _MARKS.items() if head.startswith(mark)), None)
        try:
            # A byte-order mark knows better than a flag that is meant for a whole folder.
            stated = marked or (encoding and io.TextIOWrapper(io.BytesIO(), encoding).encoding)
        except LookupError:
            raise UsageError(
                f"Unknown --encoding {encoding!r}. Try one such as utf-8, utf-16 or cp1252."
            ) from None
        found = cls(path, stated or _wide(head) or "utf-8")
        line = found._first_bad_line()
        if line is not None and not stated and found.encoding == "utf-8":
            if not _is_text(head.decode("latin-1")):
                raise _not_text(path)
            if guess := _code_page(path):
                found = cls(path, guess, guessed=True)
                line = found._first_bad_line()
        if line is not None:
            raise XgameError(
                f"{path}, line {line}: these bytes are not {found.shown}, as the rest of the file "
                "seems to be. Mend that line, or name the file's encoding with --encoding."
            )
        if not _is_text(found.head(4096)):
            raise _not_text(path)
        return found

    @property
    def shown(self) -> str:
        return self.encoding.removesuffix("-sig").upper()

    @property
    def notes(self) -> tuple[str, ...]:
        note = f"{self.path} is not UTF-8; if {self.shown} is the wrong guess, set --encoding."
        return (note,) if self.guessed else ()

    def _first_bad_line(self) -> int | None:
        decoder, line = codecs.getincrementaldecoder(self.encoding)(), 1
        try:
            for chunk in chunks(self.path):
                line += decoder.decode(chunk).count("\n")
            decoder.decode(b"", final=True)
        except UnicodeError as error:
            before = getattr(error, "object", b"")[: getattr(error, "start", 0)]
            return line + before.count(b"\n")
        return None

    @contextmanager
    def open(self) -> Iterator[IO[str]]:
        with open_bytes(self.path) as file:
            yield io.TextIOWrapper(file, self.encoding, newline="")

    def head(self, size: int = HEAD) -> str:
        with self.open() as file:
            return file.read(size)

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


def _wide(head: bytes) -> str | None:
    """UTF-16 without its mark: line ends and separators have a zero byte on one side."""
    even, odd = head[::2].count(0), head[1::2].count(0)
    name = "utf-16-le" if odd > even else "utf-16-be"
    lopsided = max(even, odd) > max(3 * min(even, odd), len(head) / 100)
    return name if lopsided and re.search(r"[ \r\n]", head.decode(name, "ignore")) else None


def _is_text(start: str) -> bool:
    return len(re.findall("[\x00-\x08\x0e-\x1a\x1c-\x1f]", start)) <= 4 + len(start) / 20


def _not_text(path: Path) -> XgameError:
    return XgameError(
        f"{path} is not a text file, nor Parquet or xlsx. Save the data as CSV, JSON Lines, "
        "Parquet or xlsx."
    )


def _code_page(path: Path) -> str | None:
    """The likeliest legacy encoding; None if the file is rather UTF-8 with damage."""
    import chardet

    sample = b""
    for chunk in chunks(path):
        sample += b"\n".join(line for line in chunk.splitlines() if not line.isascii())
        if len(sample) > HEAD // 8:
            break
    as_utf8 = sample.decode("utf-8", "replace")
    damaged = as_utf8.count("\ufffd")
    sound = [line for line in as_utf8.split("\n") if "\ufffd" not in line and not line.isascii()]
    if len(re.findall(r"[^\x00-\x7f]", "".join(sound))) > damaged / 4:
        return None
    guesses = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=_CODE_PAGES, compat_names=False
    )
    sureness = {codecs.lookup(g["encoding"] or "cp1252").name: g["confidence"] for g in guesses}
    best = max(sureness, key=lambda name: sureness[name])
    # A few accents say little, and Western Windows is by far the commonest.
    western = not _NOT_WESTERN.search(sample.decode("cp1252", "replace"))
    return "cp1252" if western and sureness.get("cp1252", 0) > sureness[best] / 3 else best
