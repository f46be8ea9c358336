"""The paper's linear layperson, fitted as L2 logistic regression."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, repeat
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from threadpoolctl import ThreadpoolController

from xgame import Message, split_words
from xgame_laypeople import _regression
from xgame_laypeople._regression import Block, Features

INNER_FOLDS = 3

_THREADS = ThreadpoolController()


def query_words(message: Message) -> Sequence[str]:
    return [word.lower() for word in split_words(message.query)] if message.query else ()


def _terms(message: Message) -> Sequence[str]:
    """What is counted. A term with a space in it cannot be mistaken for a word."""
    if message.query is None:
        return message.words
    query = query_words(message)
    sent = set(message.words)
    related = [f"{'both' if word in sent else 'query-only'} {word}" for word in query]
    shared = len(sent.intersection(query))
    tallies = [f"shared {min(shared, 5)}", f"unshared {min(len(set(query)) - shared, 8)}"]
    return [*message.words, *(f"query {word}" for word in query), *related, *tallies]


def numbered(rows: Iterable[Iterable[str]]) -> dict[str, int]:
    return {term: number for number, term in enumerate(sorted(set(chain.from_iterable(rows))))}


def counts(rows: Sequence[Sequence[str]], numbers: Mapping[str, int]) -> sparse.csr_array:
    """``[rows, terms]``. A term without a number is not counted."""
    columns = np.fromiter(map(numbers.get, chain.from_iterable(rows), repeat(-1)), dtype=np.int64)
    ends = np.append(0, np.cumsum(columns >= 0))[np.cumsum([0, *map(len, rows)])]
    known = columns[columns >= 0]
    return sparse.csr_array((np.ones(len(known)), known, ends), (len(rows), len(numbers)))


class BagOfWords:
    """Logistic regression on the counts of the message's words.

    With a query it also counts the query's words, which of them the message holds, and how
    many. The strength of the penalty is chosen by cross-validation inside the training data.
    """

    def fit(
        self,
        messages: Sequence[Message],
        predictions: Sequence[str],
        groups: ArrayLike | None = None,
    ) -> Self:
        self._labels, targets = np.unique(np.array(predictions, dtype=object), return_inverse=True)
        members = np.unique(range(len(targets)) if groups is None else groups, return_inverse=True)
        features = Features(self._features(messages, learning=True))
        with _THREADS.limit(limits=1):  # These problems are too small for threads to pay.
            self._weights, self.strength = _regression.fit(
                features, targets, members[1] % INNER_FOLDS
            )
        return self

    def predict(self, messages: Sequence[Message]) -> list[str]:
        logits = Features(self._features(messages)).logits(self._weights)
        chosen = logits.argmax(axis=1) if len(self._labels) != 2 else 1 * (logits[:, 0] > 0)
        return list(self._labels[chosen])

    def _features(self, messages: Sequence[Message], learning: bool = False) -> list[Block]:
        """While ``learning``, these messages decide what the columns are."""
        terms = [_terms(each) for each in messages]
        if learning:
            self._numbers = numbered(terms)
        return [Block(counts(terms, self._numbers))]
