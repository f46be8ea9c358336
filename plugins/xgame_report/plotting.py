"""The look of all figures, and saving one for a page or for a paper."""

import io
import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any

import matplotlib.style
from markupsafe import Markup
from matplotlib.figure import Figure

from xgame import notice
from xgame.toolkit import printable

__all__ = ["GREY", "INK", "inline_svg", "legend", "series_styles", "styled", "wrapped"]

INK, GREY = "#010101", "#888888"
"""A page draws the ink in the colour of its text."""
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")  # Okabe and Ito's.
_MARKERS = "os^DvPX"
_STYLE = {
    **dict.fromkeys(("text.color", "axes.edgecolor", "axes.labelcolor"), INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), INK),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "legend.frameon"), False),
    "font.size": 9,
    "axes.titlesize": 9,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "xgame",
    "pdf.fonttype": 42,
}


@contextmanager
def styled() -> Iterator[None]:
    """Draw and save inside this. The user's own matplotlib settings play no part."""
    with matplotlib.style.context(["default", _STYLE]):
        yield


def series_styles() -> Iterator[dict[str, Any]]:
    """A colour and a marker for each series, so that none is told by colour alone."""
    for n in count():
        yield {"color": _COLOURS[n % len(_COLOURS)], "marker": _MARKERS[n % len(_MARKERS)]}


def wrapped(text: str, width: int = 40) -> str:
    """A printable label of at most three lines."""
    return textwrap.fill(printable(text), width, max_lines=3, placeholder=" ...")


def legend(axes: Any, handles: Sequence[Any], names: Sequence[str]) -> None:
    """Add a legend under the axes. Unlike matplotlib's, it keeps a name like ``_mine``."""
    place = {"loc": "upper left", "bbox_to_anchor": (-0.1, -0.2)}
    columns = 2 if max(map(len, names), default=0) <= 22 else 1
    made = axes.legend(handles, ["."] * len(names), ncols=columns, **place)
    for text, name in zip(made.get_texts(), names, strict=True):
        text.set_text(wrapped(name))


def saved(figure: Figure, kind: str) -> bytes:
    """The figure as "svg" or "pdf". The same figure gives the same bytes."""
    output, stamp = io.BytesIO(), {"svg": "Date", "pdf": "CreationDate"}[kind]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure.savefig(
            output, format=kind, bbox_inches="tight", transparent=True, metadata={stamp: None}
        )
    if kind == "pdf" and any("missing from" in str(each.message) for each in caught):
        notice("The PDF's font lacks some characters of the names. Write an .svg file instead.")
    return output.getvalue()


def inline_svg(figure: Figure, description: str) -> Markup:
    """The figure as an element of a page."""
    svg = saved(figure, "svg").decode()
    svg = re.sub(
        r"<metadata>.*?</metadata>|<style.*?</style>", "", svg[svg.index("<svg") :], flags=re.S
    )
    svg = re.sub(r'<g id="[^"]*"', "<g", svg).replace(f": {INK}", ": currentColor")
    return Markup('<div role="img" aria-label="{}">{}</div>').format(description, Markup(svg))
