"""Finds the columns that hold the text, the query and the label."""

from dataclasses import dataclass

from xgame.data.tables import Column, Table
from xgame.errors import XgameError
from xgame.options import DataOptions


@dataclass(frozen=True)
class Columns:
    text: tuple[Column, ...]
    query: Column | None = None
    label: Column | None = None
    highlights: Column | None = None
    group: Column | None = None


def detect(table: Table, options: DataOptions) -> Columns:
    _, row = next(iter(table))

    def first(given: object, *names: str) -> str | None:
        return str(given) if given else next((name for name in names if name in row), None)

    text = first(options.text_column, "text", "premise", "context", "passage")
    if text is None:
        raise XgameError(f"{table.name} has no text column. Name it with --text-column.")
    return Columns(
        (text,),
        first(options.query_column, "query", "hypothesis", "question"),
        first(options.label_column, "label", "answer"),
        "highlights" if text == "text" else f"{text}_highlights",
        first(options.group_column, "group"),
    )
