"""A language model as the layperson. It is never trained, so it can learn no private code."""

import random
import re
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import xgame
from xgame import Document, Message, notice

PROMPT = (
    "These words were picked from a text, and are in no order: {text}\n\n"
    "Which label fits the text%s best: {labels}? Answer with the label only."
)


class LanguageModel:
    """Reads the shuffled words, as people do in a study.

    Its bias for a label is that label's mean log-probability on the messages that `fit` is given,
    which are random words. That bias is taken off each answer.
    """

    untrained = True
    prefix = "llm:"

    def __init__(
        self,
        model: str,
        prompt: str | None = None,
        base_url: str | None = None,
        device: str | None = None,
    ) -> None:
        self._spec, self._prompt = self.prefix + model, prompt
        self._options = {"base_url": base_url, "device": device}
        self._load(["yes", "no"], False)  # So that a wrong name fails before the model's work.

    def _load(self, labels: Sequence[str], pairs: bool) -> Any:
        prompt = self._prompt or PROMPT % (" and the query" * pairs)
        return xgame.load_classifier(self._spec, labels=labels, prompt=prompt, **self._options)

    def fit(
        self,
        messages: Sequence[Message],
        predictions: Sequence[str],
        labels: Sequence[str] | None = None,
        seed: int = 0,
    ) -> Self:
        self._labels, self._seed = list(labels or sorted(set(predictions))), seed
        if any(re.fullmatch(r"(?i)(label|class)?[\W_]*\d+", label) for label in self._labels):
            notice(
                "A language model cannot tell what numbered labels mean. Name them with --labels."
            )
        self._model = self._load(self._labels, any(each.query is not None for each in messages))
        self._answers: dict[Message, NDArray[np.float64]] = {}
        self._bias = self._log_probabilities(messages).mean(axis=0)
        return self

    def predict(self, messages: Sequence[Message]) -> list[str]:
        scores = self._log_probabilities(messages) - self._bias
        return [self._labels[index] for index in scores.argmax(axis=1)]

    def _log_probabilities(self, messages: Sequence[Message]) -> NDArray[np.float64]:
        new = [each for each in dict.fromkeys(messages) if each not in self._answers]
        chances = xgame.predict(self._model, [self._shown(each) for each in new])
        self._answers.update(zip(new, np.log(np.maximum(chances, 1e-12)), strict=True))
        return np.array([self._answers[each] for each in messages]).reshape(-1, len(self._labels))

    def _shown(self, message: Message) -> Document:
        generator = random.Random(ascii((self._seed, message.words)))
        cloud = ", ".join(generator.sample(message.words, len(message.words))) or "(none)"
        if self._prompt is None and message.query is not None:
            return Document(f"{cloud}\nQuery: {message.query}")
        return Document(cloud, message.query)


class Server(LanguageModel):
    prefix = "openai:"
