"""The protocols for a translator and its layperson."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from xgame import Tokens


@runtime_checkable
class Translator(Protocol):
    """The model whose output is explained.

    It may also have a ``name``, a torch ``device``, a ``pad_id``, a ``mask_id`` and a
    ``fingerprint()``.

    To score a translation, as most explainers need, it has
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
        """The detokenised translation."""


@dataclass(frozen=True, slots=True)
class Round:
    """All that a layperson knows when it guesses one token."""

    earlier: tuple[str, ...]
    """The translator's output so far."""
    words: tuple[str, ...]
    """The message, lower-cased; sorted, unless the layperson has ``ordered = True``."""


@dataclass(frozen=True, slots=True)
class Lesson:
    """One training sentence for a layperson."""

    tokens: tuple[str, ...]
    """The translator's output tokens."""
    messages: tuple[tuple[str, ...], ...]
    """The message for each of those tokens."""


@runtime_checkable
class Layperson(Protocol):
    """Guesses a translator's next token."""

    def fit(self, lessons: Sequence[Lesson], seed: int) -> "Layperson":
        """Train on these sentences only, and return the fitted layperson."""

    def predict(self, rounds: Sequence[Round]) -> Sequence[str]:
        """A guess of the next token for each. A sentence's steps come in order, one per call."""


def most_tokens(source_tokens: int) -> int:
    """Where a translation that does not end is cut."""
    return 2 * source_tokens + 10
