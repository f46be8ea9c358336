"""The figures of a run. Each draws on the axes that it is given."""

from collections.abc import Callable, Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from xgame_report._rows import Record, failed, in_order, k_of, title_of
from xgame_report.plotting import GREY, INK, legend, series_styles, wrapped

_BASELINES: dict[str, dict[str, Any]] = {
    "random": {"color": GREY, "marker": "x", "linestyle": "--"},
    "pmi": {"color": GREY, "marker": "+", "linestyle": ":"},
}


def _name(row: Record) -> str:
    return str(row["explainer"]) + " (fails a check)" * failed(row)


def _styles(summary: Record) -> dict[str, dict[str, Any]]:
    names = dict.fromkeys(row["explainer"] for row in summary["results"] if not row["baseline"])
    return _BASELINES | dict(zip(names, series_styles(), strict=False))


def _point(row: Record) -> tuple[float, list[list[float]]]:
    """CSR in percent, and the two arms of its error bar."""
    low, high = row["csr_interval"]
    return 100 * row["csr"], [[100 * (row["csr"] - low)], [100 * (high - row["csr"])]]


def csr(axes: Any, summary: Record) -> None:
    rows, styles = in_order(summary)[::-1], _styles(summary)
    for place, row in enumerate(rows):
        value, arms = _point(row)
        style = styles.get(row["explainer"], {"color": GREY, "marker": "o"})
        axes.errorbar(value, place, xerr=arms, capsize=2, **style)
    names = [wrapped(f"{_name(row)}, k = {k_of(row)}") for row in rows]
    axes.set_yticks(range(len(rows)), names)
    axes.set(xlabel="CSR %, with 95% interval", ylim=(-0.6, len(rows) - 0.4))
    axes.grid(axis="x", color=GREY, alpha=0.25)


def sweep(axes: Any, summary: Record) -> None:
    results, handles, names = summary["results"], [], []
    for name, style in _styles(summary).items():
        rows = sorted((r for r in results if r["explainer"] == name), key=lambda r: r["k"] or 0)
        if not rows or rows[0]["target"] == "gold":
            continue
        ks = [row["mean_words"] if row["k"] is None else row["k"] for row in rows]
        handles += axes.plot(ks, [100 * row["csr"] for row in rows], markersize=4, **style)
        ends = ([100 * row["csr_interval"][end] for row in rows] for end in (0, 1))
        band = axes.fill_between if len(rows) > 1 else axes.vlines
        band(ks, *ends, color=style["color"], alpha=0.15, linewidth=0 if len(rows) > 1 else 6)
        names.append(_name(rows[0]))
    for row in results:
        if row["explainer"] in ("no-words", "all-words"):
            dashes = (1, 3) if row["k"] == 0 else (6, 3)
            handles.append(axes.axhline(100 * row["csr"], color=INK, linewidth=0.8, dashes=dashes))
            names.append(row["explainer"])
    axes.set(xlabel="words in the message (k)", ylabel="CSR %", xticks=summary["settings"]["k"])
    legend(axes, handles, names)


def cost(axes: Any, summary: Record) -> None:
    k, styles = summary["conclusion"]["k"], _styles(summary)
    rows = [row for row in in_order(summary) if not row["baseline"] and row["k"] in (k, None)]
    handles, seconds = [], [max(row["seconds"], 1e-3) for row in rows]
    for row, spent in zip(rows, seconds, strict=True):
        value, arms = _point(row)
        handles.append(axes.errorbar(spent, value, arms, capsize=2, **styles[row["explainer"]])[0])
    chance = next(r for r in summary["results"] if (r["explainer"], r["k"]) == ("random", k))
    handles.append(axes.axhline(100 * chance["csr"], color=GREY, linestyle="--"))
    axes.set(xscale="log", xlabel="seconds, if run alone (log scale)", ylabel=f"CSR % at k = {k}")
    low, high = min(seconds, default=1) / 2, max(seconds, default=1) * 2
    axes.set_xlim(low, high)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    legend(axes, handles, [*map(_name, rows), "random"])


FIGURES: dict[str, Callable[[Any, Record], None]] = {"csr": csr, "sweep": sweep, "cost": cost}


def draw(kind: str, summaries: Sequence[Record]) -> Figure:
    """A panel for each run, side by side."""
    rows = max(len(summary["results"]) for summary in summaries)
    figure = Figure((4 * len(summaries), 0.7 + 0.26 * rows if kind == "csr" else 2.8))
    spacing = {"wspace": 1.0 if kind == "csr" else 0.3}
    panels = figure.subplots(1, len(summaries), squeeze=False, gridspec_kw=spacing)[0]
    for axes, summary in zip(panels, summaries, strict=True):
        FIGURES[kind](axes, summary)
        axes.set_title(wrapped(title_of(summary)) if len(summaries) > 1 else "")
    return figure
