"""`score`: Table 4 of Treviso and Martins (2020), from the answers so far."""

import json
import math
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations
from pathlib import Path
from statistics import mean

from sklearn.metrics import cohen_kappa_score

import xgame
from xgame import XgameError, notice, split_words
from xgame.toolkit import share_interval, write_file
from xgame_report import export, percent
from xgame_study._joining import id_key
from xgame_study._store import Folder, Person, Record, Study
from xgame_study._text_table import table

_FORMAT = 1
"""Of the score, which the run's report reads."""
_SHARES = ("csr_h", "csr_l", "acc_h", "acc_l")
_Given = dict[int, dict[tuple[int, int], str]]
"""By item, and by reader number and person, the chosen label."""


def score(folder: Folder, keep_failed: bool = False) -> Record:
    """What ``xgame study score --json`` prints. It is also added to the run's report."""
    study = Study(folder)
    with study.opened() as stored:
        everyone, answers = stored.people(), stored.answers()
        trials = {each.place: stored.trials(each.place) for each in everyone.values()}
    left_out = {n for n, each in everyone.items() if each.failed_checks and not keep_failed}
    given: dict[int, _Given] = defaultdict(lambda: defaultdict(dict))
    people, planned = set(), sum(each.scored for each in everyone.values() if not each.freed)
    for (number, position), label in answers.items():
        person = everyone[number]
        if (trial := trials[person.place][position])["kind"] == "item" and number not in left_out:
            item, row = trial["item_row"]
            given[row][item][person.reader, number] = study.labels[label]
            people.add(number)
            planned += bool(person.freed)  # Such an answer comes on top of the place's own.
    _warn_of_shared_ids(everyone[number] for number in sorted(people))
    results = [_result(study.plan, row, given[row]) for row in range(len(study.plan["rows"]))]
    found = {
        "format": _FORMAT,
        "items": len(study.plan["items"]),
        "unit": _unit(study.plan),
        "answers": sum(row["answers"] for row in results),
        "planned": planned,
        "participants": len(people),
        "left_out": sorted(left_out),
        "results": results,
    }
    if found["answers"] or left_out:  # An earlier table may hold the answers now left out.
        _add_to_report(study.plan, found)
    return found


def _warn_of_shared_ids(people: Iterable[Person]) -> None:
    """Format 1 gave a place each to "alice" and "Alice"."""
    numbers = defaultdict(list)
    for person in people:
        numbers[id_key(person.platform_id)].append(str(person.number))
    for key, alike in numbers.items():
        if key and len(alike) > 1:
            notice(
                f"Participants {' and '.join(alike)} gave the id {key!r} in different letter "
                "case. They may be one person, who is then counted twice."
            )


def _unit(plan: Record) -> str:
    return str(plan["identity"]["settings"].get("unit", "word"))


def _result(plan: Record, row: int, given: _Given) -> Record:
    """Every figure is a mean over the items that have an answer, each counting once."""
    about, unit = plan["rows"][row], _unit(plan)
    values: dict[str, list[float]] = defaultdict(list)
    for number, labels in sorted(given.items()):
        item = plan["items"][number]
        message = item["messages"][row]
        pieces = message["words"]
        values["units"].append(len(pieces))
        values["words"].append(len(pieces if unit == "word" else split_words(" ".join(pieces))))
        meant = item["label" if about["target"] == "gold" else "prediction"]
        for name, answer in (("csr", meant), ("acc", item["label"])):
            if answer is not None:
                values[f"{name}_h"].append(mean(float(each == answer) for each in labels.values()))
                values[f"{name}_l"].append(float(message["guess"] == answer))
    result: Record = about | {"items": len(given), "answers": sum(map(len, given.values()))}
    result |= {f"mean_{name}": mean(values[name]) if given else None for name in ("words", "units")}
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
        if plan["run"] is None:
            raise XgameError("The run was not saved.")
        run = xgame.load(plan["run"])
        if any(run.to_dict()[part] != value for part, value in plan["identity"].items()):
            raise XgameError(f"{plan['run']} now holds another run.")
        write_file(Path(plan["run"], f"study-{plan['id']}.json"), json.dumps(found, indent=1))
        notice(f"Added the table to {export(run)}")
    except XgameError as error:
        notice(f"The table is not added to the run's report. {error}")


def as_text(found: Record) -> str:
    lengths = {"k": "mean_units"} | ({} if found["unit"] == "word" else {"Words": "mean_words"})

    def cells(row: Record) -> list[str]:
        shares = [
            ""
            if row[name] is None
            else f"{percent(row[name])} ({'-'.join(map(percent, row[f'{name}_interval']))})"
            for name in _SHARES
        ]
        means = ["" if row[key] is None else f"{row[key]:.1f}" for key in lengths.values()]
        kappa = "" if row["kappa"] is None else f"{row['kappa']:.2f}"
        agreement = percent(row["agreement"])
        return [row["explainer"], str(row["items"]), *means, *shares, agreement, kappa]

    titles = ("Explainer", "Items", *lengths, *map(str.upper, _SHARES), "Agree", "Kappa")
    lines = table(titles, map(cells, found["results"]))
    lines += [
        "",
        f"{found['answers']:,} of {found['planned']:,} planned answers, from "
        f"{found['participants']:,} people. Percent, with 95% intervals over the items.",
        "CSR: agreement with the classifier. ACC: with the gold label. H: people. L: the machine "
        "layperson.",
    ]
    if found["unit"] != "word":
        lines.append(
            f"k counts {found['unit']}s. Longer messages can raise CSR: compare the words."
        )
    if found["left_out"]:
        lines.append(
            "Participants left out for a failed attention check: "
            f"{', '.join(map(str, found['left_out']))}."
        )
    return "\n".join(lines)
