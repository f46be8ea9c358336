"""From a spec or an object to a Translator."""

import inspect
import os
from functools import lru_cache
from pathlib import Path
from typing import Any

from xgame import ClassifierOptions, UsageError
from xgame.toolkit import blaming, import_reference, is_reference
from xgame_models.plugin import CARD, CHECKPOINT
from xgame_models.translating import load_translator
from xgame_translation import hugging_face
from xgame_translation.protocols import Translator


def load(source: Any, options: ClassifierOptions, prefix: str | None) -> Translator:
    """A folder, a Hub id, ``file.py:name``, a ``(model, tokenizer)`` pair, or a Translator."""
    with blaming("Loading the translator"):
        if isinstance(source, str | os.PathLike):
            spec = os.path.expanduser(source)
            if any(Path(spec, name).is_file() for name in (CARD, CHECKPOINT)):
                source = load_translator(Path(spec), options.device)
            elif is_reference(spec) and not os.path.isdir(spec):
                source = import_reference(spec)
                source = (
                    source() if inspect.isclass(source) or inspect.isfunction(source) else source
                )
            else:
                return hugging_face.load(spec, options, prefix)
        if isinstance(source, tuple):
            return hugging_face.EncoderDecoder(source[0], source[1], prefix)
    if not isinstance(source, Translator):
        raise UsageError(
            f"A {type(source).__name__} is not a translator. Give a Hugging Face encoder-decoder, "
            "a folder from 'xgame train --model translator', or a xgame_translation Translator."
        )
    if prefix:
        raise UsageError("--prefix is for Hugging Face models. Drop it.")
    return source


load_again = lru_cache(maxsize=1)(load)
"""In a worker."""
