"""Models with random weights, on which the contract checks try this package's explainers."""

from xgame_models._classifier import TrainedClassifier
from xgame_models._recipes import Shape, recipe_for
from xgame_models._texts import Vocabulary
from xgame_models._trainer import seeded
from xgame_models._vectors import DEFAULT_VECTORS, open_vectors


def _untrained(model: str) -> TrainedClassifier:
    vocabulary = Vocabulary(open_vectors(DEFAULT_VECTORS))
    with seeded(0):
        network = recipe_for(model).network(Shape(2, vocabulary.width, 1, pairs=False))
    card = {"model": model, "labels": ["no", "yes"], "pairs": False, "vectors": DEFAULT_VECTORS}
    rest = {"weights": "random", "seed": 0, "words": [], "vector_sample": {}}
    rest |= {"dataset": {"source": None, "options": {}}}
    return TrainedClassifier(network, vocabulary, card | rest, query_first=False)


def attentive() -> TrainedClassifier:
    return _untrained("bilstm:attention=sparsemax")


def rationalizer() -> TrainedClassifier:
    return _untrained("bernoulli")
