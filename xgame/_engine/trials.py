"""What a plugin's metrics and checks see of one explainer at one k."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from xgame._base.documents import Document
from xgame._base.errors import XgameError
from xgame._base.protocols import CLASSIFICATION, RANDOM, Classifier, Layperson
from xgame._base.units import WORD, K
from xgame._data.folds import TRAIN
from xgame._engine.csr import Laypeople
from xgame._engine.decisions import Decisions
from xgame._engine.messages import ExplainerScores, Messages
from xgame._engine.stored_guesses import Guesser
from xgame._explain.explainers import ExplainerConfig
from xgame._explain.outputs import ExplainerOutput
from xgame._explain.runtime import FoldExplainer, Runtime
from xgame._explain.scores import compose
from xgame._model.batch import Batch, CallContext, Explainer
from xgame._model.model import Floats
from xgame._model.shared_pass import SharedPass
from xgame._plugins.registry import registry
from xgame._results.statistics import paired, share_interval

T = TypeVar("T")

_NEUTRAL = "neutral-csr"


@dataclass(frozen=True)
class TrialContext:
    """What all trials of a run share."""

    runtime: Runtime
    decisions: Decisions
    laypeople: Laypeople | None
    """None for a run without CSR."""
    rows: Sequence[Messages]
    audit: bool
    _made: dict[Hashable, Any] = field(default_factory=dict)

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._made:
            self._made[key] = make()
        made: T = self._made[key]
        return made

    def guesses(self, row: Messages) -> dict[int, str]:
        """The layperson's, by decision. There are none in a run without CSR."""
        if self.laypeople is None:
            return {}
        whole = next(each for each in self.rows if each.key == row.key)
        return self.once((whole, "guesses"), partial(self.laypeople.guesses, whole))

    def train_laypeople(self) -> None:
        if self.laypeople is None:
            return
        with self.laypeople.training("laypeople", self.rows):
            # All words come first, so that a layperson that looks words up meets them in one go.
            for row in (self.rows[-1], *self.rows[:-1]):
                self.guesses(row)

    def random_hits(self, row: Messages) -> dict[int, float] | None:
        """For units longer than words: the hits from random ones, cut to the row's lengths."""
        if not self.laypeople or row.baseline or row.explains_gold or self.decisions.unit == WORD:
            return None
        random = next(each for each in self.rows if each.name == RANDOM)
        drawn = replace(random, k=None, only=frozenset(row.scored), as_long_as=row)
        hits = self.laypeople.hits(drawn, self.laypeople.guesses(drawn))
        return dict(zip(drawn.scored, hits.tolist(), strict=True))

    def trial(self, row: Messages) -> "Trial":
        return self.once((row, "trial"), partial(Trial, self, row))

    def batch(self, indexes: Sequence[int], hide: str = "delete") -> Batch:
        inputs, logits = [self.decisions.inputs[i] for i in indexes], self.decisions.logits[indexes]
        shared = SharedPass(self.runtime.model, inputs, logits=logits)
        return Batch(shared, CallContext(self.runtime.seed, hide=hide))


