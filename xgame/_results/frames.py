"""A run as tidy pandas DataFrames. docs/report.md lists their columns."""

from collections.abc import Iterable, Iterator
from typing import Any

from xgame._base.errors import require
from xgame._base.protocols import Record
from xgame._base.units import WORD
from xgame._base.words import word_spans


def of_results(summary: Record) -> Any:
    results, said, rows = summary["results"], summary["conclusion"], []
    failed = {row["explainer"] for row in results if "failed" in row["checks"].values()}
    for row in results:
        name, csr = row["explainer"], row | {"value": row["csr"], "interval": row["csr_interval"]}
        matched = row.get("random_csr_at_length")
        for metric, found in ({"csr": csr} | row.get("metrics", {})).items():
            if found["value"] is not None:
                rows.append(
                    {"explainer": name, "k": row["k"], "metric": metric, "value": found["value"]}
                    | dict(zip(("low", "high"), found["interval"], strict=True))
                    | {"documents": found["documents"], "fails_check": name in failed}
                    | {"recommended": (name, row["k"]) == (said.get("recommended"), said["k"])}
                    | {key: row.get(key) for key in ("baseline", "argues", "passes", "seconds")}
                    | {"unit": summary.get("unit", WORD), "mean_words": row["mean_words"]}
                    | {"random_at_length": matched if metric == "csr" else None}
                )
    return _frame(summary, rows)


def of_documents(summary: Record, documents: Iterable[Record]) -> Any:
    targets = {row["explainer"]: row["target"] for row in summary["results"]}
    keeps_span = not (summary["settings"].get("details") or {}).get("hide_entity")
    rows = [
        {"document": number}
        | {key: document.get(key) for key in ("group", "text", "query", "label")}
        | {"explainer": sent["explainer"], "k": sent["k"], **row}
        for number, document in enumerate(documents)
        if document["fold"] is not None
        for sent in document["explanations"]
        for row in _decisions(document, sent, targets[sent["explainer"]] == "gold", keeps_span)
    ]
    return _frame(summary, rows)


def _decisions(
    document: Record, sent: Record, against_gold: bool, keeps_span: bool
) -> Iterator[Record]:
    """A task's record has a list where a classifier's has the value of its one decision."""
    single = "guess" in sent
    for i, answer in enumerate([document["prediction"]] if single else document["output"]):
        target = document["targets"][i] if "targets" in document else {}
        if single:
            guess, message = sent["guess"], sent["message"]
        elif sent["picks"][i] is None:
            continue
        else:
            guess = sent["guesses"] and sent["guesses"][i]
            kept = target if keeps_span and "generated" not in document else {}
            message = [
                _unit(document["text"], document["words"][j], kept) for j in sent["picks"][i]
            ]
        hit = None if guess is None else guess == (document["label"] if against_gold else answer)
        yield (
            {"decision": i, "prediction": answer, "message": message, "guess": guess}
            | {f"target_{key}": value for key, value in target.items() if key != "label"}
            | ({} if hit is None else {"csr": float(hit)})
            | {name: x if single else x[i] for name, x in sent.get("metrics", {}).items()}
        )


def _unit(text: str, span: list[int], kept: Record) -> str:
    """A phrase may hold the entity or answer, which is no part of the message."""
    (start, end), first, last = span, kept.get("start"), kept.get("end") or 0
    if first is None or last <= start or end <= first or text[first:last] != kept["text"]:
        return text[start:end]
    own = [(a, b) for a, b in word_spans(text).tolist() if a < last and first < b]
    first, last = (own[0][0], own[-1][1]) if own else (first, last)
    return " ".join(filter(None, [text[start:first].strip(), text[last:end].strip()]))


def _frame(summary: Record, rows: list[Record]) -> Any:
    pandas = require("pandas", "A DataFrame")
    run = {"name": summary.get("name"), "classifier": summary["classifier"]["name"]}
    run |= {"data": summary["data"]["source"], "seed": summary["settings"]["seed"]}
    frame = pandas.DataFrame([run | row for row in rows])
    return frame.assign(k=pandas.array([row["k"] for row in rows]))  # A missing k makes no floats.
