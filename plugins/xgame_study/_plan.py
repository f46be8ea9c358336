"""`create`: samples a run's documents, and plans who sees what."""

import math
import random
import secrets
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import xgame
from xgame import Run, UsageError, XgameError, notice
from xgame.toolkit import k_text, limited, parse_ks, write_file
from xgame_study import _options, _pages, _sizes
from xgame_study._store import NAME, Folder, Record, Settings, Study, new_secret
from xgame_study._wording import Wording, as_toml


@limited
def create(
    run: Run | Folder,
    out: Folder,
    *,
    items: int = 200,
    explainers: str | Sequence[str] = (),
    k: float | str | None = None,
    readers: int = 2,
    per_person: int = 200,
    practice: int = 3,
    checks: int = 0,
    skip_label: Sequence[str] = (),
    question: str | None = None,
    completion_code: str | None = None,
    seed: int = 0,
    wording: Folder | None = None,
    idle: float = 0,
    completion_url: str | None = None,
    failed_url: str | None = None,
    declined_url: str | None = None,
    preview: bool = False,
) -> Record:
    """Write a study, and return what ``xgame study create --json`` prints."""
    sizes = {"items": items, "readers": readers, "per-person": per_person, "idle": idle}
    for name, value in (sizes | {"practice": practice, "checks": checks}).items():
        _sizes.check_range(name, value)
    run, generator = _classification(run), random.Random(seed)
    summary = run.to_dict()
    labels, rows = summary["classifier"]["labels"], _rows(summary, explainers, k)
    skipped = [skip_label] if isinstance(skip_label, str) else skip_label
    offered = _offered(labels, skipped)
    pool = _pool(run, rows, skipped, [labels[each] for each in offered], generator)
    if not pool:
        raise XgameError(
            "No document has a message from all these explainers and a label that is offered. "
            "Name fewer explainers, or skip fewer labels."
        )
    chosen, spare = pool[:items], pool[items : items + practice]
    count = math.ceil(len(chosen) / per_person) * len(rows) * readers
    _sizes.check_size(count, len(chosen) * len(rows) * readers + count * (len(spare) + checks))
    if len(chosen) < items or len(spare) < practice:
        notice(f"The run has enough for {len(chosen):,} items and {len(spare)} for practice.")
    guesses = {message["guess"] for item in chosen for message in item["messages"]}
    if guesses - {labels[each] for each in offered}:
        notice("The machine layperson sometimes chose a skipped label, which people cannot do.")
    plan = {
        "id": secrets.token_hex(4),
        "organiser": new_secret(),
        "crowd": new_secret(),
        "run": summary["run"] and str(Path(summary["run"]).resolve()),
        "identity": {part: summary[part] for part in ("settings", "fingerprints")},
        "noise": summary["data"]["variance_factor"],
        "labels": labels,
        "offered": offered,
        "pairs": any(item["query"] for item in chosen),
        "rows": [{key: row[key] for key in ("explainer", "k", "target")} for row in rows],
        "items": chosen,
    }
    settings = _options.changes(
        plan,
        Settings(),
        wording,
        question,
        idle,
        completion_code=completion_code,
        completion_url=completion_url,
        failed_url=failed_url,
        declined_url=declined_url,
    )
    places = [
        (reader, _trials(chosen, seen, spare, checks, offered, generator))
        for reader, seen in _assignments(len(chosen), len(rows), readers, per_person)
    ]
    made = {"out": str(out), "items": len(chosen), "explainers": [r["explainer"] for r in rows]}
    if preview:
        page = _pages.preview(Wording(plan, settings.get("wording")), places[0][1])
        return made | {"places": count, "preview": _write_preview(Path(out, "preview.html"), page)}
    study = Study.create(Path(out), plan, places, settings)
    return made | {
        "places": count,
        "organiser": f"/organiser/{plan['organiser']}",
        "crowd": f"/join/{plan['crowd']}",
        "participants": [f"/p/{person.token}" for person in study.people.values()],
    }


