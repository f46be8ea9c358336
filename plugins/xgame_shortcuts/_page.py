"""The page, in the style of the main report."""

from collections.abc import Iterator

from xgame_report import render
from xgame_shortcuts import _wording
from xgame_shortcuts._corpus import Record

_AROUND = 160
"""The characters that are shown on each side of a phrase."""


def page(summary: Record) -> str:
    return render(
        "shortcuts.html", "xgame_shortcuts", summary=summary, say=_wording, pieces=_pieces
    )


def _pieces(example: Record) -> Iterator[tuple[str, bool]]:
    """The text in pieces, each with whether it is the phrase."""
    text, done = example["text"], 0
    for start, end in example["spans"]:
        yield _shortened(text[done:start], left=done > 0, right=True), False
        yield text[max(start, done) : end], True
        done = end
    yield _shortened(text[done:], left=True, right=False), False


def _shortened(text: str, left: bool, right: bool) -> str:
    if len(text) <= 3 * _AROUND:
        return text
    return f"{text[:_AROUND] * left} … {text[-_AROUND:] * right}"
