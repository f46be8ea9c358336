"""What a plugin's checks and measures see of an explainer's row, and the calling of them."""

import json
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from xgame._base.documents import Document
from xgame._base.errors import XgameError, blaming
from xgame._base.feedback import notice, progress
from xgame._base.protocols import Classifier, Explainer, Layperson
from xgame._explain.entrants import Entrant
from xgame._explain.outputs import Output
from xgame._explain.running import Learner, Runner
from xgame._game.game import Game
from xgame._game.rows import Row
from xgame._model.batch import Batch, Turn
from xgame._model.model import Floats
from xgame._model.recording import Recording
from xgame._plugins.registry import registry
from xgame._results.statistics import paired, share_interval

T = TypeVar("T")


@dataclass(frozen=True)
class Finding:
    """The outcome of a check."""

    passed: bool | None
    """None if the check could not run."""
    text: str = ""
    """What was found, or why it could not run, in plain words."""
    figures: Mapping[str, Any] = field(default_factory=dict)
    """JSON values to record with it."""


@dataclass
class _Hearing:
    """What all trials of a run share."""

    game: Game
    rows: Sequence[Row]
    thorough: bool
    kept: dict[Hashable, Any] = field(default_factory=dict)


class Trial:
    """One explainer at one k, after the game.

    Lists and arrays have an item per document that it was scored on, in a seeded random order,
    so any first part is a fair sample. A "place" is an index into them.
    """

    def __init__(self, hearing: _Hearing, row: Row) -> None:
        assert row.entrant is not None
        self._hearing, self._game, self._row, self._entrant = (
            hearing,
            hearing.game,
            row,
            row.entrant,
        )
        self._indexes: list[int] = [i for i in self._game.order.tolist() if i in row.guesses]
        self.name: str = row.name
        self.k: int | None = row.k
        """None if it picks its own number of words."""
        self.explainer: Explainer = row.entrant.explainer
        self.classifier: Classifier = self._game.work.model.classifier
        self.layperson: Layperson = self._game.layperson
        self.seed: int = self._game.work.seed
        self.thorough: bool = hearing.thorough
        """Whether the user asked for the audit."""
        self.used: frozenset[str] = frozenset(row.used)
        """What it asked for: "classifier" (more than the predicted class), and "randomness"."""
        self.documents: list[Document] = self._each(self._game.layout.documents)
        self.predictions: list[str] = self._each(self._game.predictions)
        self.gold: list[str | None] = self._each(self._game.gold)
        self.groups: NDArray[np.intp] = self._game.groups[self._indexes]
        """A number that duplicates, near-duplicates and documents of one group share."""
        self.hits: NDArray[np.bool_] = self._game.hits(row, self._indexes)
        """Whether its layperson guessed right."""
        self.neutral_hits = self._game.hits(row, self._indexes, True) if row.neutral else None

    def _each(self, values: Any, places: Sequence[int] | None = None) -> list[Any]:
        indexes = self._indexes if places is None else [self._indexes[p] for p in places]
        return [values[i] for i in indexes]

    @property
    def fingerprint(self) -> str | None:
        """The classifier's, if it has one. Asking the classifier would hash its weights again."""
        return self._game.work.model.fingerprint()

    @cached_property
    def spans(self) -> list[NDArray[np.int64]]:
        """``[words, 2]`` character offsets of the words that the model saw."""
        return [each.spans for each in self._each(self._game.inputs)]

    @cached_property
    def weights(self) -> list[Floats]:
        """Each word's score as it is ranked: its magnitude, or with ``rank=signed`` itself."""
        scores = [each.scores for each in self._each(self._row.scores)]
        return scores if self._row.signed else [np.abs(each) for each in scores]

    @cached_property
    def picks(self) -> list[list[int]]:
        """The positions of the words in the message."""
        return [self._row.picks(i) for i in self._indexes]

    def rivals(self) -> list["Trial"]:
        """The other explainers with this k and these documents."""
        return [
            self.shared(id(row), partial(Trial, self._hearing, row))
            for row in self._hearing.rows
            if not row.baseline and row is not self._row and row.k in (self.k, None)
            if row.guesses.keys() == self._row.guesses.keys()
        ]

    def interval(self, places: Sequence[int]) -> tuple[float, float]:
        """The 95% interval of the CSR on some of the documents."""
        groups = self._each(self._game.groups, places)
        return share_interval(self.hits[list(places)], groups, self._game.noise)

    def lead(self, hits: ArrayLike, *, by_group: bool = False) -> tuple[float, float]:
        """The 95% interval of its CSR less the share of these other hits.

        With ``by_group``, each of the `groups` has equal weight.
        """
        if not by_group:
            return paired(self.hits, hits, self.groups, self._game.noise).interval
        names, members, sizes = np.unique(self.groups, return_inverse=True, return_counts=True)
        own, other = (np.bincount(members, np.asarray(x, float)) / sizes for x in (self.hits, hits))
        return paired(own, other, names, self._game.noise).interval

    def sample(self, size: int) -> list[int]:
        """Places, one per group, first of those with over 20 words and twice the largest k."""
        enough = 2 * max(10, *self._game.work.ks) + 1
        first: dict[int, int] = {}
        for place in sorted(range(len(self.spans)), key=lambda p: -min(len(self.spans[p]), enough)):
            first.setdefault(int(self.groups[place]), place)
        return list(first.values())[:size]

    def fitted(self) -> Explainer:
        """The explainer as it explained; for one that learns, as it was fitted for one fold."""
        learner = next(iter(self._row.learners.values()), None)
        return self.explainer if learner is None else learner.fitted[0].explainer

    def batch(self, places: Sequence[int]) -> Batch:
        """The classifier on some of the documents, hiding words as the explainer does."""
        logits = np.array(self._each(self._game.outcome.logits, places))
        inputs = self._each(self._game.inputs, places)
        turn = Turn(self.seed, hide=self._entrant.hide)
        return Batch(Recording(self._game.work.model, inputs, logits=logits), turn)

    def shared(self, key: Hashable, make: Callable[[], T]) -> T:
        """The result of ``make()``, made once for all trials of the run."""
        if key not in self._hearing.kept:
            self._hearing.kept[key] = make()
        made: T = self._hearing.kept[key]
        return made

    def again(
        self,
        places: Sequence[int],
        classifier: Classifier | None = None,
        *,
        same_predictions: bool = False,
        seed: int | None = None,
        alone: bool = False,
    ) -> list[list[int]]:
        """The picks when the explainer, not refitted, explains some documents once more.

        Another ``classifier`` must read the same tokens; make it with `shared`, and all the
        explainers share its pass. With ``same_predictions`` they are handed the original ones.
        With ``alone``, no other explainer runs on it, and nothing comes from the cache.
        """
        picks: dict[int, list[int]] = {}
        indexes = [self._indexes[place] for place in places]
        learners: Mapping[Any, Learner | None] = self._row.learners or {None: None}
        for fold, learner in learners.items():
            own = tuple(i for i in indexes if fold is None or self._game.folds[i] == fold)
            output = self._explain(learner, own, (classifier, same_predictions, seed, alone))
            for i, scored in zip(own, output.at(self.k) if own else (), strict=True):
                picks[i] = [] if scored is None else scored.picks(self.k, self._row.signed)
        return [picks[i] for i in indexes]

    def _explain(
        self, learner: Learner | None, indexes: tuple[int, ...], how: tuple[Any, ...]
    ) -> Output:
        classifier, same_predictions, seed, alone = how
        game, work = self._game, self._game.work
        inputs = [game.inputs[i] for i in indexes]
        logits = (
            game.outcome.logits[list(indexes)] if same_predictions or classifier is None else None
        )
        if classifier is not None:
            # The model keeps the classifier alive, so that its id stays its own.
            other = self.shared(id(classifier), partial(work.model.with_classifier, classifier))
            work = replace(work, model=other)
            inputs = inputs if same_predictions else other.decided(inputs)
        work = replace(work, seed=work.seed if seed is None else seed)
        # Only what is sure to differ from the game's own results may come from the cache.
        differs = seed is not None or work.model.fingerprint() != game.work.model.fingerprint()
        memory = None if alone else game.runner.memory
        runner = Runner(memory.variant(same_predictions) if memory and differs else None)

        def run(entrants: Sequence[Entrant]) -> dict[str, Output]:
            if learner is not None:
                return {self.name: runner.taught(work, learner, inputs, logits)}
            singles = [replace(each, draws=1) for each in entrants]
            return runner.over(replace(work, entrants=singles), inputs, logits).outputs

        def together() -> dict[str, Output]:
            try:
                return run([each for each in work.entrants if not each.learns])
            except XgameError:
                return {}  # Each then runs alone, and only the one at fault fails.

        if not indexes:
            return Output()
        if alone:
            return run([self._entrant])[self.name]
        key = (indexes, id(classifier), same_predictions, seed)
        found = {} if classifier is None or learner else self.shared(key, together)
        return (found or self.shared((key, self.name), lambda: run([self._entrant])))[self.name]


