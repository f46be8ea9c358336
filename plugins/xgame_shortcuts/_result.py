"""The results, and their tables for a terminal."""

import copy
import html
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from xgame.readers import excerpt
from xgame.toolkit import printable
from xgame_shortcuts import _wording
from xgame_shortcuts._corpus import Record
from xgame_shortcuts._wording import interval, share

_WIDTH, _MOST_CHANGES = 80, 10


@dataclass(frozen=True, repr=False)
class Shortcuts:
    """The results of `shortcuts`. Its parts have the keys of ``xgame shortcuts --json``."""

    _summary: Record

    @property
    def shortcuts(self) -> list[Record]:
        """The confirmed phrases, the most suspect first."""
        return copy.deepcopy(list(self._summary["shortcuts"]))

    @property
    def against(self) -> Record | None:
        """Under a second model: the decisions that ``changed``, and the ``words`` compared."""
        found: Record | None = copy.deepcopy(self._summary["against"])
        return found

    def to_dict(self) -> Record:
        """What ``xgame shortcuts --json`` prints."""
        return copy.deepcopy(self._summary)

    def __repr__(self) -> str:
        output = io.StringIO()
        console = Console(file=output, width=_WIDTH, color_system=None, force_jupyter=False)
        for part in _parts(self._summary):
            console.print(Text(printable(part)) if isinstance(part, str) else part)
        return "\n".join(line.rstrip() for line in output.getvalue().splitlines())

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def _parts(summary: Record) -> Iterator[RenderableType]:
    data, model = summary["data"], summary["classifier"]
    yield f"{model['name']} on {data['documents']:,} documents, by {model['explainer']}\n"
    if summary["shortcuts"]:
        yield from _listed(summary["shortcuts"], bool(data["labelled"]))
    if summary["against"]:
        yield from _compared(summary)
    yield " ".join([_wording.headline(summary), *_wording.notes(summary)])


def _listed(found: Sequence[Record], labelled: bool) -> Iterator[RenderableType]:
    titles = ["documents", "inserted %", "removed %", *["wrong %"] * labelled]
    rows = []
    for each in found:
        rows.append([f"{each['documents']:,}", _rate(each), _rate(each["removal"])])
        if labelled:
            rows[-1].append("* " * each["unwarranted"] + share(each["errors"]["rate"]))
    yield _table(found, titles, rows)
    yield (
        "\ninserted, removed: the decisions that flip when the phrase is put into other documents, "
        "or taken out of its own, and not when ordinary words are; with 95% intervals."
    )
    if labelled:
        yield (
            "wrong: the errors among its documents that are predicted as its class. * marks more "
            "errors than elsewhere, some of which removing the phrase fixes."
        )
    yield ""


def _compared(summary: Record) -> Iterator[RenderableType]:
    other = summary["against"]
    yield f"Against {other['name']}: {_wording.changes(summary)}\n"
    if moved := [each for each in other["words"] if each["change"]]:
        shown = moved[:_MOST_CHANGES]
        rows = [[_rate(e["classifier"]), _rate(e["against"]), e["change"]] for e in shown]
        yield _table(shown, ["first model %", "second model %", "weight"], rows)
        yield f"and {len(moved) - len(shown)} more\n" if moved != shown else ""
    yield (
        f"{len(moved) or 'None'} of the {len(other['words'])} phrases compared gained or lost "
        "weight, which is the share of decisions that flip when the phrase is inserted.\n"
    )


def _rate(figures: Record) -> str:
    ends = f"({interval(figures['interval'])})" if figures["interval"] else ""
    return f"{share(figures['flip_rate'])} {ends:>8}"


def _table(phrases: Sequence[Record], titles: list[str], rows: list[list[str]]) -> Table:
    table = Table(box=None, pad_edge=False)
    table.add_column("phrase", overflow="fold")
    table.add_column("class", overflow="fold")
    for title in titles:
        table.add_column(title, justify="right", no_wrap=True)
    for each, row in zip(phrases, rows, strict=True):
        cells = excerpt(each["text"]), excerpt(each["label"], 30), *row
        table.add_row(*(Text(printable(cell)) for cell in cells))
    return table
