"""Writes a report, table or figure, and overwrites only an unedited export of the same results."""

import hashlib
import re
import zlib
from collections.abc import Callable
from pathlib import Path

from xgame import XgameError
from xgame.toolkit import digest, write_file

_MARK = re.compile(
    rb"(?s)(?:<!--|%) xgame ([0-9a-f]{16})(?: -->)?\n|\0\0\0\x16tEXtxgame\0([0-9a-f]{16})...."
)


def write_marked(
    path: Path,
    content: str | bytes,
    about: object,
    refusal: str | None,
    earlier: Callable[[bytes], bool] | None = None,
) -> None:
    """Write the file with a comment that hashes its content and the JSON value it is ``about``.

    An existing file is replaced if it has the same ``about`` and is unedited, or if it has no
    such comment and ``earlier`` accepts it. Otherwise ``refusal`` is raised, unless it is None.
    """
    plain, suffix = content.encode() if isinstance(content, str) else content, path.suffix.lower()

    def mark(data: bytes) -> bytes:
        return b"%016x" % digest(about, hashlib.sha256(data).hexdigest())

    def check(found: bytes) -> None:
        marks = list(_MARK.finditer(found))
        if marks:
            rest = found[: marks[-1].start()] + found[marks[-1].end() :]
            same = rest == plain or mark(rest) in marks[-1].groups()
        else:
            same = found == plain or (earlier is not None and earlier(found))
        if not same:
            raise XgameError(refusal)

    marked = _with_comment(plain, suffix, mark(plain))
    write_file(path, marked, before_replacing=None if refusal is None else check)


def _with_comment(content: bytes, suffix: str, mark: bytes) -> bytes:
    if suffix == ".csv":
        return content
    if suffix == ".png":  # A text chunk, before the last chunk.
        chunk = b"tEXtxgame\0" + mark
        framed = (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
        return content[:-12] + framed + content[-12:]
    comment = b"%% xgame %s\n" if suffix in (".tex", ".pdf") else b"<!-- xgame %s -->\n"
    at = content.rindex(b"startxref") if suffix == ".pdf" else len(content)
    return content[:at] + comment % mark + content[at:]
