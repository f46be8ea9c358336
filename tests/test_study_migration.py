"""A half-finished study of format 1 opens whole, and goes on."""

# ruff: noqa: F811

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from conftest import ROOT
from studies import client, send, serve  # noqa: F401
from xgame import XgameError
from xgame_study import _schema, free, import_sheets, score, status
from xgame_study._store import Study

FILE = Path("study/study.sqlite")


@pytest.fixture(params=sorted(ROOT.glob("tests/releases/0.1.[01]")), ids=lambda each: each.name)
def plan(request, in_empty_folder):
    """Of six people with nine items each, 1 and 2 have finished, and 3 has answered four."""
    shutil.copytree(request.param / "study", "study")
    with closing(sqlite3.connect(FILE)) as old, old:
        old.execute("DELETE FROM answers WHERE person > 3 OR (person = 3 AND position > 3)")
        old.execute("INSERT INTO claims VALUES (2, 'alice'), (3, 'Alice'), (4, 'bob')")
        old.execute("UPDATE plan SET json = replace(json, 'Which label do', 'Where do')")
        return json.loads(old.execute("SELECT json FROM plan").fetchone()[0])


def old_sheet(plan, person, label):
    trials = enumerate(plan["people"][person - 1]["trials"], 1)
    rows = (
        f"s{plan['id']}-p{person}-i{n},{' · '.join(each['words'])},negative / positive,{label}"
        for n, each in trials
    )
    Path(name := f"{person}.csv").write_text("\n".join(["\ufeffitem,words,choices,answer", *rows]))
    return name


def test_reading_and_a_failed_migration_leave_the_file_as_it_was(plan, monkeypatch, caplog):
    before = FILE.read_bytes()
    assert [p["answered"] for p in status("study")["people"]] == [9, 9, 4, 0, 0, 0]
    then = score("study")
    assert "Participants 2 and 3 gave the id 'alice'" in caplog.text
    with monkeypatch.context() as patch:
        study = Study("study")
        patch.setattr(_schema, "insert_place", lambda connection, *_: connection.execute("broken"))
        with pytest.raises(XgameError):
            study.record([(4, 0, 0)])
    assert FILE.read_bytes() == before
    free("study", [6])
    assert FILE.read_bytes() != before
    assert score("study") == then


def test_links_cookies_and_sheets_of_format_1_go_on(plan, serve):
    base, before = serve(), Study("study").answers()
    crowd, links = (
        f"{base}/join/{plan['crowd']}",
        [f"{base}/p/{p['token']}" for p in plan["people"]],
    )
    assert plan["people"][0]["code"] in client().get(links[0]).text
    assert client().get(f"{base}/organiser/{plan['organiser']}").status_code == 200
    assert client().post(crowd, {"participant": "Alice"}).status_code == 409
    for number, name in ((3, "Alice"), (4, "BOB")):
        browser = client()
        browser.cookies.set(f"xgame-{plan['id']}-{number}", plan["people"][number - 1]["token"])
        page = browser.post(crowd, {"participant": name})
        assert (page.url, "Where do these words" in page.text) == (links[number - 1], True)
        for position in range(9):
            assert send(page.url, position, 1).status_code == 303
    assert import_sheets("study", [old_sheet(plan, 5, "negative")]) == 9
    link = client().post(crowd, {"participant": "new"}).url
    for position in range(9):
        send(link, position, 0)
    assert status("study")["complete"]
    assert before.items() <= Study("study").answers().items()
    assert (score("study")["answers"], score("study")["planned"]) == (36, 36)
    # Bob's place was also out as a sheet.
    assert [import_sheets("study", [old_sheet(plan, 4, "negative")]) for _ in range(2)] == [9, 0]
    answers = Study("study").answers()
    assert [{answers[person, at] for at in range(9)} for person in (4, 8)] == [{1}, {0}]