def wording_file(folder: Folder) -> str:
    """The wording of a study, or the default for a study of a run."""
    if Path(folder, NAME).is_file():
        with Study(folder).opened() as stored:
            return as_toml(stored.plan(), stored.settings().wording)
    run = _classification(folder)
    labels = run.to_dict()["classifier"]["labels"]
    items = [{"query": each["query"]} for each in run.documents()]
    plan = {"labels": labels, "offered": _offered(labels, ()), "items": items}
    return as_toml(plan | {"pairs": any(each["query"] for each in items)}, None)


def _classification(given: Run | Folder) -> Run:
    run = given if isinstance(given, Run) else xgame.load(given)
    summary = run.to_dict()
    if summary["task"] != "classification":
        raise UsageError(
            f"In a study people choose a label, and this is a run of the task {summary['task']!r}. "
            "Give a run of 'xgame evaluate' on a classifier."
        )
    if summary["results"][0]["csr"] is None:
        raise UsageError(
            "A study compares people with the run's layperson, and this run has none, since it did "
            "not measure CSR. Evaluate again with csr in --metric."
        )
    return run


def _offered(labels: list[str], skipped: Sequence[str]) -> list[int]:
    for label in set(skipped) - set(labels):
        raise UsageError(f"There is no label {label!r}. Choose from: {', '.join(labels)}.")
    offered = [index for index, label in enumerate(labels) if label not in skipped]
    if len(offered) == 1 and skipped:
        notice("Only one gold label is left. People need a choice, so all labels are offered.")
        return list(range(len(labels)))
    return offered


def _write_preview(path: Path, page: str) -> str:
    def keep_foreign(found: bytes) -> None:
        if b'content="xgame study"' not in found:
            raise XgameError(f"{path} exists, and is not a preview. Choose another --out.")

    write_file(path, page, before_replacing=keep_foreign)
    return str(path)


def _rows(summary: Record, explainers: str | Sequence[str], k: float | str | None) -> list[Record]:
    asked, played = (
        parse_ks(summary["conclusion"]["k"] if k is None else k),
        summary["settings"]["k"],
    )
    if len(asked) > 1 or (k := asked[0]) not in played:
        raise UsageError(
            f"The run has no k = {','.join(map(k_text, asked))}. Choose one of: "
            f"{', '.join(map(k_text, played))}."
        )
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
    run: Run,
    rows: list[Record],
    skipped: Sequence[str],
    offered: Sequence[str],
    generator: random.Random,
) -> list[Record]:
    """The documents that can be items, shuffled. One is drawn from each group of duplicates.

    Nobody could agree with a prediction that is not offered.
    """
    groups: dict[int, list[Record]] = {}
    for number, document in enumerate(run.documents()):
        given = {
            (e["explainer"], e["k"]): e for e in document["explanations"] if e["guess"] is not None
        }
        found = [given.get((row["explainer"], row["k"])) for row in rows]
        if all(found) and document["label"] not in skipped and document["prediction"] in offered:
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
    offered: Sequence[int],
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
    trials += [blank | {"demand": generator.choice(offered)} for _ in range(checks)]
    generator.shuffle(trials)
    first = [trial("practice", item, n % len(item["messages"])) for n, item in enumerate(spare)]
    return first + trials


def another_order(
    trials: Sequence[Record], offered: Sequence[int], generator: random.Random
) -> list[Record]:
    """A place's trials for one more reader: shuffled anew, with checks of their own."""
    own = [
        each
        | {"words": generator.sample(each["words"], len(each["words"]))}
        | ({"demand": generator.choice(offered)} if each["kind"] == "check" else {})
        for each in trials
    ]
    first = sum(each["kind"] == "practice" for each in own)
    return own[:first] + generator.sample(own[first:], len(own) - first)
