"""CSV, TSV and similar formats. A dialect is chosen only once it has parsed the whole file."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import partial

from xgame import XgameError
from xgame_readers._dialects import Dialect, DialectError
from xgame_readers._files import TextFile
from xgame_readers._grids import Heading, find_heading
from xgame_readers._separators import SEPARATORS
from xgame_readers._tables import SAMPLE_ROWS, Table


@dataclass
class _Reading:
    """A dialect that fits the whole file."""

    dialect: Dialect
    heading: Heading
    rows: int = 0
    short: int = 0
    """Rows with too few fields."""
    first_short: int = 0


def read_delimited(file: TextFile, separator: str, header: bool | None) -> Table:
    reading = _best_reading(file, separator, header)
    dialect, notes = reading.dialect, file.notes
    if reading.short:
        notes += (
            f"{file.path} has too few fields in {reading.short:,} of its rows, first at line "
            f"{reading.first_short}. They are read as they are; a text with a line break in it "
            "must be quoted.",
        )
    quoting = {'"': "", "'": ", single quotes", None: ", no quoting"}[dialect.quote]
    layout = f"{_named(separator)}{quoting}, {reading.heading.described()}"
    described = f"a table ({file.shown}, {layout})"
    rows = partial(reading.heading.rows, partial(dialect.rows, file))
    return Table(str(file.path), described, rows, notes=notes)


def _named(separator: str) -> str:
    return SEPARATORS.get(separator, "spaces" if separator == " " else repr(separator))


def _best_reading(file: TextFile, separator: str, header: bool | None) -> _Reading:
    errors: dict[Dialect, DialectError] = {}

    def attempt(dialect: Dialect, whole_rows: bool = True) -> _Reading | None:
        try:
            reading = _check(file, dialect, header)
        except DialectError as error:
            errors[dialect] = error
            return None
        return None if whole_rows and reading.short else reading

    usual, unquoted, single = Dialect(separator), Dialect(separator, None), Dialect(separator, "'")
    in_double = _mostly_wrapped(file, separator, '"')
    if not in_double and _mostly_wrapped(file, separator, "'") and (found := attempt(single)):
        return found
    standard = attempt(usual, whole_rows=False)
    if standard and (in_double or not any('"' in line for line in file.lines())):
        return standard
    bare = None if in_double else attempt(unquoted)
    if standard:
        return bare if bare and _quotes_are_text(file, standard, bare) else standard
    others = [Dialect(separator, escape="\\")] if '\\"' in file.head() else []
    if not bare:
        others += [Dialect(separator, padded=True), single, Dialect(separator, "'", "\\")]
    if found := next(filter(None, map(attempt, others)), bare):
        return found
    # The dialect that got furthest is the likeliest to be the file's own.
    furthest = max(errors[usual], errors.get(unquoted, errors[usual]), key=lambda m: m.line)
    raise XgameError(
        f"{file.path}, line {furthest.line}: {furthest}, with {_named(separator)} "
        "between fields. Put each text in double quotes and double the quotes inside it; or set "
        "--separator, which is none for one text per line."
    )


def _mostly_wrapped(file: TextFile, separator: str, quote: str) -> bool:
    """Whether most lines have a field that opens with this quote, and one that closes."""
    edge = re.escape(separator)
    opens, closes = re.compile(f"(^|{edge}) ?{quote}"), re.compile(f"{quote} ?({edge}|$)")
    lines = [line for line in file.head().splitlines()[:SAMPLE_ROWS] if line.strip()]
    return sum(bool(opens.search(line) and closes.search(line)) for line in lines) > len(lines) / 2


def _quotes_are_text(file: TextFile, standard: _Reading, bare: _Reading) -> bool:
    """Both readings fit. Was the file written without quoting, as GLUE's are?"""
    if standard.rows != bare.rows:
        # Two stray quotes can swallow the rows between them, and leave a table that fits. A
        # text's lines that each hold just the right number of commas are as likely, but not so
        # with tabs.
        return standard.dialect.separator == "\t"
    # A writer that quotes would not have left a quote in an unquoted field.
    pairs = zip(standard.dialect.rows(file), bare.dialect.rows(file), strict=False)
    cells = (pair for (_, a), (_, b) in pairs for pair in zip(a, b, strict=False))
    return any('"' in a and a == b for a, b in cells)


def _check(file: TextFile, dialect: Dialect, header: bool | None) -> _Reading:
    """Read the whole file, and raise a DialectError at the first row that has too many fields."""
    sample = dialect.sample(file)
    if sample and re.fullmatch(r"(?i)sep=.?", "".join(sample[0][1])):
        sample = sample[1:]
    reading = _Reading(dialect, heading := find_heading(sample, header))
    widths = Counter(len(cells) for number, cells in sample if number >= heading.first_line)
    usual = widths.most_common(1)[0][0] if widths else 0
    width = len(heading.names) or usual
    least = max(min(width, usual), sum(isinstance(name, str) for name in heading.names))
    for number, cells in dialect.rows(file):
        if number >= heading.first_line:
            reading.rows += 1
            if len(cells) > width and any(cells[width:]):
                raise DialectError(
                    number, f"the row has {len(cells)} fields where the table has {width}"
                )
            if len(cells) < least:
                reading.short += 1
                reading.first_short = reading.first_short or number
    return reading
