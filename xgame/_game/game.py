"""The game itself: send messages, train a layperson on some, and let it guess the rest."""

import copy
import inspect
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from xgame._base.documents import content_hash
from xgame._base.errors import TooFew, XgameError, blaming
from xgame._base.feedback import notice
from xgame._base.protocols import Layperson, Message
from xgame._data.folds import TRAIN, Indexes, Layout, refuse_one_class
from xgame._explain.entrants import Entrant
from xgame._explain.messages import compose
from xgame._explain.outputs import Outcome, Output
from xgame._explain.running import Learner, Runner
from xgame._explain.work import Work
from xgame._game.rows import Row
from xgame._model.inputs import Input, predicted

_UNBIASING = 100

Lessons = list[tuple[int, Message]]
"""Messages to learn from, each with its document's index."""
Sent = list[dict[int, Message]]
"""For each draw, the messages by document index."""


class Game:
    """One classifier's predictions on some documents, on which rows are played."""

    def __init__(
        self,
        work: Work,
        layout: Layout,
        inputs: Sequence[Input],
        outcome: Outcome,
        gold: Sequence[str | None],
        layperson: Layperson,
        runner: Runner,
    ) -> None:
        self.work, self.layout, self.gold = work, layout, gold
        self.inputs, self.outcome, self.layperson, self.runner = inputs, outcome, layperson, runner
        model = work.model
        classes = predicted(inputs, outcome.logits)
        self.predictions = [model.labels[index] for index in classes]
        refuse_one_class(model.name, self.predictions[: layout.scored], "scored")
        refuse_one_class(model.name, self.predictions[layout.scored :], "training")
        best = np.sort(self.outcome.logits[: layout.scored], axis=1)[:, -2:]
        if inputs[0].decision is None and (ties := int((best[:, 0] == best[:, 1]).sum())):
            notice(
                f"On {ties:,} scored documents the classifier's likeliest classes tie exactly. "
                "The first of them counts as its prediction."
            )
        self.untrained = bool(getattr(layperson, "untrained", False))
        self.noise = 1.0 if self.untrained else layout.noise
        self.groups, self.folds = layout.groups, layout.folds(classes)
        # Training follows this order, so the order of the file changes nothing.
        hashes = [content_hash(document, work.seed) for document in layout.documents]
        self.order = np.argsort(np.array(hashes, dtype=np.uint64), kind="stable")

    def rounds(self) -> Iterator[tuple[Indexes, Indexes]]:
        """For each fold: the documents to train on, and the documents to score."""
        folds = self.folds[self.order]
        for fold in np.unique(folds[folds != TRAIN]):
            yield self.order[folds != fold], self.order[folds == fold]

    def answers(self, row: Row) -> Sequence[str | None]:
        """What the row's layperson learns and has to guess."""
        return self.gold if row.explains_gold else self.predictions

    def hits(self, row: Row, indexes: Sequence[int], neutral: bool = False) -> NDArray[np.bool_]:
        """Whether the row's layperson, or the neutral one, guessed each of these documents."""
        answers, guesses = self.answers(row), row.neutral if neutral else row.guesses
        return np.array([guesses[i] == answers[i] for i in indexes], dtype=bool)

    def play_fixed(self, name: str, k: int | None) -> Row:
        """The row in which every message is empty (k = 0) or holds all words (k = None)."""
        row = Row(name, k, cost=self.outcome.cost, baseline=True)
        messages = [compose(each, range(len(each.spans))[:k]) for each in self.inputs]
        row.messages = dict(enumerate(messages))
        for train, test in self.rounds():
            self._guess(row, [(i, messages[i]) for i in train.tolist()], test.tolist())
        return row

    def play(self, entrant: Entrant, ks: Sequence[int], baseline: bool = False) -> list[Row]:
        """An explainer's rows: one per k, or one in all if it picks its own number of words."""
        rows: list[Row] = []
        sent: list[Sent] = []
        learners: dict[int, Learner] = {}
        for train, test in self.rounds():
            if entrant.learns:
                lessons = [self.inputs[i] for i in train], self.outcome.logits[train]
                learner = learners[int(self.folds[test[0]])] = Learner(self.work, entrant, *lessons)
                # The word list is quicker to count again than to look up.
                runner = Runner() if baseline else self.runner
                output = runner.taught(self.work, learner, self.inputs, self.outcome.logits)
            else:
                output = self.outcome.outputs[entrant.name]
            own_k = not entrant.depends_on_k and _selects(entrant, output)
            cost = self.outcome.cost + output.cost
            rows = rows or [
                Row(
                    entrant.name,
                    k,
                    entrant,
                    cost,
                    output.measures,
                    baseline=baseline,
                    learners=learners,
                )
                for k in ([None] if own_k else ks)
            ]
            if entrant.learns or not sent:
                sent = [self._messages(row, entrant, output) for row in rows]
            for row, messages in zip(rows, sent, strict=True):
                row.used |= output.used
                self._round(row, messages, output, train.tolist(), test.tolist())
        if not rows[0].guesses:
            raise TooFew(
                f"The explainer {entrant.name} applies to none of the scored documents"
                f"{' that have a gold label' if entrant.explains_gold else ''}. Leave it out, or "
                "raise --limit."
            )
        return rows

    def _messages(self, row: Row, entrant: Entrant, output: Output) -> Sent:
        answers = self.answers(row)
        return [
            {
                i: compose(self.inputs[i], scored.picks(row.k, row.signed))
                for i, scored in enumerate(output.at(row.k, draw))
                if scored is not None and answers[i] is not None
            }
            for draw in range(entrant.draws)
        ]

    def _round(
        self, row: Row, sent: Sent, output: Output, train: list[int], test: list[int]
    ) -> None:
        # A document keeps the message of the round that scores it, if any round does.
        kept = [i for i in train if self.folds[i] == TRAIN] + test
        row.messages |= {i: sent[0][i] for i in kept if i in sent[0]}
        row.scores |= {i: s for i in kept if i in sent[0] and (s := output.at(row.k)[i])}
        lessons = [(i, draw[i]) for draw in sent for i in train if i in draw]
        self._guess(row, lessons, [i for i in test if i in sent[0]])

    def _guess(self, row: Row, lessons: Lessons, test: list[int]) -> None:
        """Train a fresh layperson on the lessons, and record its guesses for the test."""
        if test and not lessons:
            raise TooFew(
                f"The explainer {row.name} applies to none of the training documents, so no "
                "layperson can learn from it. Pass the one file that it applies to as --data."
            )
        if test:
            row.guesses |= self.ask(self.teach(lessons, self.answers(row)), row, test)

    def teach(self, lessons: Lessons, answers: Sequence[str | None]) -> Layperson:
        if self.untrained:
            return self._reader
        indexes = [i for i, _ in lessons]
        messages, targets = [each for _, each in lessons], [str(answers[i]) for i in indexes]
        with blaming("The layperson"):
            return self._fitted(messages, targets, self.groups[indexes])

    def _fitted(
        self, messages: Sequence[Message], targets: Sequence[str], groups: ArrayLike
    ) -> Layperson:
        return trained(
            self.layperson, messages, targets, groups, self.work.seed, self.work.model.labels
        )

    @cached_property
    def _reader(self) -> Layperson:
        """An untrained layperson, after it has measured its bias on five random words of some."""
        some = [self.inputs[i] for i in self.order[:_UNBIASING]]
        generator = np.random.default_rng(self.work.seed)
        messages = [
            compose(each, generator.permutation(len(each.spans))[:5].tolist()) for each in some
        ]
        with blaming("The layperson"):
            return self._fitted(messages, [], range(len(some)))

    def ask(self, layperson: Layperson, row: Row, test: list[int]) -> dict[int, str]:
        """A layperson's guesses from the row's messages for these documents."""
        with blaming("The layperson"):
            guesses = [str(guess) for guess in layperson.predict([row.messages[i] for i in test])]
        if len(guesses) != len(test) or not set(guesses) <= set(self.work.model.labels):
            raise XgameError(
                f"The layperson gave {len(guesses)} answers, such as {guesses[:3]}, to "
                f"{len(test)} messages. It must give one of the classifier's labels for each."
            )
        return dict(zip(test, guesses, strict=True))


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


def _selects(entrant: Entrant, output: Output) -> bool:
    """Whether the explainer makes its own selections."""
    kinds = {
        scored.selection is not None for scored in output.at(None) if scored and scored.scores.size
    }
    if len(kinds) > 1:
        raise XgameError(
            f"The explainer {entrant.name} returned scores for some documents and a Selection "
            "for others. It must keep to one of the two."
        )
    return kinds == {True}
