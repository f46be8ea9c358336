"""Finds what separates the fields of a text file, if anything does.

CleverCSV is not used: it splits a file of texts alone into columns, and takes ten times as long
over a whole file. ``python benchmarks/reading.py libraries`` shows both.
"""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from xgame import UsageError
from xgame_readers._dialects import Dialect, DialectError
from xgame_readers._files import TextFile
from xgame_readers._grids import Cells
from xgame_readers._vocabulary import KNOWN, key

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_QUOTED = re.compile(r'(?<![^\r\n\t;|,])"(?:[^"\t]++|"")*+"(?![^\r\n\t;|,])')


def find_separator(file: TextFile, given: str | None, suffix: str) -> str | None:
    """The separator, or None for one text per line."""
    if given is not None:
        given = {"tab": "\t", "\\t": "\t", "space": " "}.get(given, given)
        if given != "none" and (not given or re.search(r"[\"'\\\r\n]|[^\W_]{2}", given)):
            raise UsageError(
                f"--separator takes one or more symbols, tab, space or none, not {given!r}."
            )
        return None if given == "none" else given
    if declared := re.match(r'(?i)"?sep=([^\w\r\n"])"?[\r\n]', file.head(16)):
        return declared[1]
    if re.match(r'("[^"\r\n]*" )+"[^"\r\n]*"[\r\n]', file.head(4096)):
        return " "
    tabular, head = suffix in (".csv", ".tsv"), file.head()
    # A character that occurs only inside quoted fields separates nothing.
    unquoted = _QUOTED.sub("", head[: head.rfind("\n", 0, 2**16) + 1] or head)
    outside = [each for each in SEPARATORS if each in unquoted]
    candidates = outside or [each for each in SEPARATORS if each in head]
    scores = {each: _score(file, each, tabular) for each in candidates}
    if any(scores.values()):
        return max(scores, key=lambda separator: scores[separator])
    # One column. Its quotes are a table's if the file is named as one, and they all fit.
    for separator in ",\t" if tabular else "":
        with suppress(DialectError):
            if all(len(cells) == 1 for _, cells in Dialect(separator).rows(file)):
                return separator
    return None


def _score(file: TextFile, separator: str, tabular: bool) -> float:
    """How much the file looks like a table of two or more columns; 0 for not at all."""
    scores = [0.0]
    for quote, escape in (('"', None), ('"', "\\"), ("'", None), (None, None)):
        try:
            rows = [cells for _, cells in Dialect(separator, quote, escape).sample(file)]
        except DialectError:
            continue
        trusted = separator == "\t" or (tabular and quote == '"')
        scores.append(_fitness(rows, trusted))
        if quote == '"' and all(len(cells) == 1 for cells in rows):
            break  # The separator stands only inside quotes.
    return max(scores)


def _fitness(rows: Sequence[Cells], trusted: bool) -> float:
    """Prose has commas too, so an even count is enough only for a trusted separator."""
    wide = [cells for cells in rows if len(cells) > 1]
    if not wide:
        return 0
    named = any(
        {key(cell) for cell in cells} & KNOWN
        for cells in wide[:6]
        if all(len(cell) < 40 and len(cell.split()) <= 4 for cell in cells)
    )
    if len(rows[0]) == 1 and key(rows[0][0]) in KNOWN and not named:
        return 0  # One column, under its name.
    width, count = Counter(map(len, wide)).most_common(1)[0]
    titles = min(rows.index(wide[0]), 3, count - 1)
    share = count / (len(rows) - titles)
    if named and len(wide) >= len(rows) / 3:
        return 2 + share
    columns = zip(*(cells for cells in wide if len(cells) == width), strict=True)
    ends = ([cells[0] for cells in wide], [cells[-1] for cells in wide])
    if len(wide) >= 0.8 * (len(rows) - titles) and any(map(_holds_codes, (*ends, *columns))):
        return 1 + share
    return share if trusted and share >= 0.9 else 0


def _holds_codes(column: Sequence[str]) -> bool:
    """Whether the cells are codes or recurring labels, and not parts of sentences."""
    values = [value for value in column if value]
    if len(values) < 2:
        return False
    codes = sum(" " not in value and any(map(str.isdigit, value)) for value in values)
    brief = sum(len(value) <= 30 and value[-1] not in ".!?\u3002" for value in values)
    recurring = len(set(values)) <= max(2, len(values) / 2)
    return codes >= 0.7 * len(values) or (recurring and brief >= 0.7 * len(values))