class Trial:
    """One explainer at one k.

    Lists and arrays have an item per decision that it is scored on. Their documents are in a
    seeded random order, so any first part is a fair sample. A "place" is an index into them.
    """

    def __init__(self, context: TrialContext, row: Messages) -> None:
        assert row.scores is not None
        self._context, self._row, self._indexes = context, row, row.scored
        self._scores: ExplainerScores = row.scores
        decisions, runtime = context.decisions, context.runtime
        self.name: str = row.name
        self.k: K | None = row.k
        """Below 1, a share of each document. None if it picks its own number of words."""
        self.unit: str = decisions.unit
        """With a longer one, the "words" below are whole units."""
        self.rival_k: K = row.rival_k
        """The k at which it is set against random words: its own, or its mean length."""
        self.baseline: bool = row.baseline
        self.task: str = decisions.task.kind if decisions.task else CLASSIFICATION
        self.explainer: Explainer = row.scores.config.explainer
        self.classifier: Classifier = runtime.model.source
        """Or the task."""
        self.layperson: Layperson | None = (
            context.laypeople.layperson if context.laypeople else None
        )
        """None in a run without CSR, which has no hits either."""
        self.seed: int = runtime.seed
        self.thorough: bool = context.audit
        """Whether the user asked for the audit."""
        self.used = frozenset(use for each in row.scores.outputs.values() for use in each.used)
        """What it asked for: "classifier" (more than the predicted class), and "randomness"."""
        self.documents: list[Document] = [
            decisions.layout.documents[owner] for owner in decisions.owners[self._indexes]
        ]
        self.predictions: list[str] = self._each(decisions.answers)
        self.gold: list[str | None] = self._each(decisions.gold)
        self.groups: NDArray[np.intp] = decisions.groups[self._indexes]
        """A number that duplicates, near-duplicates and documents of one group share."""

    def _each(self, values: Sequence[Any]) -> list[Any]:
        return [values[i] for i in self._indexes]

    @property
    def _laypeople(self) -> Laypeople:
        if self._context.laypeople is None:
            raise XgameError("That needs a layperson. Add csr to --metric.")
        return self._context.laypeople

    @property
    def fingerprint(self) -> str | None:
        """The model's, if it has one. Asking the model would hash its weights again."""
        return self._context.runtime.model.fingerprint

    @cached_property
    def spans(self) -> list[NDArray[np.int64]]:
        """``[words, 2]`` character offsets of the words that the model saw."""
        return [each.spans for each in self._each(self._context.decisions.inputs)]

    @cached_property
    def hideable(self) -> list[NDArray[np.bool_]]:
        """Which of those words can be hidden and picked: all but a decision's own span."""
        return [each.sizes > 0 for each in self._each(self._context.decisions.inputs)]

    @cached_property
    def scores(self) -> list[Floats]:
        """Each word's score, as the explainer gave it."""
        return [each.scores for i in self._indexes if (each := self._row.word_scores(i))]

    @cached_property
    def weights(self) -> list[Floats]:
        """Each word's score as it is ranked: its magnitude, or with ``rank=signed`` itself."""
        return self.scores if self._row.signed else [np.abs(each) for each in self.scores]

    @cached_property
    def picks(self) -> list[list[int]]:
        """The positions of the words in the message."""
        return [sorted(self._row.picks(i) or ()) for i in self._indexes]

    @cached_property
    def hits(self) -> NDArray[Any]:
        """Whether its layperson guessed right; or how nearly, if the task has ``agrees``."""
        return self._laypeople.hits(self._row, self._context.guesses(self._row))

    @cached_property
    def neutral_hits(self) -> NDArray[Any] | None:
        """Those of a layperson that only knows random words, where a plugin offers that metric."""
        offered = self.layperson is not None and _NEUTRAL in registry().names("metrics")
        return registry().find("metrics", _NEUTRAL).load()(self) if offered else None

    def hits_of(
        self, choose: Callable[[Batch, Any], Sequence[Sequence[Sequence[int]]]]
    ) -> NDArray[Any]:
        """The hits of a layperson that learnt from other messages than the explainer's.

        ``choose(batch, k)`` gives any number of picks for each decision that trains. It is called,
        and the layperson trained, once for all trials whose messages have that mean length.
        """
        context, k = self._context, self._row.rival_k
        decisions, laypeople = context.decisions, self._laypeople
        if laypeople.untrained:
            return self.hits

        def train() -> dict[int, Guesser]:
            trains = np.flatnonzero(decisions.folds == TRAIN).tolist() or range(
                len(decisions.folds)
            )
            chosen = zip(trains, choose(context.batch(list(trains)), k), strict=True)
            sent = {i: [compose(decisions.inputs[i], picks) for picks in own] for i, own in chosen}
            return {
                fold: laypeople.fit(
                    [(i, m) for i in part.tolist() for m in sent[i]], decisions.answers
                )
                for fold, part, _ in decisions.splits()
            }

        with laypeople.training("a layperson for the checks", [self._row]):
            guesses = laypeople.read(self._row, context.once((choose, k), train).__getitem__)
        return laypeople.hits(self._row, guesses)

    def rivals(self) -> list["Trial"]:
        """The other explainers with this k and these decisions."""
        return [
            self._context.trial(row)
            for row in self._context.rows
            if not row.baseline and row is not self._row and row.k in (self.k, None)
            if row.scored == self._indexes
        ]

    def interval(self, places: Sequence[int]) -> tuple[float, float]:
        """The 95% interval of the CSR on some of the decisions."""
        factor = self._laypeople.variance_factor
        return share_interval(self.hits[list(places)], self.groups[list(places)], factor)

    def lead(self, hits: ArrayLike, *, by_group: bool = False) -> tuple[float, float]:
        """The 95% interval of its CSR less the share of these other hits.

        With ``by_group``, each of the `groups` has equal weight.
        """
        factor = self._laypeople.variance_factor
        if not by_group:
            return paired(self.hits, hits, self.groups, factor).interval
        names, members, sizes = np.unique(self.groups, return_inverse=True, return_counts=True)
        own, other = (np.bincount(members, np.asarray(x, float)) / sizes for x in (self.hits, hits))
        return paired(own, other, names, factor).interval

    def sample(self, size: int) -> list[int]:
        """Places, one per group, first of those with over 20 words and twice the largest k."""
        enough = 2 * max(10, *self._context.runtime.ks) + 1
        first: dict[int, int] = {}
        for place in sorted(range(len(self.spans)), key=lambda p: -min(len(self.spans[p]), enough)):
            first.setdefault(int(self.groups[place]), place)
        return list(first.values())[:size]

    def fitted(self) -> Explainer:
        """The explainer as it explained; for one that learns, as it was fitted for one fold."""
        learner = next(iter(self._scores.learners.values()), None)
        return self.explainer if learner is None else learner.fitted[0].explainer

    def batch(self, places: Sequence[int]) -> Batch:
        """The model on some of the decisions, hiding words as the explainer does."""
        return self._context.batch([self._indexes[p] for p in places], self._scores.config.hide)

    def compute(self, computation: Explainer) -> list[Floats]:
        """What ``computation.explain(batch)`` gives for each decision: any number of values.

        It runs as an explainer does, on the workers, and with a ``fingerprint()`` from the cache.
        Equal computations, such as frozen dataclasses, run once for all trials of the run.
        """
        inputs, logits = self._context.decisions.inputs, self._context.decisions.logits
        return self._context.runtime.compute(
            computation, self._each(inputs), logits[self._indexes]
        )[0]

    def shared(self, key: Hashable, make: Callable[[], T]) -> T:
        """The result of ``make()``, made once for all trials of the run."""
        return self._context.once(key, make)

    def again(
        self,
        places: Sequence[int],
        classifier: Classifier | None = None,
        *,
        same_predictions: bool = False,
        seed: int | None = None,
        alone: bool = False,
    ) -> list[list[int]]:
        """The picks when the explainer, not refitted, explains some decisions once more.

        Another ``classifier`` must read the same tokens; make it with `shared`, and all the
        explainers share its pass. With ``same_predictions`` they are handed the original ones.
        With ``alone``, no other explainer runs on it, and nothing comes from the cache.
        """
        repeat = _Repeat(self._context, classifier, same_predictions, seed, alone)
        indexes, folds = [self._indexes[place] for place in places], self._context.decisions.folds
        picks: dict[int, list[int]] = {}
        for fold in self._scores.outputs:
            if own := tuple(i for i in indexes if fold is None or folds[i] == fold):
                learner = None if fold is None else self._scores.learners[fold]
                found = repeat.explain(self._scores.config, learner, own).at(self.k)
                for i, scores in zip(own, found, strict=True):
                    picks[i] = sorted(scores.ranked(self.k, self._row.signed)) if scores else []
        return [picks[i] for i in indexes]


