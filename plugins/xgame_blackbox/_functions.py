"""Any function from texts to probabilities."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from xgame import Document, NoPrediction, UsageError, XgameError
from xgame_blackbox._records import TopLabel, read_records

_QUERY_NAMES = ("queries", "query", "hypotheses", "questions", "pairs")


class FunctionClassifier:
    """Calls ``function(texts)``, or ``function(texts, queries)`` for pairs, with lists of str.

    For each text the function may return a row of probabilities, a dict of them by label, the
    probability of the second of two classes, just a label, or a transformers pipeline's records.
    """

    cheap_rows = False

    def __init__(
        self, function: Callable[..., Any], labels: Any, name: str, query_first: bool = False
    ) -> None:
        self.name, self._function, self._query_first = name, function, query_first
        self._pairs = takes_queries(function)
        self.labels = self._find_labels() if labels is None else [str(each) for each in labels]

    def predict(self, documents: Sequence[Document]) -> ArrayLike:
        return [self._row(answer) for answer in self._call(documents)]

    def _columns(self, documents: Sequence[Document]) -> list[list[str]]:
        """The function's arguments: the texts, and for pairs the queries."""
        columns = [[each.text for each in documents]]
        if self._pairs == "always" or any(each.query is not None for each in documents):
            if not self._pairs:
                raise UsageError(
                    f"The data holds pairs, but {self.name} takes one list of texts. Use a "
                    "function of (texts, queries), or read texts alone with --query-column none."
                )
            queries = [each.query or "" for each in documents]
            columns.insert(0 if self._query_first else 1, queries)
        return columns

    def _call(self, documents: Sequence[Document]) -> list[Any]:
        answers = self._function(*self._columns(documents))
        if hasattr(answers, "columns"):  # A DataFrame with a column per label.
            return list(answers.to_dict("records"))
        if isinstance(answers, Mapping) and len(documents) == 1:
            answers = [answers]
        return [read_records(plain(each), self.name) for each in plain(answers)]

    def _row(self, answer: Any) -> Any:
        if isinstance(answer, NoPrediction):
            return answer
        if isinstance(answer, TopLabel):
            answer = answer.among(self.labels, self.name)
        if isinstance(answer, Mapping):
            named = {str(label): probability for label, probability in answer.items()}
            if named.keys() <= set(self.labels):
                return [named.get(label, 0) for label in self.labels]
        elif isinstance(answer, list):
            return [1 - answer[0], answer[0]] if len(answer) == 1 else answer
        elif str(answer) in self.labels and not isinstance(answer, float):
            return [label == str(answer) for label in self.labels]
        elif isinstance(answer, int | float) and len(self.labels) == 2:
            return [1 - answer, answer]
        raise XgameError(
            f"{self.name} returned {answer!r:.80}, which does not fit the labels "
            f"{', '.join(self.labels)}. Return a probability per label, or correct --labels."
        )

    def _find_labels(self) -> list[str]:
        """The labels, inferred from the function's output for one short text."""
        try:
            (answer,) = self._call([Document("a short text")])
        except UsageError:
            raise
        except Exception as error:
            hint = ""
            if hasattr(self._function, "named_parameters"):
                hint = " If it is a torch module of token ids, wrap it in TorchClassifier."
            raise XgameError(
                f"{self.name} could not classify a list of one text ({type(error).__name__}: "
                f"{error!s:.200}). It must return a row of probabilities per text.{hint}"
            ) from error
        if isinstance(answer, TopLabel):
            raise answer.incomplete(self.name)
        if isinstance(answer, Mapping) and len(answer) > 1:
            return sorted(str(label) for label in answer)
        if isinstance(answer, list | float):
            return [str(index) for index in range(max(2, np.size(answer)))]
        raise UsageError(
            f"{self.name} returns no probabilities, so name its classes with --labels."
        )


def plain(value: Any) -> Any:
    """Arrays, tensors and tuples as lists."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(value) if isinstance(value, tuple) else value


def takes_queries(function: Callable[..., Any]) -> str | None:
    """Whether it takes them "always" (a required second argument), "optionally" or not."""
    try:
        second = list(inspect.signature(function).parameters.values())[1]
    except (IndexError, TypeError, ValueError):
        return None
    if second.kind not in (second.POSITIONAL_ONLY, second.POSITIONAL_OR_KEYWORD):
        return None
    if second.default is second.empty:
        return "always"
    return "optionally" if second.name in _QUERY_NAMES else None
