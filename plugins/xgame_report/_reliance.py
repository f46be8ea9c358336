"""The words associated with each guess of a layperson, counted from its messages."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable

_WORDS = 10
_FEWEST = 2


class Reliance:
    """Counts, for one row, how often each word comes with each guess."""

    def __init__(self) -> None:
        self._guesses: Counter[str] = Counter()
        self._words: dict[str, Counter[str]] = defaultdict(Counter)

    def add(self, guess: str, words: Iterable[str]) -> None:
        self._guesses[guess] += 1
        self._words[guess].update(set(words))

    def top(self) -> dict[str, list[tuple[str, int, int]]]:
        """By guess: the words that go with it most strongly, their uses with it, and all uses.

        They are ranked by the z score of that share against the guess's own share.
        """
        uses = sum(self._words.values(), Counter[str]())
        found = {}
        for guess, words in sorted(self._words.items()):
            share = self._guesses[guess] / self._guesses.total()
            ranked = sorted(
                ((share * uses[word] - n) / math.sqrt(uses[word]), word)
                for word, n in words.items()
                if n >= _FEWEST and n > share * uses[word]
            )
            found[guess] = [(word, words[word], uses[word]) for _, word in ranked[:_WORDS]]
        return found
