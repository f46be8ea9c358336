"""Which phrases are tested, and which are the most suspect."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from xgame_shortcuts._candidates import support
from xgame_shortcuts._corpus import Indexes, Record
from xgame_shortcuts._experiments import Tested
from xgame_shortcuts._model import Model
from xgame_shortcuts._screening import Cue

_LEVEL = 0.02
"""It is not corrected for the number of phrases, since a legitimate cue lowers the error rate."""
_FEWEST_ERRORS = 3


@dataclass(frozen=True)
class Errors:
    """How often a decision for the cue's class is wrong, with the phrase and without it."""

    wrong: int
    decisions: int
    wrong_elsewhere: int
    decisions_elsewhere: int

    @classmethod
    def of(cls, model: Model, cue: Cue, gold: Indexes) -> "Errors":
        def counts(documents: list[int]) -> tuple[int, int]:
            own = (i for i in documents if model.decisions[i] == cue.label and gold[i] >= 0)
            labels = gold[model.corpus.independent(own)]
            return int((labels != cue.label).sum()), len(labels)

        return cls(
            *counts(model.documents_with(cue.phrase)), *counts(model.documents_without(cue.phrase))
        )

    @property
    def p(self) -> float:
        """The p-value of Fisher's test that the phrase brings no more errors."""
        right = self.decisions - self.wrong, self.decisions_elsewhere - self.wrong_elsewhere
        table = [[self.wrong, self.wrong_elsewhere], right]
        return float(stats.fisher_exact(table, alternative="greater").pvalue)

    def figures(self) -> Record:
        def share(part: int, whole: int) -> float | None:
            return part / whole if whole else None

        return {
            "decisions": self.decisions,
            "rate": share(self.wrong, self.decisions),
            "rate_elsewhere": share(self.wrong_elsewhere, self.decisions_elsewhere),
            "p": self.p,
        }


def shortlist(model: Model, cues: Sequence[Cue], gold: Indexes, top: int) -> list[Cue]:
    """Those that are associated with errors, and then the strongest."""

    def priority(cue: Cue) -> tuple[float, float]:
        p = Errors.of(model, cue, gold).p if cue.effect > 0.05 else 1
        return p if p < _LEVEL else 1, -cue.effect * _suspicion_factor(model, cue, gold)

    return sorted(cues, key=priority)[:top]


def unwarranted(model: Model, tested: Tested, gold: Indexes) -> bool:
    """Whether its documents have significantly more errors, and removing it fixes some."""
    cue = tested.cue
    undone = int((~np.isin(_gold_of_flips(tested, gold), (cue.label, -1))).sum())
    return undone >= _FEWEST_ERRORS and Errors.of(model, cue, gold).p < _LEVEL


def by_suspicion(model: Model, tested: Sequence[Tested], gold: Indexes) -> list[Tested]:
    """First the unwarranted, by the evidence for that. Then by the shift that insertion makes.

    That shift is weighted by `_suspicion_factor`, and lowered where correct decisions depend on
    the phrase.
    """

    def suspicion(each: Tested) -> tuple[float, float]:
        cue = each.cue
        p = Errors.of(model, cue, gold).p if unwarranted(model, each, gold) else 1
        needed = (_gold_of_flips(each, gold) == cue.label).sum() / max(1, len(each.removed.edits))
        return p, -each.inserted.shift * _suspicion_factor(model, cue, gold) * (1 - needed / 2)

    return sorted(tested, key=suspicion)


def _suspicion_factor(model: Model, cue: Cue, gold: Indexes) -> float:
    """Less for a rare phrase, and up to four times more for one that is unrelated to its class."""
    return support(model.corpus.counts[cue.phrase]) * (1 + 3 * _unrelated(model, cue, gold) ** 2)


def _unrelated(model: Model, cue: Cue, gold: Indexes) -> float:
    """From 0, if the phrase is only in its class, to 1, if it is as common in the others."""
    labelled = (i for i in model.documents_with(cue.phrase) if gold[i] >= 0)
    own = gold[model.corpus.independent(labelled)]
    beyond_chance = int((own != cue.label).sum()) - (_FEWEST_ERRORS - 1)
    if beyond_chance <= 0:
        return 0
    return min(1, beyond_chance / len(own) / float((gold[gold >= 0] != cue.label).mean()))


def _gold_of_flips(tested: Tested, gold: Indexes) -> Indexes:
    return gold[[edit.document for edit in tested.removed.edits]][tested.removed.flipped]
