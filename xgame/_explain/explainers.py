"""The explainers that take part in a run, from the names or objects that the user gave."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, partial
from math import isfinite
from typing import Any

from xgame._base.abilities import ExplainerAbilities, TaskAbilities
from xgame._base.errors import UsageError, XgameError, blaming, unknown
from xgame._base.feedback import notice
from xgame._base.limits import check_limit
from xgame._base.options import whole_number
from xgame._base.protocols import (
    ALL_WORDS,
    CAPABILITIES,
    NO_WORDS,
    OF_DATA,
    RANDOM,
    WORD_LIST,
)
from xgame._base.units import K
from xgame._cache import fingerprints
from xgame._model.batch import HIDING, Batch, Explainer
from xgame._model.model import BatchedModel
from xgame._model.shared_pass import record_name
from xgame._plugins.names import lookup, split_items, split_options, typed_options
from xgame._plugins.registry import DISTRIBUTION, registry

_One = str | Explainer | Callable[..., Any]
Explainers = _One | Iterable[_One] | Mapping[str, _One] | None
"""Names, Explainers, their classes or functions; or a dict of them, by the name to show."""

FOR_BLACK_BOXES = "leave-one-out"
_CORE_OPTIONS = ("rank", "hide", "draws")


@dataclass(frozen=True)
class ExplainerConfig:
    """An explainer, with the options that the core applies for it."""

    name: str
    """As the user typed it."""
    explainer: Explainer
    rank: str = "magnitude"
    hide: str = "delete"
    draws: int = 1
    """How many messages of each training document its layperson learns from."""
    spec: str | None = None
    """The name that it was built from, less its rank; None if it was given as an object."""
    typed: str | None = None
    """What builds it again in another process."""
    training_hash: int | None = None
    """A hash of what it learns from."""
    per_word: bool = True
    """If not, it is a metric's own computation, and may give any number of values."""
    fold: int | None = None
    """Tells apart the fitted copies of one explainer."""
    hides: bool = False
    """It hid units while it learnt, and so scores whole units."""

    def __reduce__(self) -> Any:
        if self.typed:
            return parse_explainer, (self.typed, self.name)
        return ExplainerConfig, tuple(getattr(self, each.name) for each in fields(self))

    @cached_property
    def abilities(self) -> ExplainerAbilities:
        return ExplainerAbilities.of(self.explainer)

    @property
    def fingerprint(self) -> tuple[bool, Any]:
        """Whether all that bears on its scores is known, and JSON values for what is.

        That is so for a plugin's explainer, and for one with a ``fingerprint()`` of its own.
        """
        base, options = split_options(self.spec or "")
        own = self.abilities.fingerprint and self.abilities.fingerprint()
        inner = getattr(self.explainer, "function", self.explainer)
        code = fingerprints.of_code(getattr(inner, "func", inner))
        files = [fingerprints.of_file(value) for value in options.values()]
        known = own is not None or base in registry().names("explainers")
        return known, [self.scores_id, own, code, self.options, files, self.training_hash]

    @property
    def built_in(self) -> bool:
        """Whether its scores are made by code that comes with xgame."""
        base, own = split_options(self.spec or "")[0], registry().entries("explainers")
        listed = any(each.entry.name == base and each.package == DISTRIBUTION for each in own)
        return listed and not self.abilities.unwatched

    @property
    def scores_id(self) -> str:
        """Equal for explainers that give the same scores."""
        own = f"named {self.name}" if self.spec is None else f"built {self.spec}"
        return own if self.fold is None else f"{own}, fold {self.fold}"

    @property
    def key(self) -> str:
        """Under which its output stands."""
        return self.name if self.fold is None else self.scores_id

    @property
    def records(self) -> set[str]:
        """Its needs, as the shared pass takes them."""
        return {record_name(need, self.abilities.reads_layers) for need in self.needs}

    @property
    def argues(self) -> bool:
        """Whether it sends only words that speak for the prediction."""
        return self.rank == "signed" or bool(self.abilities.argues)

    @property
    def options(self) -> dict[str, Any]:
        """The explainer's plain public settings, defaults included."""
        return {
            name: value
            for name, value in getattr(self.explainer, "__dict__", {}).items()
            if not name.startswith("_")
            and (
                isinstance(value, str | int | None)
                or (isinstance(value, float) and isfinite(value))
            )
        }

    @property
    def needs(self) -> set[str]:
        declared = self.abilities.needs
        needs = {declared} if isinstance(declared, str) else set(declared)
        implied = (HIDING[self.hide], "training-data" if self.learns else None)
        return needs | set(
            filter(None, [*implied, "gold-labels" if self.abilities.explains_gold else None])
        )

    @property
    def learns(self) -> bool:
        return self.abilities.fit is not None

    def ks_to_run(self, ks: Sequence[K]) -> dict[K | None, K | None]:
        """The k that it is asked with, by the k that the answer is for; None is for every k."""
        if self.abilities.depends_on_k == "largest":
            return {None: max(ks)}
        return {k: k for k in ks} if self.abilities.depends_on_k else {None: None}


@dataclass(frozen=True)
class FunctionExplainer:
    """An explainer from a function of a document's words and the predicted label."""

    function: Callable[[list[str], str | None], Any]
    unwatched: bool = False

    def explain(self, batch: Batch) -> list[Any]:
        pairs = zip(batch.words, batch.decisions, strict=True)
        return [self.function(list(words), decision.answer) for words, decision in pairs]


