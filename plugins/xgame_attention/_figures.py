"""The figures of the attention report."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from xgame_attention._measures import PAIRS, Record
from xgame_report.plotting import GREY, INK, legend, series_styles, wrapped

_SIZE = (4, 2.6)
_DASHES = ("-", "--", ":", "-.")
_QUARTERS = ("0 to 0.25", "0.25 to 0.5", "0.5 to 0.75", "0.75 to 1")
_MOST_CLASSES = 6


def pair_name(name: str) -> str:
    return " and ".join(PAIRS[name]).replace("_", "-")


def by_class(records: Sequence[Record]) -> dict[str, list[Record]]:
    """Too many classes to tell apart are drawn as one."""
    labels = sorted({each["prediction"] for each in records})
    if len(labels) > _MOST_CLASSES:
        return {"all classes": list(records)}
    return {name: [each for each in records if each["prediction"] == name] for name in labels}


def histogram(groups: dict[str, list[float]], ends: tuple[float, float], title: str) -> Figure:
    figure, handles = Figure(_SIZE), []
    axes = figure.subplots()
    for n, (values, look) in enumerate(zip(groups.values(), series_styles(), strict=False)):
        counts, edges = np.histogram(np.clip(values, *ends), 20, ends)
        style = {"color": look["color"], "linestyle": _DASHES[n % 4], "linewidth": 1.6}
        handles.append(axes.stairs(counts, edges, **style))
    axes.set(xlabel=title, ylabel="documents", xlim=ends)
    axes.locator_params("y", integer=True)
    axes.locator_params("x", nbins=5)
    legend(axes, handles, list(groups))
    return figure


def differences(found: Sequence[Record]) -> Figure:
    figure = Figure(_SIZE)
    axes = figure.subplots()
    for place, each in enumerate(found):
        axes.errorbar(each["mean"], place, xerr=each["margin"], capsize=3, **next(series_styles()))
        axes.annotate(
            f"{pair_name(each['a'])},\nless {pair_name(each['b'])}",
            (0.02, place + 0.17),
            xycoords=("axes fraction", "data"),
            fontsize=8,
        )
    axes.locator_params("x", nbins=5)
    axes.axvline(0, color=GREY, linewidth=0.8, linestyle=":")
    axes.set(xlabel="difference of mean tau, with 95% interval", yticks=[], ylim=(-0.4, len(found)))
    return figure


def violins(groups: dict[str, list[tuple[float, float]]], title: str, most: float) -> Figure:
    """Values against the largest weight, from ``(largest weight, value)`` pairs."""
    figure, handles = Figure(_SIZE), []
    axes, width = figure.subplots(), 0.85 / len(groups)
    for n, (pairs, look) in enumerate(zip(groups.values(), series_styles(), strict=False)):
        for quarter in range(4):
            values = [value for peak, value in pairs if min(3, int(4 * peak)) == quarter]
            place = quarter + width * (n - (len(groups) - 1) / 2)
            if len(values) > 2 and np.ptp(values) > 1e-9:
                drawn: Any = axes.violinplot(values, [place], widths=width, showextrema=False)
                drawn["bodies"][0].set(facecolor=look["color"], alpha=0.45)
            if values:
                axes.plot(place, np.median(values), markersize=4, **look)
        handles += axes.plot([], [], linestyle="none", **look)
    axes.set_xticks(range(4), _QUARTERS)
    axes.set(xlabel="the largest weight on a word", ylabel=wrapped(title, 30), xlim=(-0.5, 3.5))
    axes.set_ylim(-0.02 * most, 1.02 * most)
    legend(axes, handles, list(groups))
    return figure


def trade_off(summary: Record) -> Figure:
    found, figure = summary["retraining"], Figure(_SIZE)
    axes, single = figure.subplots(), summary["adversarial"]
    series = {"trained adversaries": found["adversaries"], "other seeds": found["seeds"]["models"]}
    series["uniform attention"] = [found["uniform"]]
    if single["documents"]:
        series["per-document adversary"] = [
            {"jsd": single["mean_max_jsd"], "tvd": single["epsilon"]}
        ]
    handles = []
    for (name, points), look in zip(series.items(), series_styles(), strict=False):
        line = "-" if name == "trained adversaries" else "none"
        handles += axes.plot(*([p[key] for p in points] for key in ("jsd", "tvd")), ls=line, **look)
    axes.axvline(np.log(2), color=INK, linewidth=0.8, linestyle=":")
    axes.set(xlabel="change of attention (JSD)", ylabel="change of output (TVD)", xlim=(0, 0.72))
    axes.set_ylim(bottom=0)
    legend(axes, handles, list(series))
    return figure
