"""The joint explainer of Treviso and Martins (2020): trained jointly with its own layperson."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xgame import Batch, UsageError, split_words
from xgame.toolkit import limited
from xgame_models._examples import Examples, Record, hold_out
from xgame_models._joint_network import BANNED, Gains, JointNetwork
from xgame_models._recipes import require_positive, require_precision
from xgame_models._texts import Vocabulary
from xgame_models._trainer import Schedule, Trainer, seeded
from xgame_models._vectors import DEFAULT_VECTORS, open_vectors, pinned


@limited
@dataclass
class Joint:
    """Scores words by its sparsemax weights. An evaluation trains a new layperson for it."""

    vectors: str | None = None
    """The word vectors. By default the classifier's own, if it is from ``xgame train``."""
    faithfulness: float = 1.0
    """The weight of the loss for matching the classifier's hidden states. 0 allows any model."""
    access: float = 0.2
    """The probability of seeing the prediction in training rises from 0 to this value."""
    k: int = 5
    """The message length that is used to select the best epoch."""
    epochs: int = 10
    batch: int | None = None
    """The batch size. By default 16, or 32 for pairs."""
    patience: int = 3
    prediction_gain: float = 32.0
    """The factor on the one-hot prediction that the explainer reads. The paper has 1."""
    message_gain: float = 4.0
    """The factor on the message that its layperson reads. The paper has 1."""
    score_gain: float = 1.0
    """The factor on the scores before sparsemax. A higher one gives shorter messages."""
    precision: str = "fp32"
    """The precision of the training steps: fp32 or bf16."""

    history: list[Record] = field(init=False, repr=False, compare=False)
    """Once fitted: for each epoch, its own layperson's CSR on held-out documents, as "score"."""
    _vocabulary: Vocabulary = field(init=False, repr=False, compare=False)
    _pairs: bool = field(init=False, repr=False, compare=False)
    _device: torch.device = field(init=False, repr=False, compare=False)
    _players: JointNetwork = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        require_positive(
            {name: x for name, x in vars(self).items() if name not in ("access", "faithfulness")}
        )
        require_precision(self.precision)
        if not (0 <= self.access <= 1 and 0 <= self.faithfulness < np.inf):
            raise UsageError("The access of joint must be from 0 to 1, and faithfulness 0 or more.")
        self.needs = ["hidden-states"] if self.faithfulness else []

    def fit(self, batch: Batch) -> "Joint":
        classifier: Any = batch.classifier
        source = self.vectors or getattr(classifier, "vectors", None) or DEFAULT_VECTORS
        fitted, documents = copy.copy(self), batch.documents
        fitted._vocabulary = Vocabulary(open_vectors(pinned(source)), BANNED)
        fitted._pairs = any(each.query is not None for each in documents)
        fitted._device = torch.device(getattr(classifier, "device", "cpu"))
        examples = fitted._examples(batch.words, [d.query for d in documents], batch.predictions)
        states = None
        if self.faithfulness:
            parts = [(p, classifier.mean_states([documents[i] for i in p])) for p in batch.plan()]
            order = torch.tensor([index for indexes, _ in parts for index in indexes]).argsort()
            states = torch.cat([means for _, means in parts])[order]
        lots = [int(generator.integers(2**62)) for generator in batch.generators]
        with seeded(min(lots)):
            size = 0 if states is None else states.shape[1]
            gains = Gains(self.prediction_gain, self.message_gain, self.score_gain)
            players = JointNetwork(
                fitted._vocabulary, len(batch.labels), fitted._pairs, size, gains
            )
        fitted._players = players.to(fitted._device)

        def loss(indexes: Sequence[int], done: float) -> Tensor:
            wanted = None if states is None else states[list(indexes)]
            success, imitation = players.loss(examples.batch(indexes), self.chance(done), wanted)
            return success + self.faithfulness * imitation

        kept, held = hold_out(lots)
        size = self.batch or (32 if fitted._pairs else 16)
        schedule = Schedule(self.epochs, self.patience, size, 1e-3, precision=self.precision)
        validate = partial(examples.success, held, partial(players.guess, self.k))
        trainer = Trainer(players, schedule, loss, validate, "Training joint")
        fitted.history = trainer.run(examples, kept, min(lots))
        return fitted

    def chance(self, done: float) -> float:
        """The probability of seeing the prediction, once this fraction of training is done."""
        return self.access * done

    def explain(self, batch: Batch) -> list[Tensor]:
        queries = [each.query for each in batch.documents]
        examples = self._examples(batch.words, queries, batch.predictions)
        rows = examples.apply(range(len(batch)), self._players.weights)
        return [row[: len(words)] for row, words in zip(rows, batch.words, strict=True)]

    def guesses(
        self, texts: Sequence[str], queries: Sequence[str | None], predictions: Sequence[int]
    ) -> list[int]:
        """The classes that its own, co-trained layperson guesses from its k words."""
        examples = self._examples([split_words(text) for text in texts], queries, predictions)
        rows = examples.apply(range(len(texts)), partial(self._players.guess, self.k))
        return [int(row.argmax()) for row in rows]

    def _examples(
        self, words: Sequence[Sequence[str]], queries: Sequence[str | None], predictions: Any
    ) -> Examples:
        encode = self._vocabulary.encode
        asked = encode([split_words(query or "") for query in queries]) if self._pairs else None
        return Examples(self._vocabulary, encode(words), asked, np.array(predictions), self._device)
