"""The tables that the paper lacks: on the joint explainer, SNLI and Yelp's rationalizers."""

import json
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import published
from settings import GATED, SETTINGS
from tables import fidelity_leads, lead, percent, row_of, runs, table

from xgame.toolkit import least_lead

JOINT, ATTENTION = "joint", "topk-attention"


def paired(a: Any, b: Any, groups: Any, factor: float = 1) -> str:
    """The mean of a - b, with its 95% interval over the groups. ``factor`` is on the variance."""
    gain = float(np.mean(a) - np.mean(b))
    margin = (gain - least_lead(a, b, groups, 0.025)) * factor**0.5
    return percent(gain, (gain - margin, gain + margin), "+")


def joint_table(work: Path) -> str:
    columns = {}
    for path in sorted(work.glob("*/seed0/softmax/co-trained.json")):
        dataset, own = path.parts[-4], json.loads(path.read_text())
        run, k = runs(work, dataset, "softmax", JOINT)[0], min(5, SETTINGS[dataset].k)
        joint, attention, chance = (row_of(run, each, k) for each in (JOINT, ATTENTION, "random"))
        scored = [each["prediction"] for each in run.documents() if each["fold"] is not None]
        hits = [a == b for a, b in zip(own["guesses"], scored, strict=True)]
        fidelities = (row["metrics"]["fidelity"] for row in (joint, attention, chance))
        changed = joint["findings"]["encodes-label"].get("changed")
        columns[published.DATASETS[dataset]] = {
            "Mean words, of at most k": f"{joint['mean_words']:.1f} of {k}",
            "CSR, its own layperson": f"{100 * mean(hits):.1f}",
            "CSR, a fresh layperson": percent(joint["csr"], joint["csr_interval"]),
            "CSR minus attention's": lead(run.comparisons, JOINT, ATTENTION, k),
            "CSR, the neutral layperson": f"{100 * joint['neutral_csr']:.1f}",
            "CSR of a false prediction, its own layperson": f"{100 * own['false']:.1f}",
            "Fidelity: `joint` / attention / random": " / ".join(
                f"{100 * each['value']:.1f}" for each in fidelities
            ),
            "Fidelity minus attention's": lead(fidelity_leads(run), JOINT, ATTENTION, k),
            "Messages that change when the classes are renamed": (
                "not run" if changed is None else f"{100 * changed:.0f}"
            ),
            **{f"`{name}`": outcome for name, outcome in joint["checks"].items()},
        }
    names = dict.fromkeys(name for column in columns.values() for name in column)
    rows = [[name, *(column.get(name, "") for column in columns.values())] for name in names]
    return table("The joint explainer", ["", *columns], rows) if rows else ""


def premise_table(work: Path) -> str:
    found = {p.parent.name: json.loads(p.read_text()) for p in work.glob("snli/seed0/*/right.json")}
    if (alone := found.get("hypothesis")) is None:
        return ""
    rows = [["BiLSTM on the hypothesis alone", f"{100 * mean(alone['right']):.1f}", ""]]
    for model in filter(found.__contains__, published.ACCURACY):
        right = found[model]["right"]
        gain = paired(right, alone["right"], alone["premises"])
        rows.append([model, f"{100 * mean(right):.1f}", gain])
    return table("SNLI: what the premise adds", ["", "Accuracy", "Gain"], rows)


def highlights_table(work: Path) -> str:
    if not (found := runs(work, "snli", "softmax", "human")):
        return ""
    run, rows = found[0], []
    documents = list(run.documents())
    groups = [each["group"] for each in documents]

    def hits(explainer: str) -> list[bool]:
        return [
            each["guess"] == document["label"]
            for document in documents
            for each in document["explanations"]
            if each["explainer"] == explainer
        ]

    names = {"human": "Highlighted words", "as-many-random": "As many random words"}
    names |= {"no-words": "No word", "all-words": "The whole premise"}
    for explainer, name in names.items():
        row = next(each for each in run.results if each["explainer"] == explainer)
        factor = run.to_dict()["data"]["variance_factor"]
        gain = (
            "" if explainer == "human" else paired(hits("human"), hits(explainer), groups, factor)
        )
        rows.append(
            [name, f"{row['mean_words']:.1f}", percent(row["csr"], row["csr_interval"]), gain]
        )
    heads = [
        f"{len(documents):,} pairs",
        "Words",
        "Gold label guessed",
        "Highlights minus this row",
    ]
    return table("SNLI: human highlights", heads, rows)


def gates_table(work: Path) -> str:
    rows = []
    for model in GATED:
        for run in runs(work, "yelp", model)[:1]:
            documents = list(run.documents())
            training = [each["label"] for each in documents if each["fold"] is None]
            majority = max(sorted(set(training)), key=training.count)
            scored = [each for each in documents if each["fold"] is not None]
            right = [each["prediction"] == each["label"] for each in scored]
            constant = [each["label"] == majority for each in scored]
            shares = [
                len(each["picks"]) / len(document["words"])
                for document in scored
                for each in document["explanations"]
                if each["explainer"] == "rationale"
            ]
            gain = paired(right, constant, [each["group"] for each in scored])
            accuracies = (f"{100 * mean(each):.1f}" for each in (right, constant))
            gates = shares, [share == 0 for share in shares], [share == 1 for share in shares]
            silent = f"{100 * row_of(run, 'no-words', 0)['csr']:.1f}"
            rows.append(
                [model, *accuracies, gain, *(f"{100 * mean(x):.1f}" for x in gates), silent]
            )
    heads = ["", "Accuracy", "Majority class", "Gain", "Open gates", "Reviews with none open"]
    heads += ["With all open", "CSR with no word"]
    return table("Yelp: the rationalizers", heads, rows) if rows else ""


def of(work: Path) -> str:
    return "".join(
        each(work) for each in (joint_table, premise_table, highlights_table, gates_table)
    )
