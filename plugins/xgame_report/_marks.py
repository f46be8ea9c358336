"""Writing a report, table or figure over nothing but an earlier one of the same thing."""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path

from xgame import XgameError
from xgame.toolkit import digest, write_file

_MARK = re.compile(rb"(?:<!--|%) xgame ([0-9a-f]{16})(?: -->)?\n")


def write_marked(
    path: Path,
    content: str | bytes,
    about: object,
    refusal: str | None,
    earlier: Callable[[bytes], bool] | None = None,
) -> None:
    """Write the file with a comment that hashes its content and the JSON value it is ``about``.

    A file that is there is replaced if it is about the same and has not been edited, or if it has
    no such comment and ``earlier`` accepts it. Otherwise ``refusal`` is raised, unless it is None.
    """
    plain, suffix = content.encode() if isinstance(content, str) else content, path.suffix.lower()

    def mark(data: bytes) -> bytes:
        return b"%016x" % digest(about, hashlib.sha256(data).hexdigest())

    def check(found: bytes) -> None:
        marks = list(_MARK.finditer(found))
        if marks:
            rest = found[: marks[-1].start()] + found[marks[-1].end() :]
            same = rest == plain or marks[-1][1] == mark(rest)
        else:
            same = found == plain or (earlier is not None and earlier(found))
        if not same:
            raise XgameError(refusal)

    comment = b"%% xgame %s\n" if suffix in (".tex", ".pdf") else b"<!-- xgame %s -->\n"
    at = plain.rindex(b"startxref") if suffix == ".pdf" else len(plain)
    marked = plain if suffix == ".csv" else plain[:at] + comment % mark(plain) + plain[at:]
    write_file(path, marked, before_replacing=None if refusal is None else check)
