"""The files that other libraries keep beside a model's own."""

import json
from pathlib import Path, PurePosixPath
from typing import Any

from transformers.utils.hub import cached_file

from xgame import ClassifierOptions, XgameError
from xgame_hf._kinds import CLASSIFYING, kind_of
from xgame_hf._loading import fetching


def model_file(name: str, path: str, options: ClassifierOptions) -> Path | None:
    """A file of a Hub id or a folder, or None if it has no such file."""
    whole = str(PurePosixPath(options.subfolder or "", path))
    with fetching(name, options):
        found = cached_file(
            name, whole, revision=options.revision, _raise_exceptions_for_missing_entries=False
        )
    return Path(found) if found and Path(found).is_file() else None


def model_json(name: str, path: str, options: ClassifierOptions) -> Any:
    """What a JSON file of a Hub id or a folder holds, or None if it has no such file."""
    file = model_file(name, path, options)
    try:
        return file and json.loads(file.read_bytes())
    except ValueError as error:
        raise XgameError(f"The file {path} of {name} is damaged. Save the model again.") from error


def is_bi_encoder(name: str, options: ClassifierOptions) -> bool:
    """Whether sentence-transformers saved it as a model that gives each text a vector."""
    modules = model_json(name, "modules.json", options) or ()
    if not any(each["type"].endswith(".Pooling") for each in modules):
        return False
    classes = (model_json(name, "config.json", options) or {}).get("architectures") or ()
    return not (kind_of(classes, CLASSIFYING) or model_file(name, "config_setfit.json", options))
