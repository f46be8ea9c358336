"""SQuAD's two layouts: questions nested under their paragraphs, and a row per question."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from xgame import DataOptions, XgameError
from xgame_readers._cells import as_list, as_text, items_of, without
from xgame_readers._tables import Row, Table, flattened


def _paragraphs(row: Row) -> list[Any]:
    return [row] if "qas" in row else as_list(row.get("paragraphs")) or []


def with_questions(table: Table, rows: Sequence[Row], _: DataOptions) -> Table | None:
    """A row per question, from a row per article or per paragraph."""
    parts = (part for row in rows for part in _paragraphs(row))
    if not any(isinstance(part, Mapping) and {"context", "qas"} <= part.keys() for part in parts):
        return None

    def questions() -> Iterator[Row]:
        for number, row in table:
            for part in _paragraphs(row):
                asked = as_list(part.get("qas")) if isinstance(part, Mapping) else None
                if asked is None or not all(isinstance(each, Mapping) for each in asked):
                    raise XgameError(
                        f"{table.place(number)}: a paragraph has no list of questions in 'qas'. "
                        "Fix it, or export it again."
                    )
                shared = {"title": row.get("title"), "context": part.get("context")}
                yield from (flattened({**shared, "answers": [], **each}) for each in asked)

    return replace(table, rows=lambda: enumerate(questions(), 1), unit="question", text="context")


def with_answers(table: Table, rows: Sequence[Row], _: DataOptions) -> Table | None:
    """The answers as a list of texts, and the span of the first as the highlight."""

    def placed(row: Row) -> bool:
        listed = (each for each in items_of(row, "answers") or () if isinstance(each, Mapping))
        return "answers.answer_start" in row or any("answer_start" in each for each in listed)

    if not any(isinstance(row.get("context"), str) and placed(row) for row in rows):
        return None
    marked = any("highlights" in row for row in rows)

    def answered(row: Row) -> Row:
        answers = items_of(row, "answers") or []
        if not all(isinstance(each, Mapping) for each in answers):
            raise ValueError("each of 'answers' must have a text and an answer_start")
        found = without(row, "answers") | {"answers": [as_text(e.get("text")) for e in answers]}
        if not marked:
            context = as_text(row.get("context"))
            found["context.highlights"] = _span(answers[0], context) if answers else []
        return found

    return table.reshaped(answered, "context", "SQuAD's layout")


def _span(answer: Mapping[str, Any], context: str) -> list[tuple[int, int]] | None:
    """None unless the answer's text is at its answer_start."""
    text, start = as_text(answer.get("text")), as_text(answer.get("answer_start"))
    fits = text and start.isdecimal() and context.startswith(text, int(start))
    return [(int(start), int(start) + len(text))] if fits else None
