"""The figures of a run. Each draws on the axes that it is given."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from xgame import Run, UsageError
from xgame.toolkit import k_text
from xgame_report import _rows
from xgame_report._rows import CSR, FIDELITY, Record, at_main_k, measured
from xgame_report.plotting import GREY, INK, legend, panels, series_styles, wrapped
from xgame_report.wording import heading

_BASELINES: dict[str, dict[str, Any]] = {
    "random": {"color": GREY, "marker": "x", "linestyle": "--"},
    "pmi": {"color": GREY, "marker": "+", "linestyle": ":"},
}
_RING = {"marker": "o", "markersize": 14, "color": INK, "fillstyle": "none", "linestyle": ""}
_SPACING = 1.08
"""On a log scale, points of equal cost are this factor apart, in a grey band."""


def _name(summary: Record, row: Record, metric: str = CSR) -> str:
    """The explainer, with what the conclusion says of it in a figure of this metric."""
    marks = ["fails a check" if _rows.failed(summary, row) else _rows.choice(summary, row)]
    if metric == CSR:
        best = "best CSR" if len(summary["conclusion"]["best"]) == 1 else "tied for best CSR"
        marks += [
            best * _rows.is_best(summary, row),
            "ranked separately" * bool(_rows.why_ranked_separately(summary, row)),
        ]
    said = ", ".join(filter(None, marks))
    name = _rows.printed_name(summary, row)
    return (name if len(name) <= 50 else name[:47] + "...") + f" ({said})" * bool(said)


def _styles(summary: Record, metric: str = CSR) -> dict[str, dict[str, Any]]:
    """One that fails a check, or whose CSR is ranked separately, has a hollow marker."""
    rows = {row["explainer"]: row for row in summary["results"] if not row["baseline"]}
    styles = dict(zip(rows, series_styles(), strict=False))
    for name, row in rows.items():
        if _rows.failed(summary, row) or (
            metric == CSR and _rows.why_ranked_separately(summary, row)
        ):
            styles[name] |= {"fillstyle": "none", "linestyle": "-."}
    return _BASELINES | styles


def _point(row: Record, metric: str) -> tuple[float, list[list[float]]]:
    """The value in percent, and the two arms of its error bar."""
    value, (low, high) = (row["metrics"][metric][key] for key in ("value", "interval"))
    return 100 * value, [[100 * max(0, value - low)], [100 * max(0, high - value)]]


def _mark(axes: Any, summary: Record, row: Record, metric: str, at: Any, **bars: Any) -> Any:
    """Draw a row's point, and return its handle for a legend.

    The recommended one has a ring; where there is none, the best by CSR.
    """
    style = _styles(summary, metric).get(row["explainer"], {"color": GREY, "marker": "o"})
    drawn = axes.errorbar(*at, capsize=2, elinewidth=0.8, **bars, **style | {"linestyle": ""})
    for line in (*drawn[1], *drawn[2]):
        line.set_alpha(0.6)
    chosen = summary["conclusion"]["recommended"]
    if _rows.choice(summary, row) == "recommended" if chosen else _rows.is_best(summary, row):
        return drawn[0], axes.plot(*at, zorder=3, **_RING)[0]
    return drawn[0]


def _line(axes: Any, xs: Sequence[float], points: Sequence[Record], scale: int, style: Any) -> Any:
    """Draw a metric's values with a band for their intervals."""
    ends = ([scale * point["interval"][end] for point in points] for end in (0, 1))
    band = axes.fill_between if len(xs) > 1 else axes.vlines
    band(xs, *ends, color=style["color"], alpha=0.15, linewidth=0 if len(xs) > 1 else 6)
    return axes.plot(xs, [scale * point["value"] for point in points], markersize=4, **style)[0]


def intervals(axes: Any, summary: Record, metric: str) -> None:
    rows = measured(summary, metric)[::-1]
    for place, row in enumerate(rows):
        value, arms = _point(row, metric)
        _mark(axes, summary, row, metric, (value, place), xerr=arms)
    ks = {row["k"] for row in rows if not row["baseline"] or row["explainer"] == "random"}
    each, all_at = (
        (True, "") if len(ks) > 1 else (False, f" at k = {k_text(summary['conclusion']['k'])}")
    )
    names = (_name(summary, r, metric) + f", k = {_rows.k_of(r)}" * each for r in rows)
    axes.set_yticks(range(len(rows)), [wrapped(name, 50) for name in names])
    axes.set(xlabel=f"{heading(metric)} %{all_at}, with 95% interval", ylim=(-0.6, len(rows) - 0.4))
    axes.grid(axis="x", color=GREY, alpha=0.25)


