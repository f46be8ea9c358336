"""Explainers that are built into a classifier. Each picks its own number of words."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from xgame import Batch, Selection
from xgame_explainers import Attention


def _nonzero(weights: Iterable[Any]) -> list[Selection]:
    return [Selection(np.flatnonzero(each > 0).tolist(), each) for each in weights]


class SelectiveAttention(Attention):
    """Every word whose attention is above zero."""

    needs = ("attention", "sparse-attention")

    def explain(self, batch: Batch) -> Sequence[Any]:
        return _nonzero(self.weights(batch))


class Rationale:
    """Every word whose gate is open; for pairs, open to any word of the query."""

    needs = ("rationale",)

    def explain(self, batch: Batch) -> list[Selection]:
        classifier: Any = batch.classifier
        gates = zip(classifier.rationale(batch.documents), batch.tokens, strict=True)
        return _nonzero(batch.to_words([np.pad(g, (0, len(t.ids) - len(g))) for g, t in gates]))
