"""A metric's means and intervals, with a panel for each classifier."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from matplotlib.figure import Figure

from xgame.toolkit import k_text
from xgame_benchmark._seeds import OF_A_LAYPERSON
from xgame_benchmark._table import Block, Line, swept
from xgame_report.plotting import GREY, legend, panels, series_styles, wrapped
from xgame_report.wording import heading

_MARK_NAMES = {"★": "recommended", "†": "fails a check", "‡": "not ranked"}


def draw(blocks: Sequence[Block], metric: str, titled: bool = True) -> Figure:
    """The metric's figure. Panels of CSR are stacked, since they must not be compared."""
    shown = [block for block in blocks if block.classifier and block.lines(metric)]
    names = [[_name(block, line, metric) for line in block.lines(metric)] for block in shown]
    lines = 1 + max(name.count("\n") for own in names for name in own)
    line = max(0.15 * lines + 0.04, 0.1 * len(shown[0].summary["titles"]["data"]) + 0.1)
    painters = [partial(_panel, *pair, metric, titled) for pair in zip(shown, names, strict=True)]
    return panels(painters, (2.5, line * max(map(len, names))), 1 + (metric not in OF_A_LAYPERSON))


def _name(block: Block, line: Line, metric: str) -> str:
    marks = [_MARK_NAMES[mark] for mark, _ in block.marks(line, [metric])]
    name = wrapped(block.name(line) + f", k = {block.k(line)}" * swept(block.summary), 28)
    return name + f"\n({', '.join(marks)})" * bool(marks)


def _panel(block: Block, names: Sequence[str], metric: str, titled: bool, axes: Any) -> None:
    lines, sources = block.lines(metric), block.summary["titles"]["data"]
    scale, handles = 100 if heading(metric, True) != heading(metric) else 1, {}
    for n, (data, style) in enumerate(zip(sources, series_styles(), strict=False)):
        for row in (r for r in block.rows if (r["data"], r["metric"]) == (data, metric)):
            y = lines.index((row["explainer"], row["k"])) + 0.7 * ((n + 0.5) / len(sources) - 0.5)
            fill = "none" if row["failed_checks"] or row["apart"] else "full"
            axes.plot([scale * end for end in row["interval"]], [y, y], color=style["color"], lw=1)
            axes.plot(scale * row["mean"], y, markersize=4.5, fillstyle=fill, **style)
            handles[sources[data]] = axes.plot([], [], markersize=4.5, lw=1, **style)[0]
    settings = block.summary["settings"]
    at_k = "" if swept(block.summary) else f" at k = {k_text(settings['k'][0])}"
    axes.set_yticks(range(len(lines)), names)
    axes.set(
        xlabel=f"{heading(metric, True)}{at_k}, with 95% interval", ylim=(len(lines) - 0.5, -0.5)
    )
    axes.locator_params("x", nbins=5)
    axes.grid(axis="x", color=GREY, alpha=0.25)
    named = f"{block.summary['name']}: " * bool(block.summary["name"])
    seeds = ", ".join(map(str, settings["seeds"]))
    axes.set_title(f"{wrapped(named + block.title, 36, 4)}\n{wrapped('seeds ' + seeds)}" * titled)
    legend(axes, list(handles.values()), list(handles))
