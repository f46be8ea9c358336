"""A list of passages as one text, with a paragraph's span for each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from xgame import Columns, DataOptions, UsageError
from xgame_readers import _vocabulary as names
from xgame_readers._cells import as_list, as_span, as_text, items_of, without
from xgame_readers._profiles import count_words, profile
from xgame_readers._tables import Column, Row, Table

_BODIES = "text sentences passage_text paragraph_text passage content contents page_content".split()  # noqa: SIM905
_Span = tuple[int, int]


def with_passages(table: Table, rows: Sequence[Row], options: DataOptions) -> Table | None:
    """For the column that --text-column names; or else one that is named as passages."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    parents = [each.rpartition(".")[0] for each in columns if isinstance(each, str) and "." in each]
    given = options.text_column
    found = [
        column
        for column in dict.fromkeys([*columns, *parents])
        if (
            names.same_name(given, column, columns)
            if given
            else names.key(column) in names.PASSAGES
        )
        and _holds_passages(rows, column)
    ]
    if not found:
        return None
    if not given and (others := _other_texts(table, found, options)) is not None:
        note = (
            f"{Columns.shown(found[0])} holds passages, which are not read. To use them as the "
            "text, set --text-column, and --query-column for the question."
        )
        spans = any(as_span(item) for row in rows for item in items_of(row, found[0]) or ())
        return None if spans or others & names.TEXT else replace(table, notes=(*table.notes, note))
    if len(found) > 1:
        raise UsageError(
            f"In {table.name}, {' and '.join(map(Columns.shown, found))} are equally likely to be "
            "the text. Name it with --text-column."
        )
    return table.reshaped(lambda row: _joined(row, found[0]), found[0], "lists of passages")


def _other_texts(table: Table, lists: Sequence[Column], options: DataOptions) -> set[str] | None:
    """The names of the columns that are as likely to be the text; None if there is none."""
    taken = {names.key(each) for each in (*lists, options.query_column, options.target_column)}
    rest = [each for each in profile(table) if each.values and each.key not in taken]
    asked = options.query_column is not None or any(each.key in names.QUERY for each in rest)
    if any(names.key(each) in names.TEXT for each in lists):
        return {each.key for each in rest if each.key in names.TEXT} or None
    texts = names.TEXT | names.ALSO_TEXT
    return {each.key for each in rest if each.key in texts or (each.prose and not asked)} or None


def _parts(passage: Any) -> tuple[str, str | list[str]]:
    """Its title, and its text or sentences."""
    title, body = None, passage
    if isinstance(passage, Mapping):
        title = passage.get("title")
        body = next((passage[name] for name in _BODIES if passage.get(name) is not None), None)
    elif not isinstance(passage, str) and len(pair := as_list(passage) or []) == 2:
        title, body = pair[0], None if isinstance(pair[1], str) else pair[1]
    if not isinstance(body, str):
        body = as_list(body)
        if body is None or not all(isinstance(each, str) for each in body):
            raise ValueError("a passage must be a text, or an object with a text")
    return as_text(title), body


def _holds_passages(rows: Sequence[Row], column: Column) -> bool:
    """Tokens and ids have too few words."""
    cells = [items_of(row, column) for row in rows]
    pairs = zip(rows, cells, strict=True)
    texts = sum(cell is None and isinstance(row.get(column), str) for row, cell in pairs)
    if texts > len(rows) / 2:
        return False
    words = []
    for item in [item for cell in cells for item in cell or ()][:200]:
        try:
            body = _parts(item)[1]
        except ValueError:
            continue
        pieces = [body] if isinstance(body, str) else body
        words += [count_words(piece[:2000]) if isinstance(item, str) else 3 for piece in pieces]
    return bool(words) and fmean(words) >= 3


def _joined(row: Row, column: Column) -> Row:
    """An empty line stands between passages, and a title has a line of its own."""
    if (passages := items_of(row, column)) is None and as_text(row.get(column)).strip():
        raise ValueError(f"{Columns.shown(column)} must hold a list of passages")
    text, paragraphs, sentences, split = "", list[_Span](), list[_Span](), True
    places: dict[tuple[str, str], _Span] = {}
    for title, body in map(_parts, passages or ()):
        pieces = [piece.strip() for piece in ([body] if isinstance(body, str) else body)]
        if not (title.strip() or any(pieces)):
            continue
        text += "\n\n" * bool(text)
        start, gap, split = len(text), "\n" * bool(title.strip()), split and isinstance(body, list)
        text += title.strip()
        for number, piece in enumerate(pieces):
            if piece:
                text, gap = text + gap + piece, " "
                sentences.append((len(text) - len(piece), len(text)))
                places.setdefault((title, str(number)), sentences[-1])
        paragraphs.append((start, len(text)))
    found = without(row, column) | {column: text, f"{column}.paragraphs": paragraphs}
    if split and sentences:
        found[f"{column}.sentences"] = sentences
        if (facts := items_of(row, "supporting_facts")) is not None:
            pairs = ((e["title"], e["sent_id"]) if isinstance(e, Mapping) else e for e in facts)
            spans = {places.get((title, as_text(number))) for title, number in pairs}
            found[f"{column}.highlights"] = None if None in spans else sorted(filter(None, spans))
    return found
