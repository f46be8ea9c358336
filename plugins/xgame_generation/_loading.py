"""From a spec, a model in memory or a function to the task."""

from importlib import import_module
from typing import Any

from xgame import ClassifierOptions, UsageError
from xgame.toolkit import referenced
from xgame_generation._answers import Generation, chosen_sentence
from xgame_generation._functions import FunctionModel
from xgame_generation._prompts import check_template
from xgame_generation.plugin import PREFIX


def load(source: Any, options: ClassifierOptions, sentence: str | None = None) -> Generation:
    """``sentence`` is the number of the answer's sentence to explain, from 1; or "each"."""
    chosen = chosen_sentence(sentence)
    if options.labels:
        raise UsageError(
            "A generated answer has no classes. Drop --labels, or write llm:MODEL to let the "
            "model choose among them."
        )
    check_template(options.prompt)
    if isinstance(source, str):
        source = source.removeprefix(PREFIX).removeprefix("hf:")
        if not source:
            raise UsageError(f"{PREFIX!r} names no model. Write {PREFIX}MODEL.")
        found = referenced(source)
        source = source if found is None else found
    if callable(source) and not any(hasattr(source, name) for name in ("config", "tokenizer")):
        return FunctionModel(source, options, chosen)
    # Only now, since a function needs neither torch nor transformers.
    task: Generation = import_module("xgame_generation._language").load(source, options, chosen)
    return task
