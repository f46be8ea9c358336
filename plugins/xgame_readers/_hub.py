"""Loads a dataset from the Hugging Face Hub, or from a folder that `datasets` saved."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from xgame import UsageError, XgameError
from xgame.readers import describe, require, unknown
from xgame_hf import hub_or_cache
from xgame_readers._vocabulary import split_named


def is_saved_dataset(folder: Path) -> bool:
    """Whether the datasets library's ``save_to_disk`` wrote this folder."""
    return any((folder / marker).is_file() for marker in ("dataset_dict.json", "state.json"))


def load_hub_dataset(spec: str) -> Any:
    """``NAME[:CONFIG[:SPLIT,SPLIT]]`` through the datasets library. NAME may be a folder."""
    name, config, chosen = (
        (spec, "", "") if Path(spec).exists() else [*spec.split(":", 2), "", ""][:3]
    )
    loaded = _load(name, config, spec)
    if not chosen:
        return loaded
    splits = [each.strip() for each in chosen.split(",")]
    offered = list(loaded) if isinstance(loaded, Mapping) else []
    for split in splits:
        if split not in offered:
            raise unknown("split", split, offered)
    roles = [split_named(split) for split in splits]
    if len(splits) > 1 and (None in roles or len(set(roles)) < len(roles)):
        raise UsageError(
            f"Of hf:{spec}, name one split; or at most one each of train, validation and test."
        )
    return {split: loaded[split] for split in splits}


def _load(name: str, config: str, spec: str) -> Any:
    datasets = require("datasets", f"Reading hf:{spec}")
    try:
        if is_saved_dataset(Path(name)):
            return datasets.load_from_disk(name)
        with hub_or_cache(name):
            return datasets.load_dataset(name, config or None)
    except Exception as error:
        raise XgameError(
            f"Cannot load the dataset {spec!r} ({describe(error)}). Check its name and your "
            "connection; a configuration goes after a colon, as in hf:nyu-mll/glue:sst2."
        ) from error
