"""The players of the translation game. These are structural types."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from xgame import Tokens


@runtime_checkable
class Translator(Protocol):
    """The model whose output is explained.

    It may also have a ``name``, a torch ``device``, a ``pad_id``, a ``mask_id`` and a
    ``fingerprint()``.

    To be looked into, it has
    ``forward(tokens, outputs, swap=None, attention=False)``, which reads each output as the
    earlier steps, and returns ``[sentences, steps, vocabulary]`` logits and, if asked,
    ``[sentences, layers, heads, steps, tokens]`` cross-attention. ``swap`` is applied to the
    source's embeddings. Its ``offers`` may hold "attention", "sparse-attention" and "gradients".
    """

    def tokenize(self, sentences: Sequence[str]) -> list[Tokens]:
        """A task prefix and special tokens have empty spans, and so are never picked."""

    def translate(self, tokens: Sequence[Tokens], limits: Sequence[int]) -> list[list[int]]:
        """The ids of each greedy translation, without start and end, and cut at its limit."""

    def pieces(self, ids: Sequence[int]) -> list[str]:
        """A distinct name for each id."""

    def text(self, ids: Sequence[int]) -> str:
        """The translation for people."""


@dataclass(frozen=True, slots=True)
class Round:
    """All that a layperson knows when it guesses one token."""

    earlier: tuple[str, ...]
    """The translator's output so far."""
    words: tuple[str, ...]
    """The message, lower-cased; sorted, unless the layperson has ``ordered = True``."""


@dataclass(frozen=True, slots=True)
class Lesson:
    """One sentence to learn from: the translator's tokens, and the message for each."""

    tokens: tuple[str, ...]
    messages: tuple[tuple[str, ...], ...]


@runtime_checkable
class Layperson(Protocol):
    """Guesses a translator's next token."""

    def fit(self, lessons: Sequence[Lesson], seed: int) -> "Layperson":
        """Learn from these alone, and return the fitted layperson."""

    def predict(self, rounds: Sequence[Round]) -> Sequence[str]:
        """The next token of each. A sentence's rounds come in turn, in separate calls."""


def most_tokens(source_tokens: int) -> int:
    """Where a translation that does not end is cut."""
    return 2 * source_tokens + 10
