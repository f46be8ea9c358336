"""The look of all figures, and saving one for a page or for a paper."""

import io
import re
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any

import matplotlib.style
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from xgame import notice
from xgame.toolkit import printable

__all__ = [
    "GREY",
    "INK",
    "inline_svg",
    "legend",
    "panels",
    "saved",
    "series_styles",
    "styled",
    "wrapped",
]

INK, GREY = "#010101", "#888888"
"""A page replaces INK with the colour of its text."""
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#8C62D6")
"""Okabe and Ito's, and a violet for their yellow, which is faint on white."""
_MARKERS = "os^DvPXh"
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
    """Draw and save inside this. The user's own matplotlib settings are ignored."""
    with matplotlib.style.context(["default", _STYLE]):
        yield


def series_styles() -> Iterator[dict[str, Any]]:
    """A colour and a marker for each series, so that none differs by colour alone."""
    for n in count():
        yield {"color": _COLOURS[n % len(_COLOURS)], "marker": _MARKERS[n % len(_MARKERS)]}


def wrapped(text: str, width: int = 40, lines: int = 3) -> str:
    """A printable label of at most so many lines."""
    return textwrap.fill(printable(text), width, max_lines=lines, placeholder=" ...")


def legend(axes: Any, handles: Sequence[Any], names: Sequence[str]) -> None:
    """Add a legend under the axes. Unlike matplotlib's, it keeps a name like ``_mine``."""
    under = offset_copy(axes.transAxes, axes.figure, -0.4, -0.45)
    place = {"loc": "upper left", "bbox_to_anchor": (0, 0), "bbox_transform": under}
    columns = 2 if max(map(len, names), default=0) <= 22 else 1
    made = axes.legend(handles, ["."] * len(names), ncols=columns, **place)
    for text, name in zip(made.get_texts(), names, strict=True):
        text.set_text(wrapped(name, 48))


class _Figure(Figure):
    def _repr_svg_(self) -> str:
        """A notebook shows it without pyplot."""
        return saved(self, "svg", transparent=False).decode()


def panels(
    painters: Sequence[Callable[[Any], object]], size: tuple[float, float], columns: int = 2
) -> Figure:
    """A panel of this size in inches for each function that draws on axes.

    The figure grows with their labels and legends, so none is cut off or overlaps another.
    """
    with styled(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*(missing from|not support)")
        figure, pad = _Figure(size), 0.12
        every = [figure.add_axes((0, 0, 1, 1)) for _ in painters]
        for axes, paint in zip(every, painters, strict=True):
            paint(axes)
        boxes = [a.get_tightbbox().transformed(figure.dpi_scale_trans.inverted()) for a in every]  # type: ignore[union-attr]
    columns = min(columns, len(every))
    rows = -(-len(every) // columns)
    left, bottom = min(box.x0 for box in boxes) - pad, min(box.y0 for box in boxes) - pad
    width = max(box.x1 for box in boxes) + pad - left
    height = max(box.y1 for box in boxes) + pad - bottom
    figure.set_size_inches(across := columns * width, down := rows * height)
    for place, axes in enumerate(every):
        x, y = place % columns * width - left, (rows - 1 - place // columns) * height - bottom
        axes.set_position((x / across, y / down, size[0] / across, size[1] / down))
    return figure


def saved(figure: Figure, kind: str, transparent: bool = True) -> bytes:
    """The figure as "svg", "pdf" or "png". The same figure gives the same bytes."""
    output, stamp = io.BytesIO(), {"svg": "Date", "pdf": "CreationDate", "png": "Software"}[kind]
    with styled(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure.savefig(
            output,
            format=kind,
            bbox_inches="tight",
            dpi=300,
            transparent=transparent and kind != "png",  # A viewer's background may be dark.
            metadata={stamp: None},
        )
    if kind != "svg" and any("missing from" in str(each.message) for each in caught):
        notice("The figure's font lacks some characters of the names. Write an .svg file instead.")
    return output.getvalue()


def inline_svg(figure: Figure, description: str) -> Markup:
    """The figure as an element of a page."""
    svg = saved(figure, "svg").decode()
    svg = re.sub(
        r"<metadata>.*?</metadata>|<style.*?</style>", "", svg[svg.index("<svg") :], flags=re.S
    )
    svg = re.sub(r'<g id="[^"]*"', "<g", svg).replace(f": {INK}", ": currentColor")
    return Markup('<div role="img" aria-label="{}">{}</div>').format(description, Markup(svg))
