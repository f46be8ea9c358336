"""Finds the table in a grid of cells, from a delimited file or a sheet: where is its header?"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from statistics import median

from xgame import UsageError
from xgame_readers._cells import is_number
from xgame_readers._tables import Column, Row
from xgame_readers._vocabulary import KNOWN, key

Cells = list[str]
Numbered = tuple[int, Cells]
"""A row that is not empty, with its line number. Its cells are stripped."""

_MOST_ABOVE = 30
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|summe|gesamt):?")


def filled(cells: Cells) -> int:
    return len(cells) - cells.count("")


@dataclass(frozen=True)
class Heading:
    """The header and any title rows above the data."""

    names: tuple[Column, ...]
    """Empty if there is no header."""
    first_line: int
    """Of the data."""
    skipped: int
    """Rows of titles."""

    def described(self) -> str:
        titles = f", {self.skipped} title row{'s' * (self.skipped > 1)} skipped"
        return ("with a header" if self.names else "no header") + titles * bool(self.skipped)

    def rows(self, grid: Callable[[], Iterable[Numbered]]) -> Iterator[tuple[int, Row]]:
        """The data, without a last row of totals and any repeat of the header."""
        header, held = [str(name) for name in self.names], None
        for number, cells in grid():
            if number >= self.first_line and (len(header) < 2 or cells != header):
                if held is not None:
                    yield self._row(*held)
                held = number, cells
        if held is not None and not _is_total(held[1]):
            yield self._row(*held)

    def _row(self, number: int, cells: Cells) -> tuple[int, Row]:
        names = (*self.names, *range(len(self.names), len(cells)))
        return number, dict(zip(names, cells, strict=False))


def _is_total(cells: Cells) -> bool:
    first, *rest = filter(None, cells)
    sparse = len(rest) + 1 < len(cells)
    return bool(_TOTAL.fullmatch(first)) and sparse and all(map(is_number, rest))


def find_heading(sample: Sequence[Numbered], header: bool | None) -> Heading:
    """Read the top of a grid. ``header`` overrides the guess of whether it has one."""
    if not sample:
        return Heading((), 0, 0)
    rows = [cells for _, cells in sample]
    usual = median(filled(cells) for cells in rows[len(rows) // 3 :])
    tops = _possible_tops(sample, usual)
    found = None
    if header is not False:
        known = [i for i in range(min(_MOST_ABOVE, len(rows))) if _is_known(rows, i)]
        found = max(known, key=lambda i: min(_known(rows[i]), 2), default=None)
        if found is None or (found not in tops and _known(rows[found]) < 2):
            found = next(
                (i for i in reversed(tops) if _differs_like_header(rows[i], rows[i + 1 :])), None
            )
        if found is None and header:
            found = tops[-1]
    if found is not None:
        lost = [n for n, cells in sample[:found] if _like_rows(cells, rows[found + 1 :])]
        if lost and not header:
            raise UsageError(
                f"Row {sample[found][0]} of the table looks like its header, but row {lost[0]} "
                "above it looks like data. Move the header to the top; or set --header to skip the "
                "rows above it, or --no-header."
            )
        return Heading(_names(rows[found]), sample[found][0] + 1, found)
    # Without a header, a sparse row may be a text without a label. It is a title if an empty row
    # sets it apart, or if it lacks several fields.
    apart = [
        i
        for i in tops[1:]
        if sample[i][0] > sample[i - 1][0] + 1 or filled(rows[i - 1]) <= usual - 3
    ]
    start = max(apart, default=0)
    start = start if all(filled(cells) < usual for cells in rows[:start]) else 0
    return Heading((), sample[start][0], start)


def _possible_tops(sample: Sequence[Numbered], usual: float) -> list[int]:
    """The rows at which the table could start: all that are above them could be titles."""
    tops = [0]
    for index, (_, cells) in enumerate(sample[: min(_MOST_ABOVE, len(sample) - 1)]):
        if usual < 2 or not (filled(cells) < usual or cells[0].endswith(":")):
            break
        tops.append(index + 1)
    return tops


def _could_be_names(cells: Cells) -> bool:
    names = [cell for cell in cells if cell]
    short = all(len(name) <= 80 and "\n" not in name for name in names)
    return short and not all(map(is_number, names))


def _known(cells: Cells) -> int:
    return len({key(cell) for cell in cells if len(cell) < 40} & KNOWN)


def _is_known(rows: Sequence[Cells], index: int) -> bool:
    """Whether the row holds a usual column name, and does not look like data that happens to."""
    cells, below = rows[index], rows[index + 1 :]
    named = cells[1:] if cells[0] == "" else cells
    if index == 0 and named == [*map(str, range(len(named)))]:
        return True  # What pandas saves for columns without names.
    if not (_could_be_names(cells) and _known(cells)):
        return False
    if filled(cells) == 1 and sum(filled(row) > 1 for row in below) > len(below) / 2:
        return len(cells) > 1 and not cells[0]  # The index that pandas saves has no name.
    return _known(cells) > 1 or not _like_data(cells, below)


def _column(rows: Sequence[Cells], index: int) -> list[str]:
    return [row[index] for row in rows if index < len(row) and row[index]]


def _like_data(cells: Cells, below: Sequence[Cells]) -> bool:
    others = [row for row in below if row != cells]
    for index, cell in enumerate(cells):
        values = _column(others, index)
        if cell and (cell in values or (is_number(cell) and any(map(is_number, values)))):
            return True
    return False


def _like_rows(cells: Cells, below: Sequence[Cells]) -> bool:
    """Whether a row above the header is data and no title: each cell is of its column's kind."""
    columns = [_column(below, index) for index in range(max(map(len, below), default=0))]
    pairs = zip_longest(cells[: len(columns)], columns, fillvalue="")
    full = [(cell, values) for cell, values in pairs if len(values) > len(below) / 2]
    return (
        len(full) > 1
        and all(
            cell in values
            or (
                len(set(values)) > len(values) / 10
                and _numeric(cell) == _numeric(values[0])
                and len(cell) >= median(map(len, values)) / 3
                and not cell.endswith(":")
            )
            for cell, values in full
        )
        and any(cell in values or _numeric(cell) for cell, values in full)
    )


