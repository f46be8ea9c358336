"""What pages, tables and figures call metrics, models, data and explainers."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import xgame

__all__ = ["glossary", "heading", "lower_is_better", "number", "ordered", "short_names", "slug"]

_TITLES = {"csr": "CSR", "lds": "LDS", "neutral-csr": "Neutral CSR"}
_BASELINES = {
    "no-words": "An empty message: what the layperson gets right with no explanation.",
    "random": "As many {unit}s, drawn at random. An explainer that does not beat them shows "
    "nothing.",
    "pmi": "The words that go with one class most often in the data (pointwise mutual "
    "information). It is a fixed word list, and does not use the model.",
    "all-words": "The whole text. It is not an upper bound: a layperson learns more easily from "
    "a few good words than from all.",
}
TASKS = {
    "classification": ("Classifier", ""),
    "regression": ("Score", "Here a decision is the number that the model gives."),
    "tagging": ("Entity", "Here a decision is the tag of one entity that the model finds."),
    "answering": (
        "Answer",
        "Here a decision is the span of the text that the model gives as its answer. That span is "
        "never hidden or picked.",
    ),
    "generation": (
        "Answer",
        "Here a decision is a language model's answer, or one sentence of it. The text is the "
        "context that the model was given.",
    ),
}
"""By task: the heading of a decision, and a sentence that explains it."""
_TERMS = {
    "embedding": "The vector of numbers by which the model represents a word.",
    "gradient": "How much the model's output would change with a small change at a word.",
    "attention": "The weights by which the model mixes the words of a text.",
    "hidden state": "The vector that represents a word at one layer of the model.",
    "rollout": "Attention multiplied through all layers of the model.",
    "head": "The last layer of the model, which makes the decision.",
    "Shapley": "A word's Shapley value is its mean effect, over all sets of the other words.",
}
_VAGUE = re.compile(r"(?i)(test|train|dev|valid\w*|data|best|final|model|checkpoint-\d+)(\.\w+)*")


def heading(metric: str, unit: bool = False) -> str:
    """A metric's title; with ``unit``, "%" follows where `number` gives percent."""
    title = _TITLES.get(metric, metric[:1].upper() + metric[1:])
    return title + " %" * (unit and in_percent(metric))


def decision_title(task: str) -> str:
    return TASKS[task][0] if task in TASKS else "Decision"


def in_percent(metric: str) -> bool:
    return metric in ("csr", "fidelity")


def lower_is_better(metric: str) -> bool:
    """Whether the best explainer has the lowest value of this metric."""
    return metric == "sufficiency"


def number(value: float, metric: str) -> str:
    """A metric's value as tables show it."""
    if in_percent(metric):
        return f"{100 * value:z.1f}"
    return f"{value:z.2f}" if metric == "lds" else f"{value:z.3f}"


def ordered(metrics: Iterable[str]) -> list[str]:
    """Each metric once, with the main ones first."""
    return sorted(dict.fromkeys(metrics), key=lambda m: (m != "fidelity", m != "csr", m != "lds"))


def slug(text: str) -> str:
    """The text as a part of a file's name, or of a LaTeX label."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:60].strip("-")


def short_names(names: Iterable[str], explainers: bool = False) -> dict[str, str]:
    """Each spec or source without its folders, except those that distinguish it from the others.

    An explainer's name may be free text, so only a FILE.py and the values of options count there.
    """
    shorten: Callable[[str, int], str] = _without_files if explainers else _without_folders
    depths = dict.fromkeys(names, 1)
    while True:
        short = {name: shorten(name, depth) for name, depth in depths.items()}
        uses = Counter(short.values())
        if not (alike := [name for name in short if uses[short[name]] > 1 and short[name] != name]):
            return short
        for name in alike:
            depths[name] += 1


def _without_folders(spec: str, depth: int) -> str:
    prefix, path = re.fullmatch(r"(?s)([\w-]{2,}:(?!//)|)(.*)", spec).groups()  # type: ignore[union-attr]
    if depth > len(spec):
        return spec
    parts = [part for part in re.split(r"[/\\]", path) if part not in ("", ".", "..", "~")]
    if len(parts) < 2 or re.search(r"[<>]", path):
        return spec if len(parts) != 1 else prefix + parts[0]
    return prefix + "/".join(parts[-depth - bool(_VAGUE.fullmatch(parts[-1])) :])


def _without_files(name: str, depth: int) -> str:
    paths = r"^.*\.py(?=:\w)|(?<=\w=)[^=]+?(?=:[\w-]+=|$)"
    return re.sub(paths, lambda found: _without_folders(found[0], depth), name)


def glossary(rows: Iterable[Mapping[str, Any]], unit: str = "word") -> dict[str, dict[str, str]]:
    """What each of these rows of results is, under "explainers" and "baselines"; and the "terms"
    that those lines use. An explainer's line is the one that its plugin registered."""
    lines = {each["name"]: each["help"] for each in xgame.list_plugins()["explainers"]}
    found: dict[str, dict[str, str]] = {"explainers": {}, "baselines": {}}
    for row in rows:
        name = row["explainer"]
        line = row.get("description") or lines.get(name.partition(":")[0])
        if row["baseline"]:
            found["baselines"][name] = _BASELINES.get(name, "").format(unit=unit) or line or ""
        else:
            found["explainers"][name] = line or "No plugin describes a method of this name."
    said = " ".join(found["explainers"].values())
    terms = {term: line for term, line in _TERMS.items() if re.search(rf"(?i)\b{term}", said)}
    return found | {"terms": terms}
