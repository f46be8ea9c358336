"""The paper's linear layperson, fitted as L2 logistic regression."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain, pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.feature_extraction.text import CountVectorizer
from threadpoolctl import ThreadpoolController

from xgame import Message, split_words
from xgame_laypeople import _regression
from xgame_laypeople._regression import Block, Features

INNER_FOLDS = 3

_one_thread = partial(ThreadpoolController().limit, limits=1, user_api="blas")
"""These problems are too small for threads to pay, and their number would change the rounding."""


def query_words(message: Message) -> Sequence[str]:
    return [word.lower() for word in split_words(message.query)] if message.query else ()


def _terms(message: Message) -> Sequence[str]:
    """What is counted. A term with a space in it cannot be mistaken for a word."""
    pairs = [f"pair {a} {b}" for unit in message.units for a, b in pairwise(split_words(unit))]
    if message.query is None:
        return [*message.words, *pairs] if pairs else message.words
    query = query_words(message)
    sent = set(message.words)
    related = [f"{'both' if word in sent else 'query-only'} {word}" for word in query]
    shared = len(sent.intersection(query))
    tallies = [f"shared {min(shared, 5)}", f"unshared {min(len(set(query)) - shared, 8)}"]
    return [*message.words, *pairs, *(f"query {word}" for word in query), *related, *tallies]


def vectorizer(rows: Iterable[Iterable[str]]) -> CountVectorizer:
    """Counts the terms of these rows. It must have one, so it gets an empty one if need be."""
    terms = sorted(set(chain.from_iterable(rows))) or [""]
    return CountVectorizer(analyzer=iter, vocabulary=terms, lowercase=False, dtype=np.float32)


class BagOfWords:
    """Logistic regression on the counts of the message's words.

    Inside a phrase or sentence it also counts pairs of neighbours.
    With a query it also counts the query's words, which of them the message holds, and how
    many. The strength of the penalty is chosen by cross-validation inside the training data.
    """

    def fingerprint(self) -> str | None:
        """None for a subclass, which may have settings of its own."""
        return "bow" if type(self) is BagOfWords else None

    def fit(
        self,
        messages: Sequence[Message],
        predictions: Sequence[str],
        groups: ArrayLike | None = None,
    ) -> Self:
        # In an order of their own, so that the given one changes neither folds nor rounding.
        members = np.unique([0] * len(messages) if groups is None else groups, return_inverse=True)
        keys = [(each.words, each.query or "", each.units) for each in messages]
        rows = list(zip(members[1].tolist(), keys, predictions, strict=True))
        order = sorted(range(len(rows)), key=rows.__getitem__)
        folds = (np.arange(len(order)) if groups is None else members[1][order]) % INNER_FOLDS
        answers = np.array(predictions, dtype=object)[order]
        self._labels, targets = np.unique(answers, return_inverse=True)
        with _one_thread():
            features = Features(self._features([messages[i] for i in order], learning=True))
            self._weights, self.strength = _regression.fit(features, targets, folds)
        return self

    def predict(self, messages: Sequence[Message]) -> list[str]:
        with _one_thread():
            logits = Features(self._features(messages)).logits(self._weights)
        chosen = logits.argmax(axis=1) if len(self._labels) != 2 else 1 * (logits[:, 0] > 0)
        return list(self._labels[chosen])

    def _features(self, messages: Sequence[Message], learning: bool = False) -> list[Block]:
        """While ``learning``, these messages decide what the columns are."""
        terms = [_terms(each) for each in messages]
        if learning:
            self._vectorizer = vectorizer(terms)
        return [Block(self._vectorizer.transform(terms))]
