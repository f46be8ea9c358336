"""Fidelity and the LDS. docs/fidelity.md gives their definitions and limits."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from xgame import Batch, Document, TokenClassifier, TokenTask, Trial, UsageError
from xgame.toolkit import count_of, digest, limited, remark

Floats = NDArray[np.float64]

COPIES, PER_WORD = 32, 3
"""A document has this many copies, or that many for each word of a message if that is more."""
ROUNDS = (30, 60, 120)
_ROUNDING = 1e-4
"""Where f varies by less than this, it varies by rounding alone."""


@dataclass(frozen=True)
class _Copies:
    """Gives f on the copies from ``start`` to ``stop`` of each document.

    They are drawn apart from ``batch.generators``, so no explainer meets the same ones.
    """

    seed: int
    rate: float
    start: int
    stop: int
    share: float | None = None
    """If messages hold this share of the words, a long document needs more than ``stop``."""

    def hidden(self, document: Document, words: int) -> NDArray[np.bool_]:
        """``[copies, words]``."""
        stop = max(self.stop, PER_WORD * count_of(self.share or 0, words))
        generator = np.random.default_rng(
            digest("fidelity", self.seed, document.text, document.query)
        )
        return generator.random((stop, words))[self.start :] < self.rate

    def explain(self, batch: Batch) -> list[Floats]:
        return batch.log_odds_without(
            list(map(self.hidden, batch.documents, map(len, batch.spans)))
        )

    def fingerprint(self) -> str:
        return repr(self)


@limited
@dataclass
class Fidelity:
    """The share of the model's response to hiding words that a message's words account for."""

    copies: int = COPIES
    rate: float = 0.5
    """The chance that a copy hides a word."""
    documents: int | None = None
    """Score this many, without stopping early."""
    seed: int | None = None
    """For the copies, in place of the run's."""

    needs = ("scores",)
    continuous = True
    most = 1.0

    def __post_init__(self) -> None:
        if not (self.copies >= 8 and 0 < self.rate < 1):
            raise UsageError("fidelity takes 8 or more copies, and a rate between 0 and 1.")
        if self.documents is not None and self.documents < 10:
            raise UsageError(f"fidelity needs 10 or more documents, and not {self.documents}.")
        self.rounds = ROUNDS if self.documents is None else (self.documents,)

    def copies_at(self, k: int) -> int:
        return max(self.copies, PER_WORD * k)

    def measure(self, trial: Trial) -> dict[str, list[float]] | None:
        if trial.k == 0:
            return None
        return self._values(trial, trial.seed if self.seed is None else self.seed)

    def afresh(self, trial: Trial) -> list[float]:
        """On copies that are drawn after the explainer chose its words.

        The shared copies follow from the text and the seed, so code that is written to do so can
        rebuild them. These follow from all of its messages, and change with any word of them.
        """
        seed = trial.seed if self.seed is None else self.seed
        if not isinstance(trial.classifier, TokenClassifier | TokenTask):
            more = sum(self.copies_at(count_of(trial.rival_k, len(e))) for e in trial.spans)
            remark(f"To confirm the lead of {trial.name}, the model gets {more:,} more texts.")
        return self._values(trial, digest(seed, trial.picks))["fidelity"]

    def _values(self, trial: Trial, seed: int) -> dict[str, list[float]]:
        k = trial.rival_k
        every = (
            _Copies(seed, self.rate, 0, self.copies, k)
            if k < 1
            else _Copies(seed, self.rate, 0, self.copies_at(int(k)))
        )
        # The first copies are the same whatever k is, and so are computed once.
        first = _Copies(seed, self.rate, 0, self.copies)
        parts = [first] if every == first else [first, replace(every, start=self.copies)]
        responses = map(np.concatenate, zip(*map(trial.compute, parts), strict=True))
        signed = any((each < 0).any() for each in trial.scores)
        fidelity, lds = [], []
        for document, scores, picks, hideable, f in zip(
            trial.documents, trial.scores, trial.picks, trial.hideable, responses, strict=True
        ):
            hidden = every.hidden(document, len(scores))
            tells = hideable.sum() > count_of(k, len(scores)) and f.std() > _ROUNDING
            fidelity.append(adjusted_r2(hidden[:, picks], f) if tells else np.nan)
            lds.append(spearman(~hidden @ scores, f) if tells else np.nan)
        return {"fidelity": fidelity, "lds": lds} if signed else {"fidelity": fidelity}


def adjusted_r2(hidden: NDArray[np.bool_], f: Floats) -> float:
    """Of a least-squares fit of f on an intercept and these columns. It is not clipped."""
    design = np.column_stack([np.ones(len(f)), hidden])
    weights, _, rank, _ = np.linalg.lstsq(design, f)
    if rank >= len(f):
        return np.nan
    return float(1 - np.sum((f - design @ weights) ** 2) / (len(f) - rank) / f.var(ddof=1))


def spearman(a: Floats, b: Floats) -> float:
    """0 where ``a`` is constant: scores that tell no copies apart predict nothing."""
    return float(np.corrcoef(rankdata([a, b], axis=1))[0, 1]) if np.ptp(a) else 0.0
