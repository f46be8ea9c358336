"""What the values of each column look like, in the first rows of a table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import fmean
from typing import Any

import regex

from xgame_readers._cells import as_label, as_text
from xgame_readers._tables import SAMPLE_ROWS, Column, Table
from xgame_readers._vocabulary import key

# A run of letters, or two characters of a script that is written without spaces.
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{1,2}|\p{L}[\p{L}\p{M}']*")
_NOT_PROSE = re.compile(
    r"\s*(\( ?[(A-Z].*\)\s*$|[\[{].*[\]}]\s*$|(?=[!-~]*+$)[!-~]*[\d/@_])", re.DOTALL
)
_SPANS = re.compile(r"nan|<NA>|(?:[\[\](),\s\d]|array)*")


@dataclass(frozen=True)
class Profile:
    column: Column
    key: str
    """The name in comparable form; of a dotted name, the last part."""
    values: list[str]
    """Those that are not empty. None at all for a column of lists."""
    words: float
    """The mean number of words in a row. Ids, addresses and parse trees have none."""
    classes: int
    spans: bool
    """Whether its values are lists of pairs of numbers, or nothing."""

    @property
    def prose(self) -> bool:
        return self.words >= 1.5 and not (self.categorical and self.words < 4)

    @property
    def categorical(self) -> bool:
        """Whether a few short values recur."""
        few = 0 < self.classes <= max(2 + (len(self.values) < 8), min(len(self.values) / 2, 300))
        return few and fmean(map(len, self.values)) <= 30 and self.words < 4


def profile(table: Table) -> list[Profile]:
    """A profile of each column; none for a table without rows."""
    rows = [row for _, row in islice(table, SAMPLE_ROWS)]
    columns = dict.fromkeys(column for row in rows for column in row)
    return [_profile(column, [row.get(column) for row in rows]) for column in columns]


def _profile(column: Column, cells: Sequence[Any]) -> Profile:
    try:
        values = [text[:2000] for text in map(as_text, cells) if text.strip()]
    except ValueError:
        values = []
    words = sum(len(_WORD.findall(value)) for value in values if not _NOT_PROSE.match(value))
    name = key(column.rpartition(".")[2] or column) if isinstance(column, str) else ""
    classes = len({as_label(value[:100]).casefold() for value in values})
    spans = all(_SPANS.fullmatch(str(cell)) for cell in cells[:50] if cell is not None)
    return Profile(column, name, values, words / len(cells), classes, spans)
