"""The two networks of the joint explainer: the one that picks words, and its layperson."""

import string
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss, one_hot

from xgame_models._layers import BiLSTM, Scorer, attend, mean_state
from xgame_models._networks import Counts
from xgame_models._texts import Text, Vocabulary

_FUNCTION_WORDS = """
    a an the this that these those each any all both few more most other some such same own no not
    nor only so than too very just now then once again further here there i me my myself we our ours
    ourselves you your yours yourself yourselves he him his himself she her hers herself it its
    itself they them their theirs themselves what which who whom when where why how am is are was
    were be been being have has had having do does did doing can will should and but if or because
    as until while of at by for with about against between into through during before after above
    below to from up down in out on off over under s t don n't
"""
BANNED = sorted(
    {form for word in _FUNCTION_WORDS.split() for form in (word, word.capitalize())}
    | set(string.punctuation)
)
"""Never picked. An explainer and its layperson could too easily use these words as a code."""


@dataclass(frozen=True)
class Gains:
    """Factors on three signals. With all at 1, the networks are the paper's.

    Adam moves each weight by about the learning rate, so the weights on a small input take many
    steps to matter. The prediction is one number beside 256 states, and a message sums to 1.
    """

    prediction: float
    message: float
    scores: float


class JointNetwork(nn.Module):
    """The explainer's network, and its layperson's. The banned words have the lowest ids."""

    def __init__(
        self, vocabulary: Vocabulary, classes: int, pairs: bool, states: int, gains: Gains
    ) -> None:
        super().__init__()
        self.classes, self.gains = classes, gains
        self.encoder = BiLSTM(vocabulary.width)
        self.reader = BiLSTM(vocabulary.width) if pairs else None
        size = self.encoder.size
        self.scorer = Scorer(size, 64, size + classes)
        self.imitation = nn.Linear(size * (1 + pairs), states) if states else None
        self.layperson = Counts(len(vocabulary), classes, vocabulary.width * pairs)
        with torch.no_grad():
            self.layperson.table.div_(gains.message)  # It learns faster, from the same start.

    def look(self, text: Text, query: Text | None, shown: Tensor) -> tuple[Tensor, Tensor]:
        """Sparse weights over the words, and the mean states. ``shown`` is one-hot, or zeros."""
        states, last = self.encoder(text)
        means = [mean_state(states, text)]
        if self.reader is not None and query is not None:
            asked, last = self.reader(query)
            means.append(mean_state(asked, query))
        asking = torch.cat([last, self.gains.prediction * shown.to(last)], dim=1)
        scores = self.gains.scores * self.scorer(states, asking)
        return attend(scores, text.ids > len(BANNED), "sparsemax"), torch.cat(means, dim=1)

    def weights(self, text: Text, query: Text | None, predictions: Tensor) -> Tensor:
        return self.look(text, query, one_hot(predictions, self.classes))[0]

    def guess(self, k: int, text: Text, query: Text | None, predictions: Tensor) -> Tensor:
        """The layperson's logits for the top k words, as counts that sum to 1."""
        weights = self.weights(text, query, predictions)
        ranks = weights.argsort(dim=1, descending=True, stable=True).argsort(dim=1)
        sent = ((ranks < k) & (weights > 0)).to(weights)
        return self._read(text, query, sent / sent.sum(1, keepdim=True).clamp(min=1))

    def _read(self, text: Text, query: Text | None, message: Tensor) -> Tensor:
        return self.layperson.forward(text, query, self.gains.message * message).logits

    def loss(
        self, batch: tuple[Text, Text | None, Tensor], access: float, states: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The layperson's loss, and the squared error against the classifier's mean hidden states.

        The explainer sees each prediction with the probability ``access``.
        """
        text, query, predictions = batch
        sees = torch.rand(len(predictions), 1, device=predictions.device) < access
        weights, means = self.look(text, query, one_hot(predictions, self.classes) * sees)
        loss = cross_entropy(self._read(text, query, weights), predictions)
        if self.imitation is None or states is None:
            return loss, torch.zeros_like(loss)
        return loss, mse_loss(self.imitation(means), states)