class RequestedExplainers:
    """The requested explainers. Names are checked at once, before any model is loaded."""

    def __init__(self, given: Any) -> None:
        if isinstance(given, Mapping):
            named = [(str(name), each) for name, each in given.items()]
        else:
            named = [(_name_of(each), each) for each in split_items(given)]
        self._all, self._defaults = ((each, each) in named for each in ("all", "default"))
        self._configs: dict[str, ExplainerConfig] = {}
        sources: dict[str, Any] = {}
        for name, each in named:
            if sources.setdefault(name, each) != each or name in (NO_WORDS, ALL_WORDS):
                raise UsageError(
                    f"The name {name!r} is taken by a baseline or by another explainer. In "
                    "Python, pass a dict to name your explainers."
                )
            if name in (RANDOM, WORD_LIST) and each != name:
                raise UsageError(f"The name {name!r} is a baseline's. Choose another.")
            if each not in ("all", "default"):
                self._configs[name] = parse_explainer(each, name)

    @property
    def given(self) -> bool:
        """Whether the user named any explainer other than "default"."""
        return self._all or bool(self._configs)

    def supported_by(
        self, model: BatchedModel, offers: Iterable[str] = ()
    ) -> list[ExplainerConfig]:
        """The explainers for this classifier, and for data that ``offers`` these capabilities."""
        offered = model.offers | set(offers)
        for config in self._configs.values():
            if missing := sorted(config.needs - offered):
                lacking = " and ".join(CAPABILITIES.get(need, need) for need in missing)
                owner = "this input" if set(missing) <= set(OF_DATA) else model.name
                working = ", ".join(each.name for each in _applicable(offered))
                raise UsageError(
                    f"The explainer {config.name} needs {lacking}, which {owner} does not offer. "
                    f"These explainers would work: {working}."
                )
            depth = model.abilities.depth
            for layer in (
                n for n in config.abilities.reads_layers or () if not -depth <= n < depth
            ):
                raise UsageError(f"There is no layer {layer}. Choose from 0 to {depth - 1}.")
        task = model.abilities if isinstance(model.abilities, TaskAbilities) else TaskAbilities()
        chosen = dict(self._configs)
        if self._all or self._defaults or not chosen:
            names = task.all_explainers if self._all else task.default_explainers
            more = (
                _applicable(offered, not self._all)
                if names is None
                else map(parse_explainer, names)
            )
            chosen |= {each.name: each for each in more if each.name not in chosen}
        return list(chosen.values()) or [parse_explainer(RANDOM if self._all else FOR_BLACK_BOXES)]


def fitting_in_memory(
    explainers: Sequence[ExplainerConfig], model: BatchedModel, length: int
) -> list[ExplainerConfig]:
    """Those that the model can run on an input of this many tokens. The others are named."""
    limits = [(model.abilities.most_tokens or (lambda _: None))(e.needs) for e in explainers]
    kept = [e for e, most in zip(explainers, limits, strict=True) if not most or length <= most]
    if names := ", ".join(each.name for each in explainers if each not in kept):
        said = f"On a text of {length:,} tokens, {model.name} has too little memory for {names}"
        if not kept:
            raise XgameError(f"{said}. Use shorter texts, or leave-one-out with --unit sentence.")
        notice(f"{said}. Left out.")
    return kept


def parse_explainer(given: Any, name: str | None = None) -> ExplainerConfig:
    """The config for ``name:key=value``, an Explainer, its class, or a function."""
    name = name or _name_of(given)
    base, options = split_options(given) if isinstance(given, str) else (name, {})
    target = lookup("explainers", base) if isinstance(given, str) else given
    rank = options.pop("rank", "magnitude")
    spec = ":".join([base, *map("=".join, sorted(options.items()))])
    hide = options.pop("hide", "delete")
    for option, value, known in (("rank", rank, ("magnitude", "signed")), ("hide", hide, HIDING)):
        if value not in known:
            raise unknown(f"{option} of {base}:", value, known)
    draws = options.pop("draws", "1")
    count = whole_number(f"The draws of {base}", int(draws) if draws.isdecimal() else draws, 1)
    check_limit("draws", count)
    with blaming(f"The explainer {name}"):
        if inspect.isclass(target):
            target = target(**typed_options(target, base, options, also=_CORE_OPTIONS))
        elif isinstance(target, Explainer):
            typed_options(lambda: None, base, options, also=_CORE_OPTIONS)
        elif callable(target):
            arguments = typed_options(target, base, options, skip=2, also=_CORE_OPTIONS)
            unwatched = bool(getattr(target, "unwatched", False))
            target = FunctionExplainer(partial(target, **arguments), unwatched)
    if not isinstance(target, Explainer):
        raise UsageError(
            f"{name} is not an explainer. Give a class with an explain(batch) method, or a "
            "function of (words, prediction) that returns a score per word."
        )
    return ExplainerConfig(
        name, target, rank, hide, count, *((spec, given) if isinstance(given, str) else ())
    )


def _name_of(given: Any) -> str:
    if isinstance(given, str):
        return given
    return str(getattr(given, "name", getattr(given, "__name__", type(given).__name__)))


def _applicable(offered: set[str], only_defaults: bool = False) -> list[ExplainerConfig]:
    """The registered explainers that need no option and nothing more than is offered."""
    explainers = []
    for found in registry().entries("explainers"):
        if found.entry.default or not only_defaults:
            try:
                explainers.append(parse_explainer(found.entry.name))
            except UsageError:
                continue
            except XgameError as error:
                notice(f"Left out the explainer {found.entry.name}. {error}")
    return [config for config in explainers if config.needs <= offered]
