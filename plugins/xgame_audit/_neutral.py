"""The neutral layperson. It learns from random words alone, so it shares no code with anyone."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgame import Batch, Trial
from xgame.toolkit import count_of, digest

_DRAWS, _FEWEST_DRAWS, _MOST_MESSAGES = 10, 2, 40_000
_MOST_FAVOUR = 5
"""How many times the usual number of draws a document of a rare class may get."""


def neutral_csr(trial: Trial) -> NDArray[Any] | None:
    """Its hits on the trial's messages. Beyond classification only the audit pays for it."""
    wanted = trial.task == "classification" or trial.thorough
    if not wanted or trial.k == 0 or getattr(trial.explainer, "explains_gold", False):
        return None
    return trial.hits_of(trial.shared("random picks", lambda: _RandomPicks(trial.seed)))


neutral_csr.trains_layperson = True  # type: ignore[attr-defined]


class _RandomPicks:
    def __init__(self, seed: int) -> None:
        self._seed = seed

    def __call__(self, batch: Batch, k: float) -> list[list[list[int]]]:
        """Draws for each decision, about equally many for each class.

        Random words say little, so from skewed examples it would guess the commonest class for all.
        """
        classes, lengths = batch.predictions.tolist(), [len(each) for each in batch.spans]
        sizes = Counter(classes)
        # A long document needs more draws, or most of its words would never be seen.
        wanted = max(_DRAWS, 2 * (1 if k < 1 else float(np.mean(lengths))) / k)
        usual = max(_FEWEST_DRAWS, min(wanted, _MOST_MESSAGES / len(batch)))
        drawn = []
        rows = zip(batch.documents, batch.positions, classes, lengths, strict=True)
        for document, position, index, length in rows:
            favour = min(_MOST_FAVOUR, len(batch) / len(sizes) / sizes[index])
            # The last number sets these draws apart from every explainer's.
            content = digest(self._seed, document.text, document.query)
            count = count_of(k, length)
            generator = np.random.default_rng([content, count, 1])
            draws = max(1, int(usual * favour + generator.random()))
            lots = generator.random((position + 1, draws, length))[-1]
            drawn.append(lots.argsort(axis=1)[:, :count].tolist())
        return drawn
