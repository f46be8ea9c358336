"""Two ridge regressions on a word's features: for its effect, and for the size of that effect.

The predicted effect has the better signs. It is near 0 wherever the sign is in doubt, so the
predicted size ranks words better. The settings were chosen on SST-2, SNLI and IMDB's validation
splits.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve
from scipy.optimize import isotonic_regression

from xgame import XgameError
from xgame_distill._features import Features, Floats

_PENALTY, _OWN_PENALTY = 3.0, 0.5


@dataclass(frozen=True)
class Example:
    """One training document."""

    features: Features
    hidden: NDArray[np.bool_]
    """``[copies, words]``."""
    response: Floats
    """f on those copies."""


@dataclass(frozen=True)
class Weights:
    effect: Floats
    size: Floats

    def scores(self, features: Features) -> Floats:
        """The scores nearest to the predicted effects that rank the words by predicted size."""
        if features.for_effect.shape[1:] != self.effect.shape:
            raise XgameError("The file does not fit this model. Run 'xgame distill' again.")
        effects = features.for_effect @ self.effect
        order = (features.for_size(effects) @ self.size).argsort(kind="stable")
        sizes = np.empty(len(order))
        sizes[order] = isotonic_regression(abs(effects)[order]).x
        sizes[order] *= np.linspace(0.99, 1, len(order))  # Breaks the ties that pooling makes.
        return np.asarray(np.sign(effects) * sizes)


def _ridge(rows: Floats, targets: Floats, penalty: float) -> Floats:
    """Ridge regression without an intercept. Importing scikit-learn would slow serving down."""
    gram = rows.T @ rows + penalty * np.eye(rows.shape[1])
    return np.asarray(solve(gram, rows.T @ targets, assume_a="pos"))


def fit(examples: Sequence[Example]) -> Weights:
    """The effects of the kept words are to add up to f, which is scaled for each document."""
    kept = [2 * (e.hidden.mean(axis=0) - e.hidden) / np.sqrt(len(e.hidden)) for e in examples]
    centred = [each.response - each.response.mean() for each in examples]
    responses = [each / np.linalg.norm(each) for each in centred]
    rows = [own @ each.features.for_effect for own, each in zip(kept, examples, strict=True)]
    effect = _ridge(np.vstack(rows), np.concatenate(responses), _PENALTY)
    rows, sizes = [], []
    for own, response, each in zip(kept, responses, examples, strict=True):
        predicted = each.features.for_effect @ effect
        # A long text has more words than copies, so its own estimate starts from the prediction.
        measured = predicted + own.T @ _ridge_dual(own, response - own @ predicted)
        rows.append(each.features.for_size(predicted))
        sizes.append(np.sqrt(abs(measured)) * len(measured) ** -0.25)
    return Weights(effect, _ridge(np.vstack(rows), np.concatenate(sizes), _PENALTY))


def _ridge_dual(rows: Floats, targets: Floats) -> Floats:
    return np.asarray(solve(rows @ rows.T + _OWN_PENALTY * np.eye(len(rows)), targets))
