"""Which phrases are worth an experiment. This makes no further calls of the model."""

from collections.abc import Iterable, Mapping
from math import ceil

import numpy as np

from xgame_shortcuts._corpus import Corpus, Indexes, Phrase
from xgame_shortcuts._model import Model

_FEWEST = 3
"""The fewest documents in which a phrase of several words must occur."""


def support(count: int) -> float:
    """A weight from 0 to 1, which is low for a phrase that occurs in few documents."""
    return count / (count + 5)


def candidates(model: Model, gold: Indexes, top: int) -> list[Phrase]:
    """Words with high scores, and phrases that score above their parts.

    An explainer can miss redundant words, so those that are associated with one decision, or
    with errors, are added.
    """
    corpus, weights = model.corpus, model.weights
    words, phrases = dict[Phrase, float](), dict[Phrase, float]()
    for phrase, weight in weights.items():
        if len(phrase) == 1:
            words[phrase] = weight * support(corpus.counts[phrase]) ** 0.5
        elif corpus.counts[phrase] >= _FEWEST:
            gain = weight - max(weights[phrase[1:]], weights[phrase[:-1]])
            phrases[phrase] = gain * support(corpus.counts[phrase])
    errors = np.where((gold >= 0) & (gold != model.decisions), model.decisions, -1)
    found = [*_best(words, 2 * top), *_best(phrases, top)]
    for outcomes in (model.decisions, errors):
        found += _best(_associations(model, outcomes), ceil(top / 2))
    return _with_usual_neighbours(corpus, found)


def differing(model: Model, other: Model, top: int) -> list[Phrase]:
    """The words whose scores are furthest above those under another model."""
    leads: dict[Phrase, float] = {
        phrase: (weight - other.weights.get(phrase, 0)) * support(model.corpus.counts[phrase])
        for phrase, weight in model.weights.items()
        if len(phrase) == 1
    }
    return _with_usual_neighbours(model.corpus, _best(leads, top))


def _best(values: Mapping[Phrase, float], count: int) -> list[Phrase]:
    positive = (phrase for phrase, value in values.items() if value > 1e-9)
    return sorted(positive, key=lambda phrase: (-values[phrase], len(phrase), phrase))[:count]


def _associations(model: Model, outcomes: Indexes) -> dict[Phrase, float]:
    """How far, in standard errors, a phrase's documents have more of some class than is usual."""
    size = len(model.labels) + 1
    shares = np.bincount(outcomes + 1, minlength=size)[1:] / len(outcomes)
    found = {}
    for phrase in model.weights:
        if model.corpus.counts[phrase] >= _FEWEST:
            documents = model.corpus.independent(model.documents_with(phrase))
            expected = len(documents) * shares
            observed = np.bincount(outcomes[documents] + 1, minlength=size)[1:]
            found[phrase] = float(((observed - expected) / np.sqrt(expected + 1)).max())
    return found


def _with_usual_neighbours(corpus: Corpus, phrases: Iterable[Phrase]) -> list[Phrase]:
    found = list(dict.fromkeys(phrases))
    for phrase in found:
        least = max(_FEWEST, corpus.counts[phrase] / 3)
        usual = [each for each in corpus.longer[phrase] if corpus.counts[each] >= least]
        found += [
            each for each in sorted(usual, key=corpus.counts.__getitem__)[-3:] if each not in found
        ]
    return found
