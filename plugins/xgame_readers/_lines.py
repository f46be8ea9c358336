"""Files with a document on each line: plain texts, fastText's, and a label joined to a text."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice

from xgame import Columns, UsageError, XgameError
from xgame_readers._files import TextFile
from xgame_readers._grids import Numbered, find_heading
from xgame_readers._joined_labels import find_joined_label
from xgame_readers._tables import SAMPLE_ROWS, Row, Table
from xgame_readers._vocabulary import ALSO_TEXT, TEXT, key

_LABEL = re.compile(r"(?<!\S)__label__([^\s,]+)(?:\s*,)?\s*")
_CLASS = re.compile(r"([-+]?\d{1,2})(?: ++(?![,;|])|$)")


def _numbered(file: TextFile) -> Iterator[tuple[int, str]]:
    return ((n, text) for n, line in enumerate(file.lines(), 1) if (text := line.strip()))


def is_fasttext(file: TextFile) -> bool:
    lines = [line for line in file.head().splitlines()[:200] if line.strip()]
    partly = bool(lines) and not re.search("[\t,;]", lines[0]) and any(map(_LABEL.match, lines))
    return partly or sum(bool(_LABEL.search(line)) for line in lines) > len(lines) / 2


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

    note = "Each line starts with a label; if that is part of the text, set --separator none."
    described, columns = f"a label and a text per line ({file.shown})", Columns((1,), label=0)
    return Table(str(file.path), described, rows, "line", columns, notes=(*file.notes, note))


def is_joined(file: TextFile, separator: str) -> bool:
    """Whether the separator that the user gave is not that of a table with CSV's rules."""
    if len(separator) > 1:
        return True
    sample = [line for _, line in islice(_numbered(file), SAMPLE_ROWS)]
    edge = re.escape(separator)
    quoted = sum(
        bool(re.search(f"^[\"'].*[\"']{edge}|{edge}[\"'].*[\"']$", each)) for each in sample
    )
    if quoted > len(sample) / 2 or separator == " ":
        return quoted <= len(sample) / 2
    if len({line.count(separator) for line in sample}) == 1 or '"' + separator in "".join(sample):
        return False
    found = find_joined_label(line for _, line in _numbered(file))
    return separator not in "\t,;" and found is not None and separator in found.separator


def read_joined(file: TextFile, separator: str, header: bool | None) -> Table:
    """Each line is split once, at the end whose values vary least; or else at every separator, if
    all lines have as many."""
    sample = [line for _, line in islice(_numbered(file), SAMPLE_ROWS)]
    firsts = {line.partition(separator)[0] for line in sample}
    lasts = {line.rpartition(separator)[2] for line in sample}
    at_end = len(lasts) < len(firsts)
    if joined := find_joined_label(line for _, line in _numbered(file)):
        at_end = joined.at_end if joined.likely else at_end
    even = separator != " " and len({line.count(separator) for line in sample}) == 1

    def grid() -> Iterator[Numbered]:
        for number, line in _numbered(file):
            cells = (line.rsplit if at_end else line.split)(separator, -1 if even else 1)
            if len(cells) < 2:
                raise XgameError(
                    f"{file.path}, line {number} has no {separator!r}. Fix it, or change "
                    "--separator."
                )
            yield number, [cell.strip() for cell in cells]

    heading = find_heading(list(islice(grid(), SAMPLE_ROWS)), header)
    described = f"a table ({file.shown}, split at {separator!r}, {heading.described()})"
    return Table(str(file.path), described, partial(heading.rows, grid), notes=file.notes)


def read_lines(file: TextFile, header: bool | None, checked: bool) -> Table:
    """If ``checked``, lines that seem to hold a label are refused, or at least reported."""
    number, first = next(_numbered(file), (0, ""))
    if not first:
        raise XgameError(f"{file.path} is empty. Check that the file is complete.")
    named = first.isalnum() and key(first) in TEXT | ALSO_TEXT if header is None else header
    column = first if named else 0

    def rows() -> Iterator[tuple[int, Row]]:
        return ((n, {column: text}) for n, text in _numbered(file) if n > number or not named)

    notes = file.notes
    if checked and (joined := find_joined_label(row[column] for _, row in rows())):
        message = (
            f"The lines of {file.path} {joined.described()}. If those are labels, set "
            f"{joined.flag}, so that the model does not read them; if not, set --separator none."
        )
        if joined.likely:
            raise UsageError(message)
        notes += (message,)
    described = f"one text per line ({file.shown}{', with a header' * named})"
    return Table(str(file.path), described, rows, "line", Columns((column,)), notes=notes)
