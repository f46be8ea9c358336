"""The built-in explainers of translation, and finding anyone's by name."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any, ClassVar

import numpy as np

from xgame import UsageError
from xgame.toolkit import blaming, parse_name
from xgame_translation._view import Floats, View

NO_WORDS, RANDOM, ALL_WORDS = "no-words", "random", "all-words"
_USUAL = ("topk-attention", "selective-attention", "topk-grad")


class Random:
    def explain(self, view: View) -> list[Floats]:
        rows = zip(view.generators, view.outputs, view.words, strict=True)
        return [1 - generator.random((len(steps), len(words))) for generator, steps, words in rows]


@dataclass
class Attention:
    """Cross-attention in one layer, as the mean of its heads."""

    layer: int = -1
    heads: str | None = None
    """Numbers joined by +, such as 0+3. By default all."""

    needs: ClassVar[tuple[str, ...]] = ("attention",)

    def explain(self, view: View) -> list[Floats]:
        try:
            heads = [int(each) for each in self.heads.split("+")] if self.heads else slice(None)
            return view.to_words(list(view.attention[:, self.layer][:, heads].mean(axis=1)))
        except (IndexError, ValueError):
            _, layers, count, *_ = view.attention.shape
            raise UsageError(
                f"The model has {layers} layers of {count} heads, counted from 0. Write, for "
                "example, :layer=0:heads=0+1."
            ) from None


class SelectiveAttention(Attention):
    needs = ("attention", "sparse-attention")
    selects = True


class Gradient:
    needs = ("gradients",)

    def explain(self, view: View) -> list[Floats]:
        return view.to_words(view.gradients)


class LeaveOneOut:
    """The fall of each token's log-odds when a source word is deleted."""

    needs = ("forward",)

    def explain(self, view: View) -> list[Floats]:
        masks = [np.eye(len(words) + 1, len(words), -1) for words in view.words]
        return [(odds[0] - odds[1:]).T for odds in view.log_odds_without(masks)]


BUILT_IN: dict[str, Callable[..., Any]] = {
    "topk-attention": Attention,
    "selective-attention": SelectiveAttention,
    "topk-grad": Gradient,
    "leave-one-out": LeaveOneOut,
    RANDOM: Random,
}


def build(given: Any) -> Any:
    """From ``name:key=value``, ``file.py:name``, a class or an object."""
    with blaming(f"The explainer {given}"):
        if isinstance(given, str):
            base, others = given.partition(":")[0], entry_points(group="xgame.translation")
            choices = {p.name: p.load() if p.name == base else p.load for p in others} | BUILT_IN
            given = parse_name(given, choices, "translation explainer", references=True)
        explainer = given() if isinstance(given, type) else given
    if not hasattr(explainer, "explain"):
        raise UsageError(f"{given!r} is no explainer of translations: it needs explain(view).")
    return explainer


def selects(given: Any) -> bool:
    """Whether the explainer picks its own number of words."""
    return bool(getattr(build(given), "selects", False))


def choose(given: Any, translator: Any) -> dict[str, Any]:
    """By the name to show, what `build` takes. Random is not among them."""
    offered = {*getattr(translator, "offers", ()), *["forward"] * hasattr(translator, "forward")}

    def lacking(each: Any) -> set[str]:
        return set(getattr(build(each), "needs", ())) - offered

    possible = [name for name in BUILT_IN if name != RANDOM and not lacking(name)]
    if not isinstance(given, Mapping):
        several = isinstance(given, Iterable) and not isinstance(given, str)
        items = list(given) if several else [given] * (given is not None)
        parts = [
            p for e in items for p in (map(str.strip, e.split(",")) if isinstance(e, str) else [e])
        ]
        parts = [p for e in parts for p in (possible if e == "all" else [e])]
        parts = parts or [name for name in possible if name in _USUAL] or possible
        given = {
            e if isinstance(e, str) else getattr(e, "__name__", type(e).__name__): e for e in parts
        }
    for name, each in given.items():
        if name in (NO_WORDS, ALL_WORDS) or (name == RANDOM and each != RANDOM):
            raise UsageError(f"The name {name!r} is a baseline's. Choose another.")
        if missing := lacking(each):
            raise UsageError(
                f"The explainer {name} needs {' and '.join(sorted(missing))}, which this "
                f"translator does not offer. These would work: {', '.join([*possible, RANDOM])}."
            )
    return {name: each for name, each in given.items() if name != RANDOM}
