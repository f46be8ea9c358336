"""Explainers that read the gradient g of the prediction's log-odds. e is a word embedding."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from xgame import Batch


class InputTimesGradient:
    """``e . g``: Treviso and Martins's (2020) top-k gradient.

    They differentiate the probability. The log-odds rank the words alike, and do not saturate.
    """

    needs = ("gradients",)

    def explain(self, batch: Batch) -> Sequence[ArrayLike]:
        pairs = zip(batch.embeddings(), batch.gradients(), strict=True)
        return batch.to_words([(e * g).sum(axis=1) for e, g in pairs])


class GradientNorm:
    """``|g|``, the L2 norm. It has no sign."""

    needs = ("gradients",)

    def explain(self, batch: Batch) -> Sequence[ArrayLike]:
        return batch.to_words([np.linalg.norm(g, axis=1) for g in batch.gradients()])


class LayerGradient:
    """``h . g``, summed over the outputs h of all layers but the last.

    These are the class activation tokens of Qiang et al. (2022), without their attention weights.
    """

    needs = ("layer-attributions",)
    reliable_signs = True

    def explain(self, batch: Batch) -> Sequence[ArrayLike]:
        layers = batch.layer_attributions()
        return batch.to_words([each[:-1].sum(axis=0) for each in layers])
