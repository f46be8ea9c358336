"""The one shape that every format is read into."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from xgame import Columns, XgameError

Column = str | int
"""A column's name or, where there is no header, its number from 0."""

Row = Mapping[Any, Any]
"""Values by column. A missing column counts as empty."""

SAMPLE_ROWS = 1000
"""How many rows detection looks at."""


@dataclass(frozen=True)
class Table:
    """Rows that can be read again and again, and never need to be in memory all at once."""

    name: str
    format: str
    """How it is read, in words."""
    rows: Callable[[], Iterable[tuple[int, Row]]]
    """Yields each row with its line or row number."""
    unit: str = "line"
    columns: Columns | None = None
    """Where the format itself says which column is which."""
    class_names: Mapping[Column, list[str]] = field(default_factory=dict)
    """For a column of class numbers, the names that the source itself gives them."""
    notes: tuple[str, ...] = ()
    """Guesses and irregularities to report to the user."""
    options: tuple[str, ...] = ()
    """Which of encoding, separator, header and sheet its format has a use for."""
    text: Column | None = None
    """Where the format says which column is the text, and leaves the others to be found."""

    def __iter__(self) -> Iterator[tuple[int, Row]]:
        return iter(self.rows())

    def place(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}"

    def reshaped(self, change: Callable[[Row], Row], text: Column, shape: str) -> "Table":
        """This table with each row changed. ``change`` raises for a row of another shape."""

        def rows() -> Iterator[tuple[int, Row]]:
            for number, row in self:
                try:
                    yield number, change(row)
                except (ValueError, TypeError, KeyError) as error:
                    raise XgameError(
                        f"{self.place(number)}: the row does not fit {shape} ({error}). Fix it."
                    ) from error

        return replace(self, format=f"{self.format} with {shape}", rows=rows, text=text)


def flattened(record: Any, prefix: str = "") -> Row:
    """A value as a row: a text is the column "text", and nested keys get dotted names."""
    if isinstance(record, list | tuple):
        return dict(enumerate(record))
    if not isinstance(record, Mapping):
        return {"text": record}
    if not prefix and not any(isinstance(value, dict) for value in record.values()):
        return record
    row: dict[Any, Any] = {}
    for key, value in record.items():
        name = f"{prefix}{key}"
        row |= flattened(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return row
