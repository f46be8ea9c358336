"""Explanations as coloured text, for a terminal or a notebook."""

from collections.abc import Sequence
from itertools import groupby

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from xgame._base.feedback import printable
from xgame._base.protocols import Record
from xgame._results.display import plain

_SUPPORTS, _OPPOSES = (86, 180, 233), (230, 159, 0)  # Okabe and Ito's blue and orange.


def shaded(records: Sequence[Record]) -> RenderableType:
    """Texts with their words coloured by score, and the picked ones underlined."""
    parts: list[RenderableType] = []
    for (_, query, *_), same in groupby(
        records, lambda record: (record["text"], record["query"], record["target"])
    ):
        views = list(same)
        parts.append(plain(_heading(views[0]), "bold"))
        if query is not None:
            parts.append(plain(f"Query: {query}"))
        grid = Table.grid(padding=(0, 2))
        grid.add_column(overflow="fold")
        grid.add_column(overflow="fold")
        for view in views:
            if view["units"] == view["words"]:
                top = " ".join(word["text"] for word in view["top"]) or "(empty)"
                grid.add_row(plain(view["explainer"]), _coloured(view))
                grid.add_row("", plain(f"message: {top}", "dim"))
                continue
            # A long text is shown once, and then each explainer's units alone.
            name = plain(view["explainer"])
            if view is views[0]:
                grid.add_row(name, _coloured(view))
            for number, unit in enumerate(view["top"], 1):
                line = plain(f"{number}. ({unit['score']:+.3g}) {' '.join(unit['text'].split())}")
                grid.add_row(name if number == 1 and view is not views[0] else "", line)
        parts += [grid, ""]
    legend = Text.assemble(
        ("Blue", _shade(1)),
        " is a positive score: for the prediction or, from a method without signs, important. ",
        ("Orange", _shade(-1)),
        " is against it. Underlined words make the message, which lists the strongest first; "
        "struck words were truncated.",
    )
    return Group(*parts, legend)


def _heading(record: Record) -> str:
    prediction, chances, target = record["prediction"], record["probabilities"], record["target"]
    label, text = target["label"], target["text"]
    if chances:
        other = f"\nExplaining: {label} ({chances[label]:.1%})" * (label != prediction)
        return f"Prediction: {prediction} ({chances[prediction]:.1%}){other}"
    if text is None:
        return f"Prediction: {prediction}"
    return f"Answer: {text}" if label is None else f"{label}: {text}"


def _shade(weight: float) -> str:
    colour = _SUPPORTS if weight > 0 else _OPPOSES
    red, green, blue = (round(255 + (part - 255) * abs(weight)) for part in colour)
    return f"#000000 on rgb({red},{green},{blue})"


def _coloured(record: Record) -> Text:
    text, words = record["text"], record["units"]
    strongest = max((abs(word["score"] or 0) for word in words), default=0) or 1
    line, end = Text(), 0
    for word in words:
        style = "dim strike" if word["score"] is None else _shade(word["score"] / strongest)
        line.append(printable(text[end : word["start"]]))
        line.append(printable(word["text"]), style + " bold underline" * word["picked"])
        end = word["end"]
    return line.append(printable(text[end:]))
