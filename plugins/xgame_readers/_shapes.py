"""Tables whose records are nested, made flat: SQuAD's, lists of passages, and lists of tokens."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from xgame import DataOptions
from xgame_readers._cells import as_list, as_text
from xgame_readers._passages import with_passages
from xgame_readers._squad import with_answers, with_questions
from xgame_readers._tables import Row, Table
from xgame_readers._vocabulary import ALSO_TEXT, TAGS, TEXT, TOKENS, key, same_name

_LOOKED_AT = 50


def reshape(table: Table, options: DataOptions) -> Table:
    """The table with a row per document and its text in one cell; as it is, if it has that."""
    if table.columns is not None:
        return table
    rows = _first(table)
    for step in (with_questions, with_answers, with_passages, _with_tokens):
        if (found := step(table, rows, options)) is not None:
            table, rows = found, _first(found)
    marks = f"{table.text}.highlights"
    if any(marks in row for row in rows):
        lost = [number for number, row in table if row.get(marks, ()) is None]
        if lost:
            note = (
                f"{len(lost):,} of the rows get no highlights, because their answer_start or "
                f"supporting_facts do not fit the text, first at {table.place(lost[0])}."
            )
            table = replace(table, notes=(*table.notes, note))
    return table


def _first(table: Table) -> list[Row]:
    return [row for _, row in islice(table, _LOOKED_AT)]


def _with_tokens(table: Table, rows: Sequence[Row], options: DataOptions) -> Table | None:
    """Tokens that have a tag each are joined by spaces, and the tags are dropped."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    tokens = next((column for column in columns if key(column) in TOKENS), None)
    if tokens is None or table.text is not None:
        return None

    def tag_each(column: str) -> bool:
        pairs = [(as_list(row.get(tokens)), as_list(row.get(column))) for row in rows]
        fitting = [len(a) == len(b or ()) for a, b in pairs if a]
        return sum(fitting) > len(fitting) / 2

    tags = [each for each in columns if key(each).rpartition(" ")[2] in TAGS and tag_each(each)]
    if options.text_column:
        wanted = same_name(options.text_column, tokens, columns)
    else:
        wanted = not any(key(column) in TEXT | ALSO_TEXT for column in columns)
    if not (tags and wanted):
        return None

    def joined(row: Row) -> Row:
        if (words := as_list(row.get(tokens))) is None and as_text(row.get(tokens)).strip():
            raise ValueError(f"{tokens!r} must hold a list of tokens")
        kept = {column: value for column, value in row.items() if column not in tags}
        return kept | {tokens: " ".join(filter(None, map(as_text, words or ())))}

    return table.reshaped(joined, tokens, "tagged tokens")
