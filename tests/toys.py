"""Small classifiers whose deciding words are known, and texts for them."""

from collections import Counter, defaultdict
from functools import lru_cache

import numpy as np
import torch

import xgame
from xgame_torch import TorchClassifier

GOOD = ["good", "great", "fine", "lovely"]
BAD = ["bad", "awful", "dull", "poor"]
FILLER = (  # noqa: SIM905
    "the a film plot actor scene music was is and of with very story long short old new camera "
    "end start town night day script cast role house road light"
).split()


def reviews(count, seed=0, length=12):
    """Texts of filler with one deciding word each."""
    rng = np.random.default_rng(seed)
    texts = []
    for index in range(count):
        words = list(rng.choice(FILLER, length + index // 2 % 4))
        words[rng.integers(len(words))] = rng.choice(GOOD if index % 2 else BAD)
        texts.append(" ".join(words))
    return texts


def weight(word):
    return 2.0 * (word.lower() in GOOD) - 2.0 * (word.lower() in BAD)


@lru_cache(2**15)
def total_weight(text):
    return sum(map(weight, xgame.split_words(text)))


class Keywords:
    """The log-odds of "positive" are 0.1, plus 2 per good word, less 2 per bad word."""

    labels = ["negative", "positive"]

    def __init__(self):
        self.calls = []

    def predict(self, documents):
        self.calls.append(list(documents))
        z = np.array([0.1 + total_weight(d.text) for d in documents])
        return np.stack([1 / (1 + np.exp(z)), 1 / (1 + np.exp(-z))], axis=1)


def oracle(words, prediction):
    return [abs(weight(word)) for word in words]


def reversed_oracle(words, prediction):
    return [1.0 if weight(word) == 0 else 0.0 for word in words]


class Votes:
    """A layperson that trains much faster than ``bow``. Each word votes for its classes."""

    def fit(self, messages, predictions):
        self.prior, self.counts = Counter(predictions), defaultdict(Counter)
        for message, prediction in zip(messages, predictions, strict=True):
            for word in message.words:
                self.counts[word][prediction] += 1
        return self

    def predict(self, messages):
        return [self.guess(message.words) for message in messages]

    def guess(self, words):
        seen = [self.counts[word] for word in words if word in self.counts]
        return max(self.prior, key=lambda label: sum(c[label] ** 2 / c.total() for c in seen))


def play(data=None, explainers=oracle, classifier=None, **options):
    data = reviews(100) if data is None else data
    options = {"layperson": Votes, "k": 2, "metric": "csr"} | options
    return xgame.evaluate(classifier or Keywords(), data, explainers, **options)


def by_name(run):
    return {row["explainer"]: row for row in run.results}


def scores(explanation):
    return np.array([word["score"] for word in explanation.words], dtype=float)


VOCABULARY = {word: i for i, word in enumerate(["<pad>", "<unk>", *GOOD, *BAD, *FILLER])}


def lookup(text):
    return [VOCABULARY.get(word, 1) for word in text.lower().split()]


class Sum(torch.nn.Module):
    """`Keywords` as a torch module with one output."""

    def __init__(self, scale=1.0):
        super().__init__()
        table = torch.tensor([[weight(word) / 4, weight(word) * 3 / 4] for word in VOCABULARY])
        self.embedding = torch.nn.Embedding.from_pretrained(scale * table, padding_idx=0)

    def forward(self, ids):
        return self.embedding(ids).sum(dim=(1, 2)) + 0.1


def additive(scale=1.0):
    return TorchClassifier(Sum(scale), lookup, Keywords.labels, mask_id=1)


def figures(run):
    """A run's results, less those that depend on the clock."""
    return [{key: x for key, x in row.items() if key != "seconds"} for row in run.results]
