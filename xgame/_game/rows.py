"""What is known of one row of the table, as the game fills it in."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from xgame._base.protocols import Message
from xgame._explain.entrants import Entrant
from xgame._explain.messages import Scored
from xgame._explain.outputs import Cost
from xgame._explain.running import Learner
from xgame._results.comparing import rival_k


@dataclass
class Row:
    """One line of the table: an explainer or a baseline, at one k."""

    name: str
    k: int | None
    entrant: Entrant | None = None
    cost: Cost = field(default_factory=Cost)
    measures: dict[str, list[float]] = field(default_factory=dict)
    scores: dict[int, Scored] = field(default_factory=dict)
    messages: dict[int, Message] = field(default_factory=dict)
    guesses: dict[int, str] = field(default_factory=dict)
    """By document index, for the scored documents to which the explainer applies."""
    baseline: bool = False
    used: set[str] = field(default_factory=set)
    learners: dict[int, Learner] = field(default_factory=dict)
    """By fold, for an entrant that learns."""
    neutral: dict[int, str] = field(default_factory=dict)
    """The neutral layperson's guesses."""
    checks: dict[str, str] = field(default_factory=dict)
    findings: dict[str, dict[str, Any]] = field(default_factory=dict)
    audit: dict[str, dict[str, Any]] = field(default_factory=dict)

    @cached_property
    def mean_words(self) -> float:
        """Once it has been played."""
        return float(np.mean([len(self.messages[i].words) for i in self.guesses]))

    @property
    def rival_k(self) -> int:
        return rival_k(self.k, self.mean_words)

    def picks(self, index: int) -> list[int]:
        return self.scores[index].picks(self.k, self.signed)

    @property
    def explains_gold(self) -> bool:
        return self.entrant is not None and self.entrant.explains_gold

    @property
    def signed(self) -> bool:
        return self.entrant is not None and self.entrant.rank == "signed"