def sweep(axes: Any, summary: Record, metric: str) -> None:
    results, handles, names = measured(summary, metric), [], []
    for name, style in _styles(summary, metric).items():
        rows = [row for row in results if row["explainer"] == name]
        if not rows or rows[0]["target"] == "gold":
            continue
        if 0 < max(summary["settings"]["k"]) < 1:  # A number of words has no place among shares.
            rows = [row for row in rows if row["k"] in summary["settings"]["k"]]
        if not rows:
            continue
        ks = [r["mean_units"] if r["k"] is None else r["k"] for r in rows]
        handles.append(_line(axes, ks, [row["metrics"][metric] for row in rows], 100, style))
        names.append(_name(summary, (at_main_k(summary, rows) or rows)[0], metric))
    for row in results:
        if row["explainer"] in ("no-words", "all-words"):
            level, dashes = _point(row, metric)[0], (1, 3) if row["k"] == 0 else (6, 3)
            handles.append(axes.axhline(level, color=INK, linewidth=0.8, dashes=dashes))
            names.append(row["explainer"])
    axes.set(xlabel=f"{summary['unit']}s in the message (k)", ylabel=f"{heading(metric)} %")
    ticks, room = list[float](), float(np.ptp(axes.get_xlim())) / 12
    for k in summary["settings"]["k"]:
        ticks += [k] * (not ticks or k - ticks[-1] >= room)
    axes.set_xticks(ticks, map(k_text, ticks))
    axes.set_xticks(summary["settings"]["k"], minor=True)
    legend(axes, handles, names)


def cost(axes: Any, summary: Record, metric: str) -> None:
    """CSR against seconds, or fidelity against passes."""
    k, main = summary["conclusion"]["k"], at_main_k(summary, measured(summary, metric))
    rows, handles = [row for row in main if not row["baseline"]], []
    if metric == CSR:
        label, costs = "seconds, if run alone", [max(row["seconds"], 1e-3) for row in rows]
    else:
        label = "passes of the model per decision"
        rows = [row for row in rows if row["passes"] is not None]
        costs = [float(_rows.passes(row).replace(",", "")) or 1 for row in rows]
    for place, (row, spent) in enumerate(zip(rows, costs, strict=True)):
        peers = costs.count(spent) - 1
        shift = (costs[:place].count(spent) - peers / 2) * min(1, 5 / max(1, peers))
        if peers and spent not in costs[:place]:
            reach = _SPACING ** (1 - shift)
            axes.axvspan(spent / reach, spent * reach, color=GREY, alpha=0.12, linewidth=0)
        value, arms = _point(row, metric)
        handles.append(
            _mark(axes, summary, row, metric, (spent * _SPACING**shift, value), yerr=arms)
        )
    names = [_name(summary, row, metric) for row in rows]
    for row in main:
        if row["explainer"] == "random":
            handles.append(axes.axhline(_point(row, metric)[0], color=GREY, linestyle="--"))
            names.append("random")
    low, high = min(costs, default=1) / 2, max(costs, default=1) * 2
    high = max(high, 24 * low)
    axes.set(xscale="log", xlim=(low, high), xlabel=f"{label} (log scale)")
    axes.set_ylabel(f"{heading(metric)} % at k = {k_text(k)}")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    legend(axes, handles, names)


def csr_against_fidelity(axes: Any, summary: Record) -> None:
    main = at_main_k(summary, measured(summary, FIDELITY))
    rows = [row for row in main if CSR in row["metrics"] and row["target"] != "gold"]
    handles, k = [], summary["conclusion"]["k"]
    for row in rows:
        (x, across), (y, along) = _point(row, FIDELITY), _point(row, CSR)
        handles.append(_mark(axes, summary, row, CSR, (x, y), xerr=across, yerr=along))
    axes.set(xlabel=f"Fidelity % at k = {k_text(k)}", ylabel=f"CSR % at k = {k_text(k)}")
    axes.margins(0.08)
    legend(axes, handles, [_name(summary, row) for row in rows])


