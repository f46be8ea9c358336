"""Studies in a real browser, as a crowd and an organiser use them."""

# ruff: noqa: F811

import asyncio
import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect
from starlette.responses import PlainTextResponse
from statsmodels.stats.proportion import proportion_confint

from studies import (  # noqa: F401
    MARKUP,
    change_plan,
    right,
    running,
    send,
    serve,
    small_study,
    text_number,
    trials,
)
from xgame_study import status
from xgame_study._defaults import default_texts
from xgame_study._store import Study

LABELS = ["=bad", MARKUP]


def answer(page, positions, wrong=(), fail=False, keys=False):
    """Give the classifier's label, but for the texts in ``wrong``. Return the texts seen."""
    seen = []
    for position in positions:
        expect(page.locator("h1")).to_have_text(f"Item {position + 1} of 11")
        assert not re.search("hidden-name|secret|prediction", page.content())
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        if words := page.get_by_role("listitem").all_inner_texts():
            assert ("<" in words, page.inner_text(".query")) == (True, MARKUP)
            seen.append(n := text_number(words))
            choice = (n + (n in wrong)) % 2
        else:
            choice = LABELS.index(page.inner_text(".check b")) ^ fail
        with page.expect_navigation():
            if keys:
                page.locator(".choices button").nth(choice).press("Enter")
            else:
                page.get_by_role("button", name=LABELS[choice], exact=True).click()
    return seen


def post_answers(page, number, positions, wrong):
    """As `answer`, without the browser, for the participant whose page this is."""
    for position in positions:
        trial = trials(number)[position]
        flip = trial["kind"] == "item" and text_number(trial["words"]) in wrong
        assert send(page.url, position, right(trial) ^ flip).status_code == 303


def test_a_crowd_with_a_quitter_a_failed_check_and_a_double_click(serve, visit, cli):
    made, posts, second = small_study(LABELS, MARKUP, checks=1, seed=0), [], asyncio.Event()

    def slow_line(inner):
        """No reply to Start comes before a second Start has arrived."""

        async def outer(scope, receive, send):
            async def late(message):
                if message["type"] == "http.response.start":
                    posts.append(message["status"])
                    if len(posts) > 1:
                        second.set()
                    await asyncio.wait_for(second.wait(), 60)
                await send(message)

            starting = scope["method"] == "POST" and "join" in scope["path"]
            await inner(scope, receive, late if starting else send)

        return outer

    base = serve(slow_line)

    def arrive(name, width=340):
        page = visit(f"{base}{made['crowd']}?PROLIFIC_PID={name}", width=width)
        expect(page.get_by_label("Your participant id")).to_have_value(name)
        return page

    def start(name):
        (page := arrive(name)).get_by_role("button", name="Start").click()
        page.wait_for_url("**/p/*")
        return page

    ann = arrive("ann")
    box = ann.get_by_role("button", name="Start").bounding_box()
    for _ in range(2):
        ann.mouse.click(box["x"] + 9, box["y"] + 9, delay=60)
    answer(ann, range(1), wrong={0})
    post_answers(ann, 3, range(1, 10), wrong={0})
    assert (posts, status("study")["available"]) == ([303, 303], 1)
    ann.goto(f"{base}{made['crowd']}/?PROLIFIC_PID=ANN")
    answer(ann, range(10, 11), wrong={0})
    expect(ann.locator("code")).to_have_text(Study("study").people[3].code)

    quitter = start("quits")
    assert answer(quitter, range(2), wrong=range(10)) == [3, 2]
    organiser = visit(base + made["crowd"], width=340)
    assert "is full" in organiser.inner_text("main")
    organiser.goto(base + made["organiser"])
    row = organiser.locator("tr", has_text="quits")
    expect(row).to_contain_text("2 of 11")
    row.get_by_text("Free", exact=True).click()
    row.get_by_role("button").click()
    expect(row).to_contain_text("freed")
    quitter.reload()
    assert "passed on" in quitter.inner_text("main")

    failing = start("fails")
    check = [trial["kind"] for trial in trials(6)].index("check")
    post_answers(failing, 6, range(check), wrong=range(10))
    failing.reload()
    answer(failing, [check], fail=True)
    post_answers(failing, 6, range(check + 1, 11), wrong=range(10))
    organiser.reload()
    expect(organiser.locator("tr", has_text="fails")).to_contain_text("failed a check")
    assert "50% done" in organiser.inner_text("main")
    cli("study", "free", "study", 6)
    answer(ben := start("ben"), range(1), wrong={0, 1, 2}, keys=True)
    post_answers(ben, 8, range(1, 11), wrong={0, 1, 2})
    organiser.get_by_role("button", name="Close to newcomers").click()
    expect(organiser.locator("main")).to_contain_text("It is closed")
    assert "The study is complete." in organiser.inner_text("main")
    assert organiser.evaluate("document.documentElement.scrollWidth") == 340

    found = json.loads(cli("study", "score", "study", "--json").stdout)
    assert [found[k] for k in ("answers", "planned", "participants", "left_out")] == [
        22,
        22,
        3,
        [6],
    ]
    # text        0  1  2  3  4 to 9
    # classifier  A  B  A  B  A B A B A B
    # gold        B  A  A  B  the same
    # ann         B  B  A  B  the same
    # quits       .  .  B  A  none
    # ben         B  A  B  B  the same
    # Of the 14 pairs, 9 agree. The earlier reader says B in 8, and the later in 9.
    chance = (8 * 9 + 6 * 5) / 14**2
    expected = {"csr_h": (0 + 1 / 2 + 1 / 3 + 2 / 3 + 6) / 10, "csr_l": 1, "mean_words": 3}
    expected |= {"acc_h": (1 + 1 / 2 + 1 / 3 + 2 / 3 + 6) / 10, "acc_l": 0.8, "items": 10}
    expected |= {"pairs": 14, "agreement": 9 / 14, "kappa": (9 / 14 - chance) / (1 - chance)}
    assert {key: found["results"][0][key] for key in expected} == pytest.approx(expected)
    wilson = proportion_confint(7.5, 10, method="wilson")
    assert found["results"][0]["csr_h_interval"] == pytest.approx(wilson)
    report = Path("run/report.html").read_text("utf-8")
    assert "75.0 <small>(" in report.partition('<table class="study">')[2].partition("</table>")[0]
    assert "75.0 (" in cli("study", "score", "study").stdout


