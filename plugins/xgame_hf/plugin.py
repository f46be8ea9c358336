"""The entry module. It imports nothing heavy."""

import re
from pathlib import Path
from typing import Any

from xgame import Entry, hookimpl


def _accepts(source: Any) -> bool:
    if isinstance(source, Path):
        return (source / "config.json").is_file()
    return isinstance(source, str) and re.fullmatch(r"[\w.-]+(/[\w.-]+)?", source) is not None


@hookimpl
def xgame_classifiers() -> list[Entry]:
    return [
        Entry(
            "hf:",
            "xgame_hf.sequence:load",
            "A Hugging Face sequence classifier, by Hub id or folder. The prefix is optional.",
            accepts=_accepts,
        )
    ]
