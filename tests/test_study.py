"""Planning a study, and refusing what cannot be one."""

import json
import re
import sqlite3
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from studies import small_study, ten_items, trials
from toys import BAD, FILLER, GOOD, oracle, play, reviews
from xgame import Document, UsageError, XgameError
from xgame_study import add_readers, create, score
from xgame_study._store import FORMAT, Study


def test_the_plan_also_with_added_readers():
    texts = reviews(60)
    run = play([*texts, *texts[:20]], [oracle, "leave-one-out"], k=5)
    made = create(run, "study", items=50, readers=3, per_person=20, checks=2)
    study, readers, orders = Study("study"), Counter(), set()
    assert len(made["participants"]) == len(set(made["participants"])) == 3 * 3 * 3
    assert len(add_readers("study", 5)) == 2 * 3 * 3
    assert add_readers("study", 5) == []
    assert len({item["document"] % 60 for item in study.plan["items"]}) == 50
    for number in study.people:
        kinds = [trial["kind"] for trial in trials(number)]
        assert (kinds[:3], kinds.count("check")) == (["practice"] * 3, 2)
        seen = [tuple(trial["item_row"]) for trial in trials(number) if trial["kind"] == "item"]
        assert len({item for item, _ in seen}) == len(seen) <= 20
        assert {row for _, row in seen} == {0, 1, 2}
        readers.update(seen)
        orders.add(tuple(seen))
    assert (len(readers), set(readers.values()), len(orders)) == (150, {5}, 45)
    assert any(trial["words"] != sorted(trial["words"]) for trial in trials(1))
    with pytest.raises(XgameError, match="study already"):
        create(run, "study")


class ThreeWays:
    labels = ["no", "neutral", "yes"]

    def predict(self, documents):
        return np.eye(3)[[int(each.text.split()[1][1:]) % 3 for each in documents]]