def curve(axes: Any, summary: Record, metric: str) -> None:
    rows, styles, handles = with_curve(summary, metric), _styles(summary, metric), []
    for row in rows:
        points = sorted(row["metrics"][metric]["curve"], key=lambda point: point["share"])
        shares = [100 * point["share"] for point in points]
        handles.append(_line(axes, shares, points, 1, styles[row["explainer"]]))
    axes.set(xlabel=f"top {summary['unit']}s, in % of each document")
    axes.set_ylabel(wrapped(heading(metric), 30))
    legend(axes, handles, [_name(summary, row, metric) for row in rows])


def with_curve(summary: Record, metric: str) -> list[Record]:
    rows = at_main_k(summary, measured(summary, metric))
    return [row for row in rows if row["metrics"][metric].get("curve")]


FIGURES: dict[str, tuple[Callable[[Any, Record], None], list[str]]] = {
    "csr": (partial(intervals, metric=CSR), [CSR]),
    "sweep": (partial(sweep, metric=CSR), [CSR]),
    "cost": (partial(cost, metric=CSR), [CSR]),
    "fidelity": (partial(intervals, metric=FIDELITY), [FIDELITY]),
    "fidelity-sweep": (partial(sweep, metric=FIDELITY), [FIDELITY]),
    "fidelity-cost": (partial(cost, metric=FIDELITY), [FIDELITY]),
    "csr-fidelity": (csr_against_fidelity, [CSR, FIDELITY]),
}
"""By name: what draws it, and the metrics that it needs."""
CURVE = "curve:"


def available(summary: Record) -> list[str]:
    """The figures that this run has the values for."""
    metrics = _rows.metrics_of(summary)
    names = [name for name, (_, needs) in FIGURES.items() if {*needs} <= {*metrics}]
    return names + [CURVE + metric for metric in metrics if with_curve(summary, metric)]


def chosen(kind: str | None, summaries: Sequence[Record]) -> str:
    """That figure, if every run has it. By default, the first that they all have."""
    if kind is not None and kind not in FIGURES and not str(kind).startswith(CURVE):
        raise UsageError(f"--figure is one of {', '.join(FIGURES)} or {CURVE}METRIC, not {kind!r}.")
    common = [
        each for each in available(summaries[0]) if all(each in available(s) for s in summaries)
    ]
    if kind in common or (kind is None and common):
        return kind or common[0]
    kind = kind or CSR
    lacking = next(summary for summary in summaries if kind not in available(summary))
    needs = FIGURES[kind][1] if kind in FIGURES else [f"a curve of {kind.removeprefix(CURVE)}"]
    raise UsageError(
        f"--figure {kind} needs {' and '.join(needs)}, but the run of {_rows.title_of(lacking)} "
        f"has {', '.join(_rows.metrics_of(lacking)) or 'no metric'}. Evaluate it with another "
        + (f"--metric, or choose from: {', '.join(common)}." if common else "--metric.")
    )


def draw(kind: str, summaries: Sequence[Record], titled: bool = True) -> Figure:
    """A panel for each run, two per row. A title has the run's name, model, data and seed."""
    paint = FIGURES[kind][0] if kind in FIGURES else partial(curve, metric=kind.removeprefix(CURVE))

    def panel(summary: Record, title: str, axes: Any) -> None:
        paint(axes, summary)
        axes.set_title(wrapped(title, 45, 5) * titled)

    size = 3.1, 2.2
    if kind in (CSR, FIDELITY):
        rows = [[_name(s, row, kind) for row in measured(s, kind)] for s in summaries]
        lines = (wrapped(f"{name}, k = 100", 50).count("\n") for names in rows for name in names)
        line = max(0.24, 0.18 + 0.15 * max(lines))
        size = 2.6, line * max(map(len, rows))
    titles = _rows.printed_titles(summaries)
    return panels([partial(panel, *pair) for pair in zip(summaries, titles, strict=True)], size)


def figure(runs: Run | Sequence[Run], name: str | None = None) -> Figure:
    """A matplotlib Figure with a panel per run. The names are as for ``xgame report --figure``."""
    summaries = [_rows.summary_of(run) for run in ([runs] if isinstance(runs, Run) else runs)]
    return draw(chosen(name, summaries), summaries)
