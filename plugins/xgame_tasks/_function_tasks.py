"""The three tasks for a plain function, which may hand on what a pipeline returns."""

import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

from xgame import ClassifierOptions, Decision, Document, UsageError, notice
from xgame_tasks._functions import Function, plain
from xgame_tasks._kinds import (
    Answering,
    Regression,
    Span,
    Tagging,
    places_of,
    require_queries,
    trimmed,
)
from xgame_tasks._tags import grouped

LEAST = 1e-6
"""The probability of an entity or answer that a copy no longer gets. None is nearer to 0 or 1."""
_TAG_KEYS = ("entity_group", "entity", "label", "tag")


class FunctionRegression(Regression):
    def __init__(self, function: Callable[..., Any], options: ClassifierOptions, side: str) -> None:
        self._function = Function(function, options.query_first, "one number")
        self.name, self.explains_query = self._function.name, side == "query"
        self.details = {"side": side}

    def decisions(self, documents: Sequence[Document]) -> list[list[Decision]]:
        self._refuse_targets(documents)
        return [[Decision()] for _ in documents]

    def score(self, documents: Sequence[Document], decisions: Sequence[Decision]) -> list[float]:
        if self.explains_query:
            documents = [Document(each.query or "", each.text) for each in documents]
        return list(map(self._number, self._function(documents), documents))

    def _number(self, answer: Any, document: Document) -> float:
        value = answer[0] if isinstance(answer, list) and len(answer) == 1 else answer
        value = plain(value.get("score")) if isinstance(value, Mapping) else value
        if not isinstance(value, Real):
            raise self._function.wrong(answer, document)
        return float(value)


class FunctionTagging(Tagging):
    def __init__(self, function: Callable[..., Any], hide_entity: bool) -> None:
        wanted = 'a list of entities such as {"start": 0, "end": 3, "label": "PER", "score": 0.9}'
        self._function = Function(function, False, wanted)
        self.name, self.hide_entity = self._function.name, hide_entity
        self.details = {"hide_entity": hide_entity}

    def decisions(self, documents: Sequence[Document]) -> list[list[Decision]]:
        if any(each.query for each in documents):
            notice(f"{self.name} tags the text alone, and does not read the query.")
        return [
            self._entities(document, ((tag, span, None) for span, tag in sorted(found)))
            for document, found in zip(documents, self._found(documents), strict=True)
        ]

    def score(self, documents: Sequence[Document], decisions: Sequence[Decision]) -> list[float]:
        pairs = zip(self._found(documents), decisions, strict=True)
        return [_log_odds(found.get((each.span, each.answer), 0)) for found, each in pairs]

    def _found(self, documents: Sequence[Document]) -> list[dict[Any, float]]:
        answers = self._function([Document(each.text) for each in documents])
        return list(map(self._read, answers, documents))

    def _read(self, answer: Any, document: Document) -> dict[Any, float]:
        """The probability of each span and tag. The records of single tokens are joined."""
        if not isinstance(answer, list):
            raise self._function.wrong(answer, document)
        pieces: list[tuple[str, Span, float]] = []
        for record in answer:
            span, chance = _span_and_chance(self._function, record, document)
            if not (key := next((key for key in _TAG_KEYS if key in record), None)):
                raise self._function.wrong(record, document, ", which has no label")
            label = str(record[key])
            of_token = (key == "entity" and "index" in record) or label[:2] in ("B-", "I-")
            if pieces and (not of_token or document.text[pieces[-1][1][1] : span[0]].strip()):
                pieces.append(("O", span, 0))
            pieces.append((label if of_token else f"S-{label}", span, chance))
        found = {}
        for tag, run in grouped([label for label, _, _ in pieces]):
            span = trimmed(document.text, pieces[run[0]][1][0], pieces[run[-1]][1][1])
            if tag != "O":
                found[span, tag] = sum(pieces[index][2] for index in run) / len(run)
        return found


class FunctionAnswering(Answering):
    def __init__(self, function: Callable[..., Any], options: ClassifierOptions) -> None:
        wanted = 'an answer such as {"start": 0, "end": 3, "score": 0.9}, or a list of them'
        self._function = Function(function, not options.text_first, wanted)
        self.name = self._function.name

    def decisions(self, documents: Sequence[Document]) -> list[list[Decision]]:
        require_queries(documents, f"{self.name} answers a question about the text.")
        made = []
        for document, found in zip(documents, self._found(documents), strict=True):
            spans = list(found)
            if document.target is not None:
                spans = [
                    each for each in places_of(document.target, document.text) if each in found
                ]
                if not spans:
                    raise UsageError(
                        f"{self.name} gives the answer {document.target!r} no score. Have it "
                        "return a list of answers that holds this one, or drop --target."
                    )
            span = max(spans, key=found.__getitem__, default=(0, 0))
            text = document.text[slice(*span)]
            made.append([Decision(text=text, span=span)] if text else [])
        return made

    def score(self, documents: Sequence[Document], decisions: Sequence[Decision]) -> list[float]:
        pairs = zip(self._found(documents), decisions, strict=True)
        return [_log_odds(found.get(each.span or (0, 0), 0)) for found, each in pairs]

    def _found(self, documents: Sequence[Document]) -> list[dict[Span, float]]:
        return list(map(self._read, self._function(documents), documents))

    def _read(self, answer: Any, document: Document) -> dict[Span, float]:
        """The probability of each span. An empty one stands for no answer."""
        found: dict[Span, float] = {}
        for given in answer if isinstance(answer, list) else [] if answer is None else [answer]:
            record = {"answer": given} if isinstance(given, str) else given
            said = record.get("answer") if isinstance(record, Mapping) else None
            if isinstance(said, str) and "start" not in record:
                start, end = [*places_of(said, document.text), (0, 0)][0]
                record = {**record, "start": start, "end": end}
            span, chance = _span_and_chance(self._function, record, document)
            span = trimmed(document.text, *span)
            if isinstance(said, str) and _bare(said) != _bare(document.text[slice(*span)]):
                raise self._function.wrong(given, document, ", whose answer is not at that place")
            found[span] = max(chance, found.get(span, 0))
        return found


def _bare(text: str) -> str:
    return "".join(text.casefold().split())


def _span_and_chance(function: Function, record: Any, document: Document) -> tuple[Span, float]:
    """A record without a score is taken to be sure."""
    if not isinstance(record, Mapping):
        raise function.wrong(record, document)
    start, end, chance = map(
        plain, (record.get("start"), record.get("end"), record.get("score", 1))
    )
    whole = isinstance(start, Integral) and isinstance(end, Integral)
    if not (whole and 0 <= start <= end <= len(document.text)):
        raise function.wrong(record, document, ", whose start and end are no characters of it")
    if not (isinstance(chance, Real) and 0 <= float(chance) <= 1 + LEAST):
        raise function.wrong(record, document, ", whose score is no probability")
    return (int(start), int(end)), float(chance)


def _log_odds(chance: float) -> float:
    chance = min(max(chance, LEAST), 1 - LEAST)
    return math.log(chance / (1 - chance))
