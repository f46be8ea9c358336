"""Tables and figures for a paper, and a run's DataFrames."""

import io
import re
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image

import xgame
from paper import crowded_labels, latex_faults
from test_tasks_and_metrics import ASPECTS, complaints
from toys import Keywords, Votes, oracle, play, reviews
from xgame import Document, UsageError
from xgame_report import export, figure
from xgame_report.wording import short_names

LONG = "integrated_gradients:steps=64:baseline=mask:hide=erase & 100% more"
METRICS = "csr,fidelity:documents=10,comprehensiveness,sufficiency,flips"


@pytest.fixture(scope="module")
def run():
    """A sweep of a model in a local folder, in which `oracle` fails a check at k = 8 alone."""
    documents = [Document(x, label=Keywords.labels[i % 2]) for i, x in enumerate(reviews(30))]
    names = {"leave-one-out": "leave-one-out", LONG: "leave-one-out:rank=signed", "oracle": oracle}
    made = play(documents, names, k=[1, 2, 3, 8], metric=METRICS, seed=7, name="Table_1 & more")
    summary = made.to_dict()
    summary["classifier"]["name"] = "/home/Jo Doe/models/bert/checkpoint-500"
    summary["data"]["source"] = r"C:\Users\Jo Doe\reviews\test.jsonl"
    summary["conclusion"] |= {"recommended": "leave-one-out", "best": ["leave-one-out"]}
    for row in summary["results"]:
        failing = (row["explainer"], row["k"]) == ("oracle", 8)
        row["checks"] = {"encodes-label": "failed" if failing else "passed"}
    return xgame.Run(summary, made.documents)


@pytest.mark.parametrize(
    ("columns", "packages"),
    [("onecolumn", "booktabs"), ("twocolumn", "booktabs"), ("12pt", "booktabs")],
)
def test_latex_fits_the_page(run, columns, packages):
    export([run, run, play(reviews(30))], "table.tex")
    assert latex_faults("table.tex", columns, packages) == []


def test_the_checks_of_layout_can_fail():
    crowded = Figure((2, 2))
    crowded.subplots().set_xticks([0, 0.1], ["a long label", "another"])
    assert crowded_labels(crowded)
    Path("wide.tex").write_text(r"\par\rule{500pt}{1pt}")
    assert latex_faults("wide.tex")


@pytest.mark.parametrize("suffix", ["tex", "md"])
def test_a_table_has_every_metric_its_marks_and_no_local_path(run, suffix):
    text = export(run, f"table.{suffix}").read_text()
    assert "bert/checkpoint-500 on reviews/test.jsonl, seed 7" in text
    assert "Doe" not in text
    assert "oracle fails encodes-label at k = 8" in text
    for row in run.results:
        assert all(
            f"{row['metrics'][m]['value']:z.3f}" in text for m in row["metrics"] if m[0] in "cs"
        )
    if suffix == "tex":
        assert r"\label{tab:table-1-more}" in text
        text = text.replace(r"\textsuperscript{\dag{}} &", " † |")
        text = text.replace(r"\textsuperscript{$\star$} &", " ★ |")
    assert set(re.findall(r"oracle † \| (\d)", text)) == {"1", "2", "3", "8"}
    assert set(re.findall(r"(\S+) ★ \| (\d)", text)) == {("leave-one-out", "3")}


def test_short_names_stay_distinct():
    assert short_names(["/x/a/bert", "/x/b/bert/", "owner/name", "llm:owner/big", "./m.py:f"]) == {
        "/x/a/bert": "a/bert",
        "/x/b/bert/": "b/bert",
        "owner/name": "name",
        "llm:owner/big": "llm:big",
        "./m.py:f": "m.py:f",
    }
    names = ["w/o attention", "saved:file=/home/me/s.jsonl:rank=signed", "/home/me/mine.py:f"]
    assert list(short_names(names, explainers=True).values()) == [
        "w/o attention",
        "saved:file=s.jsonl:rank=signed",
        "mine.py:f",
    ]
    assert len(set(short_names(["/a/b", "a/b", "./a/b"]).values())) == 3


@pytest.mark.parametrize(
    "name", ["csr", "sweep", "cost", "fidelity-cost", "csr-fidelity", "curve:sufficiency"]
)
def test_no_label_of_a_figure_lies_on_another(run, name):
    assert crowded_labels(figure([run] * (3 if name == "sweep" else 2), name)) == []


def test_a_figure_marks_the_rows_and_names_the_run(run):
    (axes,) = run.figure().axes
    labels = [" ".join(each.get_text().split()) for each in axes.get_yticklabels()]
    assert "leave-one-out (recommended, best CSR), k = 3" in labels
    assert "oracle (fails a check), k = 1" in labels
    assert sum("(ranked separately)" in each for each in labels) == 4
    title = " ".join(axes.get_title().split())
    assert title == "Table_1 & more: bert/checkpoint-500 on reviews/test.jsonl, seed 7"
    assert Image.open(io.BytesIO(export(run, "f.png", "cost").read_bytes())).verify() is None
    with pytest.raises(UsageError, match="is one of csr"):
        run.figure("pie")


def test_the_frames_and_the_csv_agree_with_the_results(run):
    results, documents = run.results_frame(), run.documents_frame()
    assert not results.duplicated(["explainer", "k", "metric"]).any()
    assert not documents.duplicated(["document", "explainer", "k"]).any()
    assert set(results[results.fails_check].explainer) == {"oracle"}
    assert str(results.k.dtype) == "Int64"
    means = documents.groupby(["explainer", "k"])[list(results.metric.unique())].mean()
    for row in results.dropna(subset="k").itertuples():
        assert means.loc[(row.explainer, row.k), row.metric] == pytest.approx(row.value)
    for frame in (results, documents, pd.read_csv(export(run, "t.csv"))):
        assert set(zip(frame.name, frame.seed, strict=True)) == {("Table_1 & more", 7)}


def test_a_task_has_a_row_per_decision():
    run = xgame.evaluate(data=complaints(40), k=1, layperson=Votes, metric="csr", **ASPECTS)
    (row, *_), frame = run.results, run.documents_frame()
    own = frame[frame.explainer == row["explainer"]]
    assert (len(own), own.csr.mean()) == (row["decisions"], pytest.approx(row["csr"]))
