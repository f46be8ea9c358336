"""What ``--model NAME:key=value`` stands for: a network, and the paper's settings to train it."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar

from xgame import UsageError
from xgame.toolkit import parse_name
from xgame_models import _layers
from xgame_models._fitting import Schedule
from xgame_models._gates import Bernoulli, Gates, HardKuma
from xgame_models._networks import Attentive, Counts, Network
from xgame_models._rationalizers import PairRationalizer, TextRationalizer


def positive(options: Mapping[str, Any]) -> None:
    """Refuse a numeric option that is not above 0."""
    for name, value in options.items():
        if type(value) in (int, float) and not 0 < value < float("inf"):
            raise UsageError(f"The option {name} must be above 0, but it is {value}.")


@dataclass(frozen=True)
class Shape:
    """What the data and the vectors decide."""

    classes: int
    width: int
    words: int
    pairs: bool


@dataclass
class Recipe:
    """Each field is an option. Those here override the paper's schedule."""

    epochs: int | None = None
    patience: int | None = None
    batch: int | None = None
    lr: float | None = None

    def __post_init__(self) -> None:
        positive(vars(self))

    def schedule(self, pairs: bool) -> Schedule:
        given = {f.name: v for f in fields(Recipe) if (v := getattr(self, f.name)) is not None}
        return replace(self.usual(pairs), **given)

    def usual(self, pairs: bool) -> Schedule:
        return Schedule(epochs=10, patience=5, batch=64 if pairs else 16, lr=1e-3, decay=1e-4)

    def network(self, shape: Shape) -> Network:
        raise NotImplementedError


class BagOfWords(Recipe):
    def network(self, shape: Shape) -> Network:
        return Counts(shape.words, shape.classes, shape.width * shape.pairs)


@dataclass
class BiLSTM(Recipe):
    attention: str = "softmax"
    tune: bool = False
    """Train the vectors of the training words too, as Jain and Wallace do."""

    encoder: ClassVar[type[_layers.Encoder]] = _layers.BiLSTM

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.attention not in _layers.MAPS:
            raise UsageError(
                f"Unknown attention {self.attention!r}. Choose from: {', '.join(_layers.MAPS)}."
            )

    def network(self, shape: Shape) -> Network:
        sizes, tuned = (shape.width, shape.classes), shape.words * self.tune
        return Attentive(self.encoder, *sizes, self.attention, shape.pairs, tuned)


class Average(BiLSTM):
    encoder = _layers.Average


class CNN(BiLSTM):
    encoder = _layers.Convolutions


class Gated(Recipe):
    def usual(self, pairs: bool) -> Schedule:
        if pairs:
            return Schedule(100, 10, 64, 2e-4, decay=1e-6, adamw=False, clip=5)
        return Schedule(25, 25, 25, 2e-4, decay=1e-5, adamw=False, clip=5, halve_after=5)

    def gates(self, pairs: bool) -> Gates:
        raise NotImplementedError

    def network(self, shape: Shape) -> Network:
        kind = PairRationalizer if shape.pairs else TextRationalizer
        return kind(shape.width, shape.classes, self.gates(shape.pairs))


@dataclass
class BernoulliRecipe(Gated):
    sparsity: float | None = None
    """The cost of an open gate."""

    def gates(self, pairs: bool) -> Gates:
        return Bernoulli(self.sparsity or (3e-4 if pairs else 1e-2))


@dataclass
class HardKumaRecipe(Gated):
    rate: float | None = None
    """The share of gates to keep open."""
    multiplier: float | None = None
    pace: float = 0.01
    """How fast the multiplier moves. Raise it where there are under a few thousand steps."""

    def gates(self, pairs: bool) -> Gates:
        rate = self.rate or (0.1 if pairs else 0.3)
        if rate >= 1:
            raise UsageError(f"The option rate must be a share below 1, but it is {rate}.")
        multiplier = self.multiplier or (1e-5 if pairs else 1e-4)
        return HardKuma(rate, multiplier, self.pace, floor=1e-3 if pairs else 1e-6)


@dataclass
class Translator(BiLSTM):
    """Its network is no classifier, so it is built and trained by `translating`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tune:
            raise UsageError("A translator always trains its own word vectors. Drop :tune=.")

    def usual(self, pairs: bool) -> Schedule:
        return Schedule(epochs=10, patience=3, batch=32, lr=3e-3, decay=1e-4, clip=5)


RECIPES: dict[str, Any] = {
    "bow": BagOfWords,
    "bilstm": BiLSTM,
    "cnn": CNN,
    "average": Average,
    "bernoulli": BernoulliRecipe,
    "hardkuma": HardKumaRecipe,
    "translator": Translator,
}


def recipe_for(typed: str) -> Recipe:
    recipe: Recipe = parse_name(typed, RECIPES, "model")
    return recipe
