"""What the values of each column look like, in a sample of a table's rows."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import fmean
from typing import Any

import regex

from xgame_readers._cells import as_label, as_list, as_span, as_text
from xgame_readers._tables import SAMPLE_ROWS, Column, Row, Table
from xgame_readers._vocabulary import ALSO_LABEL, LABEL, key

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
    """Those that are not empty. None at all for a column of lists, unless each is one label."""
    nested: bool
    """Whether it holds other lists, or objects."""
    filled: float
    """The share of the rows that have a value."""
    words: float
    """The mean number of words in a row. Ids, addresses and parse trees have none."""
    classes: int
    spans: bool
    """Whether its values are lists of pairs of numbers, or nothing."""
    units: bool
    """Whether its first list that is not empty opens with a span, in either form."""

    @property
    def prose(self) -> bool:
        return self.words >= 1.5 and not (self.categorical and self.words < 4)

    @property
    def categorical(self) -> bool:
        """Whether a few short values recur."""
        few = 0 < self.classes <= max(2 + (len(self.values) < 8), min(len(self.values) / 2, 300))
        return few and fmean(map(len, self.values)) <= 30 and self.words < 4


def profile(table: Table, whole: bool = False) -> list[Profile]:
    """A profile of each column, from the first rows; none for a table without rows.

    ``whole`` adds later rows, for a column that starts late and a table that is sorted by label.
    """
    rest = (row for _, row in table)
    rows = list(islice(rest, SAMPLE_ROWS))
    if whole:
        rows += _later_rows(rest)
    columns = dict.fromkeys(column for row in rows for column in row)
    return [_profile(column, [row.get(column) for row in rows]) for column in columns]


def _later_rows(rest: Iterable[Row]) -> Iterator[Row]:
    """Ever fewer rows, and the first that have a value in each column."""
    seen: Counter[Column] = Counter()
    for number, row in enumerate(rest):
        rare = [c for c, v in row.items() if seen[c] < 50 and v is not None and str(v).strip()]
        seen.update(rare)
        if (rare and len(seen) < 1000) or number % (1 + number // 200) == 0:
            yield row


def count_words(text: str) -> int:
    """Ids, addresses and parse trees have none."""
    return 0 if _NOT_PROSE.match(text) else len(_WORD.findall(text))


def _single(cell: Any) -> Any:
    """A list of one label, as labelling tools write it, counts as that label."""
    return next(iter(cell), None) if isinstance(cell, list | tuple) and len(cell) < 2 else cell


def _profile(column: Column, cells: Sequence[Any]) -> Profile:
    name = key(column.rpartition(".")[2] or column) if isinstance(column, str) else ""
    if (LABEL | ALSO_LABEL).intersection(name.split()):
        cells = [_single(cell) for cell in cells]
    try:
        values = [text[:2000] for text in map(as_text, cells) if text.strip()]
        nested = False
    except ValueError:
        values, nested = [], True
    words = sum(map(count_words, values))
    classes = len({as_label(value[:100]).casefold() for value in values})
    spans = all(_SPANS.fullmatch(str(cell)) for cell in cells[:50] if cell is not None)
    first = next(filter(None, map(as_list, cells)), [None])[0]
    filled, units = len(values) / len(cells), as_span(first) is not None
    return Profile(column, name, values, nested, filled, words / len(cells), classes, spans, units)
