"""A plain table for the terminal."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from xgame.toolkit import printable


def table(titles: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> list[str]:
    """The lines of a plain table, whose first ``left`` columns are flush left."""
    drawn = Table(box=None, pad_edge=False)
    for number, title in enumerate(titles):
        drawn.add_column(title, justify="left" if number < left else "right")
    for row in rows:
        drawn.add_row(*(Text(printable(" ".join(cell.split()))) for cell in row))
    shown = Console(width=10_000).render_lines(drawn, pad=False)
    return ["".join(segment.text for segment in line).rstrip() for line in shown]
