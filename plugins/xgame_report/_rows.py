"""What the page, the tables and the figures all say of a run's rows."""

from collections.abc import Iterable, Sequence
from typing import Any

from xgame import Run
from xgame.toolkit import k_text
from xgame_report.wording import lower_is_better, number, ordered, short_names

Record = dict[str, Any]

CSR, FIDELITY, LDS = "csr", "fidelity", "lds"


def summary_of(run: Run) -> Record:
    """The run's JSON with the keys that early releases lack, and with CSR among the metrics."""
    summary: Record = {
        "name": None,
        "unit": "word",
        "example": None,
        "metric_comparisons": [],
    } | run.to_dict()
    summary["conclusion"] = {"recommended": None, "cheaper": None} | summary["conclusion"]
    summary["metric_comparisons"] += [pair | {"metric": CSR} for pair in summary["comparisons"]]
    for row in summary["results"]:
        row.setdefault("passes", None)
        row.setdefault("mean_units", row["mean_words"])
        row.setdefault("random_csr_at_length", None)
        # The private-code check needs a layperson, and only a classifier has classes to rename.
        row["inapplicable"] = ["private-code"] * (row["csr"] is None)
        row["inapplicable"] += ["encodes-label"] * (summary["task"] != "classification")
        metrics = row.setdefault("metrics", {})
        if row["csr"] is not None:
            metrics[CSR] = {"value": row["csr"], "interval": row["csr_interval"]}
            metrics[CSR] |= {key: row[key] for key in ("documents", "beats_random")}
    return summary


def metrics_of(summary: Record) -> list[str]:
    """The metrics under which some row has a value."""
    return ordered(name for row in summary["results"] for name in row["metrics"])


def other_metrics(summary: Record) -> list[str]:
    """Those beside CSR."""
    return [name for name in metrics_of(summary) if name != CSR]


def in_order(summary: Record, *metrics: str) -> list[Record]:
    """The explainers and then the baselines, by k and then best first under these metrics."""

    def place(row: Record, metric: str) -> tuple[bool, float]:
        found, sign = row["metrics"].get(metric), 1 if lower_is_better(metric) else -1
        return not found, sign * found["value"] if found else 0

    return sorted(
        summary["results"],
        key=lambda r: (r["baseline"], r["k"] is None, r["k"], *(place(r, m) for m in metrics)),
    )


def measured(summary: Record, metric: str) -> list[Record]:
    """The rows that have a value under the metric, in order."""
    return [row for row in in_order(summary, metric) if metric in row["metrics"]]


def at_main_k(summary: Record, rows: Iterable[Record]) -> list[Record]:
    """Those that go with the k of the conclusion."""
    k = summary["conclusion"]["k"]
    return [row for row in rows if row["k"] in (k, None) or row["explainer"] == "no-words"]


def k_of(row: Record) -> str:
    return k_text(row["k"]) if row["k"] is not None else "all" if row["baseline"] else "own"


def title_of(summary: Record) -> str:
    return summary["name"] or f"{summary['classifier']['name']} on {summary['data']['source']}"


def printed_titles(summaries: Sequence[Record]) -> list[str]:
    """For a paper: each run's name, model, data and seed, without local paths."""
    models = short_names(summary["classifier"]["name"] for summary in summaries)
    sources = short_names(summary["data"]["source"] for summary in summaries)
    return [
        f"{s['name']}: " * bool(s["name"])
        + f"{models[s['classifier']['name']]} on {sources[s['data']['source']]}, "
        + f"seed {s['settings']['seed']}"
        for s in summaries
    ]


def printed_name(summary: Record, row: Record) -> str:
    """The row's explainer, without local paths."""
    names = (each["explainer"] for each in summary["results"])
    return short_names(names, explainers=True)[row["explainer"]]


def interval_text(ends: Iterable[float], metric: str) -> str:
    return " to ".join(number(end, metric) for end in ends)


def passes(row: Record) -> str:
    """Below 1 where the decisions of a document share their passes."""
    if row["baseline"] or (count := row["passes"]) is None:
        return ""
    return f"{count:.2g}" if count < 1 else f"{count:,.0f}"


def checks(row: Record, state: str) -> list[str]:
    """The row's checks in that state, except those that cannot apply to it."""
    own = (name for name, found in row["checks"].items() if found == state)
    return [name for name in own if state != "not-run" or name not in row["inapplicable"]]


def _failing(summary: Record, row: Record) -> list[Record]:
    own = (each for each in summary["results"] if each["explainer"] == row["explainer"])
    return [each for each in own if checks(each, "failed")]


def failed(summary: Record, row: Record) -> bool:
    """Whether the row's explainer fails a check at any k."""
    return bool(_failing(summary, row))


def failures(summary: Record, row: Record) -> str:
    """The checks that the row's explainer fails, and in a sweep at which k."""
    failing = _failing(summary, row)
    names = dict.fromkeys(name for each in failing for name in checks(each, "failed"))
    swept = failing and len(summary["settings"]["k"]) > 1
    return ", ".join(names) + (f" at k = {', '.join(map(k_of, failing))}" if swept else "")


def _partial(summary: Record, row: Record) -> bool:
    """Whether it lacks documents that others have. One without an entity counts for no row."""
    return bool(row["documents"] < max(each["documents"] for each in summary["results"]))


def shows_length(summary: Record) -> bool:
    """Whether k leaves open how many words a message has."""
    return bool(summary["unit"] != "word" or 0 < max(summary["settings"]["k"]) < 1)


def why_ranked_separately(summary: Record, row: Record) -> str:
    """Why the row's CSR is not ranked with the others', if it is not."""
    if row["baseline"] or row["csr"] is None:
        return ""
    if row["target"] == "gold":
        return "is scored against the gold label, and not the model's decision"
    if row["k"] is None:
        return f"picks its own number of {summary['unit']}s, and more are easier to guess from"
    if _partial(summary, row):
        return f"applies to {row['documents']:,} of the documents only"
    reason = (
        f"sends only {summary['unit']}s that support the decision, which gives the decision away"
    )
    return reason if row["argues"] else ""


def is_best(summary: Record, row: Record) -> bool:
    conclusion = summary["conclusion"]
    return row["explainer"] in conclusion["best"] and row["k"] == conclusion["k"]


def choice(summary: Record, row: Record) -> str:
    """What the conclusion makes of the row: "recommended", "cheaper" or nothing."""
    conclusion = summary["conclusion"]
    named = (key for key in ("recommended", "cheaper") if conclusion[key] == row["explainer"])
    return next(named, "") if row["k"] == conclusion["k"] else ""


def remarks(summary: Record, row: Record) -> list[str]:
    """Whatever sets a row apart from the others, in a few words each. A failure comes first."""
    if row["baseline"]:
        return ["baseline"]
    notes, failing = [], _failing(summary, row)
    if own := checks(row, "failed"):
        notes.append(f"fails {', '.join(own)}")
    elif failing:
        notes.append(f"fails a check at k = {', '.join(map(k_of, failing))}")
    if row["findings"] and (skipped := checks(row, "not-run")):
        notes.append(f"not checked for {', '.join(skipped)}")
    notes += ["CSR ranked separately"] * bool(why_ranked_separately(summary, row))
    notes += ["against the gold label"] * (row["target"] == "gold")
    if row["csr"] is not None and _partial(summary, row):
        notes.append(f"on {row['documents']:,} documents")
    return notes
