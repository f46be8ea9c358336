import csv
import json
import re
import sqlite3
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests
from playwright.sync_api import expect
from scipy import stats

from toys import BAD, FILLER, GOOD, Keywords, oracle, play, reviews
from xgame import Document, XgameError
from xgame_study import _sheets
from xgame_study._plan import create
from xgame_study._scores import score
from xgame_study._store import Study

MARKUP = "<img src=x onerror=alert(1)>"


class Marked(Keywords):
    labels = ["=bad", MARKUP]


@pytest.fixture
def server():
    """Starts ``xgame study serve``, and gives the process and its links by name."""
    started = []

    def start(folder="study"):
        command = [sys.executable, "-m", "xgame", "study", "serve", folder, "--port", "0"]
        started.append(process := subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        lines = [process.stdout.readline() for _ in range(2 + min(20, len(Study(folder).people)))]
        return process, dict(line.strip().split(": ") for line in lines)

    yield start
    for process in started:
        process.kill()
        process.communicate()


def client():
    session = requests.Session()
    session.trust_env = False
    return session


def send(address, position, label, session=None):
    form = {"position": position, "label": label}
    return (session or client()).post(address, form, allow_redirects=False, timeout=30)


def ten_items():
    """Text n holds the word wn. The even ones are predicted "=bad"; gold differs on 0 and 1."""
    documents = [
        Document(f"w{n} < {(BAD, GOOD)[n % 2][0]} secret", MARKUP, Marked.labels[(n + (n < 2)) % 2])
        for n in range(10)
    ]
    return play(documents, {"hidden-name": lambda w, _: [1, 1, 1, 0]}, Marked(), k=3, out="run")


def test_two_scripted_people_play_a_whole_study(server, visit, cli):
    ten_items()
    cli("study", "create", "run", "--out", "study", "--explainer", "hidden-name", "--checks", 1)
    _, links = server()
    assert links["Organiser"].startswith("http://127.0.0.1:")
    # The first, on a phone, is wrong on text 0. The second, by keyboard, on texts 0, 1 and 2.
    for person, wrong in ((1, {0}), (2, {0, 1, 2})):
        page = visit(links[f"Participant {person}"], width=340)
        for position in range(11):
            expect(page.get_by_role("heading")).to_have_text(f"Item {position + 1} of 11")
            assert not re.search("hidden-name|secret|prediction", page.content())
            assert page.locator("img").count() == 0
            assert page.evaluate("document.documentElement.scrollWidth") == 340
            if words := page.get_by_role("listitem").all_inner_texts():
                assert "<" in words
                assert page.inner_text(".query") == MARKUP
                (n,) = [int(word[1:]) for word in words if word[0] == "w"]
                choice = (n + (n in wrong)) % 2
            else:
                choice = Marked.labels.index(page.inner_text(".cloud b"))
            if person == 1:
                page.get_by_role("button", name=Marked.labels[choice], exact=True).click()
            else:
                page.keyboard.press(str(choice + 1))
            if position == 4:  # Leave, and come back.
                expect(page.get_by_role("heading")).to_have_text("Item 6 of 11")
                page = visit(links[f"Participant {person}"], width=340)
        expect(page.locator("code")).to_have_text(Study("study").people[person]["code"])
    (row,) = json.loads(cli("study", "score", "study", "--json").stdout)["results"]
    # They agree on 8, and say the second label 6 times each: chance is .6 * .6 + .4 * .4.
    expected = {"csr_h": 0.8, "acc_h": 0.9, "csr_l": 1, "acc_l": 0.8, "mean_words": 3}
    expected |= {"agreement": 0.8, "kappa": (0.8 - 0.52) / 0.48, "items": 10, "answers": 20}
    assert {key: row[key] for key in expected} == pytest.approx(expected)
    wilson = stats.binomtest(8, 10).proportion_ci(method="wilson")
    assert row["csr_h_interval"] == pytest.approx(wilson)
    assert "80.0 (49.0 to 94.3)" in visit("run/report.html").inner_text("table.study")
    assert visit(links["Organiser"]).get_by_text("11 of 11").count() == 2
    assert "80.0 (49.0-94.3)" in cli("study", "score", "study").stdout


def test_the_plan():
    texts = reviews(60)
    run = play([*texts, *texts[:20]], [oracle, "leave-one-out"], k=5)
    made = create(run, "study", items=50, readers=3, per_person=20, checks=2)
    study, readers = Study("study"), Counter()
    assert len(made["participants"]) == len(set(made["participants"])) == 3 * 3 * 3
    documents = [item["document"] % 60 for item in study.plan["items"]]
    assert len(set(documents)) == 50
    for person in study.people.values():
        kinds = [trial["kind"] for trial in person["trials"]]
        assert (kinds[:3], kinds.count("check")) == (["practice"] * 3, 2)
        seen = [tuple(trial["item_row"]) for trial in person["trials"] if trial["kind"] == "item"]
        assert len({item for item, _ in seen}) == len(seen) <= 20
        assert seen != sorted(seen)
        assert {row for _, row in seen} == {0, 1, 2}
        readers.update(seen)
    assert (len(readers), set(readers.values())) == (150, {3})
    assert any(t["words"] != sorted(t["words"]) for t in study.people[1]["trials"])
    with pytest.raises(XgameError, match="study already"):
        create(run, "study")


def test_a_killed_server_loses_no_acknowledged_answer(server):
    made = create(play(reviews(20), oracle), "study", items=12, explainers="oracle", readers=50)
    acknowledged, enough = {}, threading.Event()

    def answer(person):
        session = client()
        for position in range(15):
            label = (person + position) % 2
            try:
                response = send(base + made["participants"][person - 1], position, label, session)
            except requests.RequestException:
                return
            assert response.status_code == 303
            acknowledged[person, position] = label
            if len(acknowledged) >= 250:
                enough.set()

    process, links = server()
    base = links["Crowd"].partition("/join")[0]
    with ThreadPoolExecutor(50) as pool:
        waiting = pool.map(answer, range(1, 51))
        assert enough.wait(120)
        process.kill()
        list(waiting)
    assert 250 <= len(acknowledged) < 750
    assert acknowledged.items() <= Study("study").answers().items()
    assert 0 < score("study")["answers"] < 600
    base = server()[1]["Crowd"].partition("/join")[0]
    with ThreadPoolExecutor(50) as pool:
        list(pool.map(answer, range(1, 51)))
    assert Study("study").answers() == acknowledged
    assert score("study")["answers"] == 600


def test_links_limits_and_the_crowd(server):
    create(play(), "study", items=5, explainers="oracle", completion_code="C0DE", practice=0)
    _, links = server()
    mine, study, crowd = links["Participant 1"], Study("study"), links["Crowd"]
    assert [send(mine, 0, label).status_code for label in (1, 1, 0)] == [303] * 3
    assert study.answers() == {(1, 0): 1}
    for position, label in ((2, 0), (1, 2), (-1, 0), ("x", 0), (1, "²")):
        assert send(mine, position, label).status_code == 400
    assert send(mine, 1, "0" * 2000).status_code == 413
    page = client().get(mine)
    assert page.headers["Referrer-Policy"] == "no-referrer"
    assert "C0DE" not in page.text
    for wrong in (mine[:-1], mine.replace("/p/", "/organiser/"), crowd.replace("/join/", "/p/")):
        assert client().get(wrong).status_code == 404
    assert 'value="abc"' in client().get(f"{crowd}?PROLIFIC_PID=abc").text
    assert study.claims() == {}
    worker = client()
    for _ in range(2):
        assert worker.post(crowd, {"participant": "abc"}).url == links["Participant 2"]
    for name, status in (("abc", 409), ("another", 409), ("<b>", 400)):
        assert client().post(crowd, {"participant": name}).status_code == status
    assert "abc" in client().get(links["Organiser"]).text
    stranger = client()
    assert any(stranger.get(mine[:-1]).status_code == 429 for _ in range(400))
    for position in range(5):
        assert send(mine, position, 0).status_code == 303
    assert "C0DE" in client().get(mine).text


def filled(path, answer, **options):
    with open(path, encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    with open(path, "w", newline="", encoding=options.pop("encoding", "utf-8")) as file:
        writer = csv.DictWriter(file, list(rows[0]), **options)
        writer.writeheader()
        writer.writerows(row | {"answer": answer(row)} for row in rows[::-1])


def test_sheets_in_place_of_a_server(cli):
    create(ten_items(), "study", explainers="hidden-name", checks=1)
    first, second = cli("study", "export", "study", "--out", "sheets").stdout.split()
    assert cli("study", "export", "study", "--out", "sheets").stdout.split() == [first, second]
    text = Path(first).read_text("utf-8-sig")
    assert not re.search("hidden-name|secret|,=", text)
    assert _sheets.import_sheets("study", [first]) == 0
    assert score("study")["results"][0]["csr_h"] is None

    def right(row):
        if row["words"].startswith("Attention"):
            return row["words"].partition("answer ")[2]
        return MARKUP.upper() if "good" in row["words"] else "'=bad "

    filled(first, right, delimiter=";", encoding="utf-16")
    filled(second, lambda row: "maybe")
    assert "one of =bad" in cli("study", "import", "study", first, second, code=1).stderr
    assert Study("study").answers() == {}
    assert "11 new" in cli("study", "import", "study", first).stdout
    assert "0 new" in cli("study", "import", "study", first).stdout
    (half,) = score("study")["results"]
    assert (half["csr_h"], half["items"], half["kappa"], half["agreement"]) == (1, 10, None, None)
    filled(second, lambda row: MARKUP if "=bad" in right(row) else "=bad")
    _sheets.import_sheets("study", [second])
    assert (score("study")["left_out"], score("study")["results"]) == ([2], [half])
    assert score("study", keep_failed=True)["results"][0]["kappa"] == -1
    filled(second, right)
    assert "first answer stands" in cli("study", "import", "study", second, code=1).stderr
    assert "may hold answers" in cli("study", "export", "study", "--out", "sheets", code=1).stderr
    create("run", "other")
    assert "not one of this study's" in cli("study", "import", "other", first, code=1).stderr


def test_bad_requests(cli):
    play([Document(f"{text} {FILLER[0]}") for text in reviews(20)], out="run")
    making = ["study", "create", "run", "--out", "study"]
    for flag, value in (("--readers", 1), ("--explainer", "x"), ("-k", 9), ("--skip-label", "x")):
        cli(*making, flag, value, code=2)
    assert "holds no study" in cli("study", "serve", "run", code=1).stderr
    cli(*making)
    with sqlite3.connect("study/study.sqlite") as connection:
        connection.execute("PRAGMA user_version = 2")
    assert "Upgrade xgame" in cli("study", "score", "study", code=1).stderr
    Path("study/study.sqlite").write_text("not a database, and long enough to show it" * 9)
    assert "restore it" in cli("study", "score", "study", code=1).stderr


def test_a_run_without_csr_is_refused():
    with pytest.raises(XgameError, match="csr in --metric"):
        create(play(metric="fidelity"), "study")
    assert not Path("study").exists()
