"""The view of a translator that an explainer gets."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from xgame import Tokens, word_spans
from xgame.toolkit import align, casting, digest, log_odds
from xgame_models._texts import padded

Floats = NDArray[np.float64]

ROWS = 16
"""The most sentences in one pass. Their logits are large."""


@dataclass(frozen=True)
class Sentence:
    text: str
    tokens: Tokens

    @property
    def spans(self) -> NDArray[np.int64]:
        """Of the words that the translator sees."""
        spans = word_spans(self.text)
        return spans if self.tokens.seen is None else spans[spans[:, 1] <= self.tokens.seen[1]]

    @property
    def words(self) -> list[str]:
        return [self.text[start:end] for start, end in self.spans.tolist()]


def device_of(translator: Any) -> str:
    """The kind of device that it runs on."""
    return str(getattr(getattr(translator, "device", None), "type", "cpu"))


class View:
    """Some sentences with their translations. Lists have an item per sentence.

    An explainer's ``explain(view)`` returns ``[steps, words]`` scores for each. It may have
    ``needs``; and with ``selects = True``, every word with a score other than 0 is sent.
    """

    def __init__(
        self,
        translator: Any,
        sentences: Sequence[Sentence],
        outputs: Sequence[list[int]],
        seed: int,
        precision: str = "fp32",
    ) -> None:
        self.translator, self._ids, self._precision = translator, outputs, precision
        self._tokens = [each.tokens for each in sentences]
        self._shares = [align(each.tokens.spans, each.spans).toarray() for each in sentences]
        self.words: list[list[str]] = [each.words for each in sentences]
        self.outputs: list[list[str]] = [translator.pieces(each) for each in outputs]
        self.generators = [np.random.default_rng(digest(seed, s.text, None)) for s in sentences]

    def to_words(self, token_scores: Sequence[ArrayLike]) -> list[Floats]:
        """Sum ``[steps, tokens]`` scores, padded or not, into ``[steps, words]``."""
        rows = zip(token_scores, self._ids, self._shares, strict=True)
        return [np.asarray(s, float)[: len(ids), : len(shares)] @ shares for s, ids, shares in rows]

    @cached_property
    @torch.no_grad()
    def attention(self) -> NDArray[np.float32]:
        """``[sentences, layers, heads, steps, tokens]``, padded. Needs "attention"."""
        weights = self._forward(self._tokens, self._ids, attention=True)[1]
        return np.asarray(weights.float().cpu())

    @cached_property
    def gradients(self) -> list[Floats]:
        """``[steps, tokens]``: ``e . gradient`` of each step's log-odds. Needs "gradients"."""
        found = [
            np.zeros((len(ids), len(t.ids))) for ids, t in zip(self._ids, self._tokens, strict=True)
        ]
        leaves: list[Tensor] = []

        def swap(embeddings: Tensor) -> Tensor:
            leaves.append(embeddings.detach().requires_grad_())
            return leaves[-1]

        read: list[Tensor] = []
        with torch.inference_mode(False), torch.enable_grad(), ExitStack() as stack:
            if (head := getattr(self.translator, "head", None)) is not None:
                stack.enter_context(head.register_forward_pre_hook(lambda _, x: read.append(x[0])))
            odds, leaf = self._log_odds(self._tokens, self._ids, swap), leaves[-1]
            # The head treats each step alone, so its costly gradient is taken once for all.
            top = read[-1] if read else odds
            (slopes,) = torch.autograd.grad(odds.sum(), top, retain_graph=True)
            for step in range(odds.shape[1]):  # Rows are independent, so one pass serves them all.
                place, own = top.shape[1] - odds.shape[1] + step, torch.zeros_like(slopes)
                own[:, place] = slopes[:, place]
                (gradient,) = torch.autograd.grad(top, leaf, own, retain_graph=True)
                for scores, row in zip(found, (gradient * leaf).sum(2).tolist(), strict=True):
                    scores[step : step + 1] = row[: scores.shape[1]]
        return found

    @torch.no_grad()
    def log_odds_without(self, masks: Sequence[ArrayLike]) -> list[Floats]:
        """``[copies, steps]`` log-odds of the output, for ``[copies, words]`` masks that delete."""
        found = []
        for tokens, ids, shares, mask in zip(
            self._tokens, self._ids, self._shares, masks, strict=True
        ):
            copies = [tokens.take(~gone) for gone in np.asarray(mask, float) @ shares.T > 0]
            rows: list[list[float]] = []
            for start in range(0, len(copies), ROWS):
                outputs = [ids] * len(some := copies[start : start + ROWS])
                rows += self._log_odds(some, outputs).tolist()
            found.append(np.array(rows).reshape(-1, len(ids)))
        return found

    def _forward(self, *arguments: Any, **keywords: Any) -> Any:
        with casting(self._precision, device_of(self.translator)):
            return self.translator.forward(*arguments, **keywords)

    def _log_odds(
        self, tokens: Sequence[Tokens], outputs: Sequence[list[int]], *swap: Any
    ) -> Tensor:
        logits = self._forward(tokens, outputs, *swap)[0]
        return log_odds(logits, padded(outputs, logits.device))
