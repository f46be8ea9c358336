"""From a spec or an object to a Translator."""

import inspect
import os
from pathlib import Path
from typing import Any

from xgame import ClassifierOptions, UsageError
from xgame.toolkit import blaming, referenced
from xgame_models._translating import load_translator
from xgame_models.plugin import CARD, CHECKPOINT
from xgame_translation import _hugging_face
from xgame_translation._protocols import Translator


def load(source: Any, options: ClassifierOptions, prefix: str | None) -> Translator:
    """A folder, a Hub id, ``file.py:name``, a ``(model, tokenizer)`` pair, or a Translator."""
    with blaming("Loading the translator"):
        if isinstance(source, str | os.PathLike):
            spec = os.path.expanduser(source)
            if any(Path(spec, name).is_file() for name in (CARD, CHECKPOINT)):
                source = load_translator(Path(spec), options.device)
            elif os.path.isdir(spec) or (source := referenced(spec)) is None:
                return _hugging_face.load(spec, options, prefix)
            elif inspect.isclass(source) or inspect.isfunction(source):
                source = source()
        if options.revision or options.subfolder:
            raise UsageError(
                "--revision and --subfolder are for a Hugging Face id or folder. Drop them."
            )
        if isinstance(source, tuple):
            return _hugging_face.EncoderDecoder(source[0], source[1], prefix)
    if not isinstance(source, Translator):
        raise UsageError(
            f"A {type(source).__name__} is not a translator. Give a Hugging Face encoder-decoder, "
            "a folder from 'xgame train --model translator', or a xgame_translation Translator."
        )
    if prefix:
        raise UsageError("--prefix is for Hugging Face models. Drop it.")
    return source