def _differs_like_header(cells: Cells, below: Sequence[Cells]) -> bool:
    """Whether the row, in whatever language, differs from those below as a header would."""
    if not below or not _could_be_names(cells) or _like_data(cells, below):
        return False
    if len(cells) < median(map(filled, below)):
        return False  # Too narrow for a header: a title.
    signs = sentences = 0
    for index, cell in enumerate(cells):
        values = _column(below, index)
        if not values or (not cell and len(values) < len(below) / 5):
            continue
        if not cell:
            if index or not all(map(str.isdigit, values)):
                return False
            signs += 1  # The index that pandas saves has no name.
        elif sum(map(_numeric, values)) > 0.9 * len(values) and not _numeric(cell):
            signs += 2
        elif len(values) >= 4 and Counter(Counter(values).values())[1] <= len(values) / 10:
            signs += 1  # The column's other values recur, and this one does not.
        elif len(cell.split()) > 4 or cell[-1] in ".!\u3002":
            sentences += cell[-1] not in "?:"
        elif _names_text(cell):
            signs += 1
        elif filled(cells) > 1 or len(cell.split()) == 1:
            signs += sum(len(value) > 1.5 * len(cell) for value in values) > 0.9 * len(values)
    return signs > sentences


def _names_text(cell: str) -> bool:
    """Whether it reads like "Customer feedback"."""
    words = key(cell).split()
    return len(words) == 2 and words[1] in ("text", "feedback", "comment", "comments")


def _numeric(cell: str) -> bool:
    """A number, a date or the like."""
    return not any(map(str.isalpha, cell)) or is_number(cell)


def _names(cells: Cells) -> tuple[Column, ...]:
    names: list[Column] = []
    for index, cell in enumerate(cells):
        name = " ".join(cell.split())
        names.append(index if not name else f"{name} ({index})" if name in names else name)
    return tuple(names)
