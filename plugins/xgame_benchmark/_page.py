"""The benchmark's report.html."""

from markupsafe import Markup

from xgame_benchmark import _figures, _table
from xgame_benchmark._seeds import Record
from xgame_benchmark._table import Block
from xgame_report import plotting, render
from xgame_report.wording import glossary, heading


def page(summary: Record, linked: bool) -> str:
    """``linked`` is for a page inside the benchmark's folder, which can lead to the runs' own."""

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
        lengths=_table.shows_length(summary),
        glossary=glossary(summary["table"], summary["settings"]["unit"]),
        costs=_costs(summary),
        figure=figure,
        linked=linked,
    )


def _costs(summary: Record) -> dict[str, list[str]]:
    """A sentence on each explainer's passes."""
    passes: dict[str, set[int]] = {}
    for row in summary["table"]:
        if row["passes"] and not row["baseline"]:
            passes.setdefault(row["explainer"], set()).add(max(1, round(row["passes"])))
    return {
        name: [
            f"It runs the model {' to '.join(f'{n:,}' for n in sorted({min(own), max(own)}))} "
            f"time{'s' * (max(own) > 1)} per decision."
        ]
        for name, own in passes.items()
    }
