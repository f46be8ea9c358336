"""ContextCite's method, for any task and unit."""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso
from sklearn.preprocessing import StandardScaler

from xgame import Batch, UsageError
from xgame.toolkit import limited


@limited
@dataclass
class ContextCite:
    """Cohen-Wang et al. (2024): the weights of a Lasso that predicts f from the units kept.

    As in their package, the masks are standardised, and the penalty holds for f per token of the
    answer. A decision that is no generated text counts as one token.
    """

    samples: int = 64
    """The number of perturbed copies."""
    keep: float = 0.5
    """The chance that a copy keeps a unit."""
    alpha: float = 0.01
    """The Lasso's penalty."""

    needs = ("scores",)
    by_unit = reliable_signs = True

    def __post_init__(self) -> None:
        if not (self.samples >= 2 and 0 < self.keep < 1 and 0 < self.alpha < np.inf):
            raise UsageError(
                "context-cite takes 2 or more samples, a keep between 0 and 1, and an alpha over 0."
            )

    def explain(self, batch: Batch) -> list[NDArray[np.float64]]:
        pairs = zip(batch.generators, batch.spans, strict=True)
        kept = [each.random((self.samples, len(spans))) < self.keep for each, spans in pairs]
        odds = batch.log_odds_without([~each for each in kept])
        length = getattr(batch.classifier, "answer_length", lambda _: 1)
        return list(map(self.weights, kept, odds, map(length, batch.decisions)))

    def weights(
        self, kept: NDArray[np.bool_], odds: NDArray[np.float64], tokens: int
    ) -> NDArray[np.float64]:
        """From ``[copies, units]`` masks and ``[copies]`` values of f."""
        scaler = StandardScaler()
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            lasso = Lasso(self.alpha).fit(scaler.fit_transform(kept.astype(float)), odds / tokens)
        return np.asarray(lasso.coef_ / scaler.scale_ * tokens + 0.0)
