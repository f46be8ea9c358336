"""What the page, the tables and the figures all say of a run's rows."""

from collections.abc import Iterable
from typing import Any

from xgame import Run

Record = dict[str, Any]

CSR, FIDELITY, LDS = "csr", "fidelity", "lds"
_TITLES = {CSR: "CSR", LDS: "LDS", "neutral-csr": "Neutral CSR"}
_LOWER_IS_BETTER = ("sufficiency",)


def summary_of(run: Run) -> Record:
    """The run's JSON with the keys that early releases lack, and with CSR among the metrics."""
    summary: Record = {"example": None, "metric_comparisons": []} | run.to_dict()
    summary["conclusion"] = {"recommended": None, "cheaper": None} | summary["conclusion"]
    summary["metric_comparisons"] += [pair | {"metric": CSR} for pair in summary["comparisons"]]
    for row in summary["results"]:
        row.setdefault("passes", None)
        metrics = row.setdefault("metrics", {})
        if row["csr"] is not None:
            metrics[CSR] = {"value": row["csr"], "interval": row["csr_interval"]}
            metrics[CSR] |= {key: row[key] for key in ("documents", "beats_random")}
    return summary


def metrics_of(summary: Record) -> list[str]:
    """The metrics under which some row has a value."""
    return ranked(name for row in summary["results"] for name in row["metrics"])


def ranked(metrics: Iterable[str]) -> list[str]:
    """Each once, with the main ones first."""
    return sorted(
        dict.fromkeys(metrics), key=lambda name: (name != FIDELITY, name != CSR, name != LDS)
    )


def in_order(summary: Record, *metrics: str) -> list[Record]:
    """The explainers and then the baselines, by k and then best first under these metrics."""

    def place(row: Record, metric: str) -> tuple[bool, float]:
        found, sign = row["metrics"].get(metric), 1 if metric in _LOWER_IS_BETTER else -1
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
    return str(row["k"]) if row["k"] is not None else "all" if row["baseline"] else "own"


def title_of(summary: Record) -> str:
    return f"{summary['classifier']['name']} on {summary['data']['source']}"


def heading(metric: str) -> str:
    return _TITLES.get(metric, metric[:1].upper() + metric[1:])


def in_percent(metric: str) -> bool:
    return metric in (CSR, FIDELITY)


def number(value: float, metric: str) -> str:
    if in_percent(metric):
        return f"{100 * value:z.1f}"
    return f"{value:z.2f}" if metric == LDS else f"{value:z.3f}"


def span(ends: Iterable[float], metric: str) -> str:
    return " to ".join(number(end, metric) for end in ends)


def passes(row: Record) -> str:
    """Below 1 where the decisions of a document share their passes."""
    if row["baseline"] or (count := row["passes"]) is None:
        return ""
    return f"{count:.2g}" if count < 1 else f"{count:,.0f}"


def checks(row: Record, state: str) -> list[str]:
    """The row's checks in that state. Without a layperson there is no private code to look for."""
    moot = ("private-code", "not-run") if row["csr"] is None else None
    return [name for name, own in row["checks"].items() if own == state and (name, own) != moot]


def _failing(summary: Record, row: Record) -> list[Record]:
    own = (each for each in summary["results"] if each["explainer"] == row["explainer"])
    return [each for each in own if checks(each, "failed")]


def failed(summary: Record, row: Record) -> bool:
    """Whether the row's explainer fails a check at any k."""
    return bool(_failing(summary, row))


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
    notes += ["argues for the answer"] * row["argues"]
    notes += ["against the gold label"] * (row["target"] == "gold")
    if row["csr"] is not None and row["documents"] < summary["data"]["documents"]:
        notes.append(f"on {row['documents']:,} documents")
    return notes
