"""The explainer that every other one is set against."""

from numpy.typing import ArrayLike

from xgame._model.batch import Batch


class Random:
    """Uniform scores in (0, 1], so the top k are a draw without replacement."""

    by_unit = True

    def explain(self, batch: Batch) -> list[ArrayLike]:
        # The decisions of one document share a generator, so each takes its own stretch of it.
        rows = zip(batch.generators, batch.words, batch.positions, strict=True)
        return [
            1 - generator.random((place + 1, len(words)))[-1] for generator, words, place in rows
        ]
