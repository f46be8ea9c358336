"""A plain function as a generating model."""

import inspect
import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from xgame import (
    ClassifierOptions,
    Decision,
    Document,
    UsageError,
    XgameError,
    notice,
    split_words,
)
from xgame_generation._answers import Generation

_SURE = -1e-12
"""The log-probability that stands for 0, whose odds are infinite."""
_QUERY = re.compile(r"q|qs|quer(y|ies)|questions?")
_ONE_TEXT = re.compile(r"text|context|passage|document|doc|article")
_MANY = re.compile(r"(?i)list|sequence|iterable")


class FunctionModel(Generation):
    """``function(texts, queries)`` gives an answer for each context and question.

    If it takes a third list, ``answers``, it gives their log-probabilities when it is handed one.
    The names of its parameters say which is the question, and whether it takes one text at a time.
    """

    def __init__(
        self, function: Callable[..., Any], options: ClassifierOptions, sentence: int | None
    ) -> None:
        super().__init__(sentence)
        self._function, self.details = function, {"sentence": sentence}
        self.name = getattr(function, "__name__", type(function).__name__)
        listed = inspect.signature(function).parameters.values()
        self._parameters = [p for p in listed if p.kind != p.VAR_KEYWORD]
        self._answers = next((p.name for p in listed if p.name in ("answers", "answer")), None)
        others = [p for p in self._parameters if p.name != self._answers]
        if not others:
            raise UsageError(f"{self.name} must take a list of contexts, and one of questions.")
        text = next((p for p in others if not _QUERY.fullmatch(p.name)), others[0])
        others.remove(text)
        # An optional parameter of another name, such as a temperature, is not for the questions.
        asking = [p for p in others if _QUERY.fullmatch(p.name)]
        asking += [p for p in others if p.default is p.empty and p.kind != p.VAR_POSITIONAL]
        self._texts, self._queries = text.name, asking[0].name if asking else None
        singular = _ONE_TEXT.fullmatch(text.name) and not _MANY.search(str(text.annotation))
        self._one_by_one = bool(singular) or text.annotation in (str, "str")
        if options.prompt or options.max_tokens:
            notice("--prompt and --max-tokens have no effect on a function.")

    def _run(self, values: dict[str | None, Any]) -> Any:
        """By position as far as that goes, since a wrapper may take no keywords."""
        given = {p.name: values[p.name] for p in self._parameters if p.name in values}
        first = takewhile(lambda p: p.name in given and p.kind != p.KEYWORD_ONLY, self._parameters)
        leading = [given.pop(p.name) for p in list(first)]
        return self._function(*leading, **given)

    def _call(self, documents: Sequence[Document], answers: list[str] | None = None) -> list[Any]:
        if self._queries is None and any(each.query is not None for each in documents):
            raise UsageError(
                f"There are questions, but {self.name} takes one list of texts. Use a function of "
                "(texts, queries)."
            )
        names = self._texts, self._queries, self._answers
        texts, queries = [each.text for each in documents], [e.query or "" for e in documents]
        if self._one_by_one:
            given: Sequence[str | None] = answers or [None for _ in texts]
            rows = zip(texts, queries, given, strict=True)
            return [self._run(dict(zip(names, row, strict=True))) for row in rows]
        found = self._run(dict(zip(names, (texts, queries, answers), strict=True)))
        if isinstance(found, str) or not hasattr(found, "__len__") or len(found) != len(documents):
            raise XgameError(
                f"{self.name} returned {found!r:.80} for a list of {len(documents)} texts. It must "
                "return a list with an item for each."
            )
        return list(found)

    def _generate(self, documents: Sequence[Document]) -> list[str]:
        outputs = self._call(documents) if documents else []
        for output in (each for each in outputs if not isinstance(each, str)):
            raise XgameError(f"{self.name} returned {output!r:.80} as an answer, and no text.")
        return [each.strip() for each in outputs]

    def decisions(self, documents: Sequence[Document]) -> list[list[Decision]]:
        if self._answers is None:
            notice(
                f"{self.name} gives no probabilities, so what is explained is how many of the "
                "answer's words it gives again. To give them, let it take a list named answers."
            )
        own = iter(self._generate([each for each in documents if self.given(each) is None]))
        outputs = [self.given(each) or next(own) for each in documents]
        return [
            [self.decision(text, a, b, before=before) for before, a, b in self.parts(text)]
            for text in outputs
        ]

    def answer_length(self, decision: Decision) -> int:
        """In words."""
        return max(1, len(split_words(decision.text or "")))

    def score(self, documents: Sequence[Document], decisions: Sequence[Decision]) -> Any:
        if self._answers is None:
            pairs = zip(decisions, self._generate(documents), strict=True)
            return [_odds_of_recurring(each.text or "", again) for each, again in pairs]
        # A later sentence's probability is that of the answer up to its end, given what is before.
        ends = [(each.offset or 0) + len(each.text or "") for each in decisions]
        totals = self._log_probabilities(documents, decisions, ends)
        if later := [i for i, each in enumerate(decisions) if each.target["before"]]:
            some = [decisions[i] for i in later]
            befores = [each.target["before"] for each in some]
            totals[later] -= self._log_probabilities([documents[i] for i in later], some, befores)
        if (totals > 1e-4).any():
            raise XgameError(
                f"By {self.name}, a text has a log-probability of {totals.max():.3g}. Given "
                "answers, it must return the logarithm of the chance that its output starts so."
            )
        totals = totals.clip(max=_SURE)
        return totals - np.log(-np.expm1(totals))

    def _log_probabilities(
        self, documents: Sequence[Document], decisions: Sequence[Decision], ends: Sequence[int]
    ) -> Any:
        answers = [each.target["output"][:end] for each, end in zip(decisions, ends, strict=True)]
        return np.array([self._total(each) for each in self._call(documents, answers)])

    def _total(self, found: Any) -> float:
        steps = np.asarray(found)
        if steps.dtype.kind not in "fiu" or not steps.size:
            raise XgameError(
                f"{self.name} returned {found!r:.80} for a given answer. It must return that "
                "answer's log-probability: one number, or one for each token."
            )
        return float(steps.sum(dtype=float))


def _odds_of_recurring(answer: str, again: str) -> float:
    """The log-odds that a word of the answer is in the new one, smoothed by a half."""
    first, second = (Counter(split_words(each.casefold())) for each in (answer, again))
    return float(np.log(((first & second).total() + 0.5) / ((first - second).total() + 0.5)))
