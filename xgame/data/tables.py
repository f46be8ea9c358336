"""The one shape that every format is read into."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

Column = str | int
"""A column's name or, where there is no header, its number from 0."""

Row = Mapping[Any, Any]
"""Values by column. A missing column counts as empty."""


@dataclass(frozen=True)
class Table:
    """Rows that can be read again and again, and never need to be in memory all at once."""

    name: str
    format: str
    """How it is read, in words."""
    rows: Callable[[], Iterable[tuple[int, Row]]]
    """Yields each row with its line or row number."""
    unit: str = "line"
    class_names: Mapping[Column, list[str]] = field(default_factory=dict)
    """For a column of class numbers, the names that the file itself gives them."""

    def __iter__(self) -> Iterator[tuple[int, Row]]:
        return iter(self.rows())

    def place(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}"
