"""For an explainer that scores all steps of a sentence at once: its view of the translator."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from xgame import Batch
from xgame_torch import log_odds, padded

Floats = NDArray[np.float64]

_ROWS = 16
"""The most copies in one pass. Their logits are large."""


class View:
    """Some sentences with their translations. Lists have an item per sentence.

    An explainer's ``explain(view)`` returns ``[steps, words]`` scores for each. It may have
    ``needs``; and with ``selects = True``, every word with a score other than 0 is sent.
    """

    def __init__(self, batch: Batch) -> None:
        """The batch has one decision of each sentence."""
        task: Any = batch.classifier
        self.translator: Any = task.translator
        """The `Translator` that is explained."""
        self._tokens = batch.tokens
        self._ids = [each.target["output"] for each in batch.decisions]
        self._shares = [each.toarray() for each in batch.alignments]
        self.words: list[list[str]] = batch.words
        """The source words to score."""
        self.outputs: list[list[str]] = [self.translator.pieces(each) for each in self._ids]
        """The output tokens, one per step."""
        self.generators: list[np.random.Generator] = batch.generators
        """A random generator per sentence, seeded by the run's seed and its text."""

    def to_words(self, token_scores: Sequence[ArrayLike]) -> list[Floats]:
        """Sum ``[steps, tokens]`` scores, padded or not, into ``[steps, words]``."""
        rows = zip(token_scores, self._ids, self._shares, strict=True)
        return [np.asarray(s, float)[: len(ids), : len(shares)] @ shares for s, ids, shares in rows]

    @cached_property
    @torch.no_grad()
    def attention(self) -> NDArray[np.float32]:
        """``[sentences, layers, heads, steps, tokens]``, padded. Needs "attention"."""
        weights = self.translator.forward(self._tokens, self._ids, attention=True)[1]
        return np.asarray(weights.float().cpu())

    @cached_property
    @torch.enable_grad()
    def gradients(self) -> list[Floats]:
        """``[steps, tokens]``: ``e . gradient`` of each step's log-odds. Needs "gradients"."""
        leaves: list[Tensor] = []

        def swap(embeddings: Tensor) -> Tensor:
            leaves.append(embeddings.detach().requires_grad_())
            return leaves[-1]

        totals = self._log_odds(self._tokens, self._ids, swap).sum(0)  # Rows are independent.
        slopes = (torch.autograd.grad(each, leaves[-1], retain_graph=True)[0] for each in totals)
        scores = np.stack([(each * leaves[-1]).sum(2).tolist() for each in slopes], axis=1)
        rows = zip(scores, self._ids, self._tokens, strict=True)
        return [each[: len(ids), : len(tokens.ids)] for each, ids, tokens in rows]

    @torch.no_grad()
    def log_odds_without(self, masks: Sequence[ArrayLike]) -> list[Floats]:
        """``[copies, steps]`` log-odds of the output, for ``[copies, words]`` masks that delete."""
        found = []
        for tokens, ids, shares, mask in zip(
            self._tokens, self._ids, self._shares, masks, strict=True
        ):
            copies = [tokens.take(~gone) for gone in np.asarray(mask, float) @ shares.T > 0]
            rows: list[list[float]] = []
            for start in range(0, len(copies), _ROWS):
                some = copies[start : start + _ROWS]
                rows += self._log_odds(some, [ids] * len(some)).tolist()
            found.append(np.array(rows).reshape(-1, len(ids)))
        return found

    def _log_odds(self, tokens: Any, outputs: Sequence[list[int]], *swap: Any) -> Tensor:
        logits = self.translator.forward(tokens, outputs, *swap)[0]
        return log_odds(logits, padded(outputs, logits.device))
