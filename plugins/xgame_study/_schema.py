"""The tables of ``study.sqlite``, and the migration from earlier formats."""

import json
import sqlite3
import time
from typing import Any

Record = dict[str, Any]

FORMAT = 2
_KEPT_FROM_FORMAT_1 = """
CREATE TABLE plan (json TEXT NOT NULL);
CREATE TABLE answers (
    person INTEGER, position INTEGER, label INTEGER NOT NULL, time REAL NOT NULL,
    PRIMARY KEY (person, position)
)"""
_NEW_IN_FORMAT_2 = """
CREATE TABLE places (
    place INTEGER PRIMARY KEY, reader INTEGER NOT NULL, total INTEGER NOT NULL,
    scored INTEGER NOT NULL, trials TEXT NOT NULL
);
CREATE TABLE checks (
    place INTEGER, position INTEGER, demand INTEGER NOT NULL, PRIMARY KEY (place, position)
);
CREATE TABLE people (
    person INTEGER PRIMARY KEY, place INTEGER NOT NULL, token TEXT NOT NULL, code TEXT NOT NULL,
    platform_id TEXT, study_id TEXT, session_id TEXT, browser TEXT,
    joined REAL, consented REAL, freed REAL
);
CREATE UNIQUE INDEX one_holder ON people (place) WHERE freed IS NULL;
CREATE TABLE settings (name TEXT PRIMARY KEY, json TEXT NOT NULL)"""


def _execute(connection: sqlite3.Connection, script: str) -> None:
    """Unlike ``executescript``, this stays inside the transaction."""
    for statement in script.split(";"):
        connection.execute(statement)


def initialise(connection: sqlite3.Connection, plan: Record) -> None:
    _execute(connection, f"{_KEPT_FROM_FORMAT_1};{_NEW_IN_FORMAT_2};PRAGMA user_version = {FORMAT}")
    connection.execute("INSERT INTO plan VALUES (?)", [json.dumps(plan)])


def insert_place(connection: sqlite3.Connection, reader: int, trials: list[Record]) -> int:
    scored = sum(trial["kind"] == "item" for trial in trials)
    (place,) = connection.execute("SELECT count(*) + 1 FROM places").fetchone()
    connection.execute(
        "INSERT INTO places VALUES (?, ?, ?, ?, ?)",
        [place, reader, len(trials), scored, json.dumps(trials)],
    )
    connection.executemany(
        "INSERT INTO checks VALUES (?, ?, ?)",
        [(place, at, trial["demand"]) for at, trial in enumerate(trials) if "demand" in trial],
    )
    return int(place)


def migrate(connection: sqlite3.Connection) -> None:
    """From format 1, in which a place and its holder were one. Numbers and links stay."""
    plan = json.loads(connection.execute("SELECT json FROM plan").fetchone()[0])
    claims = dict(connection.execute("SELECT person, platform_id FROM claims"))
    began = dict(connection.execute("SELECT person, min(time) FROM answers GROUP BY person"))
    _execute(connection, f"{_NEW_IN_FORMAT_2};DROP TABLE claims;PRAGMA user_version = 2")
    people = plan.pop("people")
    for person in people:
        number = insert_place(connection, person["reader"], person["trials"])
        # The time of joining was not stored.
        joined = began.get(number, time.time()) if number in claims else None
        connection.execute(
            "INSERT INTO people (person, place, token, code, platform_id, joined) "
            "VALUES (?, ?, ?, ?, ?, ?)",
            [number, number, person["token"], person["code"], claims.get(number), joined],
        )
    settings: Record = {}
    if (question := plan.pop("question")) != "Which label do these words point to?":
        settings["wording"] = {"question": question}
    if len({person["code"] for person in people}) == 1:
        settings["completion_code"] = people[0]["code"]
    connection.executemany(
        "INSERT INTO settings VALUES (?, ?)", [(k, json.dumps(v)) for k, v in settings.items()]
    )
    plan["offered"] = list(range(len(plan["labels"])))
    plan["pairs"] = any(item["query"] for item in plan["items"])
    connection.execute("UPDATE plan SET json = ?", [json.dumps(plan)])
