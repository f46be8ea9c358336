"""A task from outside: a model that finds complaints about each aspect of a review.

xgame evaluate --task examples/task.py:load --classifier examples/task.py:complains --data FILE
"""

import re
from collections.abc import Callable, Sequence

from xgame import ClassifierOptions, Decision, Document
from xgame.toolkit import referenced

WORDS = {"service": {"slow", "rude"}, "food": {"cold", "bland"}}


def complains(text: str, aspect: str) -> float:
    """A toy model: the log-odds that a review complains about one aspect."""
    return 4.0 * len(WORDS[aspect].intersection(re.findall(r"\w+", text.lower()))) - 2


class Aspects:
    """A decision for each aspect. The layperson is told which aspect it is asked about."""

    kind, decision_noun = "aspects", "aspect"

    def __init__(self, model: Callable[[str, str], float]) -> None:
        self.model = model

    def decisions(self, documents: Sequence[Document]) -> list[list[Decision]]:
        return [[self._decide(each.text, aspect) for aspect in WORDS] for each in documents]

    def _decide(self, text: str, aspect: str) -> Decision:
        sign = 1 if self.model(text, aspect) > 0 else -1
        return Decision("complaint" if sign > 0 else "fine", (aspect,), [aspect, sign])

    def score(self, documents: Sequence[Document], decisions: Sequence[Decision]) -> list[float]:
        """The log-odds of each decision, on a text that may have words hidden."""
        pairs = zip(documents, (each.target for each in decisions), strict=True)
        return [sign * self.model(document.text, aspect) for document, (aspect, sign) in pairs]


def load(source: str, options: ClassifierOptions) -> Aspects:
    """What ``--task`` names, or a plugin registers in its ``xgame_tasks`` hook."""
    return Aspects(referenced(source))