def test_a_skipped_label_is_neither_offered_nor_the_right_answer(cli):
    labels = ThreeWays.labels
    documents = [Document(f"x w{n} c{n % 3}", None, labels[n // 3 % 3]) for n in range(36)]
    play(documents, {"all": lambda words, _: [1, 1, 1]}, ThreeWays(), k=3, out="run")
    create("run", "study", skip_label=["neutral"], checks=20, practice=0)
    items = Study("study").plan["items"]
    assert len(items) == 16
    assert {each[key] for each in items for key in ("label", "prediction")} == {"no", "yes"}
    assert {trial["demand"] for trial in trials(1) if trial["kind"] == "check"} == {0, 2}
    cli("study", "export", "study", "--out", "sheets")
    cli("study", "create", "run", "--out", "look", "--skip-label", "neutral", "--preview")
    for path in ("sheets/participant-1.csv", "look/preview.html"):
        assert "neutral" not in Path(path).read_text()


@pytest.mark.parametrize("flag", ["readers", "checks", "idle"])
def test_a_huge_number_is_refused_before_the_run_is_read(flag, cli):
    error = cli("study", "create", "nowhere", "--out", "s", f"--{flag}", 10**9, code=2).stderr
    limit = error.partition(", ")[2].partition(", but")[0]
    assert limit
    assert limit in " ".join(cli("study", "create", "--help").stdout.split())


def test_a_huge_number_of_documents_takes_all():
    assert small_study(items=10**9, per_person=10**9, practice=10**9)["items"] == 10


def test_both_labels_are_offered_where_one_of_two_is_skipped(cli, caplog):
    small_study(skip_label=["negative"])
    plan = Study("study").plan
    assert (plan["offered"], "all labels are offered" in caplog.text) == ([0, 1], True)
    assert sorted(each["document"] for each in plan["items"]) == [0, 3, 5, 7, 9]
    both = ["--skip-label", "negative", "--skip-label", "positive"]
    assert "fewer labels" in cli("study", "create", "run", "--out", "s", *both, code=1).stderr


def test_a_share_of_the_sentences(cli):
    texts = [f"Number w{n} is {(BAD, GOOD)[n % 2][0]}.\nIt was v{n} then." for n in range(10)]
    play(texts, {"all": lambda words, _: [1] * len(words)}, unit="sentence", k="10%,90%", out="run")
    making = ["study", "create", "run", "--out", "study", "--explainer", "all", "-k"]
    assert "one of: 10%, 90%." in cli(*making, 1, code=2).stderr
    cli(*making, "90%")
    Study("study").record([(1, 0, 0)])
    (row,) = json.loads(cli("study", "score", "study", "--json").stdout)["results"]
    # Each sentence has four words and a full stop.
    assert (row["k"], row["mean_units"], row["mean_words"]) == (0.9, 2, 10)
    assert cli("study", "score", "study").stdout.split("\n")[1].split()[2:4] == ["2.0", "10.0"]
    cells = study_table()
    assert (cells["Mean k"], cells["Mean words"]) == ("2.0", "10.0")


def study_table():
    """The first row of the study's table in the run's report, by heading."""
    page = Path("run/report.html").read_text("utf-8")
    table = page.partition('<table class="study">')[2].partition("</table>")[0]
    heads = re.findall('<th scope="col">(.*?)</th>', table)
    return dict(zip(heads[1:], re.findall("<td>(.*?)</td>", table), strict=False))


def test_the_report_loses_the_answers_of_a_sole_participant_who_then_fails_a_check():
    small_study(checks=1)
    study, kinds = Study("study"), [trial["kind"] for trial in trials(1)]
    study.record([(1, kinds.index("item"), 0)])
    score("study")
    assert study_table()["Items"] == "1"
    check = kinds.index("check")
    study.record([(1, check, 1 - trials(1)[check]["demand"])])
    score("study")
    assert study_table()["Items"] == "0"


def test_a_huge_study_is_refused(cli):
    with pytest.raises(UsageError, match="20,000 places"):
        create(ten_items(), "study", readers=1000, per_person=1)
    small_study(checks=1000)
    assert "1,010,000 answers" in cli("study", "add", "study", "--readers", 1000, code=2).stderr
    cli("study", "add", "study", "--readers", 10**9, code=2)
    assert len(Study("study").people) == 2


def test_bad_requests(cli):
    play([Document(f"{text} {FILLER[0]}") for text in reviews(20)], out="run")
    making = ["study", "create", "run", "--out", "study"]
    for flags in (
        *(("--readers", 1), ("--explainer", "x"), ("-k", 9), ("--idle", "nan")),
        *(("--skip-label", "x"), ("-k", "2,3"), ("--wording", "none.toml")),
        ("--completion-url", "javascript:alert(1)"),
        ("--failed-url", "https://a.test/\r\nSet-Cookie: x"),
        ("--completion-url", "https://a.test/?cc=ONE", "--completion-code", "TWO"),
    ):
        cli(*making, *flags, code=2)
    assert "holds no study" in cli("study", "serve", "run", code=1).stderr
    cli(*making)
    assert "no participant 99" in cli("study", "free", "study", 1, 99, code=2).stderr
    assert "IP address" in cli("study", "serve", "study", "--proxy", "*", code=2).stderr
    cli("study", "configure", "study", code=2)
    assert not any(each.freed for each in Study("study").people.values())
    with sqlite3.connect("study/study.sqlite") as connection:
        connection.execute(f"PRAGMA user_version = {FORMAT + 1}")
    assert "Upgrade xgame" in cli("study", "score", "study", code=1).stderr
    Path("study/study.sqlite").write_text("not a database, and long enough to show it" * 9)
    assert "restore it" in cli("study", "score", "study", code=1).stderr


def test_a_run_without_csr_or_of_another_task_is_refused(cli):
    with pytest.raises(XgameError, match="csr in --metric"):
        create(play(reviews(10), metric="fidelity:copies=8"), "study")
    ten_items()
    summary = Path("run/run.json")
    summary.write_text(json.dumps(json.loads(summary.read_text()) | {"task": "tagging"}))
    for command in (("create", "run", "--out", "study"), ("wording", "run")):
        assert "the task 'tagging'" in cli("study", *command, code=2).stderr
    assert not Path("study").exists()
