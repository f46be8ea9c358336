"""What ``--model NAME:key=value`` stands for: a network, and the paper's settings to train it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any, ClassVar

from xgame import UsageError
from xgame.toolkit import blaming, limited, parse_name
from xgame_models import _layers
from xgame_models._gates import Bernoulli, Gates, HardKuma
from xgame_models._networks import Attentive, Counts, Network
from xgame_models._rationalizers import PairRationalizer, TextRationalizer
from xgame_models._trainer import Schedule


def require_positive(options: Mapping[str, Any]) -> None:
    """Refuse a numeric option that is not above 0."""
    for name, value in options.items():
        if type(value) in (int, float) and not 0 < value < float("inf"):
            raise UsageError(f"The option {name} must be above 0, but it is {value}.")


def require_precision(name: str | None) -> None:
    if name not in (None, "fp32", "bf16"):
        raise UsageError(f"The option precision must be fp32 or bf16, but it is {name}.")


@dataclass(frozen=True)
class Shape:
    """The sizes of a network that depend on the data and the word vectors."""

    classes: int
    width: int
    words: int
    pairs: bool


@limited
@dataclass
class Recipe:
    """A model for ``xgame train``. Each field is an option. These ones override its `Schedule`."""

    epochs: int | None = None
    patience: int | None = None
    batch: int | None = None
    """The batch size."""
    lr: float | None = None
    precision: str | None = field(default=None, kw_only=True)
    """The precision of the training steps: fp32, or bf16, which is faster on some processors."""

    def __post_init__(self) -> None:
        require_positive(vars(self))
        require_precision(self.precision)

    def schedule(self, pairs: bool) -> Schedule:
        """The `usual` schedule, with the user's options applied."""
        given = {f.name: v for f in fields(Recipe) if (v := getattr(self, f.name)) is not None}
        return replace(self.usual(pairs), **given)

    def usual(self, pairs: bool) -> Schedule:
        """The default schedule, for text pairs or for single texts."""
        return Schedule(epochs=10, patience=5, batch=64 if pairs else 16, lr=1e-3, decay=1e-4)

    def network(self, shape: Shape) -> Network:
        """A new, untrained network of these sizes."""
        raise NotImplementedError


class BagOfWords(Recipe):
    def network(self, shape: Shape) -> Network:
        return Counts(shape.words, shape.classes, shape.width * shape.pairs)


@limited
@dataclass
class AttentionRecipe(Recipe):
    """The recipe for an encoder with additive attention. The default encoder is a BiLSTM."""

    attention: str = "softmax"
    """How scores become attention weights: softmax, entmax, sparsemax or uniform."""
    tune: bool = False
    """Fine-tune the vectors of the words in the training data, as Jain and Wallace do."""
    hidden: int = field(default=128, kw_only=True)
    """The encoder's hidden size. For a BiLSTM, it is per direction."""
    scaled: bool = field(default=True, kw_only=True)
    """For pairs: divide the attention scores by sqrt(size). Jain and Wallace do not."""

    encoder: ClassVar[type[_layers.Encoder]] = _layers.BiLSTM
    """The encoder's class."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.hidden < 2:
            raise UsageError(f"The option hidden must be 2 or more, but it is {self.hidden}.")
        if self.attention not in _layers.MAPS:
            raise UsageError(
                f"Unknown attention {self.attention!r}. Choose from: {', '.join(_layers.MAPS)}."
            )

    def network(self, shape: Shape) -> Network:
        sizes, tuned = (shape.width, shape.classes), shape.words * self.tune
        return Attentive(
            self.encoder, *sizes, self.attention, shape.pairs, tuned, self.hidden, self.scaled
        )


class Average(AttentionRecipe):
    encoder = _layers.Average


class CNN(AttentionRecipe):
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


@limited
@dataclass
class BernoulliRecipe(Gated):
    sparsity: float | None = None
    """The penalty for each open gate."""
    samples: int = 1
    """Gate samples per text in a step. With 2 or more, the gates learn in fewer steps."""

    def gates(self, pairs: bool) -> Gates:
        if pairs and self.samples > 1:
            raise UsageError("The option samples is for single texts. Drop it.")
        return Bernoulli(self.sparsity or (3e-4 if pairs else 1e-2), self.samples)


@limited
@dataclass
class HardKumaRecipe(Gated):
    rate: float | None = None
    """The share of gates to keep open."""
    multiplier: float | None = None
    pace: float = 0.01
    """The Lagrange multiplier's step size. Raise it if training has under a few thousand steps."""

    def gates(self, pairs: bool) -> Gates:
        rate = self.rate or (0.1 if pairs else 0.3)
        if rate >= 1:
            raise UsageError(f"The option rate must be a fraction below 1, but it is {rate}.")
        multiplier = self.multiplier or (1e-5 if pairs else 1e-4)
        return HardKuma(rate, multiplier, self.pace, floor=1e-3 if pairs else 1e-6)


RECIPES: dict[str, Any] = {
    "bow": BagOfWords,
    "bilstm": AttentionRecipe,
    "cnn": CNN,
    "average": Average,
    "bernoulli": BernoulliRecipe,
    "hardkuma": HardKumaRecipe,
}


def recipes() -> dict[str, Any]:
    """`RECIPES`, and the entries of the plugins' optional hook ``xgame_recipes``."""
    plugins, found = [], dict(RECIPES)
    for point in entry_points(group="xgame"):
        with suppress(Exception, SystemExit):  # The core reports a plugin that cannot be loaded.
            plugins.append(point.load())
    for plugin in plugins:
        with blaming(f"The hook xgame_recipes of {getattr(plugin, '__name__', plugin)}"):
            for entry in getattr(plugin, "xgame_recipes", list)():
                named = isinstance(entry.target, str)
                found.setdefault(entry.name, resolve_name(entry.target) if named else entry.target)
    return found


def recipe_for(typed: str) -> Recipe:
    built_in = typed.partition(":")[0] in RECIPES
    recipe: Recipe = parse_name(typed, RECIPES if built_in else recipes(), "model")
    return recipe
