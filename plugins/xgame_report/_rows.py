"""What the page, the tables and the figures all say of a run's rows."""

from typing import Any

Record = dict[str, Any]


def in_order(summary: Record) -> list[Record]:
    """The explainers and then the baselines, by k and then best first."""
    return sorted(
        summary["results"], key=lambda r: (r["baseline"], r["k"] is None, r["k"], -r["csr"])
    )


def k_of(row: Record) -> str:
    return str(row["k"]) if row["k"] is not None else "all" if row["baseline"] else "own"


def failed(row: Record) -> bool:
    return "failed" in row["checks"].values()


def title_of(summary: Record) -> str:
    return f"{summary['classifier']['name']} on {summary['data']['source']}"


def is_best(summary: Record, row: Record) -> bool:
    conclusion = summary["conclusion"]
    return row["explainer"] in conclusion["best"] and row["k"] == conclusion["k"]


def remarks(summary: Record, row: Record) -> list[str]:
    """Whatever sets a row apart from the others, in a few words each."""
    if row["baseline"]:
        return ["baseline"]
    said = {
        "fails": [name for name, state in row["checks"].items() if state == "failed"],
        "not checked for": [name for name, state in row["checks"].items() if state == "not-run"],
    }
    notes = [
        f"{what} {', '.join(names)}" for what, names in said.items() if names and row["findings"]
    ]
    notes += ["argues for the answer"] * row["argues"]
    notes += ["against the gold label"] * (row["target"] == "gold")
    if row["documents"] < summary["data"]["documents"]:
        notes.append(f"on {row['documents']:,} documents")
    return notes
