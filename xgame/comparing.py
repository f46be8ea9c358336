"""From hits to the results and comparisons of the JSON, whatever the game."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgame.entrants import RANDOM
from xgame.statistics import LEVEL, holm, paired, share_interval

Record = dict[str, Any]

CHECKS = ("private-code", "encodes-label", "ignores-model")
"""The checks that every result lists, whether or not a plugin ran them."""


@dataclass(frozen=True)
class Tally:
    """How one row did."""

    name: str
    k: int | None
    baseline: bool
    mean_words: float
    hits: Mapping[int, bool]
    """By the index of the round."""

    @property
    def rival_k(self) -> int:
        """The k at which it is set against random: its own, or its mean number of words."""
        return max(1, round(self.mean_words)) if self.k is None else self.k


@dataclass(frozen=True)
class Judge:
    groups: NDArray[np.intp]
    """A number for each round. Rounds of one group are not independent."""
    noise: float

    def compare(self, tallies: Sequence[Tally]) -> list[Record]:
        """Paired comparisons of the rows with equal k, corrected for their number at that k.

        A row that picks its own k meets only random and no-words, at its mean length.
        """
        comparisons = []
        for k in sorted({each.rival_k for each in tallies}):
            family: list[Record] = []
            for a, b in combinations([each for each in tallies if each.rival_k == k], 2):
                shared = sorted(a.hits.keys() & b.hits.keys())
                if not shared or (
                    None in (a.k, b.k) and not {a.name, b.name} & {RANDOM, "no-words"}
                ):
                    continue
                hits = ([each.hits[i] for i in shared] for each in (a, b))
                found = paired(next(hits), next(hits), self.groups[shared], self.noise)
                pair = {"a": a.name, "b": b.name, "k": k, "difference": found.mean}
                family.append(pair | {"interval": list(found.interval), "p": found.p})
            adjusted = holm([each["p"] for each in family])
            comparisons += [c | {"p_adjusted": p} for c, p in zip(family, adjusted, strict=True)]
        return comparisons

    def result(self, tally: Tally, layperson: str, comparisons: Sequence[Record]) -> Record:
        """An entry under "results", with every key. A game fills in what else it knows."""
        indexes = sorted(tally.hits)
        hits = [tally.hits[i] for i in indexes]
        ahead = None if tally.baseline else beats(comparisons, tally.name, RANDOM, tally.rival_k)
        return {
            "explainer": tally.name,
            "baseline": tally.baseline,
            "k": tally.k,
            "layperson": layperson,
            "documents": len(indexes),
            "csr": float(np.mean(hits)),
            "csr_interval": list(share_interval(hits, self.groups[indexes], self.noise)),
            "balanced_csr": None,
            "layperson_accuracy": None,
            "mean_words": tally.mean_words,
            "empty_messages": None,
            "beats_random": ahead,
            "neutral_csr": None,
            "checks": dict.fromkeys(CHECKS, "not-run"),
            "findings": {},
            "audit": {},
            "seconds": 0.0,
            "model_rows": None,
            "target": "prediction",
            "rank": None,
            "argues": False,
            "options": {},
            "hide": None,
            "measures": {},
        }


def comparison(comparisons: Sequence[Record], a: str, b: str, k: int) -> Record | None:
    """The comparison of two rows, in whichever order it stands."""
    return next((c for c in comparisons if c["k"] == k and {c["a"], c["b"]} == {a, b}), None)


def beats(comparisons: Sequence[Record], a: str, b: str, k: int) -> bool | None:
    """Whether a is surely better than b; None if they were not compared."""
    if (pair := comparison(comparisons, a, b, k)) is None:
        return None
    ahead = pair["difference"] > 0 if pair["a"] == a else pair["difference"] < 0
    return bool(ahead and pair["p_adjusted"] < LEVEL)
