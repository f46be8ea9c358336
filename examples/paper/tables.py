"""Writes tables.md and sweep.svg from whatever reproduce.py has finished."""

import json
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from statistics import mean
from typing import Any

import matplotlib.figure
import published
from settings import SETTINGS

import xgame

ORDER = ("topk-attention", "erasure", "topk-grad", "random")

Ours = Callable[[str, str], list[float]]
"""Our figure for each seed, from the names of a row and a dataset."""


def runs(work: Path, dataset: str, model: str, name: str = "game") -> list[xgame.Run]:
    return [xgame.load(path) for path in sorted(work.glob(f"{dataset}/*/{model}/{name}/run.json"))]


def row_of(run: xgame.Run, explainer: str, k: int | None) -> dict[str, Any]:
    return next(r for r in run.results if r["explainer"] == explainer and r["k"] in (k, None))


def percent(value: float, interval: Sequence[float], sign: str = "") -> str:
    low, high = sorted(interval)
    return f"{100 * value:{sign}.1f} ({100 * low:{sign}.1f} to {100 * high:{sign}.1f})"


def lead(comparisons: Sequence[Any], a: str, b: str, k: int | None) -> str:
    """The paired difference a - b, with its interval."""
    for pair in comparisons:
        if {pair["a"], pair["b"]} == {a, b} and pair["k"] == k:
            way = 1 if pair["a"] == a else -1
            return percent(way * pair["difference"], [way * end for end in pair["interval"]], "+")
    return "not run"


def fidelity_leads(run: xgame.Run) -> list[Any]:
    return [each for each in run.metric_comparisons if each["metric"] == "fidelity"]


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


def fidelity_table(work: Path, datasets: list[str], ks: Mapping[str, int]) -> str:
    """The rows of Table 3 in the first seed's runs, and leave-one-out for comparison."""
    sources = {name: (*row, "game") for name, row in published.ROWS.items()}
    sources["Leave-one-out"] = "softmax", "leave-one-out", "fidelity"
    rows = []
    for name, (model, explainer, part) in sources.items():
        rows.append([name])
        for dataset in datasets:
            found = runs(work, dataset, model, part)
            own = found and row_of(found[0], explainer, ks[dataset])["metrics"]["fidelity"]
            margin = own and own["value"] - own["interval"][0]
            rows[-1].append(f"{100 * own['value']:.1f} ± {100 * margin:.1f}" if own else "not run")
    heads = ["", *map(published.DATASETS.get, datasets)]
    return table("Fidelity of the same messages, with 95% margins", heads, rows)


def main_tables(work: Path, datasets: list[str], ks: Mapping[str, int]) -> str:
    def cards(model: str, dataset: str) -> list[dict[str, Any]]:
        paths = sorted(work.glob(f"{dataset}/*/{model}/model/xgame-model.json"))
        return [json.loads(path.read_text()) for path in paths]

    def accuracy(model: str, dataset: str) -> list[float]:
        return [100 * card["accuracy"]["test"] for card in cards(model, dataset)]

    def from_results(key: str, scale: int = 100) -> Ours:
        def values(name: str, dataset: str) -> list[float]:
            model, explainer = published.ROWS[name]
            found = runs(work, dataset, model)
            return [scale * row_of(run, explainer, ks[dataset])[key] for run in found]

        return values

    def epochs(card: dict[str, Any]) -> str:
        scores = [each["score"] for each in card["history"]]
        return f"{scores.index(max(scores)) + 1} of {len(scores)}"

    effort = [
        [model, *(", ".join(map(epochs, cards(model, d))) or "not run" for d in datasets)]
        for model in published.ACCURACY
    ]
    return (
        beside("Classifier accuracy (Table 2)", published.ACCURACY, datasets, accuracy)
        + beside("CSR (Table 3)", published.CSR, datasets, from_results("csr"))
        + fidelity_table(work, datasets, ks)
        + beside(
            "ACC_L (Table 3)",
            published.LAYPERSON_ACCURACY,
            datasets,
            from_results("layperson_accuracy"),
        )
        + beside("Average k", published.WORDS, datasets, from_results("mean_words", 1))
        + table(
            "The best epoch on the validation split",
            ["", *map(published.DATASETS.get, datasets)],
            effort,
        )
    )


