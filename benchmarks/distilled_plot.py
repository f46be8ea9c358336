"""Draws distilled.svg, fidelity against cost, from the tables in distilled.md."""

import re
from pathlib import Path

from matplotlib.figure import Figure

PAGE = Path(__file__).with_name("distilled.md")
OURS, PEERS = "#0072b2", "#555555"
MARKERS = {"FeatureAblation": "s", "Lime": "^", "KernelShap": "v", "ferret": "D"}


def tables() -> dict[str, list[list[str]]]:
    """The cells of each section's table that starts with the row of distilled."""
    found = {}
    for section in PAGE.read_text().split("\n## "):
        lines = [line for line in section.splitlines() if line.startswith("|")][2:]
        rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
        if rows and rows[0][0] == "distilled":
            found[section.partition("\n")[0]] = rows
    return found


def main() -> None:
    panels, handles = tables(), {}
    figure = Figure(figsize=(2.5 * len(panels), 3.3), layout="constrained")
    for axes, (title, rows) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        level, cost = float(rows[0][1]), float(rows[0][4])
        axes.axhline(level, color=OURS, linewidth=0.6)
        (handles["xgame distilled"],) = axes.plot(cost, level, "*", color=OURS, markersize=14)
        for name, _, difference, _, paid, _ in rows:
            if marker := next((shape for key, shape in MARKERS.items() if key in name), None):
                lead, _, high = map(float, re.findall(r"[-+]?\d+\.\d", difference))
                label = re.sub(r" \d+$", ", 100 or 500 samples", name)
                handles[label] = axes.errorbar(
                    float(paid), level - lead, high - lead, fmt=marker, color=PEERS, elinewidth=0.8
                )
        axes.set(title=title, xscale="log", xlabel="Cost, in forward passes", xlim=(1, 900))
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("Fidelity %")
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(PAGE.with_suffix(".svg"), metadata={"Date": None})


if __name__ == "__main__":
    main()