def examine(game: Game, rows: Sequence[Row], thorough: bool) -> None:
    """Record every check on each explainer's row and, if thorough, every measure."""
    hearing = _Hearing(game, rows, thorough)
    played = [row for row in rows if row.entrant and row.k != 0 and (thorough or not row.baseline)]
    with progress("Checking", len(played)) as advance:
        for row in played:
            trial = Trial(hearing, row)
            for name in () if row.baseline else registry().names("checks"):
                _check(name, trial, row)
            for name in registry().names("measures") if thorough else ():
                _measure(name, trial, row)
            advance(1)


def _check(name: str, trial: Trial, row: Row) -> None:
    try:
        with blaming(f"The check {name}"):
            found = registry().find("checks", name).load()(trial)
            finding = found if isinstance(found, Finding) else Finding(found)
            row.findings[name] = _as_json({**finding.figures, "text": finding.text})
    except XgameError as error:  # The game's results are worth keeping.
        finding = Finding(None)
        row.findings[name] = {"text": str(error)}
        notice(f"The check {name} could not run on {row.name}. {error}")
    passed = finding.passed
    row.checks[name] = "not-run" if passed is None else "passed" if passed else "failed"


def _measure(name: str, trial: Trial, row: Row) -> None:
    try:
        with blaming(f"The measure {name}"):
            if figures := registry().find("measures", name).load()(trial):
                row.audit[name] = _as_json(figures)
    except XgameError as error:
        notice(f"The measure {name} could not be taken of {row.name}. {error}")


def _as_json(figures: Mapping[str, Any]) -> dict[str, Any]:
    """Plain values. NaN and infinity are refused."""
    return dict(json.loads(json.dumps(figures, allow_nan=False, default=lambda x: x.tolist())))
