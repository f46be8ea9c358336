"""Checks of what goes into a paper: LaTeX that fits its page, and figures that can be read."""

import re
import shutil
import subprocess
from itertools import combinations
from pathlib import Path

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text


def latex_faults(table, columns="onecolumn", packages="booktabs,graphicx"):
    """What pdflatex finds too wide, too tall or ambiguous in a plain article with this file."""
    if shutil.which("pdflatex") is None:
        pytest.skip("needs pdflatex: apt-get install texlive-latex-base texlive-latex-recommended")
    Path("paper.tex").write_text(
        rf"\documentclass[{columns}]{{article}}\usepackage{{{packages}}}"
        rf"\begin{{document}}Text.\input{{{table}}}\end{{document}}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    assert done.returncode == 0, done.stdout
    return re.findall(r"Overfull.*|Float too large.*|.*multiply defined", done.stdout)


def crowded_labels(figure):
    """The labels that are drawn over another label or another panel, or beyond the figure."""
    drawn, draw = {}, Text.draw

    def recording(text, renderer):
        if text.get_visible() and text.get_text().strip():
            drawn[text] = text.get_window_extent(renderer).padded(-0.5)
        draw(text, renderer)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", recording)
        FigureCanvasAgg(figure).draw()
    assert drawn
    found = [(a, b) for a, b in combinations(drawn, 2) if drawn[a].overlaps(drawn[b])]
    found += [(a, axes) for a in drawn for axes in figure.axes if drawn[a].overlaps(axes.bbox)]
    return found + [a for a in drawn if figure.bbox.count_contains(drawn[a].corners()) < 4]
