"""From an explainer's word scores to its messages at one k: one row of the table."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from xgame._base.errors import TooFew, XgameError
from xgame._base.protocols import ALL_WORDS, NO_WORDS, WORD_LIST, Message
from xgame._base.units import WORD, K, count_of
from xgame._data.folds import TRAIN
from xgame._engine.decisions import Decisions
from xgame._explain.explainers import ExplainerConfig, parse_explainer
from xgame._explain.outputs import Cost, ExplainerOutput
from xgame._explain.runtime import FoldExplainer, Runtime
from xgame._explain.scores import WordScores, compose
from xgame._plugins.registry import registry
from xgame._results.comparing import rival_k

RowKey = tuple[str, K | None]
"""The name and the k of a row."""


@dataclass(frozen=True, eq=False)
class ExplainerScores:
    """One explainer's word scores."""

    config: ExplainerConfig
    decisions: Decisions
    runtime: Runtime
    outputs: Mapping[int | None, ExplainerOutput]
    """By fold for an explainer that learns, and else under None."""
    learners: Mapping[int, FoldExplainer]
    explained: frozenset[int]
    """The decisions that it was asked about."""
    lazy: bool = False

    @classmethod
    def of(
        cls, config: ExplainerConfig, decisions: Decisions, runtime: Runtime, lazy: bool = False
    ) -> Self:
        """An explainer that learns is fitted for each fold, and then explains all decisions.

        With ``lazy``, nothing is explained until `with_more` asks for it.
        """
        inputs, logits = decisions.inputs, decisions.logits
        learners = {
            fold: FoldExplainer(
                runtime, replace(config, fold=fold), [inputs[i] for i in train], logits[train]
            )
            for fold, train, _ in (decisions.splits() if config.learns else ())
        }
        folds: list[int | None] = [*learners] or [None]
        if lazy:
            return cls(
                config,
                decisions,
                runtime,
                {f: ExplainerOutput() for f in folds},
                learners,
                frozenset(),
                True,
            )
        found = (
            runtime.explain_fitted([*learners.values()], inputs, logits)
            if learners
            else [decisions.explained.outputs[config.name]]
        )
        outputs = dict(zip(folds, found, strict=True))
        return cls(config, decisions, runtime, outputs, learners, frozenset(range(len(inputs))))

    @staticmethod
    def with_more(
        every: "Sequence[ExplainerScores]", indexes: Sequence[int], but: Collection[str] = ()
    ) -> "list[ExplainerScores]":
        """The scores, after all explainers ``but`` some have explained these decisions too."""
        going = [each for each in every if each.config.name not in but]
        decisions, runtime = going[0].decisions, going[0].runtime
        new = [i for i in indexes if i not in going[0].explained]
        inputs, count = decisions.inputs, len(decisions.inputs)
        fixed = [each.config for each in going if not each.learners]
        found = runtime.explain(fixed, [inputs[i] for i in new], decisions.logits[new]).outputs
        for each in going:
            for fold, output in each.outputs.items():
                if fold is None:
                    output.merge(found[each.config.name], new, count)
                elif own := [i for i in new if decisions.folds[i] == fold]:
                    some = [inputs[i] for i in own], decisions.logits[own]
                    output.merge(
                        runtime.explain_fitted([each.learners[fold]], *some)[0], own, count
                    )
        return [replace(e, explained=e.explained | {*new}) if e in going else e for e in every]

    @property
    def first(self) -> ExplainerOutput:
        """The output whose cost and measures stand for the explainer."""
        return next(each for each in self.outputs.values() if each.scores)

    @property
    def cost(self) -> Cost:
        """Beyond the predictions. Where each fold explains all decisions, one stands for all."""
        return (
            sum((each.cost for each in self.outputs.values()), Cost())
            if self.lazy
            else self.first.cost
        )

    def selects(self) -> bool:
        """Whether it makes its own selections, of its own length."""
        if self.config.abilities.depends_on_k:
            return False
        found = (each for each in self.first.at(None) if each and each.scores.size)
        if len(kinds := {each.selection is not None for each in found}) > 1:
            raise XgameError(
                f"The explainer {self.config.name} returned scores for some documents and a "
                "Selection for others. It must keep to one of the two."
            )
        return kinds == {True}


