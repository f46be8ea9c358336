"""The layperson of Treviso and Martins (2020) for translation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from xgame.toolkit import digest, limited
from xgame_models.training import (
    DEFAULT_VECTORS,
    Examples,
    Schedule,
    Trainer,
    Vocabulary,
    hold_out,
    require_positive,
    seeded,
)
from xgame_torch import padded
from xgame_translation._protocols import Lesson, Round

_CPU = torch.device("cpu")
_SIZE, _MOST_PLACES = 256, 20
_UNSEEN, _START = 0, 1


class _Network(nn.Module):
    """``softmax(W tanh([W_m m + b; r]))``, where r is an LSTM's state after the earlier tokens."""

    def __init__(self, tokens: int, message: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(tokens, 300, padding_idx=_UNSEEN)
        self.reader = nn.LSTM(300, _SIZE, batch_first=True)
        self.message, self.output = nn.Linear(message, _SIZE), nn.Linear(2 * _SIZE, tokens)

    def read(self, earlier: Sequence[Sequence[int]]) -> Tensor:
        """``[sentences, steps, size]``: at each step, the state before its token."""
        ids = padded([[_START, *each] for each in earlier], _CPU)
        states: Tensor = self.reader(self.embedding(ids))[0]
        return states

    def guess(self, states: Tensor, messages: Tensor) -> Tensor:
        logits: Tensor = self.output(torch.tanh(torch.cat([self.message(messages), states], dim=1)))
        return logits


@limited
@dataclass
class Paper:
    """The paper's layperson. It keeps the epoch with the best CSR on a tenth of its sentences."""

    ordered: bool = False
    """Concatenate the words' vectors in rank order, as in the paper. Otherwise they are summed."""
    vectors: str = DEFAULT_VECTORS
    epochs: int = 10

    def __post_init__(self) -> None:
        require_positive(vars(self))
        Vocabulary.of(self.vectors)

    def fit(self, lessons: Sequence[Lesson], seed: int) -> Self:
        self._tokens = ["", "", *sorted({token for each in lessons for token in each.tokens})]
        self._numbers = {token: number for number, token in enumerate(self._tokens)}
        self._vocabulary = Vocabulary.of(self.vectors)
        longest = max((len(words) for each in lessons for words in each.messages), default=1)
        self._places = int(np.clip(longest, 1, _MOST_PLACES)) if self.ordered else 1
        outputs = [np.array(self._encode(each.tokens), np.int64) for each in lessons]
        self._vocabulary.encode([words for each in lessons for words in each.messages])
        messages = [self._vocabulary.encode(each.messages) for each in lessons]
        with seeded(seed):
            self._network = _Network(len(self._tokens), self._places * self._vocabulary.width)

        def logits_and_targets(batch: Sequence[int]) -> tuple[Tensor, Tensor]:
            states = self._network.read([outputs[i][:-1].tolist() for i in batch])
            answers = padded([outputs[i] for i in batch], _CPU)
            sent = self._vectors([words for i in batch for words in messages[i]])
            return self._network.guess(states[answers > 0], sent), answers[answers > 0]

        def validate() -> dict[str, float]:
            pairs = map(logits_and_targets, examples.in_order(held))
            return {"score": sum(float((a.argmax(1) == b).sum()) for a, b in pairs)}

        examples = Examples(self._vocabulary, outputs, None, np.zeros(0, np.int64), _CPU)
        kept, held = hold_out(np.array([digest(seed, each.tokens) for each in lessons], np.uint64))
        schedule = Schedule(self.epochs, patience=5, batch=16, lr=3e-3)
        trainer = Trainer(
            self._network, schedule, lambda b, _: cross_entropy(*logits_and_targets(b)), validate
        )
        trainer.run(examples, kept, seed)
        return self

    @torch.no_grad()
    def predict(self, rounds: Sequence[Round]) -> list[str]:
        guesses = []
        for start in range(0, len(rounds), 256):
            some = rounds[start : start + 256]
            states = self._network.read([self._encode(each.earlier) for each in some])
            last = states[range(len(some)), [len(each.earlier) for each in some]]
            sent = self._vectors(self._vocabulary.encode([each.words for each in some]))
            guesses += self._network.guess(last, sent).argmax(dim=1).tolist()
        return [self._tokens[each] for each in guesses]

    def _encode(self, tokens: Sequence[str]) -> list[int]:
        return [self._numbers.get(token, _UNSEEN) for token in tokens]

    def _vectors(self, messages: Sequence[np.ndarray]) -> Tensor:
        ids = np.zeros((len(messages), max(self._places, *map(len, messages))), np.int64)
        for row, words in zip(ids, messages, strict=True):
            row[: len(words)] = words
        vectors = self._vocabulary.embed(torch.from_numpy(ids))
        return vectors[:, : self._places].flatten(1) if self.ordered else vectors.sum(dim=1)
