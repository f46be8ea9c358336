"""A language model as the layperson. It is never trained, so it can learn no private code."""

import copy
import random
import re
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import xgame
from xgame import Document, Message, NoPrediction, TokenClassifier, UsageError, XgameError, notice
from xgame.toolkit import limited, progress

PROMPT = (
    "These words were picked from a text, and are in no order: {text}\n\n"
    "Which label fits the text%s best: {labels}? Answer with the label only."
)
MOST_UNANSWERED = 0.2
"""The share of messages that may go without an answer before the run is given up."""
_AT_ONCE = 64


@limited
class LanguageModel:
    """Reads the shuffled words, as people do in a study.

    Its bias for a label is that label's mean log-probability on the messages that `fit` is given,
    which are random words. That bias is taken off each answer. A message that it gives no answer
    to gets a random label.
    """

    untrained = True
    prefix = "llm:"
    """The prefix of the ``--classifier`` spec that loads its model."""

    def __init__(
        self,
        model: str,
        prompt: str | None = None,
        base_url: str | None = None,
        device: str | None = None,
        max_tokens: int | None = None,
        request_fields: str | None = None,
        precision: str = "fp32",
    ) -> None:
        self._spec, self._prompt = self.prefix + model, prompt
        self._options: dict[str, Any] = {"base_url": base_url, "device": device}
        if self.prefix == "llm:" and (max_tokens is not None or request_fields):
            raise UsageError(":max_tokens= and :request_fields= are for openai:. Drop them.")
        self._options |= {"max_tokens": max_tokens, "request_fields": request_fields}
        if self.prefix != "llm:" and precision != "fp32":
            raise UsageError(":precision= is for llm:. Drop it.")
        self._source: Any = self._spec
        self._precision = precision
        first = self._load(["yes", "no"], False)  # A wrong name fails before the model's work.
        if hasattr(first, "tokenizer"):
            self._source, self._options = (first.model, first.tokenizer), {}

    def __deepcopy__(self, _: object) -> Self:
        """Each fit gets a copy. They share the weights, which none changes."""
        return copy.copy(self)

    def _load(self, labels: Sequence[str], pairs: bool) -> Any:
        prompt = self._prompt or PROMPT % (" and the query" * pairs)
        return xgame.load_classifier(
            self._source, labels=labels, prompt=prompt, precision=self._precision, **self._options
        )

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
        if hasattr(self._model, "force_choice"):  # As for people in a study.
            self._model.force_choice()
        self._answers: dict[Message, NDArray[np.float64]] = {}
        self._unanswered: dict[Message, str] = {}
        self._ask(messages)
        self._bias = np.mean([self._answers[m] for m in messages if m in self._answers], axis=0)
        return self

    def predict(self, messages: Sequence[Message]) -> list[str]:
        self._ask(messages)
        return [self._guess(each) for each in messages]

    def _guess(self, message: Message) -> str:
        if message in self._unanswered:
            notice(
                f"The layperson {self._spec} gave no answer to some messages, which got a random "
                f"label. For the first, {self._first_reason()}."
            )
            return random.Random(ascii((self._seed, message))).choice(self._labels)
        answer = self._answers[message]
        # The answer itself breaks a tie, as when it is the one given to all random words.
        return self._labels[int((answer - self._bias + 1e-9 * answer).argmax())]

    def _ask(self, messages: Sequence[Message]) -> None:
        new = [
            m for m in dict.fromkeys(messages) if not (m in self._answers or m in self._unanswered)
        ]
        documents = [self._shown(each) for each in new]
        for message, row in zip(new, self._rows(documents), strict=True):
            if isinstance(row, NoPrediction):
                self._unanswered[message] = row.reason
            else:
                self._answers[message] = np.log(np.maximum(row, 1e-12))
        missing, asked = len(self._unanswered), len(self._unanswered) + len(self._answers)
        if missing > (max(3, MOST_UNANSWERED * asked) if self._answers else 0):
            raise XgameError(
                f"The layperson {self._spec} gave no answer to {missing} of {asked} messages. For "
                f"the first, {self._first_reason()}. Reword :prompt=, or use another model."
            )

    def _rows(self, documents: Sequence[Document]) -> Iterator[Any]:
        if isinstance(self._model, TokenClassifier):
            for row in xgame.predict(self._model, documents, precision=self._precision):
                yield NoPrediction("the model gave no label") if np.isnan(row).any() else row
            return
        with progress("Asking the layperson", len(documents)) as advance:
            for start in range(0, len(documents), _AT_ONCE):
                some = documents[start : start + _AT_ONCE]
                yield from self._model.predict(some)
                advance(len(some))

    def _first_reason(self) -> str:
        return next(iter(self._unanswered.values())).replace("--max-tokens", ":max_tokens=")

    def _shown(self, message: Message) -> Document:
        generator = random.Random(ascii((self._seed, message.words)))
        items, between = (message.units, " | ") if message.units else (message.words, ", ")
        cloud = between.join(generator.sample(items, len(items))) or "(none)"
        if self._prompt is None and message.query is not None:
            return Document(f"{cloud}\nQuery: {message.query}")
        return Document(cloud, message.query)


class Server(LanguageModel):
    """The same, with the model behind an OpenAI-compatible server."""

    prefix = "openai:"