@dataclass(frozen=True)
class _Repeat:
    """The arguments of `Trial.again`."""

    context: TrialContext
    classifier: Classifier | None
    same_predictions: bool
    seed: int | None
    alone: bool

    def _runtime(self) -> Runtime:
        first, model = self.context.runtime, self.context.runtime.model
        if self.classifier is not None:
            # The model keeps the classifier alive, so that its id stays its own.
            model = self.context.once(
                id(self.classifier), partial(model.with_source, self.classifier)
            )
        # Only what is sure to differ from the run's own results may come from the cache.
        differs = self.seed is not None or model.fingerprint != first.model.fingerprint
        cache = first.cache if differs and not self.alone else None
        seed = first.seed if self.seed is None else self.seed
        # Two models can have one twin, and hand it different predictions.
        variant = self.same_predictions, first.model.fingerprint
        return Runtime(model, first.ks, seed, cache and cache.apart(variant))

    def explain(
        self, config: ExplainerConfig, learner: FoldExplainer | None, indexes: tuple[int, ...]
    ) -> ExplainerOutput:
        runtime, decisions = self._runtime(), self.context.decisions
        inputs, logits = [decisions.inputs[i] for i in indexes], decisions.logits[list(indexes)]
        afresh = self.classifier is not None and not self.same_predictions
        inputs, known = (runtime.model.decided(inputs), None) if afresh else (inputs, logits)

        def run(explainers: Sequence[ExplainerConfig]) -> dict[str, ExplainerOutput]:
            if learner is not None:
                return {config.name: runtime.explain_fitted([learner], inputs, known)[0]}
            return runtime.explain([replace(e, draws=1) for e in explainers], inputs, known).outputs

        def together() -> dict[str, ExplainerOutput]:
            every = {row.name: row.config for row in self.context.rows if row.config}
            try:
                return run([each for each in every.values() if not each.learns])
            except XgameError:
                return {}  # Each then runs alone, and only the one at fault fails.

        if self.alone:
            return run([config])[config.name]
        key = indexes, id(self.classifier), self.same_predictions, self.seed
        found = {} if self.classifier is None or learner else self.context.once(key, together)
        return (found or self.context.once((key, config.name), lambda: run([config])))[config.name]
