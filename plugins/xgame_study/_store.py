"""A study on disk: one SQLite file with the plan and the answers."""

import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xgame import XgameError
from xgame.toolkit import write_file

Record = dict[str, Any]
Place = str | os.PathLike[str]

FORMAT = 1
NAME = "study.sqlite"
_SCHEMA = f"""
PRAGMA user_version = {FORMAT};
CREATE TABLE plan (json TEXT NOT NULL);
CREATE TABLE answers (
    person INTEGER, position INTEGER, label INTEGER NOT NULL, time REAL NOT NULL,
    PRIMARY KEY (person, position)
);
CREATE TABLE claims (person INTEGER PRIMARY KEY, platform_id TEXT UNIQUE NOT NULL);
"""


@dataclass(frozen=True)
class Screen:
    """All that a person is shown at one position."""

    words: list[str]
    query: str | None
    practice: bool
    demand: str | None
    """In an attention check, the label to choose."""


class Study:
    """``plan`` never changes. People are numbered from 1, and their positions from 0."""

    def __init__(self, folder: Place) -> None:
        self.path = Path(folder, NAME)
        if not self.path.is_file():
            raise XgameError(f"{folder} holds no study. Make one with 'xgame study create'.")
        with self._opened() as connection:
            if (version := connection.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                raise XgameError(
                    f"{self.path} has format {version}, and this xgame reads up to {FORMAT}. "
                    "Upgrade xgame to open it."
                )
            self.plan: Record = json.loads(
                connection.execute("SELECT json FROM plan").fetchone()[0]
            )
        self.labels: list[str] = self.plan["labels"]
        self.people: dict[int, Record] = dict(enumerate(self.plan["people"], 1))

    @classmethod
    def create(cls, folder: Path, plan: Record) -> "Study":
        """Only its owner may read the file: it holds the links' secrets."""

        def refuse(_: bytes) -> None:
            raise XgameError(f"{folder} holds a study already. Choose another --out.")

        with closing(sqlite3.connect(":memory:")) as connection:
            connection.executescript(_SCHEMA)
            connection.execute("INSERT INTO plan VALUES (?)", [json.dumps(plan)])
            connection.commit()
            write_file(folder / NAME, connection.serialize(), before_replacing=refuse, private=True)
        return cls(folder)

    @contextmanager
    def _opened(self, writing: bool = False) -> Iterator[sqlite3.Connection]:
        """A transaction. What it wrote is on the disk when the block ends."""
        try:
            with closing(sqlite3.connect(self.path, timeout=30)) as connection, connection:
                connection.execute("PRAGMA synchronous = EXTRA")
                connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                yield connection
        except sqlite3.Error as error:
            raise XgameError(
                f"Cannot use {self.path} ({error}). Check the free space and the file's rights, "
                "or restore it from a copy."
            ) from error

    def screen(self, person: int, position: int) -> Screen:
        trial = self.people[person]["trials"][position]
        demand = self.labels[trial["demand"]] if trial["kind"] == "check" else None
        return Screen(trial["words"], trial["query"], trial["kind"] == "practice", demand)

    def answers(self) -> dict[tuple[int, int], int]:
        """By person and position, the index of the chosen label."""
        with self._opened() as connection:
            rows = connection.execute("SELECT person, position, label FROM answers")
            return {(person, position): label for person, position, label in rows}

    def position(self, person: int) -> int:
        """The first without an answer."""
        with self._opened() as connection:
            rows = connection.execute("SELECT position FROM answers WHERE person = ?", [person])
            done = {position for (position,) in rows}
        return min(set(range(len(done) + 1)) - done)

    def record(self, answers: Iterable[Sequence[int]]) -> int:
        """Store (person, position, label) triples, and count the new ones. The first stands."""
        with self._opened(writing=True) as connection:
            rows = [(*each, time.time()) for each in answers]
            return connection.executemany(
                "INSERT OR IGNORE INTO answers VALUES (?, ?, ?, ?)", rows
            ).rowcount

    def claims(self) -> dict[int, str]:
        """By person, the id on a crowd platform."""
        with self._opened() as connection:
            return dict(connection.execute("SELECT person, platform_id FROM claims"))

    def claim(self, platform_id: str) -> tuple[int | None, bool]:
        """The place of this id, if there is one for it; and whether it has just been given."""
        with self._opened(writing=True) as connection:
            for (person,) in connection.execute(
                "SELECT person FROM claims WHERE platform_id = ?", [platform_id]
            ):
                return person, False
            taken = connection.execute("SELECT person FROM claims UNION SELECT person FROM answers")
            if (
                free := min(self.people.keys() - {each for (each,) in taken}, default=None)
            ) is not None:
                connection.execute("INSERT INTO claims VALUES (?, ?)", [free, platform_id])
            return free, True
