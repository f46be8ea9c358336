"""What `explain` returns."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import softmax

from xgame._base.protocols import Decision
from xgame._base.units import K
from xgame._base.words import Spans
from xgame._explain.explainers import (
    ExplainerConfig,
)
from xgame._explain.scores import WordScores, compose
from xgame._model.inputs import Input, Mask, decisions_of, log_odds
from xgame._model.inputs import predicted as predicted_classes
from xgame._model.model import Floats
from xgame._results import display
from xgame._results.highlighting import shaded
from xgame._results.types import Target, Word, target_of


@dataclass(frozen=True)
class Explanation:
    """One explainer's view of one decision. It shows itself in colour in a notebook."""

    explainer: str
    text: str
    query: str | None
    prediction: str
    probabilities: dict[str, float]
    """Empty unless the model is a classifier."""
    message: list[str]
    words: list[Word]
    decision: Decision = field(default_factory=Decision, compare=False, repr=False)
    units: list[Word] = field(default_factory=list)
    """The words again, or the phrases, sentences or paragraphs."""
    top: list[Word] = field(default_factory=list)
    """The picked units, the strongest first."""
    target: Target | None = None
    """What is explained."""
    score: float | None = None
    """Its log-odds, or a regressor's output."""

    def to_dict(self) -> dict[str, Any]:
        """The line that ``xgame explain --json`` prints."""
        return {key: copy.deepcopy(value) for key, value in vars(self).items() if key != "decision"}

    def _repr_html_(self) -> str:
        return display.as_html(shaded([self.to_dict()]))


class Explanations(list[Explanation]):
    """A list that shows itself in colour in a notebook."""

    def _repr_html_(self) -> str:
        shown = display.as_html(shaded([each.to_dict() for each in self[:100]]))
        return shown + (f"<p>and {len(self) - 100:,} more</p>" if len(self) > 100 else "")


def explanation_of(
    config: ExplainerConfig,
    source: Input,
    scored: WordScores,
    k: K,
    logits: Floats,
    labels: Sequence[str],
    predicted: Decision,
) -> Explanation:
    document, picks = source.document, scored.ranked(k, config.rank == "signed")
    picked, members = np.isin(np.arange(len(source.spans) + 1), picks), source.unit_of_words
    of_words = scored.of_words
    if of_words is None:  # A unit's words share its score.
        of_words = np.append(scored.scores / source.sizes.clip(min=1), 0)[members]
    whole = Input.of(document, None, source.unit) if source.truncated else source
    words = _pieces(document.text, whole.word_spans, source.word_spans, of_words, picked[members])
    units = _pieces(document.text, whole.spans, source.spans, scored.scores, picked)
    seen = [each for each in units if each["score"] is not None]
    (decision,) = decisions_of([source], logits[None], labels)
    score = float(log_odds(logits[None], predicted_classes([source], logits[None]))[0])
    chances = {} if source.decision else dict(zip(labels, softmax(logits).tolist(), strict=True))
    message = compose(source, picks)
    shown = next((x for x in (predicted.answer, predicted.text) if x is not None), f"{score:.4g}")
    return Explanation(
        *(config.name, document.text, document.query, shown, chances),
        *(list(message.units or message.words), words, decision, units),
        *([seen[i] for i in picks], target_of(decision), score),
    )


def _pieces(text: str, every: Spans, seen: Spans, scores: Floats, picked: Mask) -> list[Word]:
    """Every word or unit. Those that the model did not see have no score."""
    places = (np.searchsorted(every[:, 0], seen[:, 0], side="right") - 1).tolist()
    found = dict(zip(places, zip(scores.tolist(), picked.tolist(), strict=False), strict=True))
    return [
        {"text": text[start:end], "start": start, "end": end, "score": score, "picked": chosen}
        for i, (start, end) in enumerate(every.tolist())
        for score, chosen in [found.get(i, (None, False))]
    ]
