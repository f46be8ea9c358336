"""From a spec, a model in memory or a function to the task."""

from importlib import import_module
from typing import Any

from xgame import ClassifierOptions, UsageError
from xgame.toolkit import referenced
from xgame_generation._answers import Generation, chosen_sentence
from xgame_generation._functions import FunctionModel
from xgame_generation._prompts import check_template
from xgame_generation.plugin import PREFIX

_FOR_CLASSIFIERS = ("base_url", "request_fields", "query_first", "text_first")


def load(source: Any, options: ClassifierOptions, sentence: str | None = None) -> Generation:
    """``sentence`` is the number of the answer's sentence to explain, from 1; or "each"."""
    chosen = chosen_sentence(sentence)
    if options.labels:
        raise UsageError(
            "A generated answer has no classes. Drop --labels, or write llm:MODEL to let the "
            "model choose among them."
        )
    for name in (name for name in _FOR_CLASSIFIERS if getattr(options, name)):
        raise UsageError(
            f"--{name.replace('_', '-')} does not apply to generation, which runs a local model "
            "on --prompt. Drop it."
        )
    check_template(options.prompt)
    if isinstance(source, str):
        source = source.removeprefix(PREFIX).removeprefix("hf:").removeprefix("function:")
        if source.startswith(("openai:", "llm:", "zero-shot:")):
            raise UsageError(
                f"{source} chooses among classes. To explain a generated answer, write "
                f"{PREFIX}MODEL for a local model, or call the server in a function."
            )
        if not source:
            raise UsageError(f"{PREFIX!r} names no model. Write {PREFIX}MODEL.")
        found = referenced(source)
        source = source if found is None else found
    if callable(source) and not any(hasattr(source, name) for name in ("config", "tokenizer")):
        return FunctionModel(source, options, chosen)
    # Only now, since a function needs neither torch nor transformers.
    task: Generation = import_module("xgame_generation._language").load(source, options, chosen)
    return task
