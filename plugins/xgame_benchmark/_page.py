"""The benchmark's report.html."""

from markupsafe import Markup

from xgame_benchmark import _figures, _table
from xgame_benchmark._seeds import Record
from xgame_benchmark._table import Block
from xgame_report import plotting, render
from xgame_report.wording import glossary, heading


def page(summary: Record) -> str:
    def figure(block: Block, metric: str) -> Markup:
        drawn = _figures.draw([block], metric, titled=False)
        return plotting.inline_svg(drawn, f"{heading(metric)}, as a plot of the table.")

    return render(
        "benchmark.html",
        "xgame_benchmark",
        summary=summary,
        blocks=_table.blocks(summary),
        metrics=_table.metrics_of(summary),
        swept=_table.swept(summary),
        glossary=glossary(summary["table"]),
        figure=figure,
    )
