"""A metric from outside: the share of a message that is not stop words or punctuation.

xgame evaluate --metric csr,examples/metric.py:ContentWords:shortest=3

A plugin would register the class in its ``xgame_metrics`` hook.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from xgame import Trial


@dataclass
class ContentWords:
    shortest: int = 2
    """An option: how many letters a content word has at least."""

    def measure(self, trial: Trial) -> list[float]:
        """A number per decision. xgame adds the interval, the paired tests and the column."""
        shares = []
        for document, spans, picks in zip(trial.documents, trial.spans, trial.picks, strict=True):
            words = [document.text[start:end].lower() for start, end in spans[picks]]
            shares.append(np.mean([*map(self._has_content, words)]) if words else np.nan)
        return shares

    def _has_content(self, word: str) -> bool:
        return word.isalpha() and len(word) >= self.shortest and word not in ENGLISH_STOP_WORDS
