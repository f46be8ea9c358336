"""Files with a document on each line: plain texts, and fastText's."""

import re
from collections.abc import Iterator
from itertools import islice

from xgame import Columns, XgameError
from xgame_readers._files import TextFile
from xgame_readers._tables import SAMPLE_ROWS, Row, Table
from xgame_readers._vocabulary import ALSO_TEXT, TEXT, key

_LABEL = re.compile(r"(?<!\S)__label__(\S+?),?(?:\s+,)?(?:\s+|$)")
_CLASS = re.compile(r"([-+]?\d{1,2})(?: ++(?![,;|])|$)")


def _numbered(file: TextFile) -> Iterator[tuple[int, str]]:
    return ((n, text) for n, line in enumerate(file.lines(), 1) if (text := line.strip()))


def is_fasttext(file: TextFile) -> bool:
    lines = [line for line in file.head().splitlines()[:200] if line.strip()]
    return sum(bool(_LABEL.search(line)) for line in lines) > len(lines) / 2


def read_fasttext(file: TextFile) -> Table:
    """The ``__label__`` token may stand anywhere in its line."""

    def rows() -> Iterator[tuple[int, Row]]:
        for number, line in _numbered(file):
            yield number, {0: _LABEL.sub("", line).strip(), 1: _LABEL.findall(line)}

    columns = Columns((0,), label=1)
    return Table(
        str(file.path), f"fastText ({file.shown})", rows, "line", columns, notes=file.notes
    )


def is_numbered(file: TextFile) -> bool:
    """Whether each line opens with one of a few class numbers and a space, as SST's files do."""
    starts = [_CLASS.match(line) for _, line in islice(_numbered(file), SAMPLE_ROWS)]
    classes = {found[1] for found in starts if found}
    return all(starts) and 0 < len(classes) <= min(50, len(starts) / 4)


def read_numbered(file: TextFile) -> Table:
    def rows() -> Iterator[tuple[int, Row]]:
        for number, line in _numbered(file):
            found = _CLASS.match(line)
            yield number, {0: found and found[1], 1: line[found.end() if found else 0 :]}

    note = "Each line opens with a label; if that is part of the text, set --separator none."
    described, columns = f"a label and a text per line ({file.shown})", Columns((1,), label=0)
    return Table(str(file.path), described, rows, "line", columns, notes=(*file.notes, note))


def read_lines(file: TextFile, header: bool | None) -> Table:
    number, first = next(_numbered(file), (0, ""))
    if not first:
        raise XgameError(f"{file.path} is empty. Check that it was saved whole.")
    named = first.isalnum() and key(first) in TEXT | ALSO_TEXT if header is None else header
    column = first if named else 0

    def rows() -> Iterator[tuple[int, Row]]:
        return ((n, {column: text}) for n, text in _numbered(file) if n > number or not named)

    described = f"one text per line ({file.shown}{', with a header' * named})"
    return Table(str(file.path), described, rows, "line", Columns((column,)), notes=file.notes)
