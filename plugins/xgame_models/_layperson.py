"""The layperson of Treviso and Martins (2020), trained as they train it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from xgame import Message, split_words
from xgame.toolkit import limited
from xgame_models._examples import Examples, hold_out
from xgame_models._networks import Counts
from xgame_models._recipes import require_positive
from xgame_models._texts import Text, Vocabulary
from xgame_models._trainer import Schedule, Trainer, seeded
from xgame_models._vectors import DEFAULT_VECTORS, open_vectors, pinned


@limited
@dataclass
class PaperLayperson:
    """A linear model of the word counts; for pairs, with its own BiLSTM over the query.

    It is trained with Adam, without weight decay. It keeps the epoch with the best CSR on a
    held-out tenth of its training documents. The paper uses the validation split for that.
    """

    vectors: str = DEFAULT_VECTORS
    """The word vectors for the query. Single texts need none."""
    epochs: int = 10
    batch: int | None = None
    """The batch size. By default 16, or 64 for pairs."""

    def __post_init__(self) -> None:
        require_positive(vars(self))

    def fit(
        self, messages: Sequence[Message], predictions: Sequence[str], groups: Any, seed: int
    ) -> Self:
        self._pairs = any(each.query is not None for each in messages)
        self._labels = sorted(set(predictions))
        words = sorted({word for each in messages for word in each.words})
        source = open_vectors(pinned(self.vectors)) if self._pairs else None
        self._vocabulary = Vocabulary(source, words)
        with seeded(seed):
            self._network = Counts(len(words) + 1, len(self._labels), self._vocabulary.width)
        examples = self._examples(messages, [self._labels.index(each) for each in predictions])
        kept, held = hold_out(groups)
        batch = self.batch or (64 if self._pairs else 16)
        # At the paper's learning rate, it would barely train in epochs of under 300 steps.
        rate = np.clip(0.3 * batch / len(kept), 1e-3, 0.01 if self._pairs else 0.1)
        schedule = Schedule(self.epochs, 3, batch, float(rate))
        Trainer(
            self._network,
            schedule,
            lambda batch, done: self._network.loss(*examples.batch(batch), done),
            partial(examples.success, held, self._logits),
        ).run(examples, kept, seed)
        return self

    def predict(self, messages: Sequence[Message]) -> list[str]:
        examples = self._examples(messages, [0] * len(messages))
        rows = examples.apply(range(len(messages)), self._logits)
        return [self._labels[row.argmax()] for row in rows]

    def _examples(self, messages: Sequence[Message], targets: Sequence[int]) -> Examples:
        encode = self._vocabulary.encode
        queries = encode([split_words(m.query or "") for m in messages]) if self._pairs else None
        texts = encode([each.words for each in messages])
        return Examples(self._vocabulary, texts, queries, np.array(targets), torch.device("cpu"))

    def _logits(self, text: Text, query: Text | None, _: Tensor) -> Tensor:
        return self._network.forward(text, query).logits
