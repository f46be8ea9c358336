"""Who gets which place through the crowd link."""

import hashlib
import re
import time
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from xgame_study._store import Person, Settings, Transaction


class RefusedError(Exception):
    """A participant is told the wording's text of this name."""

    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status, self.text = status, text


def hashed(secret: str) -> str:
    """Comparing hashes takes no longer for a nearly right secret."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def id_key(platform_id: str | None) -> str:
    return unicodedata.normalize("NFKC", platform_id or "").strip().casefold()


def is_id(text: str) -> bool:
    """Scripts such as Devanagari and Thai spell names with combining marks."""
    bare = "".join(c for c in text if not unicodedata.category(c).startswith("M"))
    return len(text) <= 100 and bool(re.fullmatch(r"[\w.@+-]+", bare))


@dataclass(frozen=True)
class Visitor:
    platform_id: str
    study_id: str
    session_id: str
    secrets: Sequence[str]
    """What their browser holds. The first is stored if they get a place."""

    def own(self, people: Iterable[Person]) -> Person | None:
        """The person that the visitor has been before. An id is no secret, and proves nothing."""
        held, key = set(map(hashed, self.secrets)), id_key(self.platform_id)
        named = [each for each in people if each.platform_id]
        named = [each for each in named if id_key(each.platform_id) == key] if key else named
        # Prolific gives each submission an id that other participants do not see.
        session = hashed(self.session_id) if key and len(self.session_id) >= 20 else None
        proved = [
            each
            for each in named
            # In format 1 the cookie held the link's token.
            if held & {each.browser, hashed(each.token)} or session == hashed(each.session_id or "")
        ]
        if key and named and not proved:
            raise RefusedError(409, "id_in_use")
        return max(
            proved, key=lambda p: (p.platform_id == self.platform_id, p.number), default=None
        )


def available(people: Iterable[Person], settings: Settings) -> list[Person]:
    """The holders whose places a newcomer may take: unused ones first, then the longest idle."""
    now = time.time()

    def idle(person: Person) -> bool:
        since = max(person.last_active or 0, settings.idle_from)
        return not person.passed and 0 < 60 * settings.idle <= now - since

    found = (each for each in people if not each.freed and (not each.begun or idle(each)))
    return sorted(found, key=lambda each: (each.last_active or 0, each.place))


def vacancy(people: Iterable[Person], settings: Settings) -> int:
    """The place for the next newcomer."""
    if settings.closed != "no":
        raise RefusedError(409, "closed")
    for holder in available(people, settings):
        return holder.place
    raise RefusedError(409, "full")


def join(stored: Transaction, visitor: Visitor, consented: bool) -> Person:
    """However often a visitor asks, they get one place.

    Even an unused place goes to a new person, since its link or sheet may have been handed out.
    """
    people, now = stored.people().values(), time.time()
    return visitor.own(people) or stored.new_holder(
        vacancy(people, stored.settings()),
        platform_id=visitor.platform_id,
        study_id=visitor.study_id or None,
        session_id=visitor.session_id or None,
        browser=hashed(visitor.secrets[0]),
        joined=now,
        consented=now if consented else None,
    )
