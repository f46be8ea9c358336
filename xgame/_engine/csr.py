"""The Communication Success Rate: train a layperson on some messages, and let it guess the rest."""

import copy
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from xgame._base.abilities import LaypersonAbilities
from xgame._base.errors import TooFew, XgameError, blaming
from xgame._base.feedback import progress, remark
from xgame._base.forecast import Forecast
from xgame._base.protocols import Layperson, Message
from xgame._engine.decisions import Decisions
from xgame._engine.messages import Messages
from xgame._engine.stored_guesses import Guesser
from xgame._explain.scores import compose
from xgame._model.model import Floats

_UNBIASING = 100
_FASTER = "For less, use --limit or --metric fidelity."

Examples = Sequence[tuple[int, Message]]
"""Messages to learn from, each with its decision's index."""


class Laypeople:
    """Trains a fresh copy of the layperson for each fold of each row."""

    def __init__(
        self, layperson: Layperson, decisions: Decisions, seed: int, forecasts: bool = False
    ) -> None:
        decisions.check_answers()
        self.layperson, self._decisions, self._seed = layperson, decisions, seed
        abilities = LaypersonAbilities.of(layperson)
        self.untrained = abilities.untrained
        self.ordered = abilities.ordered and decisions.task is not None
        self.variance_factor = 1.0 if self.untrained else decisions.layout.noise
        self._forecasts = forecasts
        self._advance: Callable[[Messages, float], None] | None = None

    @contextmanager
    def training(self, whom: str, rows: Sequence[Messages]) -> Iterator[None]:
        """A progress bar and a forecast for these rows, whose time grows with their words."""
        sizes = {row.key: 1 + row.mean_words * row.draws for row in rows}
        forecast = Forecast(sum(sizes.values()), warming_up=True)  # It may look its words up.

        def advance(row: Messages, share: float) -> None:
            bar(size := sizes[row.key] * share)
            if self._forecasts and (rest := forecast.after(size)):
                remark(f"Training {whom} will take about {rest} more. {_FASTER}")

        with progress(f"Training {whom}", sum(sizes.values())) as bar:
            self._advance = advance
            try:
                yield
            finally:
                self._advance = None

    def guesses(self, row: Messages) -> dict[int, str]:
        """By decision: the guess of a layperson that learnt from the row's other messages."""
        learns = row.config is not None and row.config.learns
        draws = range(row.draws)
        message = cache(lambda i, fold, draw: row.message(i, fold, draw, self.ordered))
        training = {fold: train.tolist() for fold, train, _ in self._decisions.splits()}

        def fitted(fold: int) -> Guesser:
            sent = ((i, message(i, fold * learns, d)) for d in draws for i in training[fold])
            if not (examples := [(i, each) for i, each in sent if each is not None]):
                raise TooFew(
                    f"The explainer {row.name} applies to none of the training documents, so no "
                    "layperson can learn from it. Pass the one file that it applies to as --data."
                )
            return self.fit(examples, row.answers)

        return self.read(row, fitted)

    def read(self, row: Messages, layperson_for: Callable[[int], Guesser]) -> dict[int, str]:
        """By decision: the guess from the row's message, by the layperson of its fold."""
        guesses: dict[int, str] = {}
        folds, labels = self._decisions.folds, self._decisions.labels
        for fold in np.unique(folds[row.scored]).tolist():
            layperson, test = layperson_for(fold), [i for i in row.scored if folds[i] == fold]
            messages = [each for i in test if (each := row.message(i, ordered=self.ordered))]
            with blaming("The layperson"):
                found = layperson.predict(messages)
            if len(found) != len(test) or not set(found) <= set(labels or found):
                raise XgameError(
                    f"The layperson gave {len(found)} answers, such as {found[:3]}, to "
                    f"{len(test)} messages. It must give one of the classifier's labels for each."
                )
            guesses.update(zip(test, found, strict=True))
            if self._advance:
                self._advance(row, len(test) / len(row.scored))
        return guesses

    def hits(self, row: Messages, guesses: dict[int, str]) -> Floats:
        """Whether, or how far, each guess agrees, in the order of ``row.scored``."""
        task, answers = self._decisions.task, row.answers
        agrees = (task and task.agrees) or (lambda guess, answer: guess == answer)
        return np.array([agrees(guesses[i], str(answers[i])) for i in row.scored])

    def fit(self, examples: Examples, answers: Sequence[str | None]) -> Guesser:
        if self.untrained:
            return self._unbiased
        indexes = [i for i, _ in examples]
        messages, targets = [each for _, each in examples], [str(answers[i]) for i in indexes]
        return self._fit(messages, targets, self._decisions.groups[indexes])

    def _fit(self, messages: list[Message], targets: list[str], groups: ArrayLike) -> Guesser:
        # The answers of scored decisions stay out of the labels, unless the model lists them.
        labels = self._decisions.labels or sorted(set(targets or map(str, self._decisions.answers)))
        settings = targets, np.asarray(groups).tolist(), self._seed, labels
        train = partial(trained, self.layperson, messages, *settings)
        with blaming("The layperson"):
            return Guesser(self.layperson, train, messages, *settings)

    @cached_property
    def _unbiased(self) -> Guesser:
        """An untrained layperson, after it has measured its bias on five random words of some."""
        some = [self._decisions.inputs[i] for i in self._decisions.order[:_UNBIASING]]
        generator = np.random.default_rng(self._seed)
        messages = [compose(e, generator.permutation(len(e.spans))[:5].tolist()) for e in some]
        return self._fit(messages, [], range(len(some)))


def trained(
    layperson: Layperson,
    messages: Sequence[Message],
    targets: Sequence[str],
    groups: ArrayLike,
    seed: int,
    labels: Sequence[str],
) -> Layperson:
    """A fitted copy of the layperson, so that nothing carries over to the next fold."""
    fresh = copy.deepcopy(layperson)
    offered = {"groups": np.asarray(groups), "seed": seed, "labels": list(labels)}
    taken = inspect.signature(fresh.fit).parameters
    fitted = fresh.fit(messages, targets, **{key: offered[key] for key in offered if key in taken})
    return fresh if fitted is None else fitted
