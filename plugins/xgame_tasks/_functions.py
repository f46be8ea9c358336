"""Calls a user's function in the way that the names of its parameters ask for."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from xgame import Document, UsageError, XgameError, notice

_QUERY = re.compile(r"q|qs|quer(y|ies)|questions?|hypothes[ie]s")
_TEXT = re.compile(r"(text|context|passage|document|doc|sentence|review|pair)(s?)")


class Function:
    """It takes texts; texts and queries; or ``pairs``. Singular names ask for one at a time."""

    def __init__(self, function: Callable[..., Any], query_first: bool, wanted: str) -> None:
        self.name = getattr(function, "__name__", type(function).__name__)
        self._function, self._wanted = function, wanted
        listed: list[inspect.Parameter] = []
        with suppress(TypeError, ValueError):
            listed = list(inspect.signature(function).parameters.values())
        named = [p for p in listed if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        own = named[:1] + [
            p
            for p in named[1:2]
            if p.default is p.empty or _QUERY.fullmatch(p.name) or _QUERY.fullmatch(named[0].name)
        ]
        self._pairs = len(own) == 1 and "pair" in own[0].name
        asks = [bool(_QUERY.fullmatch(p.name)) for p in own]
        texts = [bool(_TEXT.fullmatch(p.name)) for p in own]
        if len(own) == 2 and (asks[0] != asks[1] or texts[0] != texts[1]):
            query_first = asks[0] if asks[0] != asks[1] else texts[1]
        self._own, self._query_first = own, query_first
        self._one_by_one = _singular(own[query_first and len(own) == 2]) if own else None

    @property
    def needs_queries(self) -> bool:
        required = [p for p in self._own if p.default is p.empty]
        return self._pairs or len(required) == 2 or (len(self._own) == 2 and self._query_first)

    def __call__(self, documents: Sequence[Document]) -> list[Any]:
        """Its answer for each document. Equal documents are asked about once."""
        rows = [self._arguments(each) for each in documents]
        distinct = list(dict.fromkeys(rows))
        if self._one_by_one is None and distinct:
            self._one_by_one = True
            with suppress(Exception):
                self._for_lists(distinct[:1] * 2)
                self._one_by_one = False
        if self._one_by_one:
            answers = [self._call(row) for row in distinct]
        else:
            answers = self._for_lists(distinct)
        found = dict(zip(distinct, answers, strict=True))
        return [found[row] for row in rows]

    def _arguments(self, document: Document) -> tuple[Any, ...]:
        if document.query is None:
            if self.needs_queries:
                raise UsageError(
                    f"{self.name} takes a text and a query. Give --query, or name its column "
                    "with --query-column."
                )
            return (document.text,)
        pair = (document.text, document.query)[:: -1 if self._query_first else 1]
        if self._pairs:
            order = "(query, text)" if self._query_first else "(text, query)"
            other = "--text-first" if self._query_first else "--query-first"
            notice(f"{self.name} gets pairs of {order}. For the other order, use {other}.")
            return (pair,)
        if len(self._own) == 1:
            raise UsageError(
                f"The data holds pairs, but {self.name} takes texts alone. Use a function of "
                "(texts, queries), or read texts alone with --query-column none."
            )
        return pair

    def _call(self, arguments: Sequence[Any]) -> Any:
        given = list(zip(arguments, self._own, strict=False))
        keywords = {p.name: value for value, p in given if p.kind is p.KEYWORD_ONLY}
        return plain(self._function(*arguments[: len(arguments) - len(keywords)], **keywords))

    def _for_lists(self, rows: Sequence[tuple[Any, ...]]) -> list[Any]:
        answers = self._call([list(column) for column in zip(*rows, strict=True)])
        if isinstance(answers, Mapping) and len(rows) == 1:  # As from a pipeline.
            answers = [answers]
        if not isinstance(answers, list) or len(answers) != len(rows):
            raise XgameError(
                f"{self.name} returned {answers!r:.80} for a list of {len(rows)} texts. It must "
                f"return a list that has, for each text, {self._wanted}."
            )
        return [plain(each) for each in answers]

    def wrong(self, answer: Any, document: Document, why: str = "") -> XgameError:
        """The error for an answer of the wrong form."""
        return XgameError(
            f"{self.name} returned {answer!r:.100} for {document.text[:60]!r}{why}. For each text "
            f"it must return {self._wanted}."
        )


def _singular(parameter: inspect.Parameter) -> bool | None:
    """Whether it takes one text; None where only a trial can tell."""
    if parameter.annotation in (str, "str"):
        return True
    found = _TEXT.fullmatch(parameter.name)
    return False if found and found[2] else True if found and not _listed(parameter) else None


def _listed(parameter: inspect.Parameter) -> bool:
    return bool(re.search(r"(?i)list|sequence|iterable", str(parameter.annotation)))


def plain(value: Any) -> Any:
    """Arrays, tensors, tuples and generators as lists."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(value) if isinstance(value, tuple | map) or inspect.isgenerator(value) else value
