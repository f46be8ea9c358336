"""The report, tables, frames and benchmark for longer units and for each task."""

import csv
import math
import re

import pytest
from playwright.sync_api import expect

import xgame
from toys import Votes, play, reviews
from xgame import Document
from xgame_benchmark import benchmark
from xgame_report import export

FIDELITY = "fidelity:documents=10:copies=16"


def fillers(count):
    return [re.sub(r"[^a-z ]", "", text.lower()).strip() for text in reviews(count, length=4)]


def tagger(texts):
    """A name is a place while its text has "in" or "near", and each of them adds 2 to the logit."""
    found = []
    for text in texts:
        logit = 2 * len(re.findall(r"\b(in|near)\b", text)) - 1
        tag, chance = "LOC" if logit > 0 else "PER", 1 / (1 + math.exp(-abs(logit)))
        names = re.finditer("Ada|Bonn", text)
        found.append(
            [{"start": m.start(), "end": m.end(), "label": tag, "score": chance} for m in names]
        )
    return found


def tagged():
    """Every third text has no entity."""
    starts = ["😀 Ada lives in Bonn today,", "Ada met Bonn today,", "nobody came today,"]
    return [f"{starts[i % 3]} {text} {i}" for i, text in enumerate(fillers(45))]


def evaluate(model, data, task, **options):
    options = {"k": 1, "metric": FIDELITY, "out": "run"} | options
    return xgame.evaluate(model, data, "leave-one-out", task=task, **options)


def test_each_entity_can_be_chosen_and_is_no_part_of_its_phrase(visit):
    options = {"unit": "phrase", "metric": f"csr,{FIDELITY}", "layperson": Votes}
    run = evaluate(tagger, tagged(), "tagging", **options)
    page = visit("run/report.html", width=360)
    expect(page.get_by_role("status")).to_have_text("1 to 10 of 30")
    first = page.locator(".document").first
    assert first.get_by_role("button").all_inner_texts() == ["Ada · LOC", "Bonn · LOC"]
    assert first.locator(".chip").first.inner_text() == "in Bonn today,"
    first.get_by_role("button", name="Bonn").click()
    assert "Entity: Bonn LOC (73.1%)" in first.inner_text()
    assert first.locator(".text .target").all_inner_texts() == ["Bonn", "Bonn"]
    assert first.locator(".chip").first.inner_text() == "in … today,"
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    # Texts without an entity count against no explainer.
    assert "ranked separately" not in page.inner_text("main")
    assert "CSR is the Communication Success Rate: 30 documents" in export(run, "t.md").read_text()
    frame = run.documents_frame().query("document == 0 and explainer == 'leave-one-out'")
    assert frame.message.tolist() == [["in Bonn today,"], ["in today,"]]
    assert frame.target_text.tolist() == ["Ada", "Bonn"]
    assert frame.target_score.tolist() == pytest.approx([1, 1])


def scorer(texts, queries):
    return [2.5 * (query in text) + 0.25 for text, query in zip(texts, queries, strict=True)]


def answerer(texts, queries):
    spans = [text.index("1998") for text in texts]
    chances = [0.9 if "moved" in text else 0.2 for text in texts]
    return [{"start": a, "end": a + 4, "score": p} for a, p in zip(spans, chances, strict=True)]


def writer(texts, queries, answers=None):
    if answers is None:
        return ["Rain fell. In 1998."] * len(texts)
    return [-0.1 * len(a) - 3 * ("moved" not in t) for t, a in zip(texts, answers, strict=True)]


def contexts():
    texts = (f"Rain fell {i}. Ada moved in 1998. So {text}." for i, text in enumerate(fillers(12)))
    return [Document(text, query="moved") for text in texts]


@pytest.mark.parametrize(
    ("model", "task", "unit", "heading", "values"),
    [
        (scorer, "regression", "word", "Score: 2.75", ["2.75", "", "0.25", "-2.5"]),
        (answerer, "answering", "word", "Answer: 1998 (90.0%)", ["90.0%", "20.0%"]),
        # By hand: the log-odds of a log-probability of -1.9, and of -4.9.
        (writer, "generation", "sentence", "Answer (log-odds -1.738):", ["-1.738", "", "-4.893"]),
    ],
)
def test_a_task_without_csr(model, task, unit, heading, values, visit):
    run = evaluate(model, contexts(), task, unit=unit)
    page = visit("run/report.html")
    first = page.locator(".document").first
    expect(first).to_contain_text(heading)
    assert first.locator(".query").inner_text() == "moved"
    assert "moved" in first.locator(".picked").first.inner_text()
    assert page.locator(".example td:not(.plot)").all_inner_texts()[: len(values)] == values
    (why,) = [note for note in run.conclusion["notes"] if note.startswith("There is no CSR")]
    before, after = page.inner_text("main").split(why)
    assert not re.search("(?i)classifier|layperson|csr|none%", before + after)
    if task == "generation":
        answer, sources = (first.locator(x).first.bounding_box() for x in (".generated", ".text"))
        assert answer["y"] < sources["y"]
        assert first.locator(".text .target").count() == 0


def test_sentences_have_their_length_and_random_at_that_length(visit):
    texts = [f"{text}. Then {more}." for text, more in zip(reviews(30), fillers(30), strict=True)]
    run = play(texts, "leave-one-out", unit="sentence", k=1, metric=f"csr,{FIDELITY}", out="run")
    row, page = run.results[0], visit("run/report.html")
    words, random = f"{row['mean_words']:.1f}", f"{100 * row['random_csr_at_length']:.1f}"
    line = page.locator("table.both tbody tr").first
    assert line.locator(".words").inner_text() == words
    assert f"random: {random}" in line.locator(".csr").inner_text()
    assert "Its top k sentences are its message" in page.inner_text(".terms")
    assert f"| {random} |" in export(run, "t.md").read_text()
    own = next(csv.DictReader(export(run, "t.csv").read_text("utf-8-sig").splitlines()))
    assert (own["unit"], own["random_csr_at_length"]) == (
        "sentence",
        str(row["random_csr_at_length"]),
    )
    frame = run.results_frame().query("explainer == 'leave-one-out'").set_index("metric")
    assert frame.random_at_length.dropna().to_dict() == {"csr": row["random_csr_at_length"]}


def test_a_benchmark_ranks_a_taggers_explainers_and_says_why_there_is_no_csr():
    options = {"k": 1, "seeds": [0, 1], "unit": "phrase", "layperson": Votes, "task": "tagging"}
    found = benchmark([tagger], [tagged()], "leave-one-out", metric=f"csr,{FIDELITY}", **options)
    assert found.to_dict()["conclusion"]["recommended"] == "leave-one-out"
    row = found.results_frame().query("explainer == 'leave-one-out' and metric == 'csr'").iloc[0]
    means = [
        sum(run.results[0][key] for run in found.runs) / 2
        for key in ("mean_words", "random_csr_at_length")
    ]
    assert [row.mean_words, row.random_at_length] == pytest.approx(means)
    assert f"| {means[0]:.1f} | {100 * means[1]:.1f} |" in found.export("t.md").read_text()
    options = {"k": 1, "seeds": 0, "task": "regression", "metric": FIDELITY}
    found = benchmark({"mine": scorer}, [contexts()], "leave-one-out", **options)
    assert "There is no CSR for mine: it gives a number" in repr(found)
