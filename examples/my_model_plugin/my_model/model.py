"""A torch module that knows nothing of xgame, and the one call that wraps it."""

import re
import zlib

import torch
from torch import Tensor, nn

import xgame
from xgame_torch import TorchClassifier

LABELS = ["negative", "positive"]
VOCABULARY = 2**15


def tokenize(text: str) -> list[int]:
    return [zlib.crc32(word.encode()) % VOCABULARY for word in re.findall(r"\w+", text.lower())]


class Sentiment(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding.from_pretrained(torch.zeros(VOCABULARY, 8), freeze=False)
        self.output = nn.Linear(8, len(LABELS))

    def forward(self, ids: Tensor) -> Tensor:
        return self.output(self.embedding(ids).sum(dim=1).tanh())


def train(documents: list[xgame.Document]) -> Sentiment:
    """Your own plugin would load saved weights instead."""
    torch.manual_seed(0)
    model = Sentiment()
    optimiser = torch.optim.SGD(model.parameters(), lr=0.03)
    for document in documents * 5:
        logits = model(torch.tensor([tokenize(document.text)]))
        optimiser.zero_grad()
        nn.functional.cross_entropy(
            logits[0], torch.tensor(LABELS.index(document.label))
        ).backward()
        optimiser.step()
    return model


def load() -> TorchClassifier:
    reviews = xgame.read_data().splits["all"].documents  # The bundled, model-written sample.
    dataset = {"train": reviews[:350], "test": reviews[350:]}
    return TorchClassifier(train(dataset["train"]), tokenize, LABELS, dataset=dataset)
