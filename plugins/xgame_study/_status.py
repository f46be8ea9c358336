"""`status`: the study's progress, and who is working, inactive or has failed a check."""

import time
from collections import Counter

from xgame_study._joining import available
from xgame_study._options import ending
from xgame_study._store import Folder, Person, Record, Study
from xgame_study._text_table import table

_QUIET = 10
"""Minutes without an answer, where the study has no --idle."""
_STATES = ("finished", "working", "quiet", "failed a check", "not begun")


def status(folder: Folder) -> Record:
    """What ``xgame study status --json`` prints. It holds the links, so keep it private."""
    study = Study(folder)
    with study.opened() as stored:
        people, settings, now = list(stored.people().values()), stored.settings(), time.time()

    def row(person: Person) -> Record:
        idle = (now - person.last_active) / 60 if person.last_active else None
        return {
            "participant": person.number,
            "place": person.place,
            "state": _state(person, (idle or 0) >= (settings.idle or _QUIET)),
            "freed": bool(person.freed),
            "answered": person.answered,
            "total": person.total,
            "failed_checks": person.failed_checks,
            "idle_minutes": idle,
            "platform_id": person.platform_id,
            "study_id": person.study_id,
            "session_id": person.session_id,
            "consented": person.consented,
            "code": ending(person, settings)[0],
            "link": f"/p/{person.token}",
        }

    holders = [each for each in people if not each.freed]
    listed = sorted((p for p in people if p.begun or not p.freed), key=lambda p: p.place)
    rows = list(map(row, listed))
    states = Counter(each["state"] for each in rows if not each["freed"])
    return {
        "complete": all(each.passed for each in holders),
        "closed": settings.closed,
        "idle": settings.idle,
        "readers": max(each.reader for each in holders) + 1,
        "places": len(holders),
        "available": len(available(holders, settings)),
        "states": {state: states[state] for state in _STATES},
        "answered": sum(each.answered for each in holders if not each.failed_checks),
        "total": sum(each.total for each in holders),
        "crowd": f"/join/{study.plan['crowd']}",
        "people": rows,
    }


def _state(person: Person, quiet: bool) -> str:
    if person.failed_checks:
        return "failed a check"
    if person.finished:
        return "finished"
    if not person.begun:
        return "not begun"
    if person.freed:
        return "stopped"
    return "quiet" if quiet else "working"


def summary(found: Record) -> list[str]:
    states = ", ".join(f"{count:,} {state}" for state, count in found["states"].items() if count)
    lines = [
        "The study is complete."
        if found["complete"]
        else f"The study is {100 * found['answered'] // found['total']}% done: "
        f"{found['answered']:,} of {found['total']:,} answers, with practice and checks.",
        f"{found['places']:,} places, for {found['readers']} readers of each item and explainer: "
        f"{states}.",
    ]
    if found["closed"] != "no":
        return [*lines, f"It is closed {found['closed']}."]
    idle = f" A place is passed on after {found['idle']:g} idle minutes." * bool(found["idle"])
    return [*lines, f"Places open to newcomers: {found['available']:,}.{idle}"]


def ago(minutes: float | None) -> str:
    if minutes is None:
        return ""
    if minutes < 120:
        return f"{max(0, int(minutes))} min ago"
    return f"{int(minutes / 60)} h ago" if minutes < 2880 else f"{int(minutes / 1440)} days ago"


def as_text(found: Record) -> str:
    titles = ("Participant", "Id", "State", "Place", "Answered", "Failed checks", "Last active")
    rows = (
        [
            str(each["participant"]),
            each["platform_id"] or "",
            each["state"] + ", freed" * each["freed"],
            str(each["place"]),
            f"{each['answered']} of {each['total']}",
            str(each["failed_checks"]),
            ago(each["idle_minutes"]),
        ]
        for each in found["people"]
    )
    return "\n".join([*table(titles, rows, left=3), "", *summary(found)])
