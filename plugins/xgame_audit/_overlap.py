"""How far two sets of picks agree."""

from collections.abc import Iterable, Sequence

Picks = Sequence[Sequence[int]]


def overlap(first: Picks, second: Picks, lengths: Iterable[int]) -> float | None:
    """The share of picked words that both pick, beyond chance: 1 for all, 0 for chance.

    It is Cohen's kappa of picking a word, with chance reckoned in each document. None where
    chance leaves no room, as when both pick every word.
    """
    shared = chance = size = 0.0
    for a, b, length in zip(first, second, lengths, strict=True):
        shared += len(set(a) & set(b))
        chance += len(a) * len(b) / max(1, length)
        size += (len(a) + len(b)) / 2
    return (shared - chance) / (size - chance) if size - chance > 1e-9 else None
