"""From a spec or an object to a Translator."""

import inspect
import os
from pathlib import Path
from typing import Any

from xgame import ClassifierOptions, UsageError
from xgame.toolkit import blaming, referenced
from xgame_hf import EncoderDecoder
from xgame_models.training import is_model_folder
from xgame_translation._protocols import Translator
from xgame_translation._train import load_translator


def load(source: Any, options: ClassifierOptions, prefix: str | None) -> Translator:
    """A folder, a Hub id, ``file.py:name``, a ``(model, tokenizer)`` pair, or a Translator."""
    with blaming("Loading the translator"):
        if isinstance(source, str | os.PathLike):
            spec = os.path.expanduser(source)
            if is_model_folder(Path(spec)):
                source = load_translator(Path(spec), options.device)
            elif os.path.isdir(spec) or (source := referenced(spec)) is None:
                return EncoderDecoder.load(spec, options, prefix)
            elif inspect.isclass(source) or inspect.isfunction(source):
                source = source()
        if options.revision or options.subfolder:
            raise UsageError(
                "--revision and --subfolder are for a Hugging Face id or folder. Drop them."
            )
        if isinstance(source, tuple):
            return EncoderDecoder(source[0], source[1], prefix)
    if not isinstance(source, Translator):
        raise UsageError(
            f"A {type(source).__name__} is not a translator. Give a Hugging Face encoder-decoder, "
            "a folder from 'xgame train --model translator', or a xgame_translation Translator."
        )
    if prefix:
        raise UsageError("--prefix is for Hugging Face models. Drop it.")
    return source
