"""The pages as HTML. One holds a message and the labels, and nothing else of the run."""

from typing import Any

from xgame_report import render
from xgame_study._store import Record
from xgame_study._wording import Wording


def page(wording: Wording, screen: str, **values: Any) -> str:
    """``screen`` names a macro of ``screens.html``."""
    return _render("participant.html", wording, screen=screen, values=values)


def item(wording: Wording, trials: list[Record], position: int, instruct: bool = False) -> Record:
    """The values of the screen ``item``."""
    trial, total = trials[position], len(trials)
    heading = "practice_heading" if trial["kind"] == "practice" else "item_heading"
    check = wording.name(trial["demand"]) if trial["kind"] == "check" else None
    return {
        "heading": wording.fill(heading, number=position + 1, total=total),
        "position": position,
        "total": total,
        "words": trial["words"],
        "query": trial["query"],
        "check": check,
        "instruct": instruct,
    }


def preview(wording: Wording, trials: list[Record]) -> str:
    """Every kind of screen on one page, with forms that send nothing."""
    kinds = [trial["kind"] for trial in trials]
    shown = sorted({0, *map(kinds.index, kinds), len(trials) - 1})
    screens = [("join", {}), *(("item", item(wording, trials, at, not at)) for at in shown)]
    screens.append(("finished", {"code": "XXXXXXXX"}))
    messages = ["declined"] * bool(wording["consent"]) + [
        "full",
        "closed",
        "place_freed",
        "id_in_use",
    ]
    screens += [("message", {"text": text}) for text in messages]
    return _render("preview.html", wording, screens=screens)


def organiser(**values: Any) -> str:
    return render("organiser.html", "xgame_study", **values)


def _render(template: str, wording: Wording, **values: Any) -> str:
    shown = {"t": wording.texts, "choices": wording.choices, "many": wording.many}
    return render(template, "xgame_study", ["answering.js"], **shown, **values)
