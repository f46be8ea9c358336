"""`create`: samples a run's documents, and plans who sees what."""

import math
import random
import secrets
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import xgame
from xgame import Run, UsageError, XgameError, notice
from xgame_study._store import Place, Record, Study

_QUESTION = "Which label do these words point to?"


def create(
    run: Run | Place,
    out: Place,
    *,
    items: int = 200,
    explainers: str | Sequence[str] = (),
    k: int | None = None,
    readers: int = 2,
    per_person: int = 200,
    practice: int = 3,
    checks: int = 0,
    skip_label: Sequence[str] = (),
    question: str | None = None,
    completion_code: str | None = None,
    seed: int = 0,
) -> Record:
    """Write a study, and return what ``xgame study create --json`` prints."""
    limits = {"items": (items, 1), "readers": (readers, 2), "per-person": (per_person, 1)}
    for name, (value, least) in (
        limits | {"practice": (practice, 0), "checks": (checks, 0)}
    ).items():
        if value < least:
            raise UsageError(f"--{name} must be {least} or more, but it is {value}.")
    run = run if isinstance(run, Run) else xgame.load(run)
    summary, generator = run.to_dict(), random.Random(seed)
    if summary["task"] != "classification":
        raise UsageError("A study needs a run of 'xgame evaluate', in which there are labels.")
    if summary["results"][0]["csr"] is None:
        raise UsageError(
            "A study sets people beside the run's layperson, and this run has none, since it did "
            "not measure CSR. Evaluate again with csr in --metric."
        )
    labels, rows = summary["classifier"]["labels"], _rows(summary, explainers, k)
    for label in set(skip_label) - set(labels):
        raise UsageError(f"There is no label {label!r}. Choose from: {', '.join(labels)}.")
    pool = _pool(run, rows, skip_label, generator)
    if not pool:
        raise XgameError("No document has a message from all these explainers. Name fewer.")
    chosen, spare = pool[:items], pool[items : items + practice]
    if len(chosen) < items or len(spare) < practice:
        notice(f"The run has enough for {len(chosen):,} items and {len(spare)} for practice.")
    people = [
        {
            "token": secrets.token_urlsafe(24),
            "code": completion_code or secrets.token_hex(4).upper(),
            "reader": reader,
            "trials": _trials(chosen, seen, spare, checks, len(labels), generator),
        }
        for reader, seen in _assignments(len(chosen), len(rows), readers, per_person)
    ]
    plan = {
        "id": secrets.token_hex(4),
        "organiser": secrets.token_urlsafe(24),
        "crowd": secrets.token_urlsafe(24),
        "run": summary["run"] and str(Path(summary["run"]).resolve()),
        "identity": {part: summary[part] for part in ("settings", "fingerprints")},
        "noise": summary["data"]["variance_factor"],
        "labels": labels,
        "question": question or _QUESTION,
        "rows": [{key: row[key] for key in ("explainer", "k", "target")} for row in rows],
        "items": chosen,
        "people": people,
    }
    Study.create(Path(out), plan)
    return {
        "out": str(out),
        "items": len(chosen),
        "explainers": [row["explainer"] for row in rows],
        "organiser": f"/organiser/{plan['organiser']}",
        "crowd": f"/join/{plan['crowd']}",
        "participants": [f"/p/{person['token']}" for person in people],
    }


def _rows(summary: Record, explainers: str | Sequence[str], k: int | None) -> list[Record]:
    k = summary["conclusion"]["k"] if k is None else k
    if k not in summary["settings"]["k"]:
        raise UsageError(f"The run has no k = {k}. Choose from: {summary['settings']['k']}.")
    fitting = (
        r for r in summary["results"] if r["k"] == k or (r["k"] is None and not r["baseline"])
    )
    rows = {row["explainer"]: row for row in fitting}
    given = [explainers] if isinstance(explainers, str) else explainers
    names = [name for each in given for name in ([each] if each in rows else each.split(","))]
    for name in set(names) - rows.keys():
        raise UsageError(f"The run has no explainer {name!r}. Choose from: {', '.join(rows)}.")
    usual = [name for name, row in rows.items() if not row["baseline"] or name == "random"]
    return [rows[name] for name in dict.fromkeys(names or usual)]


def _pool(
    run: Run, rows: list[Record], skipped: Sequence[str], generator: random.Random
) -> list[Record]:
    """The documents that can be items, shuffled. One stands for each group of like ones."""
    groups: dict[int, list[Record]] = {}
    for number, document in enumerate(run.documents()):
        given = {
            (e["explainer"], e["k"]): e for e in document["explanations"] if e["guess"] is not None
        }
        found = [given.get((row["explainer"], row["k"])) for row in rows]
        if all(found) and document["label"] not in skipped:
            item = {key: document[key] for key in ("query", "prediction", "label")}
            item["messages"] = [{"words": e["message"], "guess": e["guess"]} for e in found if e]
            groups.setdefault(document["group"], []).append(item | {"document": number})
    pool = [generator.choice(groups[group]) for group in sorted(groups)]
    generator.shuffle(pool)
    return pool


def _assignments(
    items: int, rows: int, readers: int, per_person: int
) -> Iterator[tuple[int, list[tuple[int, int]]]]:
    """Each person's reader number and (item, row) pairs: a Latin square for each block of items.

    A person sees an item once, and every explainer about equally often. People who see the same
    pairs are neighbours, so that the first few to finish already give an agreement.
    """
    blocks = math.ceil(items / per_person)
    for block in range(blocks):
        for shift in range(rows):
            own = enumerate(range(block, items, blocks))
            seen = [(item, (place + shift) % rows) for place, item in own]
            yield from ((reader, seen) for reader in range(readers))


def _trials(
    items: Sequence[Record],
    seen: Sequence[tuple[int, int]],
    spare: Sequence[Record],
    checks: int,
    labels: int,
    generator: random.Random,
) -> list[Record]:
    def trial(kind: str, item: Record, row: int, **more: Any) -> Record:
        words = item["messages"][row]["words"]
        return {
            "kind": kind,
            "words": generator.sample(words, len(words)),
            "query": item["query"],
        } | more

    trials = [trial("item", items[item], row, item_row=[item, row]) for item, row in seen]
    blank: Record = {"kind": "check", "words": [], "query": None}
    trials += [blank | {"demand": generator.randrange(labels)} for _ in range(checks)]
    generator.shuffle(trials)
    first = [trial("practice", item, n % len(item["messages"])) for n, item in enumerate(spare)]
    return first + trials
