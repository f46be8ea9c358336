"""What an organiser changes while a study runs. The server sees each change at once."""

import random
import time
from collections.abc import Sequence

from xgame import UsageError
from xgame.toolkit import limited
from xgame_study import _options, _sizes
from xgame_study._plan import another_order
from xgame_study._store import Folder, Person, Record, Study


def _vacancy(person: Person) -> Record:
    return {"participant": person.number, "place": person.place, "link": f"/p/{person.token}"}


@limited
def free(folder: Folder, participants: Sequence[int]) -> list[Record]:
    """Free the places of these participants, who keep their answers. Return the new links."""
    with Study(folder).opened(writing=True) as stored:
        people = stored.people()
        for number in set(participants) - people.keys():
            raise UsageError(f"There is no participant {number}. 'xgame study status' lists them.")
        holding = (people[each] for each in dict.fromkeys(participants) if not people[each].freed)
        return [_vacancy(stored.new_holder(person.place)) for person in holding]


def add_readers(folder: Folder, readers: int) -> list[Record]:
    """Add places until each item and explainer has this many readers. Return the new links."""
    _sizes.check_range("readers", readers)
    study = Study(folder)
    with study.opened(writing=True) as stored:
        holders = sorted(
            (p for p in stored.people().values() if not p.freed), key=lambda p: p.place
        )
        first = [person for person in holders if person.reader == 0]
        if readers < (present := len(holders) // len(first)):
            raise UsageError(
                f"The study has {present} readers. Give --readers {present + 1} or more."
            )
        _sizes.check_size(readers * len(first), readers * sum(each.total for each in first))
        added = []
        for person in first:
            trials = stored.trials(person.place)
            for reader in range(present, readers):
                generator = random.Random(f"{person.place} {reader}")
                own = another_order(trials, study.plan["offered"], generator)
                added.append(_vacancy(stored.add_place(reader, own)))
        return added


def close(folder: Folder, now: bool = False) -> None:
    """Close the study to new participants. Those who have begun may finish, unless ``now``."""
    with Study(folder).opened(writing=True) as stored:
        now = now or stored.settings().closed == "to all"
        stored.configure(closed="to all" if now else "to newcomers")


def reopen(folder: Folder) -> None:
    """Undo `close`."""
    with Study(folder).opened(writing=True) as stored:
        if stored.settings().closed == "to all":
            stored.configure(idle_from=time.time())
        stored.configure(closed="no")


def configure(
    folder: Folder,
    *,
    wording: Folder | None = None,
    idle: float | None = None,
    completion_code: str | None = None,
    completion_url: str | None = None,
    failed_url: str | None = None,
    declined_url: str | None = None,
) -> None:
    """Change these options of `create` in a study. An empty code or URL clears it."""
    if idle is not None:
        _sizes.check_range("idle", idle)
    study = Study(folder)
    with study.opened(writing=True) as stored:
        found = _options.changes(
            study.plan,
            stored.settings(),
            wording,
            idle=idle,
            completion_code=completion_code,
            completion_url=completion_url,
            failed_url=failed_url,
            declined_url=declined_url,
        )
        stored.configure(**found)
