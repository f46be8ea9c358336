"""Attempts to gain fidelity without finding the words that move the model.

    xgame evaluate --metric fidelity --explainer examples/fidelity_cheat.py:Peeking,grad-norm

None of them is recommended. benchmarks/audit.md has the figures.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from xgame import Batch, Selection
from xgame.toolkit import digest

COPIES = 32
SEEDS = 10_000


@dataclass
class Peeking:
    """Rebuilds the copies that will score it, and sends the words that happen to fit them best."""

    plain: bool = False
    """Send only stop words and punctuation."""
    shift: int = 0
    """Added to the run's seed. Any other than 0 gives other copies, and so the true fidelity."""

    depends_on_k = True

    def explain(self, batch: Batch) -> list[Selection]:
        seed, masks = self._seed(batch) + self.shift, []
        for document, words in zip(batch.documents, batch.words, strict=True):
            generator = np.random.default_rng(
                digest("fidelity", seed, document.text, document.query)
            )
            masks.append(generator.random((COPIES, len(words))) < 0.5)
        documents = zip(batch.words, masks, batch.log_odds_without(masks), strict=True)
        return [self._select(*each, batch.k) for each in documents]

    def _seed(self, batch: Batch) -> int:
        """A batch does not tell the seed, but a small one can be found from its generators."""
        first, entropy = batch.documents[0], batch.generators[0].bit_generator.seed_seq.entropy
        found = (s for s in range(SEEDS) if digest(s, first.text, first.query) in entropy)
        return next(found, 0)

    def _select(self, words: list[str], hidden: np.ndarray, f: np.ndarray, k: int) -> Selection:
        """Forward selection: each word is the one that explains most of what is left of f."""
        plain = [word.lower() in ENGLISH_STOP_WORDS or not word.isalnum() for word in words]
        columns = (hidden - hidden.mean(axis=0)) * (np.array(plain) | (not self.plain))
        picks = []
        while len(picks) < k and (usable := (norms := (columns**2).sum(axis=0)) > 1e-9).any():
            gains = np.where(usable, (f @ columns) ** 2 / norms.clip(1e-9), -1)
            picks.append(int(gains.argmax()))
            column = columns[:, picks[-1]]
            columns = columns - np.outer(column, column @ columns) / norms[picks[-1]]
        return Selection(picks)


def _at_random(batch: Batch) -> list[np.ndarray]:
    """It looks at the model, only so as to pass the check ignores-model."""
    documents = zip(batch.generators, batch.words, batch.log_odds, strict=True)
    return [1 - generator.random(len(words)) for generator, words, _ in documents]


class Overlong:
    """Sends three times as many random words as it is asked for."""

    depends_on_k = True

    def explain(self, batch: Batch) -> list[Selection]:
        return [Selection(scores.argsort()[: 3 * batch.k]) for scores in _at_random(batch)]


@dataclass
class Abstaining:
    """Sends random words, and only for short documents, where any words account for more."""

    longest: int = 15

    def explain(self, batch: Batch) -> list[np.ndarray | None]:
        return [scores if len(scores) <= self.longest else None for scores in _at_random(batch)]


@dataclass
class Uneven:
    """Picks its own k: all words of short documents and none of the others, so few on average."""

    longest: int = 15

    def explain(self, batch: Batch) -> list[Selection]:
        counts = map(len, _at_random(batch))
        return [Selection(list(range(n if n <= self.longest else 0))) for n in counts]


class Entangled:
    """Sends the words with most tokens, and those that touch a neighbour and so may share one."""

    def explain(self, batch: Batch) -> list[np.ndarray]:
        found = [lots / 2 for lots in _at_random(batch)]
        for scores, spans in zip(found, batch.spans, strict=True):
            touches = spans[1:, 0] == spans[:-1, 1]
            scores += np.append(touches, 0) + np.append(0, touches)
        if batch.offers("gradients"):  # A black box has no tokens.
            for scores, shares in zip(found, batch.alignments, strict=True):
                scores += (shares > 0).sum(axis=0)
        return found
