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
from toys import Keywords, oracle, play, reviews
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
    assert "_mine (fails a check)" in page.locator("figure svg").first.text_content()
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


def test_the_browser_filters_and_turns_pages(folder, visit):
    page = visit(folder / "report.html")
    status = page.get_by_role("status")
    expect(status).to_have_text("1 to 10 of 40")
    page.click("[name=on]")
    expect(status).to_have_text("11 to 20 of 40")
    page.select_option("[name=filter]", "errors")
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


def test_a_phone_in_the_dark(folder, visit):
    page = visit(folder / "report.html", width=360, color_scheme="dark")
    expect(page.locator(".document")).to_have_count(10)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 23, 27)"
    ink = page.evaluate("getComputedStyle(document.querySelector('svg text')).fill")
    assert ink == page.evaluate("getComputedStyle(document.body).color")


def test_runs_side_by_side_and_many_documents(folder, visit, cli):
    play(reviews(600), "leave-one-out", out="other")
    own = Path("other/report.html").read_bytes()
    path = Path(cli("report", "other", folder).stdout.strip())
    assert (path.parent.name, Path("other/report.html").read_bytes()) == ("xgame-runs", own)
    cli("report", "other", folder, "--out", "other/report.html", code=1)
    page = visit(path)
    assert page.inner_text("h1") == "2 runs side by side"
    expect(page.get_by_role("status")).to_have_text(["1 to 10 of 600", "1 to 10 of 40"])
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
    assert "**100.0**" in "".join(lines)
    tex = export(folder, "t.tex").read_text()
    assert r"=1+1\textbar{}\textbackslash{}input\{x\}\$a\_b\%\textbackslash{}x1b{[}31m & 1 &" in tex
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


def test_the_report_is_utf8_in_any_locale(folder):
    shutil.copytree(folder, "run")
    plain = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    subprocess.run(
        [sys.executable, "-m", "xgame", "report", "run"], env=os.environ | plain, check=True
    )
    assert Path("run/report.html").read_bytes() == (folder / "report.html").read_bytes()


@pytest.mark.parametrize(("limit", "code"), [("0.2", 0), ("20", 0), ("0.95", 3), ("95%", 3)])
def test_fail_under_gates_requested_explainers(limit, code, cli, caplog):
    Path("d.txt").write_text("\n".join(reviews(40)))
    command = ["evaluate", "--classifier", "toys:Keywords", "--data", "d.txt", "--json"]
    command += ["--layperson", "bow", "--explainer", "toys:oracle,toys:reversed_oracle"]
    result = CliRunner().invoke(main, [*command, "--fail-under", limit])
    assert result.exit_code == code
    assert json.loads(result.stdout)["results"][0]["csr"] == 1
    assert ("The CSR of toys:reversed_oracle" in caplog.text) == bool(code)
    for bad in ("nan", "high", "-1", "101"):
        assert "--fail-under" in cli(*command, "--fail-under", bad, code=2).stderr


def test_someone_elses_page_is_not_overwritten(cli, caplog):
    Path("run").mkdir()
    Path("run/report.html").write_text("mine")
    play(out="run")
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


@pytest.mark.parametrize("suffix", ["html", "csv", "md", "tex", "svg", "pdf"])
def test_only_an_unedited_export_of_the_same_runs_is_replaced(suffix):
    figure = "cost" if suffix in ("svg", "pdf") else None
    path = export(play(reviews(30)), f"out.{suffix}", figure)
    audited = play(reviews(30), audit=True)
    written = export(audited, path, figure).read_bytes()
    with pytest.raises(XgameError, match="--overwrite"):
        export(play(reviews(32)), path, figure)
    assert path.read_bytes() == written
    path.write_bytes(written + b"my note")
    with pytest.raises(XgameError, match="--overwrite"):
        export(audited, path, figure)
    assert export(audited, path, figure, overwrite=True).read_bytes() == written
    assert os.listdir() == [path.name]
