"""The entry module. It imports nothing heavy."""

import re
from pathlib import Path
from typing import Any

from xgame import Entry, hookimpl

_CLASSES = {"PreTrainedModel", "Pipeline", "PeftModel"}
_FILES = ("config.json", "adapter_config.json", "modules.json")
_WRAPPERS = {
    "OptimizedModule": "_orig_mod",
    "DataParallel": "module",
    "DistributedDataParallel": "module",
}


def unwrapped(model: Any) -> Any:
    """The model inside the wrappers of torch.compile and of data parallelism."""
    while inner := _WRAPPERS.get(type(model).__name__):
        model = getattr(model, inner)
    return model


def is_sentence_transformer(source: Any) -> bool:
    return any(kind.__name__ == "SentenceTransformer" for kind in type(source).__mro__)


def _accepts(source: Any) -> bool:
    if isinstance(source, Path):
        return any((source / name).is_file() for name in _FILES)
    if is_sentence_transformer(source):
        return True
    if isinstance(source, str):
        return re.fullmatch(r"[\w.-]+(/[\w.-]+)?", source) is not None
    model = source[0] if isinstance(source, tuple) and len(source) == 2 else source
    return any(
        kind.__name__ in _CLASSES and kind.__module__.startswith(("transformers.", "peft."))
        for kind in type(unwrapped(model)).__mro__
    )


@hookimpl
def xgame_classifiers() -> list[Entry]:
    return [
        Entry(
            "hf:",
            "xgame_hf._automatic:load",
            "A Hugging Face classifier or adapter, by Hub id or folder. The prefix is optional.",
            accepts=_accepts,
        ),
        Entry(
            "zero-shot:", "xgame_hf._zero_shot:load", "An NLI model that chooses among --labels."
        ),
        Entry(
            "llm:", "xgame_hf._llm:load", "A local instruction model that chooses among --labels."
        ),
    ]
