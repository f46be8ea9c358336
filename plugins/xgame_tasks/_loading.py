"""From whatever the user names as the model to its task. A function needs no torch."""

import inspect
import os
from typing import Any

from xgame import ClassifierOptions, UsageError, XgameError, notice
from xgame.toolkit import check_limit, referenced
from xgame_tasks._function_tasks import FunctionAnswering, FunctionRegression, FunctionTagging

_FOR_CLASSIFIERS = ("prompt", "base_url", "max_tokens", "request_fields")
_OF_NAMES = ("revision", "subfolder", "device")
_AGGREGATIONS = ("simple", "first", "average", "max")


def regression(source: Any, options: ClassifierOptions, side: str = "text") -> Any:
    """``side`` is the text of a pair whose words are explained: "text" or "query"."""
    if side not in ("text", "query"):
        raise UsageError(f"The side of regression must be text or query, but it is {side!r}.")
    if side == "query":
        notice(
            "With side=query the two texts change places: explanations and JSON give the query as "
            "the text, and the text as the query."
        )
    source = _resolved(source, options, "regression")
    if _is_a(source, "CrossEncoder"):
        source = source.model, source.tokenizer
    if _is_a(source, "SentenceTransformer"):
        from xgame_tasks._bi_encoder import from_object

        return from_object(source, options, side)
    if not _from_transformers(source):
        return FunctionRegression(_function(source, options, "regression"), options, side)
    from xgame_hf import is_bi_encoder
    from xgame_tasks._bi_encoder import from_files
    from xgame_tasks._scorer import load

    if isinstance(source, str) and is_bi_encoder(source, options):
        return from_files(source, options, side)
    return load(source, options, side)


def tagging(
    source: Any,
    options: ClassifierOptions,
    hide_entity: bool = False,
    aggregation: str | None = None,
) -> Any:
    """``aggregation`` is how tokens are joined into entities, as in the transformers pipeline."""
    if aggregation not in (None, *_AGGREGATIONS):
        raise UsageError(
            f"The aggregation of tagging must be one of {', '.join(_AGGREGATIONS)}, but it is "
            f"{aggregation!r}."
        )
    source = _resolved(source, options, "tagging", "query_first", "text_first")
    if _from_transformers(source):
        from xgame_tasks._tagger import load

        return load(source, options, hide_entity, aggregation)
    if aggregation:
        raise UsageError("A function joins its tokens into entities itself. Drop :aggregation.")
    return FunctionTagging(_function(source, options, "tagging"), hide_entity)


def answering(source: Any, options: ClassifierOptions, max_tokens: int | None = None) -> Any:
    """``max_tokens`` is the length of the longest answer: 30 by default."""
    check_limit("max_tokens", max_tokens)
    source = _resolved(source, options, "answering", "labels")
    if _from_transformers(source):
        from xgame_tasks._answerer import load

        return load(source, options, 30 if max_tokens is None else max_tokens)
    if max_tokens is not None:
        raise UsageError("A function chooses its answers itself. Drop :max_tokens.")
    return FunctionAnswering(_function(source, options, "answering"), options)


def _resolved(source: Any, options: ClassifierOptions, task: str, *unused: str) -> Any:
    """A Hub id, a folder or an object, in place of any other spec and of what makes a model."""
    _refuse(options, (*_FOR_CLASSIFIERS, *unused), f"the task {task}")
    if isinstance(source, str):
        name = source.removeprefix("hf:").removeprefix("function:")
        if os.path.isdir(folder := os.path.expanduser(name)):
            return folder
        if name.startswith(("zero-shot:", "llm:", "openai:", "generate:")):
            raise UsageError(f"{source} is no model for {task}. Drop --task, or the prefix.")
        if (source := referenced(name)) is None:
            if name.endswith(".py"):
                raise UsageError(f"Name the model inside {name} too, as in {name}:predict.")
            if name.startswith((".", "/", "~")) or name.count("/") > 1 or os.path.exists(name):
                raise XgameError(f"There is no model folder {name}. Check the path.")
            return name
    if inspect.isclass(source) or (
        inspect.isfunction(source) and not inspect.signature(source).parameters
    ):
        source = source()
    return _resolved(source, options, task) if isinstance(source, str) else source


def _refuse(options: ClassifierOptions, names: tuple[str, ...], what: str) -> None:
    for name in (name for name in names if getattr(options, name)):
        raise UsageError(f"--{name.replace('_', '-')} does not apply to {what}. Drop it.")


def _is_a(source: Any, name: str) -> bool:
    return any(kind.__name__ == name for kind in type(source).__mro__)


def _from_transformers(source: Any) -> bool:
    """A subclass of a pipeline may change anything, so it is called as a function."""
    if isinstance(source, str):
        return True
    if _is_a(source, "Pipeline"):
        return type(source).__module__.startswith("transformers.")
    model = source[0] if isinstance(source, tuple) and len(source) == 2 else source
    inner = getattr(model, "_orig_mod", None) or getattr(model, "module", None)
    return any(_is_a(m, name) for m in (model, inner) for name in ("PreTrainedModel", "PeftModel"))


def _function(source: Any, options: ClassifierOptions, task: str) -> Any:
    _refuse(options, (*_OF_NAMES, "labels"), "a function")
    if not callable(function := source if callable(source) else getattr(source, "predict", None)):
        raise UsageError(
            f"An object of type {type(source).__name__} is no model for {task}. Pass a function "
            "of a list of texts, or a transformers model or pipeline."
        )
    return function
