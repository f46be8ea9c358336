"""Joining, freeing, adding and closing, while a server runs."""

# ruff: noqa: F811

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import xgame_study
from studies import client, right, send, serve, small_study, trials, wait_minutes  # noqa: F401
from xgame_study import score, status
from xgame_study._store import Study


def join(crowd, name, session=None, **form):
    return (session or client()).post(crowd, {"participant": name} | form)


def states():
    return {(p["platform_id"], p["state"], p["freed"]) for p in status("study")["people"]}


def test_links_and_limits(serve):
    made = small_study(items=5, completion_code="C0DE")
    base = serve()
    mine, crowd = base + made["participants"][0], base + made["crowd"]
    assert [send(mine, 0, label).status_code for label in (1, 1, 0)] == [303] * 3
    assert Study("study").answers() == {(1, 0): 1}
    for position, label in ((2, 0), (1, 2), (-1, 0), ("x", 0), (1, "²")):
        assert send(mine, position, label).status_code == 400
    assert send(mine, 1, "0" * 3000).status_code == 413
    page = client().get(mine + "/")
    assert (page.url, page.headers["Referrer-Policy"]) == (mine, "no-referrer")
    assert "C0DE" not in page.text
    assert client().get(f"{base}{made['organiser']}/").status_code == 200
    for wrong in (mine[:-1], mine.replace("/p/", "/organiser/"), crowd.replace("/join/", "/p/")):
        assert client().get(wrong).status_code == 404
        assert client().post(wrong, {"free": 1}).status_code == 404
    for name in ("participant", "PROLIFIC_PID", "workerId"):
        assert 'value="abc"' in client().get(f"{crowd}/?{name}=abc").text
    assert "PROLIFIC" not in client().get(crowd, params={"PROLIFIC_PID": "{{%PROLIFIC_PID%}}"}).text
    assert status("study")["available"] == 1
    stranger = client()
    assert any(stranger.get(mine[:-1]).status_code == 429 for _ in range(400))
    for position in range(5):
        assert send(mine, position, 0).status_code == 303
    assert "C0DE" in client().get(mine).text


def test_joining_twice_leads_to_one_place_and_an_id_opens_none(serve):
    made = small_study()
    crowd = serve() + made["crowd"]
    alice = client()
    secret = re.search('name="secret" value="(.*?)"', alice.get(crowd).text)[1]
    with ThreadPoolExecutor(4) as pool:  # Without cookies: only the form's secret.
        (link,) = set(pool.map(lambda _: join(crowd, "alice", secret=secret).url, range(4)))
    assert "/p/" in link
    for name in ("alice", " Alice ", "ＡＬＩＣＥ"):
        assert join(crowd, name, alice).url == link
        for thief in (join(crowd, name), client().get(crowd, params={"participant": name})):
            assert (thief.status_code, link[-32:] in thief.text) == (409, False)
    assert join(crowd, "<b>").status_code == 400
    assert join(crowd, "नमस्ते", alice).url != link  # The next person at the same computer.
    for late in (client().get(crowd), client().get(f"{crowd}?participant=c"), join(crowd, "c")):
        assert (late.status_code, "is full" in late.text, "<form" in late.text) == (
            409,
            True,
            False,
        )
    assert alice.get(f"{crowd}?participant=ALICE").url == link
    assert 'value="नमस्ते"' in alice.get(crowd).text
    assert states() == {("alice", "working", False), ("नमस्ते", "working", False)}


def test_a_rush_fills_each_place_once(serve):
    made = small_study(readers=5)
    crowd = serve() + made["crowd"]
    with ThreadPoolExecutor(12) as pool:
        replies = list(pool.map(lambda n: join(crowd, f"id{n}"), range(12)))
    assert sorted(each.status_code for each in replies) == [200] * 5 + [409] * 7
    assert [each["place"] for each in status("study")["people"]] == [1, 2, 3, 4, 5]


def test_prolifics_session_id_lets_a_person_change_browsers(serve):
    made = small_study()
    crowd = serve() + made["crowd"]
    query = f"?PROLIFIC_PID={'a' * 24}&STUDY_ID={'b' * 24}&SESSION_ID="
    link = join(crowd + query + "c" * 24, "a" * 24).url
    assert client().get(crowd + query + "c" * 24).url == link
    for other in ("", "d" * 24):
        assert client().get(crowd + query + other).status_code == 409
    first = status("study")["people"][0]
    assert (first["study_id"], first["session_id"]) == ("b" * 24, "c" * 24)


def test_a_link_or_sheet_that_was_handed_out_is_never_the_newcomers(serve, cli):
    made = small_study()
    base = serve()
    cli("study", "export", "study", "--out", "sheets")
    send(join(base + made["crowd"], "new").url, 0, 0)
    assert send(base + made["participants"][0], 0, 1).status_code == 409
    sheet = Path("sheets/participant-1.csv")
    sheet.write_text(sheet.read_text().replace("/ positive,\n", "/ positive,positive\n"))
    assert xgame_study.import_sheets("study", [sheet]) == 10
    assert Study("study").answers() == {(3, 0): 0} | {(1, at): 1 for at in range(10)}
    assert [path.name for path in xgame_study.export_sheets("study", "more")] == [
        "participant-2.csv"
    ]


