"""Writes tables.md and sweep.svg from whatever reproduce.py has finished."""

import json
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from statistics import mean
from typing import Any

import matplotlib.figure
import published

import xgame

ORDER = ("topk-attention", "erasure", "topk-grad", "random:draws=10")

Ours = Callable[[str, str], list[float]]
"""Our figure for each seed, from the names of a row and a dataset."""


def runs(work: Path, dataset: str, model: str, name: str = "game") -> list[xgame.Run]:
    return [xgame.load(path) for path in sorted(work.glob(f"{dataset}/*/{model}/{name}/run.json"))]


def row_of(run: xgame.Run, explainer: str, k: int | None) -> dict[str, Any]:
    return next(r for r in run.results if r["explainer"] == explainer and r["k"] in (k, None))


def table(title: str, heads: list[str], rows: list[list[str]]) -> str:
    lines = [heads, ["---"] * len(heads), *rows]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines) + "\n"


def beside(
    title: str, figures: Mapping[str, Sequence[float]], datasets: list[str], ours: Ours
) -> str:
    """Our mean over the seeds, and the paper's figure in brackets."""
    rows = []
    for name, theirs in figures.items():
        cells = [name]
        for dataset in datasets:
            values, figure = ours(name, dataset), theirs[list(published.DATASETS).index(dataset)]
            cells.append(
                f"{mean(values):.1f} ({figure:.1f})" if values else f"not run ({figure:.1f})"
            )
        rows.append(cells)
    return table(title, ["", *(published.DATASETS[each] for each in datasets)], rows)


def main_tables(work: Path, datasets: list[str], ks: Mapping[str, int]) -> str:
    def cards(model: str, dataset: str) -> list[dict[str, Any]]:
        paths = sorted(work.glob(f"{dataset}/*/{model}/model/xgame-model.json"))
        return [json.loads(path.read_text()) for path in paths]

    def accuracy(model: str, dataset: str) -> list[float]:
        return [100 * card["accuracy"]["test"] for card in cards(model, dataset)]

    def played(key: str, scale: int = 100) -> Ours:
        def values(name: str, dataset: str) -> list[float]:
            model, explainer = published.ROWS[name]
            found = runs(work, dataset, model)
            return [scale * row_of(run, explainer, ks[dataset])[key] for run in found]

        return values

    effort = [
        [model, *(", ".join(str(len(c["history"])) for c in cards(model, d)) for d in datasets)]
        for model in published.ACCURACY
    ]
    return (
        beside("Classifier accuracy (Table 2)", published.ACCURACY, datasets, accuracy)
        + beside("CSR (Table 3)", published.CSR, datasets, played("csr"))
        + beside(
            "ACC_L (Table 3)", published.LAYPERSON_ACCURACY, datasets, played("layperson_accuracy")
        )
        + beside("Average k", published.WORDS, datasets, played("mean_words", 1))
        + table(
            "Epochs trained, for each seed", ["", *map(published.DATASETS.get, datasets)], effort
        )
    )


def order_table(work: Path, datasets: list[str], ks: Mapping[str, int]) -> str:
    """Each step of the paper's order, as a paired difference in the first seed's run."""
    rows = [[f"`{a}` over `{b}`"] for a, b in pairwise(ORDER)]
    for dataset in datasets:
        found = [c for run in runs(work, dataset, "softmax")[:1] for c in run.comparisons]
        pairs = {frozenset((c["a"], c["b"])): c for c in found if c["k"] == ks[dataset]}
        for row, (a, b) in zip(rows, pairwise(ORDER), strict=True):
            if (pair := pairs.get(frozenset((a, b)))) is None:
                row.append("not run")
                continue
            scale = 100 if pair["a"] == a else -100
            low, high = sorted(scale * end for end in pair["interval"])
            row.append(f"{scale * pair['difference']:+.1f} ({low:+.1f} to {high:+.1f})")
    heads = ["", *map(published.DATASETS.get, datasets)]
    return table("Differences in CSR on the softmax model, with 95% intervals", heads, rows)


