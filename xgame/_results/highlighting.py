"""Explanations as coloured text, for a terminal or a notebook."""

from collections.abc import Sequence
from itertools import groupby

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text

from xgame._base.feedback import printable
from xgame._base.protocols import Record
from xgame._results.display import plain

_SUPPORTS, _OPPOSES = (86, 180, 233), (230, 159, 0)  # Okabe and Ito's blue and orange.


def shaded(records: Sequence[Record]) -> RenderableType:
    """Texts with their words coloured by score, and the picked ones underlined."""
    parts: list[RenderableType] = []
    last = None
    for (text, query, _), same in groupby(
        records, lambda record: (record["text"], record["query"], record["target"])
    ):
        views, again, last = list(same), last == (text, query), (text, query)
        parts.append(plain(_heading(views[0]), "bold"))
        if query is not None and not again:
            parts.append(plain(f"Query: {query}"))
        grid = Table.grid(padding=(0, 2))
        grid.add_column(overflow="fold")
        grid.add_column(overflow="fold")
        for view in views:
            # A text of longer units is shown once, and otherwise the picked units alone.
            lines = _lines(view, whole=view is views[0] and not again)
            for number, line in enumerate(lines):
                grid.add_row("" if number else plain(view["explainer"]), line)
        parts += [grid, ""]
    return Group(*parts, _Legend())


class _Legend:
    """It explains the colours, so plain text goes without it."""

    def __rich_console__(self, console: Console, _: ConsoleOptions) -> RenderResult:
        if console.color_system or console.record:
            yield Text.assemble(
                ("Blue", _shade(1)),
                " words support the output, or are important if the explainer has no signs. ",
                ("Orange", _shade(-1)),
                " words oppose it. The picked words are underlined, and listed with the strongest "
                "first. Struck words were truncated.",
            )


def _lines(view: Record, whole: bool) -> list[Text]:
    if view["units"] == view["words"]:
        top = " ".join(word["text"] for word in view["top"]) or "(empty)"
        return [_coloured(view), plain(f"{_picks_noun(view)}: {top}", "dim")]
    picks = [_pick(number, unit) for number, unit in enumerate(view["top"], 1)]
    picks = picks or [plain("(empty)", "dim")]
    if not whole:
        return picks
    if _picks_noun(view) == "sources":  # Next to the answer, and not below a long context.
        return [plain("sources:", "dim"), *picks, plain("context:", "dim"), _coloured(view)]
    return [_coloured(view), *picks]


def _pick(number: int, unit: Record) -> Text:
    score = f"{unit['score']:+.3g}" + ", against" * (unit["score"] < 0)
    return plain(f"{number}. ({score}) {' '.join(unit['text'].split())}")


def _picks_noun(record: Record) -> str:
    target = record["target"]
    return "sources" if target["label"] is None and target["text"] is not None else "message"


def _heading(record: Record) -> str:
    prediction, chances, target = record["prediction"], record["probabilities"], record["target"]
    label, text = target["label"], target["text"]
    if chances:
        other = f"\nExplaining: {label} ({chances[label]:.1%})" * (label != prediction)
        return f"Prediction: {prediction} ({chances[prediction]:.1%}){other}"
    if text is None:
        return f"Prediction: {prediction}"
    if label is None:
        return f"Answer: {text}  (log-odds {record['score']:+.3g})"
    return f"{label}: {text}"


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