def test_an_idle_place_goes_to_a_newcomer(serve, cli):
    made = small_study(items=2, checks=1, readers=3)
    crowd = serve() + made["crowd"]
    quitter = client()
    links = [join(crowd, "quits", quitter).url, join(crowd, "fails").url, join(crowd, "good").url]
    send(links[0], 0, right(trials(4)[0]))
    for number, link in ((5, links[1]), (6, links[2])):
        for position, trial in enumerate(trials(number)):
            send(link, position, right(trial) ^ (number == 5))
    before = Study("study").answers()
    wait_minutes(29)
    assert join(crowd, "early").status_code == 409
    cli("study", "configure", "study", "--idle", 30)
    assert join(crowd, "early").status_code == 409
    assert ("quits", "working", False) in states()
    wait_minutes(2)
    assert ("quits", "quiet", False) in states()
    cli("study", "close", "study", "--now")
    cli("study", "reopen", "study")
    assert status("study")["available"] == 0  # Nobody could answer meanwhile.
    with Study("study").opened(writing=True) as stored:
        stored.configure(idle_from=0)
    assert [join(crowd, name).status_code for name in "abc"] == [200, 200, 409]
    assert states() == {
        *(
            ("quits", "stopped", True),
            ("fails", "failed a check", True),
            ("good", "finished", False),
        ),
        *(("a", "working", False), ("b", "working", False)),
    }
    assert send(links[0], 1, 0).status_code == 409
    assert "passed on" in join(crowd, "quits", quitter).text
    assert Study("study").people[5].code in client().get(links[1]).text
    assert Study("study").answers() == before


def test_the_command_line_steers_a_running_server(serve, cli):
    made = small_study(items=3)
    base = serve()
    (first, second), crowd = (base + each for each in made["participants"]), base + made["crowd"]
    send(first, 0, 1)
    fresh = base + cli("study", "free", "study", 1).stdout.split()[-1]
    assert "no place any more" in cli("study", "free", "study", 1).stdout
    assert "Item 1 of 3" in client().get(fresh).text
    send(fresh, 0, 0)
    assert Study("study").answers() == {(1, 0): 1, (3, 0): 0}
    found = score("study")
    assert (found["participants"], found["answers"], found["planned"]) == (2, 2, 7)
    assert (found["results"][0]["pairs"], found["results"][0]["agreement"]) == (1, 0)
    added = base + cli("study", "add", "study", "--readers", 3).stdout.split()[-1]
    assert "has 3 readers" in cli("study", "add", "study", "--readers", 2, code=2).stderr
    assert client().get(added).status_code == 200
    assert "closed to newcomers" in cli("study", "close", "study").stdout
    for refused in (client().get(crowd), join(crowd, "x"), client().get(second), send(added, 0, 0)):
        assert (refused.status_code, "is closed" in refused.text) == (409, True)
    assert send(fresh, 1, 0).status_code == 303
    cli("study", "close", "study", "--now")
    assert send(fresh, 2, 0).status_code == 409
    cli("study", "reopen", "study")
    assert send(fresh, 2, 0).status_code == 303
    found = json.loads(cli("study", "status", "study", "--json").stdout)
    assert (found["answered"], found["total"], found["complete"]) == (3, 9, False)
    assert "3 places, for 3 readers" in (text := cli("study", "status", "study").stdout)
    assert re.search(r"1 +stopped, freed +1 +1 of 3", text)


def test_an_organisers_form_that_is_sent_twice_acts_once(serve):
    made = small_study()
    page = serve() + made["organiser"]
    for form in ({"free": 1}, {"readers": 3}, {"idle": 7.5}, {"closed": "to newcomers"}):
        assert [client().post(page, form).status_code for _ in range(2)] == [200, 200]
    for form in ({"free": 99}, {"readers": 10**8}, {"idle": "nan"}, {}):
        assert client().post(page, form).status_code == 400
    found = status("study")
    assert (found["places"], found["idle"], found["closed"]) == (3, 7.5, "to newcomers")
    assert len(Study("study").people) == 4


def test_nobody_takes_a_place_or_answers_without_consent(serve):
    Path("w.toml").write_text('consent = "You may stop."')
    made = small_study(wording="w.toml", declined_url="http://127.0.0.1/back?cc=NOPE")
    base = serve()
    crowd, mine = base + made["crowd"], base + made["participants"][1]
    assert "You may stop." in client().get(mine).text
    assert join(crowd, "a").status_code == send(mine, 0, 0).status_code == 400
    for declined in (join(crowd, "", consent="no"), client().post(mine, {"consent": "no"})):
        assert declined.headers["Refresh"].endswith("url=http://127.0.0.1/back?cc=NOPE")
    assert status("study")["available"] == 2
    for agreed in (join(crowd, "a", consent="yes"), client().post(mine, {"consent": "yes"})):
        assert "Item 1 of 10" in agreed.text
    assert all(each["consented"] for each in status("study")["people"])
