"""`score`: Table 4 of Treviso and Martins (2020), from the answers so far."""

import json
import math
import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from statistics import mean

from rich.console import Console
from rich.table import Table
from rich.text import Text
from sklearn.metrics import cohen_kappa_score

import xgame
from xgame import XgameError, notice
from xgame.toolkit import printable, share_interval, write_file
from xgame_report import export, percent
from xgame_study._store import FORMAT, Place, Record, Study

_SHARES = ("csr_h", "csr_l", "acc_h", "acc_l")


def failed_checks(study: Study, answers: dict[tuple[int, int], int]) -> Counter[int]:
    """By person."""
    return Counter(
        person
        for (person, position), label in answers.items()
        if study.people[person]["trials"][position].get("demand", label) != label
    )


def score(folder: Place, keep_failed: bool = False) -> Record:
    """What ``xgame study score --json`` prints. It is also added to the run's report."""
    study = Study(folder)
    answers = study.answers()
    left_out = set() if keep_failed else set(failed_checks(study, answers))
    given: dict[int, dict[int, dict[int, str]]] = defaultdict(lambda: defaultdict(dict))
    people = set()
    for (number, position), label in answers.items():
        person = study.people[number]
        if (trial := person["trials"][position])["kind"] == "item" and number not in left_out:
            item, row = trial["item_row"]
            given[row][item][person["reader"]] = study.labels[label]
            people.add(number)
    results = [_result(study.plan, row, given[row]) for row in range(len(study.plan["rows"]))]
    planned = sum(t["kind"] == "item" for person in study.people.values() for t in person["trials"])
    found = {
        "format": FORMAT,
        "items": len(study.plan["items"]),
        "answers": sum(row["answers"] for row in results),
        "planned": planned,
        "participants": len(people),
        "left_out": sorted(left_out),
        "results": results,
    }
    if found["answers"]:
        _add_to_report(study.plan, found)
    return found


def _result(plan: Record, row: int, given: dict[int, dict[int, str]]) -> Record:
    """Every figure is a mean over the items that have an answer, each counting once."""
    about = plan["rows"][row]
    values: dict[str, list[float]] = defaultdict(list)
    for number, labels in sorted(given.items()):
        item = plan["items"][number]
        message = item["messages"][row]
        values["words"].append(len(message["words"]))
        meant = item["label" if about["target"] == "gold" else "prediction"]
        for name, answer in (("csr", meant), ("acc", item["label"])):
            if answer is not None:
                values[f"{name}_h"].append(mean(float(each == answer) for each in labels.values()))
                values[f"{name}_l"].append(float(message["guess"] == answer))
    result: Record = about | {"items": len(given), "answers": sum(map(len, given.values()))}
    result["mean_words"] = mean(values["words"]) if given else None
    for name in _SHARES:
        hits, noise = values[name], plan["noise"] if name.endswith("_l") else 1
        result[name] = mean(hits) if hits else None
        result[f"{name}_interval"] = (
            list(share_interval(hits, range(len(hits)), noise)) if hits else None
        )
    pairs = [(own[a], own[b]) for own in given.values() for a, b in combinations(sorted(own), 2)]
    agreement = mean(float(a == b) for a, b in pairs) if pairs else None
    return result | {"pairs": len(pairs), "agreement": agreement, "kappa": _kappa(pairs)}


def _kappa(pairs: Sequence[tuple[str, str]]) -> float | None:
    """Cohen's, between an item's earlier and later reader. None where chance explains all."""
    with warnings.catch_warnings(action="ignore"):
        kappa = float(cohen_kappa_score(*zip(*pairs, strict=True))) if pairs else math.nan
    return None if math.isnan(kappa) else kappa


def _add_to_report(plan: Record, found: Record) -> None:
    try:
        run = xgame.load(plan["run"] or "")
        if any(run.to_dict()[part] != value for part, value in plan["identity"].items()):
            raise XgameError(f"{plan['run']} now holds another run.")
        write_file(Path(plan["run"], f"study-{plan['id']}.json"), json.dumps(found, indent=1))
        notice(f"Added the table to {export(run)}")
    except XgameError as error:
        notice(f"The table is not added to the run's report. {error}")


def as_text(found: Record) -> str:
    def cells(row: Record) -> list[str]:
        shares = [
            ""
            if row[name] is None
            else f"{percent(row[name])} ({'-'.join(map(percent, row[f'{name}_interval']))})"
            for name in _SHARES
        ]
        words, kappa = (
            "" if row[key] is None else f"{row[key]:.{n}f}"
            for key, n in (("mean_words", 1), ("kappa", 2))
        )
        name = printable(" ".join(row["explainer"].split()))
        return [name, str(row["items"]), words, *shares, percent(row["agreement"]), kappa]

    table = Table("Explainer", box=None, pad_edge=False)
    for title in ("Items", "k", *map(str.upper, _SHARES), "Agree", "Kappa"):
        table.add_column(title, justify="right")
    for row in found["results"]:
        table.add_row(*map(Text, cells(row)))
    shown = Console(width=10_000).render_lines(table, pad=False)
    lines = ["".join(segment.text for segment in line).rstrip() for line in shown]
    lines += [
        "",
        f"{found['answers']:,} of {found['planned']:,} planned answers, from "
        f"{found['participants']:,} people. Percent, with 95% intervals over the items.",
        "CSR: agreement with the classifier. ACC: with the gold label. H: people. L: the machine "
        "layperson.",
    ]
    if found["left_out"]:
        lines.append(
            f"Left out for a failed attention check: {', '.join(map(str, found['left_out']))}."
        )
    return "\n".join(lines)
