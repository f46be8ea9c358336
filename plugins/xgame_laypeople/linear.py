"""The paper's linear layperson, fitted as L2 logistic regression."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from threadpoolctl import ThreadpoolController

from xgame import Message, split_words

STRENGTHS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
"""The values of scikit-learn's C to try, from the strongest penalty to the weakest."""
INNER_FOLDS = 3

_THREADS = ThreadpoolController()


def query_words(message: Message) -> list[str]:
    return [word.lower() for word in split_words(message.query or "")]


def _terms(message: Message) -> list[str]:
    """What is counted. A term with a space in it cannot be mistaken for a word."""
    if message.query is None:
        return ["", *message.words]
    query = query_words(message)
    sent = set(message.words)
    related = [f"{'both' if word in sent else 'query-only'} {word}" for word in query]
    shared = len(sent.intersection(query))
    tallies = [f"shared {min(shared, 5)}", f"unshared {min(len(set(query)) - shared, 8)}"]
    return ["", *message.words, *(f"query {word}" for word in query), *related, *tallies]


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
        targets = np.array(predictions, dtype=object)
        self._counter = CountVectorizer(analyzer=_terms, dtype=np.float64).fit(messages)
        self._learn(messages)
        members = np.unique(range(len(targets)) if groups is None else groups, return_inverse=True)
        # These problems are too small for threads to pay.
        with _THREADS.limit(limits=1), warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            self._model = _fit(self._features(messages), targets, members[1] % INNER_FOLDS)
        self._only = predictions[0]
        return self

    def predict(self, messages: Sequence[Message]) -> list[str]:
        if self._model is None:
            return [self._only] * len(messages)
        return list(self._model.predict(self._features(messages)))

    def _learn(self, messages: Sequence[Message]) -> None:
        """A subclass's chance to fit its own features."""

    def _features(self, messages: Sequence[Message]) -> sparse.csr_matrix:
        return self._counter.transform(messages)


def _fit(features: Any, targets: NDArray[Any], folds: NDArray[np.intp]) -> Any:
    """The model with the least held-out log loss, or None if there is only one class."""
    if len(set(targets)) == 1:
        return None
    trials = [
        (LogisticRegression(warm_start=True, max_iter=300, tol=1e-3), folds != fold)
        for fold in range(INNER_FOLDS)
        if len(set(targets[folds != fold])) > 1 and (folds == fold).any()
    ]
    best, least = 1.0, np.inf
    for strength in STRENGTHS if trials else ():
        loss = sum(_held_out_losses(trials, strength, features, targets))
        if loss >= least:
            break
        best, least = strength, loss
    return LogisticRegression(C=best, max_iter=1000).fit(features, targets)


def _held_out_losses(
    trials: Sequence[tuple[Any, NDArray[np.bool_]]],
    strength: float,
    features: Any,
    targets: NDArray[Any],
) -> Iterable[float]:
    for model, train in trials:
        model.set_params(C=strength).fit(features[train], targets[train])
        right = model.classes_ == targets[~train, None]
        chances = (model.predict_proba(features[~train]) * right).sum(axis=1)
        yield -np.log(np.maximum(chances, 1e-12)).sum()
