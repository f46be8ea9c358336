"""The options for loading a classifier and for reading data. Each is a flag and a keyword."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any, TypedDict

from xgame._base.errors import UsageError, unknown
from xgame._base.limits import check_limit

PRECISIONS = ("fp32", "bf16", "fp16", "auto")


class Usual(int):
    """A default that the user has not set, and that xgame may adapt to the device or the unit."""


DEFAULT_K = Usual(5)


def whole_number(name: str, value: object, least: int) -> int:
    """The value as an int, or an error that says what it must be."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise UsageError(f"{name} must be a whole number, {least} or more, but it is {value!r}.")
    check_limit(name.lstrip("-").replace("-", "_"), value, name)
    return int(value)


def _json_object(given: object) -> str:
    with suppress(TypeError, ValueError):
        if isinstance(value := json.loads(given) if isinstance(given, str) else given, dict):
            return json.dumps(value, sort_keys=True, allow_nan=False)
    raise UsageError(
        '--request-fields takes a JSON object, such as \'{"reasoning_effort": "low"}\'. Put it '
        "in single quotes."
    )


@dataclass(frozen=True)
class ClassifierOptions:
    """How to load and run a classifier. A classifier plugin's loader receives this."""

    labels: Sequence[str] | None = None
    """The names of the classes; for a multi-label head, the one label to explain."""
    query_first: bool = False
    """Give the model the query before the text."""
    prompt: str | None = None
    """The template of a zero-shot, llm or openai model."""
    base_url: str | None = None
    """The address of an OpenAI-compatible server."""
    concurrency: int = 8
    """The most requests to a server at one time."""
    device: str | None = None
    """A torch device, or "auto" to spread a model over all. By default a model stays where it is,
    and a loaded one takes CUDA if any."""
    precision: str = "fp32"
    """Or "bf16" or "fp16", for a torch model; "auto" takes whichever proves faster."""
    trust_remote_code: bool = False
    """Allow a model to run code of its own."""
    batch_size: int = Usual(64)
    """The most rows in one call of the model, in every stage."""
    batch_tokens: int = Usual(2048)
    """The most tokens in one call, padding included. A longer document runs alone."""
    text_first: bool = False
    """Give the model the text before the query, also where the query is a question."""
    revision: str | None = None
    """The branch, tag or commit of a model on the Hugging Face Hub."""
    subfolder: str | None = None
    """The folder that holds the model, inside its repository or folder."""
    max_tokens: int | None = None
    """The most tokens in a server's reply, its reasoning included."""
    request_fields: str | None = None
    """A JSON object whose fields are added to each request to a server. A dict will do too."""

    def __post_init__(self) -> None:
        whole_number("--batch-size", self.batch_size, 1)
        whole_number("--concurrency", self.concurrency, 1)
        whole_number("--batch-tokens", self.batch_tokens, 1)
        if self.max_tokens is not None:
            whole_number("--max-tokens", self.max_tokens, 1)
        if self.query_first and self.text_first:
            raise UsageError("Give --query-first or --text-first, and not both.")
        if self.request_fields is not None:
            object.__setattr__(self, "request_fields", _json_object(self.request_fields))
        if self.precision not in PRECISIONS:
            raise unknown("precision", str(self.precision), PRECISIONS)
        if self.labels is not None:
            given = self.labels.split(",") if isinstance(self.labels, str) else self.labels
            labels = tuple(str(label).strip() for label in given)
            if not labels or not all(labels) or len(set(labels)) < len(labels):
                raise UsageError(f"--labels needs distinct names, but it is {self.labels!r}.")
            object.__setattr__(self, "labels", labels)

    def renamed(self, own: Sequence[str], model: str) -> list[str]:
        """A model's own labels, or the given ones in their place, unless that swaps classes."""
        if self.labels is None:
            return list(own)
        if len(self.labels) != len(own):
            raise UsageError(
                f"{model} has {len(own)} classes, but --labels names {len(self.labels)}."
            )
        folded = [name.casefold() for name in own]
        for index, name in enumerate(self.labels):
            if name.casefold() != folded[index] and name.casefold() in folded:
                raise UsageError(
                    f"--labels would swap the classes of {model}, which are {', '.join(own)} in "
                    "this order. Drop it: the data's labels are matched by name."
                )
        return list(self.labels)


@dataclass(frozen=True)
class DataOptions:
    """How to read a source of documents."""

    text_column: str | int | Sequence[str | int] | None = None
    """A name or a number from 0; several are joined."""
    query_column: str | int | None = None
    label_column: str | int | None = None
    group_column: str | int | None = None
    label_map: str | Mapping[Any, str | None] | None = None
    """The classifier's label for each of the data's: a dict, or ``"0=negative,1=positive"``."""
    encoding: str | None = None
    separator: str | None = None
    """One character, "tab", or "none" for one text per line."""
    header: bool | None = None
    sheet: str | None = None
    limit: int | None = None
    """The size of a seeded sample of each split."""
    seed: int = 0
    target_column: str | int | None = None
    """The class or the answer to explain in place of the model's own. Never detected."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "seed", whole_number("--seed", self.seed, 0))
        if self.limit is not None:
            object.__setattr__(self, "limit", whole_number("--limit", self.limit, 1))
        self.mapped_labels()

    def over(self, defaults: Mapping[str, Any]) -> "DataOptions":
        """These options, with the defaults wherever none was given."""
        unset = [name for name in defaults if getattr(self, name, 0) in (None, ())]
        return replace(self, **{name: defaults[name] for name in unset})

    def mapped_labels(self) -> dict[str, str]:
        """`label_map` as texts, where an empty one means unlabelled."""
        given = self.label_map or {}
        if isinstance(given, str):
            pairs = [part.partition("=") for part in given.split(",")]
            if not all(equals for _, equals, _ in pairs):
                raise UsageError(f"--label-map takes pairs such as 0=neg,1=pos, not {given!r}.")
            given = {label: name for label, _, name in pairs}
        return {str(k).strip(): "" if v is None else str(v).strip() for k, v in given.items()}


class ClassifierKeywords(TypedDict, total=False):
    """`ClassifierOptions` as keyword arguments."""

    labels: str | Iterable[object] | None
    query_first: bool
    text_first: bool
    prompt: str | None
    base_url: str | None
    concurrency: int
    max_tokens: int | None
    request_fields: str | Mapping[str, Any] | None
    device: str | None
    precision: str
    trust_remote_code: bool
    revision: str | None
    subfolder: str | None
    batch_size: int
    batch_tokens: int


class ColumnKeywords(TypedDict, total=False):
    """The options for reading data, less the seed."""

    text_column: str | int | Sequence[str | int] | None
    query_column: str | int | None
    label_column: str | int | None
    group_column: str | int | None
    target_column: str | int | None
    label_map: str | Mapping[Any, str | None] | None
    encoding: str | None
    separator: str | None
    header: bool | None
    sheet: str | None
    limit: int | None


class DataKeywords(ColumnKeywords, total=False):
    """The options for reading data."""

    seed: int


class Keywords(ClassifierKeywords, DataKeywords, total=False):
    """The ``**options`` of `evaluate` and `explain`."""


def sort_options(given: Mapping[str, Any]) -> tuple[ClassifierOptions, DataOptions]:
    """Deal keyword arguments out to the two records."""
    model, data = ({f.name for f in fields(kind)} for kind in (ClassifierOptions, DataOptions))
    for name in given.keys() - model - data:
        raise unknown("option", name, model | data)
    return (
        ClassifierOptions(**{name: given[name] for name in model & given.keys()}),
        DataOptions(**{name: given[name] for name in data & given.keys()}),
    )
