"""The settings that can change while a study runs: their validation, and the completion code."""

import re
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

from xgame import UsageError
from xgame_study._store import Folder, Person, Record, Settings
from xgame_study._wording import Wording, read_wording, warn_of_bare_labels, warn_of_english


def check_url(flag: str, url: str) -> None:
    if not re.fullmatch(r"(?=[!-~]+$)https?://[\w.:-]+(/[^\"'<>\\]*|\?[^\"'<>\\]*)?", url):
        raise UsageError(f"{flag} must be a full http:// or https:// URL, but it is {url!r}.")


def changes(
    plan: Record,
    now: Settings,
    wording: Folder | None = None,
    question: str | None = None,
    idle: float | None = None,
    **endings: str | None,
) -> Record:
    """The checked settings to store. None leaves one as it is, and an empty text clears it."""
    found: Record = {name: value or None for name, value in endings.items() if value is not None}
    for name, value in found.items():
        if value and name.endswith("_url"):
            check_url(f"--{name.replace('_', '-')}", value)
    if idle is not None:
        found["idle"] = float(idle)
    if wording is not None or question:
        given = (now.wording or {}) if wording is None else read_wording(wording, plan)
        found["wording"] = given | ({"question": question} if question else {})
        found["earlier_wordings"] = [*now.earlier_wordings, *filter(None, [now.wording])]
    then = replace(now, **found)
    if (code := code_in(then.completion_url)) and then.completion_code not in (None, code):
        raise UsageError(
            f"--completion-url holds the code {code}, but --completion-code is "
            f"{then.completion_code}. Give --completion-code {code}."
        )
    warn_of_bare_labels(Wording(plan, then.wording))
    if wording is not None:
        warn_of_english(plan, then.wording)
    return found


def code_in(url: str | None) -> str | None:
    """Prolific's completion URL carries the code as ``cc``."""
    return next(iter(parse_qs(urlsplit(url or "").query).get("cc", ())), None)


def ending(person: Person, settings: Settings) -> tuple[str, str | None]:
    """The completion code of this person, and where they are sent."""
    url = (settings.failed_url if person.failed_checks else None) or settings.completion_url
    return code_in(url) or settings.completion_code or person.code, url
