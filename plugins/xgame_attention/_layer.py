"""The attention that is studied, for one batch."""

import numpy as np
import torch
from torch import Tensor

from xgame import Batch
from xgame_torch import Steering


class AttentionLayer:
    """A `Steering` in terms of words. Attention on special and query tokens is never moved."""

    def __init__(self, batch: Batch, steering: Steering) -> None:
        self.batch, self.steering, self.weights = batch, steering, steering.weights.float()
        count, _, width = self.weights.shape
        word_of_token = np.full((count, width), -1)
        for row, shares in enumerate(batch.alignments):
            found = shares.sum(axis=1) > 0
            word_of_token[row, : len(found)] = np.where(found, np.ravel(shares.argmax(axis=1)), -1)
        self._word_of_token = torch.tensor(word_of_token, device=self.weights.device)
        self.movable = self._word_of_token >= 0
        """``[documents, tokens]``: the tokens of words."""
        self._width = max(map(len, batch.words))
        places = torch.arange(width, device=self.weights.device)
        self._tokens_are_words = bool(((self._word_of_token == places) | ~self.movable).all())
        self.probabilities = self.replay(self.weights[:, None])
        """``[documents, 1, classes]``."""

    def replay(self, weights: Tensor) -> Tensor:
        """``[documents, copies, classes]`` probabilities."""
        return self.steering.replay(weights.to(self.steering.weights)).float().softmax(-1)

    def spread(self, shares: Tensor) -> Tensor:
        """Weights in which each head's total attention to words is divided in these shares."""
        movable, own = self.movable[:, None, None], self.weights[:, None]
        return torch.where(movable, shares * (own * movable).sum(-1, keepdim=True), own)

    def over_words(self, weights: Tensor) -> Tensor:
        """``[documents, copies, words]``: the mean of the heads, as a distribution over words."""
        tokens = weights.mean(2) * self.movable[:, None]
        if not self._tokens_are_words:
            word_of_token = self._word_of_token.clamp(min=0)[:, None].expand_as(tokens)
            words = tokens.new_zeros(*tokens.shape[:2], self._width)
            tokens = words.scatter_add(2, word_of_token, tokens)
        return tokens / tokens.sum(-1, keepdim=True).clamp(min=1e-30)
