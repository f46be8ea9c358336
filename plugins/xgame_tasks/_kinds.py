"""What each task tells the engine and decides, whatever kind of model stands behind it."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from xgame import Decision, Document, UsageError, notice

Span = tuple[int, int]


class Regression:
    """One decision for each document: its number."""

    kind, model_noun, decision_noun = "regression", "model", "score"
    has_answers, why_no_csr = False, "it gives a number, and so no answer for a layperson to guess"
    explains_query = False

    def _refuse_targets(self, documents: Iterable[Document]) -> None:
        if any(each.target is not None for each in documents):
            raise UsageError("A regression model has only its score to explain. Drop --target.")


class Tagging:
    """A decision for each entity. The layperson guesses its tag, and is not shown the entity."""

    kind, model_noun, decision_noun, count_key = "tagging", "tagger", "entity", "entities"
    shares_pass, hide_entity = True, False

    @property
    def legend(self) -> list[str]:
        among = "" if self.hide_entity else " other than its own"
        return [
            f"For each entity, an explainer picks k words{among}. CSR is how often the layperson "
            "guesses the entity's tag from them alone. It measures communication, and not "
            "faithfulness.",
            "Baselines: the same score with no words, with random words and with all words.",
        ]

    def _entities(
        self, document: Document, found: Iterable[tuple[str, Span, Any]]
    ) -> list[Decision]:
        """From each entity's tag, span and target: those that the document asks for."""
        wanted, made = document.target, []
        for tag, span, target in found:
            text = document.text[slice(*span)]
            if text and (wanted is None or wanted.casefold() in (tag.casefold(), text.casefold())):
                made.append(Decision(tag, (), target, text, span, self.hide_entity))
            elif text:
                notice("Entities whose text or tag is not the target are left out.")
        return made


class Answering:
    """One decision for each document: the span of the text that answers its query."""

    kind, model_noun, decision_noun = "answering", "model", "answer"
    has_answers = False
    why_no_csr = "its answer is a span of the text, which a layperson cannot guess from other words"
    offers: Collection[str] = ("log-odds",)


def require_queries(documents: Iterable[Document], why: str) -> None:
    """``why`` is a sentence on what the model does with a query."""
    if any(each.query is None for each in documents):
        raise UsageError(f"{why} Give --query, or name its column with --query-column.")


def trimmed(text: str, start: int, end: int) -> Span:
    """The span less the white space at its edges, which some tokenizers count to a token."""
    piece = text[start:end]
    start = int(start) + len(piece) - len(piece.lstrip())
    return start, start + len(piece.strip())


def places_of(answer: str, text: str) -> list[Span]:
    """Where an answer stands: as whole words if it does, and in its own letter case likewise."""
    plain = re.escape(answer.strip())
    for pattern in (rf"(?<!\w){plain}(?!\w)", rf"(?i)(?<!\w){plain}(?!\w)", plain, f"(?i){plain}"):
        if plain and (found := [each.span() for each in re.finditer(pattern, text)]):
            return found
    return []


def check_targets(documents: Sequence[Document]) -> None:
    """Documents that lack the answer to explain are left out, unless all do."""
    lacking = [e for e in documents if e.target is not None and not places_of(e.target, e.text)]
    if lacking and len(lacking) == len(documents):
        raise UsageError(
            f"The answer {lacking[0].target!r} is not in the text {lacking[0].text[:60]!r}. The "
            "target must be a part of the text."
        )
    if lacking:
        notice("Documents whose target is not a part of their text are left out.")