@dataclass(frozen=True, eq=False)
class Messages:
    """An explainer or a baseline at one k. Its methods take the index of a decision.

    Without a ``fold``, they give what the explainer sent when that decision was scored.
    """

    name: str
    k: K | None
    """None if it picks its own number of words."""
    decisions: Decisions
    scores: ExplainerScores | None
    """None for no words and for all words."""
    baseline: bool = False
    only: frozenset[int] | None = None
    """If given, it is scored on no other decisions."""
    as_long_as: "Messages | None" = None
    """If given, its messages have as many words as that row's, however many units that takes."""

    @classmethod
    def at_each_k(
        cls, scores: ExplainerScores, ks: Sequence[K], baseline: bool = False
    ) -> list[Self]:
        """A row per k, or one in all for an explainer that picks its own number of words."""
        lengths: Sequence[K | None] = [None] if scores.selects() else ks
        rows = [cls(scores.config.name, k, scores.decisions, scores, baseline) for k in lengths]
        if not rows[0].scored:
            raise TooFew(
                f"The explainer {rows[0].name} applies to none of the scored documents"
                f"{' that have a gold label' if rows[0].explains_gold else ''}. Leave it out, or "
                "score more documents."
            )
        return rows

    @classmethod
    def fixed(cls, name: str, k: int | None, decisions: Decisions) -> Self:
        """The baseline whose messages are empty (k = 0) or hold all words (k = None)."""
        return cls(name, k, decisions, None, baseline=True)

    @property
    def config(self) -> ExplainerConfig | None:
        return self.scores.config if self.scores else None

    @property
    def draws(self) -> int:
        return self.config.draws if self.config else 1

    @cached_property
    def explains_gold(self) -> bool:
        return self.config is not None and self.config.abilities.explains_gold

    @cached_property
    def signed(self) -> bool:
        return self.config is not None and self.config.rank == "signed"

    @property
    def answers(self) -> Sequence[str | None]:
        """What its layperson learns and has to guess."""
        return self.decisions.gold if self.explains_gold else self.decisions.answers

    def word_scores(self, index: int, fold: int | None = None, draw: int = 0) -> WordScores | None:
        """None where it does not apply."""
        if self.scores is None:
            return WordScores(np.sign(self.decisions.inputs[index].sizes, dtype=float))
        if index not in self.scores.explained or (
            self.explains_gold and self.answers[index] is None
        ):
            return None
        if fold is None:
            fold = max(0, int(self.decisions.folds[index]))
        output = self.scores.outputs[fold if self.scores.learners else None]
        return output.at(self.k, draw)[index]

    def picks(self, index: int, fold: int | None = None, draw: int = 0) -> list[int] | None:
        """The positions of the words that it sends, the strongest first."""
        scores = self.word_scores(index, fold, draw)
        return scores.ranked(self.k, self.signed) if scores else None

    def message(
        self, index: int, fold: int | None = None, draw: int = 0, ordered: bool = False
    ) -> Message | None:
        picks, source, most = self.picks(index, fold, draw), self.decisions.inputs[index], None
        if self.as_long_as:
            picks = None if (other := self.as_long_as.picks(index)) is None else picks
            most = int(source.sizes[other or []].sum())
        return None if picks is None else compose(source, picks, ordered, most)

    @cached_property
    def scored(self) -> list[int]:
        """The scored decisions that it applies to, in a seeded random order."""
        order = self.decisions.order[self.decisions.folds[self.decisions.order] != TRAIN]
        asked = (i for i in order.tolist() if self.only is None or i in self.only)
        return [i for i in asked if self.word_scores(i) is not None]

    @property
    def key(self) -> RowKey:
        return self.name, self.k

    @property
    def complete(self) -> bool:
        """Whether it applies to all the scored decisions that it was asked about."""
        asked = self.scores.explained if self.scores else ()
        return len(self.scored) == sum(self.decisions.folds[i] != TRAIN for i in asked)

    @cached_property
    def lengths(self) -> list[int]:
        """The number of units in each scored message."""
        return [len(self.picks(i) or ()) for i in self.scored]

    @property
    def mean_units(self) -> float:
        return float(np.mean(self.lengths))

    @cached_property
    def mean_words(self) -> float:
        if self.decisions.unit == WORD:
            return self.mean_units
        inputs = self.decisions.inputs
        return float(np.mean([inputs[i].sizes[self.picks(i) or []].sum() for i in self.scored]))

    @property
    def rival_k(self) -> K:
        """The k at which it is set against random."""
        return rival_k(self.k, self.mean_units)

    @property
    def within_k(self) -> bool:
        """Whether no message holds more than k units."""
        limits = (count_of(self.k or 0, len(self.decisions.inputs[i].spans)) for i in self.scored)
        return all(length <= most for length, most in zip(self.lengths, limits, strict=True))


def rows_of(scores: Sequence[ExplainerScores], with_csr: bool = False) -> list[Messages]:
    """The rows of these explainers, of which random is the last; and the other baselines."""
    *explainers, random = scores
    decisions, runtime = random.decisions, random.runtime
    rows = [row for each in explainers for row in Messages.at_each_k(each, runtime.ks)]
    lengths = sorted({*runtime.ks, *(row.rival_k for row in rows if not row.explains_gold)})
    drawn = Messages.at_each_k(random, lengths, baseline=True)
    if random.lazy:  # The word list would need documents to learn from.
        return rows + drawn
    offered = set(registry().names("explainers")) - {row.name for row in rows}
    if decisions.task is None and WORD_LIST in offered:
        # The word list is quicker to count again than to look up.
        uncached = replace(runtime, cache=None)
        listed = ExplainerScores.of(parse_explainer(WORD_LIST), decisions, uncached)
        drawn += Messages.at_each_k(listed, runtime.ks, baseline=True)
    none, every = Messages.fixed(NO_WORDS, 0, decisions), Messages.fixed(ALL_WORDS, None, decisions)
    return [*rows, none, *drawn, every] if with_csr else rows + drawn
