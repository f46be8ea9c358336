"""A study on disk: one SQLite file with the plan, the places, their holders and the answers.

A place is a list of trials. A person holds one place, and answers belong to the person: whoever
takes over a place is a new person, with a new number and link.
"""

import json
import os
import secrets
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from xgame import XgameError
from xgame.toolkit import write_file
from xgame_study import _schema
from xgame_study._schema import FORMAT
from xgame_study._schema import Record as Record

Folder = str | os.PathLike[str]
Answers = dict[tuple[int, int], int]
"""By person and position, the index of the chosen label."""

NAME = "study.sqlite"
_PEOPLE = """
SELECT people.*, reader, total, scored,
    count(label), coalesce(sum(label != demand), 0), max(time)
FROM people JOIN places USING (place) LEFT JOIN answers USING (person)
LEFT JOIN checks ON checks.place = people.place AND checks.position = answers.position
{} GROUP BY person ORDER BY person"""


@dataclass(frozen=True)
class Person:
    """Times are seconds since the epoch."""

    number: int
    place: int
    token: str
    code: str
    platform_id: str | None
    study_id: str | None
    session_id: str | None
    browser: str | None
    """The hash of the secret with which their browser joined."""
    joined: float | None
    consented: float | None
    freed: float | None
    """When they lost the place."""
    reader: int
    total: int
    scored: int
    """How many of the place's trials are neither practice nor checks."""
    answered: int
    failed_checks: int
    last_answer: float | None

    @property
    def last_active(self) -> float | None:
        return max(filter(None, (self.joined, self.consented, self.last_answer)), default=None)

    @property
    def begun(self) -> bool:
        return self.last_active is not None

    @property
    def finished(self) -> bool:
        return self.answered == self.total

    @property
    def passed(self) -> bool:
        return self.finished and not self.failed_checks


@dataclass(frozen=True)
class Settings:
    """What can change while a study runs."""

    wording: Record | None = None
    """The texts that differ from the defaults."""
    earlier_wordings: Sequence[Record] = ()
    """Sheets that were exported under these can still come back."""
    idle: float = 0
    """Minutes after which a place can go to a newcomer; 0 for never."""
    idle_from: float = 0
    """Time before this, when nobody could answer, does not count as idle."""
    closed: Literal["no", "to newcomers", "to all"] = "no"
    completion_code: str | None = None
    completion_url: str | None = None
    failed_url: str | None = None
    declined_url: str | None = None
    sheet_readers: Record | None = None
    """Who filled in the sheet of a person from the crowd, by the latter's number."""


class Transaction:
    """People and places are numbered from 1, and positions from 0."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection, self._run = connection, connection.execute

    def plan(self) -> Record:
        return dict(json.loads(self._run("SELECT json FROM plan").fetchone()[0]))

    def settings(self) -> Settings:
        rows = self._run("SELECT name, json FROM settings")
        return Settings(**{name: json.loads(value) for name, value in rows})

    def configure(self, **settings: Any) -> None:
        for name, value in settings.items():
            self._run("REPLACE INTO settings VALUES (?, ?)", [name, json.dumps(value)])

    def people(self) -> dict[int, Person]:
        return {row[0]: Person(*row) for row in self._run(_PEOPLE.format(""))}

    def person(self, number: int) -> Person:
        return Person(*self._run(_PEOPLE.format("WHERE person = ?"), [number]).fetchone())

    def tokens(self) -> dict[str, int]:
        return dict(self._run("SELECT token, person FROM people"))

    def trials(self, place: int) -> list[Record]:
        (text,) = self._run("SELECT trials FROM places WHERE place = ?", [place]).fetchone()
        return list(json.loads(text))

    def add_place(self, reader: int, trials: list[Record]) -> Person:
        return self.new_holder(_schema.insert_place(self._connection, reader, trials))

    def new_holder(self, place: int, **known: Any) -> Person:
        """Give the place to a new person. Its last holder keeps their answers."""
        self._run(
            "UPDATE people SET freed = ? WHERE place = ? AND freed IS NULL", [time.time(), place]
        )
        return self.add_person(place, **known)

    def add_person(self, place: int, **known: Any) -> Person:
        row = known | {"place": place, "token": new_secret(), "code": secrets.token_hex(4).upper()}
        columns, marks = ", ".join(row), ", ".join("?" * len(row))
        added = self._run(f"INSERT INTO people ({columns}) VALUES ({marks})", [*row.values()])
        return self.person(added.lastrowid or 0)

    def consent(self, number: int) -> None:
        self._run(
            "UPDATE people SET consented = coalesce(consented, ?) WHERE person = ?",
            [time.time(), number],
        )

    def answers(self) -> Answers:
        rows = self._run("SELECT person, position, label FROM answers")
        return {(person, position): label for person, position, label in rows}

    def position(self, number: int) -> int:
        """The position of the person's first unanswered trial."""
        done = {
            at for (at,) in self._run("SELECT position FROM answers WHERE person = ?", [number])
        }
        return min(set(range(len(done) + 1)) - done)

    def record(self, answers: Iterable[Sequence[int]]) -> int:
        """Store (person, position, label) triples, and count the new ones. The first is kept."""
        rows = [(*each, time.time()) for each in answers]
        return self._connection.executemany(
            "INSERT OR IGNORE INTO answers VALUES (?, ?, ?, ?)", rows
        ).rowcount