def study_figures(work: Path, dataset: str, name: str, k: int) -> tuple[float, float, float] | None:
    """Mean k, CSR_L and ACC_L on the test split; for SNLI, less the neutral pairs."""
    model, explainer = published.ROWS.get(name, ("softmax", name.partition(",")[0].lower()))
    found = runs(work, dataset, model, "game" if name in published.ROWS else explainer)
    own = work / dataset / "seed0" / "softmax" / "co-trained.json"
    if not found or ("co-trained" in name and not own.exists()):
        return None
    scored = [each for each in found[0].documents() if each["fold"] is not None]
    guesses = json.loads(own.read_text()) if "co-trained" in name else [None] * len(scored)
    items = [
        (len(e["message"]), guess or e["guess"], each)
        for each, guess in zip(scored, guesses, strict=True)
        for e in each["explanations"]
        if e["explainer"] == explainer and e["k"] in (k, None) and each["label"] != "neutral"
    ]
    answer = "label" if name == "Human" else "prediction"
    return (
        mean(words for words, _, _ in items),
        100 * mean(guess == each[answer] for _, guess, each in items),
        100 * mean(guess == each["label"] for _, guess, each in items),
    )


def study_table(work: Path, datasets: list[str], ks: Mapping[str, int]) -> str:
    def shown(figures: Sequence[float]) -> str:
        return " / ".join(f"{each:.1f}" for each in figures)

    rows, datasets = [], [each for each in datasets if each in ("sst2", "imdb", "snli")]
    for name, theirs in published.STUDY.items():
        rows.append([name])
        for dataset in datasets:
            paper = dict(zip(("imdb", "snli"), theirs, strict=True)).get(dataset)
            wanted = paper or name.startswith("Joint")
            ours = wanted and study_figures(work, dataset, name, min(5, ks[dataset]))
            cell = (shown(ours) if ours else "not run") + (f" ({shown(paper)})" if paper else "")
            rows[-1].append(cell if wanted else "")
    heads = ["", *map(published.DATASETS.get, datasets)]
    return table("k / CSR_L / ACC_L (Table 4)", heads, [row for row in rows if any(row[1:])])


def draw_sweeps(work: Path, datasets: list[str]) -> str:
    swept = {d: found[0] for d in datasets if (found := runs(work, d, "softmax", "sweep"))}
    figure = matplotlib.figure.Figure((3.6 * max(1, len(swept)), 3.2), layout="constrained")
    styles = {"topk-attention": "#0072B2", "topk-grad": "#D55E00", "random": "#777777"}
    for place, (dataset, run) in enumerate(swept.items(), 1):
        axes = figure.add_subplot(1, len(swept), place, title=published.DATASETS[dataset])
        for (name, colour), marker in zip(styles.items(), "os^", strict=True):
            rows = [row_of(run, "no-words", 0), *(r for r in run.results if r["explainer"] == name)]
            rows.append(row_of(run, "all-words", None))
            ticks = ["all" if row["k"] is None else str(row["k"]) for row in rows]
            axes.plot(
                ticks, [100 * r["csr"] for r in rows], marker=marker, color=colour, label=name
            )
            low, high = ([100 * row["csr_interval"][end] for row in rows] for end in (0, 1))
            axes.fill_between(ticks, low, high, color=colour, alpha=0.15, linewidth=0)
        axes.set(xlabel="words in the message (k)", ylabel="CSR %")
        axes.legend(frameon=False, loc="lower right")
    with matplotlib.rc_context({"svg.hashsalt": "", "svg.fonttype": "none"}):
        figure.savefig(work / "sweep.svg", metadata={"Date": None})
    return "### CSR against k, with 95% intervals\n\n![CSR against k](sweep.svg)\n"


def write(work: Path, ks: Mapping[str, int]) -> None:
    datasets = [each for each in published.DATASETS if any(work.glob(f"{each}/*/*/*/run.json"))]
    parts = [part(work, datasets, ks) for part in (main_tables, order_table, study_table)]
    (work / "tables.md").write_text("".join(parts) + draw_sweeps(work, datasets), encoding="utf-8")