def test_from_prolifics_link_to_its_completion_url(serve, chromium):
    """A local server stands in for Prolific, on another origin."""
    with running(PlainTextResponse("Submitted")) as prolific:
        done, failed = (f"{prolific}/submissions/complete?cc={code}" for code in ("OK12", "BAD3"))
        made = small_study(items=1, checks=1, completion_url=done, failed_url=failed)
        link, finished = serve() + made["crowd"], []
        for name, fails, url in (("a" * 24, False, done), ("b" * 24, True, failed)):
            page = chromium.new_page(java_script_enabled=False)
            own = f"{link}?PROLIFIC_PID={name}&STUDY_ID={'5' * 24}&SESSION_ID={name[::2] * 2}"
            page.goto(own)
            page.get_by_role("button", name="Start").click()
            for position in (1, 2):
                expect(page.locator("h1")).to_have_text(f"Item {position} of 2")
                check = page.locator(".check b").all_inner_texts()
                page.locator(".choices button").nth(int(check == ["positive"]) ^ fails).click()
            finished.append((page, own, url))
        for page, own, url in finished:
            page.wait_for_url(url)
            page.goto(own)  # Whoever comes back finds the code and the way.
            expect(page.locator("code")).to_have_text(url[-4:])
            expect(page.get_by_role("link")).to_have_attribute("href", url)
            page.close()
    assert len(Study("study").answers()) == 4


@pytest.mark.parametrize(("labels", "key", "saved"), [(["0", "1"], "1", 1), (["a", "b"], "1", 0)])
def test_a_key_or_a_double_click_answers_one_item(labels, key, saved, serve, visit):
    made = small_study(labels)
    page = visit(serve() + made["participants"][0])
    page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("Item 2 of 10")
    page.wait_for_load_state()
    box = page.locator(".choices button").first.bounding_box()
    page.mouse.move(box["x"] + 9, box["y"] + 9)
    page.mouse.down(click_count=2)  # The second half, on the page that has just come.
    page.mouse.up(click_count=2)
    page.reload()
    assert Study("study").answers() == {(1, 0): saved}


def test_77_labels_and_whole_sentences_on_a_phone(serve, visit):
    made = small_study()
    pieces = ["My card has not arrived yet, although I ordered it three weeks ago.", "help me"]

    def edit(plan, trial):
        plan |= {"labels": [f"card_topic_{n}" for n in range(77)], "offered": list(range(77))}
        trial["words"] = pieces

    change_plan(edit)
    page = visit(serve() + made["participants"][0], width=340)
    assert page.get_by_role("listitem").all_inner_texts() == pieces
    page.keyboard.type("12ab")
    page.get_by_role("button", name="card_topic_76").scroll_into_view_if_needed()
    assert page.evaluate("scrollY > 2000 && document.documentElement.scrollWidth == 340")
    for chip in page.get_by_role("listitem").all():
        expect(chip).to_be_in_viewport(ratio=1)
    page.get_by_role("searchbox").press_sequentially("TOPIC 42\n")
    expect(page.get_by_role("button")).to_have_count(1)
    assert Study("study").answers() == {}
    page.get_by_role("button").click()
    expect(page.locator("h1")).to_have_text("Item 2 of 10")
    assert Study("study").answers() == {(1, 0): 42}


def test_one_file_replaces_every_word_of_every_screen(serve, visit, cli):
    texts = default_texts({"pairs": False, "labels": []})
    own = {
        key: f"نص {n} {' '.join(re.findall('{.*?}', t))}"
        for n, (key, t) in enumerate(texts.items())
    }
    del own["direction"]
    lines = [f'{key} = "{text}"' for key, text in (own | {"language": "ar"}).items()]
    lines += ["[label_names]", 'negative = "سلبي"', 'positive = "إيجابي"']
    Path("ar.toml").write_text("\n".join([*lines, "[label_descriptions]", 'negative = "سيئ"']))
    made = small_study(query="؟", wording="ar.toml", checks=1, practice=1, items=2)
    page = visit(base := serve())
    for link in (made["crowd"], "/p/wrong", made["organiser"] + "?preview"):
        page.goto(base + link)
        assert page.evaluate("[document.documentElement.lang, document.dir]") == ["ar", "rtl"]
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        page.evaluate("document.querySelectorAll('li, code, [lang=en]').forEach(e => e.remove())")
        assert not re.search("[a-z]", page.inner_text("main") + page.title())
    assert "سيئ" in page.inner_text(".choices")
    page.locator(".choices button").first.click()
    page.locator("button.primary").click()
    assert (page.url, status("study")["available"]) == (base + link, 2)
    cli("study", "export", "study", "--out", "sheets")
    sheet = Path("sheets/participant-1.csv").read_text()
    assert not re.search("[a-z]", re.sub(r"s\w{8}-p1-i\d|\[.*?\]", "", sheet))
