import csv
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

import xgame
from test_tasks_and_metrics import ASPECTS, complaints
from toys import Keywords, Votes, oracle, play, reviews
from xgame import Document, XgameError
from xgame.cli import main
from xgame.toolkit import printable
from xgame_report import export

MARKUP = "</script><img src=x onerror=alert(1)>{{7*7}}"
FORMULA = "=1+1|\\input{x}$a_b%\x1b[31m"


class Hostile(Keywords):
    name = f"@{MARKUP}"
    labels = [MARKUP, FORMULA]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Labels, names and texts that a careless page would obey. Five gold labels disagree."""
    texts = reviews(40)
    texts[0] = f"😀 这部电影 مرحبا {MARKUP} \x1b[2J {texts[0]}"
    documents = [
        Document(text, label=Hostile.labels[(i + (i >= 35)) % 2]) for i, text in enumerate(texts)
    ]
    names = {FORMULA: "leave-one-out", MARKUP: oracle, "_mine": "toys:reversed_oracle"}
    out = tmp_path_factory.mktemp("report") / "run"
    play(documents, names, Hostile(), k=[1, 2], audit=True, out=out)
    return out


def test_the_page_leads_with_the_conclusion_and_shows_the_results(folder, visit):
    run, page = xgame.load(folder), visit(folder / "report.html")
    assert page.inner_text(".verdict > p") == printable(run.conclusion["headline"])
    row = next(r for r in run.results if (r["explainer"], r["k"]) == ("random", 2))
    line = page.locator("table.results").first.locator("tr", has_text="random").last
    low, high = (f"{100 * end:.1f}" for end in row["csr_interval"])
    assert f"{low} to {high}" in line.inner_text()
    track, dot = (line.locator(name).bounding_box() for name in (".track", ".dot"))
    start, end = map(int, page.locator(".ends").first.locator("span").all_inner_texts())
    drawn = start + (end - start) * (dot["x"] + dot["width"] / 2 - track["x"]) / track["width"]
    assert drawn == pytest.approx(100 * row["csr"], abs=0.5)
    assert page.locator("figure svg").count() == 2
    assert "_mine (fails a check" in page.locator("figure svg").first.text_content()
    assert "ignores-model: failed" in page.inner_text("main")
    assert page.locator(".chip", has_text="awful").count() > 0


def test_a_users_text_stays_text(folder, visit):
    page = visit(folder / "report.html")
    page.fill("[name=search]", "这部电影")
    expect(page.get_by_role("status")).to_have_text("1 to 1 of 1")
    assert page.locator("img").count() == 0
    assert page.inner_text(".text").startswith(f"😀 这部电影 مرحبا {MARKUP} \\u001b[2J")
    assert "\x1b" not in page.content()
    assert "\x1b" not in repr(xgame.load(folder))
    first = next(xgame.load(folder).documents())
    (sent,) = [e for e in first["explanations"] if (e["explainer"], e["k"]) == (FORMULA, 2)]
    card = page.locator(".document .cards > div", has_text="=1+1|").filter(
        has=page.locator("h4", has_text="=1+1")
    )
    assert card.locator(".picked").all_inner_texts() == sent["message"]


def test_the_browser_filters_turns_pages_and_obeys_the_controls_after_back(folder, visit):
    page = visit(folder / "report.html")
    status = page.get_by_role("status")
    expect(status).to_have_text("1 to 10 of 40")
    page.click("[name=on]")
    expect(status).to_have_text("11 to 20 of 40")
    page.press("[name=filter]", "End")  # A browser restores only what a person has chosen.
    expect(status).to_have_text("1 to 5 of 5")
    page.evaluate("history.replaceState(null, '')")  # Chromium then records the form at once.
    page.goto("data:text/html,elsewhere")
    page.go_back()
    expect(page.locator("[name=filter]")).to_have_value("errors")
    expect(status).to_have_text("1 to 5 of 5")
    page.select_option("[name=filter]", "failed")
    page.select_option("[name=explainer]", "random")
    page.select_option("[name=k]", "1")
    missed = sum(
        e["guess"] != document["prediction"]
        for document in xgame.load(folder).documents()
        for e in document["explanations"]
        if (e["explainer"], e["k"]) == ("random", 1)
    )
    expect(status).to_have_text(f"1 to 10 of {missed}")
    page.fill("[name=search]", "no such words")
    expect(status).to_have_text("No document matches.")


def test_search_marks_its_hits_and_pairs_and_arabic_are_shown_rightly(visit):
    texts = reviews(30)
    texts[0] += " the film" * 400 + " It ISN’T so."
    texts[1] = "مرحبا بكم good"
    names = {"first": lambda words, _: [9, 8, *[0] * (len(words) - 2)]}
    play([Document(text, query="a query") for text in texts], names, out="run")
    page = visit("run/report.html")
    assert "the layperson reads all of it" in page.inner_text(".terms")
    page.fill("[name=search]", "isn't so")
    expect(page.get_by_role("status")).to_have_text("1 to 1 of 1")
    text = page.locator(".document .text").first
    assert "".join(text.locator("mark").all_text_contents()) == "ISN’T so"
    box, hit = text.bounding_box(), text.locator("mark").first.bounding_box()
    assert box["y"] <= hit["y"] < box["y"] + box["height"]
    page.fill("[name=search]", "مرحبا")
    chips = page.locator(".message").first.locator(".chip")
    expect(chips).to_have_text(["مرحبا", "بكم"])
    assert chips.first.bounding_box()["x"] > chips.last.bounding_box()["x"]


def test_the_page_says_what_each_row_is_and_why_one_is_ranked_apart(visit):
    play(reviews(30), ["leave-one-out", "leave-one-out:rank=signed", oracle], k="20%", out="run")
    page = visit("run/report.html", width=320)
    lines = {each["name"]: each["help"] for each in xgame.list_plugins()["explainers"]}
    terms, meanings = (page.locator(f".glossary {x}").all_inner_texts() for x in ("dt", "dd"))
    said = dict(zip(terms, meanings, strict=True))
    assert said["leave-one-out"] == lines["leave-one-out"]
    assert said.keys() >= {row["explainer"] for row in xgame.load("run").results}
    assert "support the decision" in page.inner_text(".apart")
    assert "shortcut of the model" in page.inner_text("main")
    assert page.locator(".results tbody td").first.inner_text() == "20%"
    # Each word of a name stands on one line.
    assert page.evaluate(
        """[...document.querySelectorAll("th .name")].flatMap((e) => [...e.childNodes]).every(
          (node) => [...(node.data ?? "").matchAll(/[a-z]+/g)].every((word) => {
            const range = new Range();
            range.setStart(node, word.index);
            range.setEnd(node, word.index + word[0].length);
            return range.getClientRects().length < 2;
          }))"""
    )


def test_a_phone_in_the_dark(folder, visit):
    page = visit(folder / "report.html", width=360, color_scheme="dark")
    link = page.get_by_role("link", name="Documents")
    assert link.bounding_box()["y"] < 800
    link.click()
    expect(page.locator("[name=search]")).to_be_in_viewport()
    expect(page.locator(".document")).to_have_count(10)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 23, 27)"
    ink = page.evaluate("getComputedStyle(document.querySelector('svg text')).fill")
    assert ink == page.evaluate("getComputedStyle(document.body).color")


def test_runs_side_by_side_and_many_documents(folder, visit, cli):
    play(reviews(260, length=4), oracle, out="other")  # The page packs 250 to a chunk.
    own = Path("other/report.html").read_bytes()
    path = Path(cli("report", "other", folder).stdout.strip())
    assert (path.parent.name, Path("other/report.html").read_bytes()) == ("xgame-runs", own)
    cli("report", "other", folder, "--out", "other/report.html", code=1)
    page = visit(path)
    assert page.inner_text("h1") == "2 runs side by side"
    expect(page.get_by_role("status")).to_have_text(["1 to 10 of 260", "1 to 10 of 40"])
    assert page.locator(".document").count() == 20


def test_csv_holds_the_figures_and_no_formula(folder):
    text = export(folder, "t.csv").read_text("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert not [cell for row in rows for cell in row.values() if cell[:1] in tuple("=+@")]
    assert "\x1b" not in text
    assert rows[0]["classifier"] == f"'@{MARKUP}"
    assert sorted(float(row["csr"]) for row in rows) == sorted(
        row["csr"] for row in xgame.load(folder).results
    )


def test_markdown_and_latex_escape(folder):
    lines = [line for line in export(folder, "t.md").read_text().splitlines() if line[:1] == "|"]
    assert len({line.replace("\\\\", "").replace("\\|", "").count("|") for line in lines}) == 1
    assert "\\<img" in "".join(lines)
    assert "**100.0** (" in "".join(lines)
    tex = export(folder, "t.tex").read_text().replace(r"\allowbreak{}", "")
    assert r"=1+1\textbar{}\textbackslash{}input\{x\}\$a\_b\%\textbackslash{}x1b{[}31m" in tex
    assert r"\input" not in tex


@pytest.mark.parametrize("figure", ["csr", "sweep", "cost"])
def test_figures(folder, figure):
    svg = export([folder, folder], "f.svg", figure).read_bytes()
    assert "$a_b%" in "".join(ElementTree.fromstring(svg).itertext())
    assert export(folder, "f.pdf", figure).read_bytes().startswith(b"%PDF")


def test_bad_requests(folder, cli):
    assert ".tex" in cli("report", folder, "--out", "x.docx", code=2).stderr
    assert "--figure" in cli("report", folder, "--figure", "cost", code=2).stderr
    assert "not a run folder" in cli("report", "nowhere", code=1).stderr
    Path("file").touch()
    assert "Cannot write" in cli("report", folder, "--out", "file/x.html", code=1).stderr


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    """A sweep with fidelity, CSR and a metric that has a curve."""
    texts = [f"😀 {MARKUP} {text}" for text in reviews(40, length=6)]
    names = {FORMULA: "leave-one-out", MARKUP: "lime:samples=40", "_mine": "toys:reversed_oracle"}
    out = tmp_path_factory.mktemp("report") / "both"
    metrics = "csr,fidelity:documents=10:copies=16,sufficiency:documents=10"
    play(texts, names, Hostile(), k=[1, 2], metric=metrics, out=out)
    return out


def edited(folder, change):
    """The run with another summary."""
    run = xgame.load(folder)
    summary = run.to_dict()
    change(summary, {(row["explainer"], row["k"]): row for row in summary["results"]})
    return xgame.Run(summary, run.documents)


def test_the_page_recommends_and_sets_fidelity_beside_csr(both, visit):
    run, page = xgame.load(both), visit(both / "report.html")
    said = run.conclusion
    assert said["headline"].startswith("Use ")
    opening = page.locator(".verdict > p").all_inner_texts()
    assert opening == [printable(said["headline"]), printable(said["notes"][0])]
    table, rows = (
        page.locator("table.both").first,
        {(r["explainer"], r["k"]): r for r in run.results},
    )
    chosen = table.locator("tr.recommended")
    assert chosen.locator("bdi").inner_text() == printable(said["recommended"])
    assert chosen.locator(".passes").inner_text() == f"{rows[said['recommended'], 2]['passes']:.0f}"
    line, found = table.locator("tr", has_text="random"), rows["random", 2]["metrics"]["fidelity"]
    shown = "{:.1f} {:.1f} to {:.1f}".format(
        *(100 * x for x in (found["value"], *found["interval"]))
    )
    assert line.locator(".fidelity").inner_text().split() == shown.split()
    assert line.locator(".csr").inner_text().split()[0] == f"{100 * rows['random', 2]['csr']:.1f}"
    track, dot = (line.locator(name).first.bounding_box() for name in (".track", ".dot"))
    start, end = map(int, table.locator(".ends").first.locator("span").all_inner_texts())
    drawn = start + (end - start) * (dot["x"] + dot["width"] / 2 - track["x"]) / track["width"]
    assert drawn == pytest.approx(100 * found["value"], abs=0.5)
    assert all("(recommended" in x for x in page.locator("figure svg").all_text_contents())
    assert page.locator("figure svg").count() == 5
    means = page.locator(".metric table").first.locator("tbody tr:not(.baseline) td:nth-child(3)")
    values = [
        rows[name, 2]["metrics"]["sufficiency"]["value"] for name in (FORMULA, MARKUP, "_mine")
    ]
    assert list(map(float, means.all_inner_texts())) == pytest.approx(sorted(values), abs=1e-3)
    assert page.locator("img").count() == 0
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate("document.body.scrollWidth") == 360


def test_the_worked_example(both, visit):
    example = xgame.load(both).to_dict()["example"]
    section = visit(both / "report.html").locator(".example")
    assert section.locator(".text").inner_text() == example["text"]
    assert sorted(section.locator(".picked").all_inner_texts()) == sorted(example["message"])
    assert f"the layperson guesses {printable(example['guess'])}" in section.inner_text()
    # By hand: the log-odds are 0.1 + 2 or 0.1 - 2, and 0.1 without the deciding word.
    expected = ["89.1%", "52.5%"] if example["answer"] == FORMULA else ["87.0%", "47.5%"]
    assert section.locator("td:not(.plot)").all_inner_texts()[:2] == expected


def test_the_cheaper_explainer_and_a_failure_at_another_k_are_marked(both, visit):
    def change(summary, rows):
        summary["conclusion"] |= {"recommended": "_mine", "cheaper": MARKUP}
        rows[FORMULA, 1]["checks"]["encodes-label"] = "failed"

    table = visit(export(edited(both, change), "r.html")).locator("table.both").first
    assert table.locator("tr.cheaper th").inner_text().startswith(f"{MARKUP}\ncheaper")
    assert "fails a check at k = 1" in table.locator("tr.failed", has_text="=1+1").inner_text()


def test_the_metrics_follow_the_released_columns(both):
    def released(summary, rows):
        del summary["example"], summary["metric_comparisons"]
        del summary["conclusion"]["recommended"], summary["conclusion"]["cheaper"]
        for row in rows.values():
            del row["metrics"], row["passes"]

    def lines(run, name):
        return export(run, name).read_text("utf-8-sig").splitlines()

    old, new = lines(edited(both, released), "old.csv"), lines(both, "new.csv")
    assert new[0].endswith(",task,unit,mean_units,random_csr_at_length")
    assert ",passes,recommended,cheaper,name,seed,fails_check," in new[0]
    old = [line.rsplit(",", 7)[0] for line in old]
    assert new[0].startswith(old[0] + ",fidelity,fidelity_low,fidelity_high,fidelity_documents,")
    assert all(any(line.startswith(each) for line in new) for each in old)
    (row,) = [row for row in csv.DictReader(new) if (row["explainer"], row["k"]) == ("random", "2")]
    (own,) = [r for r in xgame.load(both).results if (r["explainer"], r["k"]) == ("random", 2)]
    assert float(row["sufficiency_high"]) == own["metrics"]["sufficiency"]["interval"][1]
    assert [row["k"] for row in csv.DictReader(new) if row["recommended"] == "True"] == ["2"]
    table = lines(both, "new.md")
    assert table[2] == "| Explainer | k | Fidelity % | CSR % | LDS | Sufficiency | Words | Passes |"
    assert sum("★ | 2 | **100.0** (" in line for line in table) == 1


@pytest.mark.parametrize(
    "figure", ["fidelity", "fidelity-sweep", "fidelity-cost", "csr-fidelity", "curve:sufficiency"]
)
def test_figures_of_other_metrics(both, folder, figure):
    svg = ElementTree.fromstring(export(both, "f.svg", figure).read_bytes())
    assert "(recommended" in "".join(svg.itertext())
    with pytest.raises(XgameError, match="choose from: csr, sweep, cost"):
        export([both, folder], "g.svg", figure)


@pytest.mark.parametrize("metric", ["fidelity", "comprehensiveness"])
def test_a_run_without_csr(metric, folder, visit, cli):
    run = play(reviews(30), "leave-one-out", metric=f"{metric}:documents=12", out="run")
    page = visit("run/report.html")
    assert page.inner_text(".verdict > p") == run.conclusion["headline"]
    assert "layperson" not in page.inner_text("main").split("How this was run")[0].lower()
    explained = sum(
        any(e["explainer"] == "leave-one-out" for e in each["explanations"])
        for each in run.documents()
    )
    assert (explained < 30) == (metric == "fidelity")
    expect(page.get_by_role("status")).to_have_text(f"1 to 10 of {explained}")
    for suffix in ("csv", "md", "tex", "svg"):
        assert metric in export(run, f"t.{suffix}").read_text("utf-8").lower()
    assert "needs csr" in cli("report", "run", "--out", "f.svg", "--figure", "csr", code=2).stderr
    assert "Run 2" in export([run, folder], "two.html").read_text("utf-8").split("</section>")[0]

    def change(summary, rows):
        rows["leave-one-out", 2]["metrics"][metric]["value"] -= 0.1

    for suffix in ("csv", "md"):
        with pytest.raises(XgameError, match="--overwrite"):
            export(edited("run", change), f"t.{suffix}")


@pytest.mark.parametrize("metric", [None, "fidelity"])
def test_a_task_with_fidelity(metric, visit):
    options = {"metric": metric, "layperson": None if metric else Votes}
    run = xgame.evaluate(data=complaints(40), k=1, out="run", **options, **ASPECTS)
    page = visit("run/report.html")
    assert page.inner_text("tr.recommended bdi") == run.conclusion["recommended"]
    assert page.inner_text(".example .picked") in ("slow", "cold", "rude", "bland")
    assert ("Guess" in page.locator(".map").first.inner_text()) == (metric is None)


def test_the_report_is_utf8_in_any_locale(folder):
    shutil.copytree(folder, "run")
    plain = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    subprocess.run(
        [sys.executable, "-m", "xgame", "report", "run"], env=os.environ | plain, check=True
    )
    assert Path("run/report.html").read_bytes() == (folder / "report.html").read_bytes()


GATED = ["evaluate", "--classifier", "toys:Keywords", "--data", "d.txt", "--json"]
GATED += ["--layperson", "toys:Votes", "--explainer", "toys:oracle,toys:reversed_oracle"]


@pytest.mark.parametrize(("limit", "code"), [("0.2", 0), ("20", 0), ("0.95", 3), ("95%", 3)])
def test_fail_under_gates_requested_explainers(limit, code, caplog):
    Path("d.txt").write_text("\n".join(reviews(40)))
    result = CliRunner().invoke(main, [*GATED, "--metric", "csr", "--fail-under", limit])
    assert result.exit_code == code
    assert json.loads(result.stdout)["results"][0]["csr"] == 1
    assert ("The CSR of toys:reversed_oracle" in caplog.text) == bool(code)


@pytest.mark.parametrize("limit", ["nan", "high", "-1", "101"])
def test_fail_under_takes_only_a_share(limit, cli):
    assert "--fail-under" in cli(*GATED, "--fail-under", limit, code=2).stderr


def test_someone_elses_page_is_not_overwritten(cli, caplog):
    Path("run").mkdir()
    Path("run/report.html").write_text("mine")
    play(reviews(30), out="run")
    assert "left as it is" in caplog.text
    assert "--out FILE" in cli("report", "run", code=1).stderr
    assert Path("run/report.html").read_text() == "mine"


def test_the_runs_own_dataset_is_kept(cli):
    Path("data.csv").write_text(mine := "\n".join(["text", *reviews(30)]))
    play("data.csv", out="run")
    assert "--overwrite" in cli("report", "run", "--out", "data.csv", code=1).stderr
    assert Path("data.csv").read_text() == mine
    cli("report", "run", "--out", "data.csv", "--overwrite")
    assert "csr_low" in Path("data.csv").read_text("utf-8")


@pytest.fixture(scope="module")
def three_runs():
    """A run, the same with an audit, and another."""
    return play(reviews(30)), play(reviews(30), audit=True), play(reviews(32))


@pytest.mark.parametrize("suffix", ["html", "csv", "md", "tex", "svg", "pdf", "png"])
def test_only_an_unedited_export_of_the_same_runs_is_replaced(suffix, three_runs):
    first, audited, other = three_runs
    figure = "cost" if suffix in ("svg", "pdf", "png") else None
    path = export(first, f"out.{suffix}", figure)
    written = export(audited, path, figure).read_bytes()
    with pytest.raises(XgameError, match="--overwrite"):
        export(other, path, figure)
    assert path.read_bytes() == written
    path.write_bytes(written + b"my note")
    with pytest.raises(XgameError, match="--overwrite"):
        export(audited, path, figure)
    assert export(audited, path, figure, overwrite=True).read_bytes() == written
    assert os.listdir() == [path.name]
