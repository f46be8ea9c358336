"""Fidelity against cost, from the results of distilled.py.

python benchmarks/distilled_plot.py FIGURE.svg "SST-2=WORK" "SNLI=WORK"...
"""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure

OURS, PEERS = "#0072b2", "#666666"
MARKERS = {"FeatureAblation": "s", "Lime": "^", "KernelShap": "v", "ferret": "D", "layer-grad": "o"}


def main(path: str, *panels: str) -> None:
    figure = Figure(figsize=(3.3 * len(panels), 3.3), layout="constrained")
    handles = {}
    for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        title, _, work = panel.rpartition("=")
        own, *others = json.loads(Path(work, "results.json").read_text())["rows"]
        level = 100 * own["fidelity"]["value"]
        axes.axhline(level, color=OURS, linewidth=0.6)
        handles["xgame: distilled"] = axes.plot(own["cost"], level, "*", color=OURS, markersize=14)[
            0
        ]
        for row in (each for each in others if each["cost"]):
            # Some have fewer documents, so each is placed by its paired difference.
            name, lead = row["explainer"].removesuffix(" 100").removesuffix(" 500"), row["lead"]
            marker = next(shape for key, shape in MARKERS.items() if key in name)
            label = f"xgame: {name}" if marker == "o" else name
            handles[label + ", 100 and 500" * (marker in "^v")] = axes.errorbar(
                row["cost"],
                level - 100 * lead["difference"],
                100 * (lead["interval"][1] - lead["difference"]),
                fmt=marker,
                color=OURS if marker == "o" else PEERS,
                elinewidth=0.8,
            )
        axes.set(title=title, xscale="log", xlabel="Cost, in forward passes", xlim=(1, 1500))
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("Fidelity %")
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, metadata={"Date": None} if path.endswith(".svg") else None, dpi=110)


if __name__ == "__main__":
    main(*sys.argv[1:])
