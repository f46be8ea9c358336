"""What the checks run on: awkward documents."""

from dataclasses import fields
from difflib import get_close_matches
from typing import Any

from xgame._base.documents import Document

_TEXTS = [
    "good",
    "!!!",
    "unbelievably good",
    "bad bad bad",
    "It's not bad at all, is it?",
    "  a dull film,\twith a\npoor end ",
    "这部电影很好 👍🏽",
    "the music was lovely and so was the town",
    "what a waste of a fine cast",
    "I loved it",
    "never again",
    "the first hour drags but the last one is great fun",
]
DOCUMENTS = [Document(text, highlights=((0, 3),)) for text in _TEXTS]


def fail_unless(condition: Any, fault: str) -> None:
    """Like ``assert``, and also under ``python -O``."""
    if not condition:
        raise AssertionError(fault)


def no_misspelt_ability(owner: object, record: Any) -> None:
    """An attribute that is one slip away from an ability would do nothing, in silence."""
    known = [each.name for each in fields(record) if not hasattr(owner, each.name)]
    for name in (name for name in dir(owner) if not name.startswith("_")):
        close = get_close_matches(name, known, 1, cutoff=0.88)
        fail_unless(not close, f"xgame ignores its attribute {name}. Did you mean {close[:1]}?")