def order_table(work: Path, datasets: list[str], ks: Mapping[str, int]) -> str:
    """Paired differences in the first seed's runs."""
    rivals = [("topk-attention", each) for each in ORDER[1:]] + [*pairwise(ORDER[1:])]
    asked = [("CSR", "game", *pair) for pair in rivals]
    asked += [("Fidelity", "game", *pair) for pair in rivals[:3]]
    asked += [("Fidelity", "fidelity", "topk-attention", "leave-one-out")]
    rows = []
    for metric, part, a, b in asked:
        rows.append([f"{metric}: `{a}` minus `{b}`"])
        for dataset in datasets:
            found = runs(work, dataset, "softmax", part)[:1]
            pairs = [
                pair
                for run in found
                for pair in (run.comparisons if metric == "CSR" else fidelity_leads(run))
            ]
            rows[-1].append(lead(pairs, a, b, ks[dataset]))
    heads = ["", *map(published.DATASETS.get, datasets)]
    return table("Differences on the softmax model, with 95% intervals", heads, rows)


def study_figures(work: Path, dataset: str, name: str, k: int) -> tuple[float, float, float] | None:
    """Mean k, CSR_L and ACC_L on the test split; for SNLI, without the neutral pairs."""
    model, explainer = published.ROWS.get(name, ("softmax", "joint"))
    found = runs(work, dataset, model, "game" if name in published.ROWS else explainer)
    own = work / dataset / "seed0" / "softmax" / "co-trained.json"
    if not found or ("co-trained" in name and not own.exists()):
        return None
    scored = [each for each in found[0].documents() if each["fold"] is not None]
    guesses = [None] * len(scored)
    if "co-trained" in name:
        guesses = json.loads(own.read_text())["guesses"]
    items = [
        (len(e["message"]), guess or e["guess"], each)
        for each, guess in zip(scored, guesses, strict=True)
        for e in each["explanations"]
        if e["explainer"] == explainer and e["k"] in (k, None) and each["label"] != "neutral"
    ]
    return (
        mean(words for words, _, _ in items),
        100 * mean(guess == each["prediction"] for _, guess, each in items),
        100 * mean(guess == each["label"] for _, guess, each in items),
    )


def study_table(work: Path, datasets: list[str], ks: Mapping[str, int]) -> str:
    def shown(figures: Sequence[float]) -> str:
        return " / ".join(f"{each:.1f}" for each in figures)

    rows, datasets = [], [each for each in datasets if each in ("imdb", "snli")]
    for name, theirs in published.STUDY.items():
        rows.append([name])
        for dataset in datasets:
            paper = dict(zip(("imdb", "snli"), theirs, strict=True)).get(dataset)
            ours = study_figures(work, dataset, name, min(5, ks[dataset]))
            cell = (shown(ours) if ours else "not run") + (f" ({shown(paper)})" if paper else "")
            rows[-1].append(cell)
    heads = ["", *map(published.DATASETS.get, datasets)]
    return table("k / CSR_L / ACC_L (Table 4)", heads, rows)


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
    for axes in figure.axes[:1]:
        figure.legend(handles=axes.lines, frameon=False, loc="outside upper center", ncols=3)
    with matplotlib.rc_context({"svg.hashsalt": "", "svg.fonttype": "none"}):
        figure.savefig(work / "sweep.svg", metadata={"Date": None})
    return "### CSR against k, with 95% intervals\n\n![CSR against k](sweep.svg)\n"


def write(work: Path, more: str) -> None:
    """``more`` is further tables."""
    ks = {name: setting.k for name, setting in SETTINGS.items()}
    datasets = [each for each in published.DATASETS if any(work.glob(f"{each}/*/*/*/run.json"))]
    parts = [part(work, datasets, ks) for part in (main_tables, order_table, study_table)]
    text = "".join(parts) + more + draw_sweeps(work, datasets)
    (work / "tables.md").write_text(text, encoding="utf-8")
