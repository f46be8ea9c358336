"""Explainers that never look into the model: points of reference for those that do."""

from numpy.typing import ArrayLike

from xgame import Batch


class Random:
    """Uniform scores in (0, 1], so the top k are a draw without replacement."""

    def explain(self, batch: Batch) -> list[ArrayLike]:
        pairs = zip(batch.generators, batch.words, strict=True)
        return [1 - generator.random(len(words)) for generator, words in pairs]