def new_secret() -> str:
    return secrets.token_urlsafe(24)


class Study:
    """``plan`` never changes. All else is read anew each time, since other processes change it."""

    def __init__(self, folder: Folder) -> None:
        self.path = Path(folder, NAME)
        if not self.path.is_file():
            raise XgameError(f"{folder} holds no study. Make one with 'xgame study create'.")
        with self.opened() as stored:
            self.plan = stored.plan()
        self.labels: list[str] = self.plan["labels"]

    @classmethod
    def create(
        cls, folder: Path, plan: Record, places: list[tuple[int, list[Record]]], settings: Record
    ) -> "Study":
        """Only its owner may read the file: it holds the links' secrets."""

        def refuse(_: bytes) -> None:
            raise XgameError(f"{folder} holds a study already. Choose another --out.")

        with closing(sqlite3.connect(":memory:")) as connection:
            _schema.initialise(connection, plan)
            stored = Transaction(connection)
            stored.configure(**settings)
            for reader, trials in places:
                stored.add_place(reader, trials)
            connection.commit()
            write_file(folder / NAME, connection.serialize(), before_replacing=refuse, private=True)
        return cls(folder)

    @contextmanager
    def opened(self, writing: bool = False) -> Iterator[Transaction]:
        """What the block wrote is on the disk when it ends, and undone if it raises.

        A file of an earlier format is migrated with the first write. Reading migrates a copy.
        """
        try:
            with ExitStack() as stack:
                connection = stack.enter_context(closing(sqlite3.connect(self.path, timeout=30)))
                stack.enter_context(connection)
                connection.execute("PRAGMA synchronous = EXTRA")
                connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                if (version := connection.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                    raise XgameError(
                        f"{self.path} has format {version}, and this xgame reads up to {FORMAT}. "
                        "Upgrade xgame to open it."
                    )
                if version < FORMAT:
                    if not writing:
                        copy = stack.enter_context(closing(sqlite3.connect(":memory:")))
                        connection.backup(copy)
                        connection = copy
                    _schema.migrate(connection)
                yield Transaction(connection)
        except sqlite3.Error as error:
            raise XgameError(
                f"Cannot use {self.path} ({error}). Check the free space and the file's "
                "permissions, or restore it from a copy."
            ) from error

    @property
    def people(self) -> dict[int, Person]:
        with self.opened() as stored:
            return stored.people()

    def answers(self) -> Answers:
        with self.opened() as stored:
            return stored.answers()

    def record(self, answers: Iterable[Sequence[int]]) -> int:
        with self.opened(writing=True) as stored:
            return stored.record(answers)
