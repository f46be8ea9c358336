"""`xgame benchmark`, and what it needs of `evaluate`."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

import xgame
import xgame_benchmark
from paper import crowded_labels, latex_faults
from test_tasks_and_metrics import ASPECTS, complaints
from toys import Keywords, figures, oracle, play, reviews
from xgame._results.statistics import mean_interval
from xgame.cli import main
from xgame.toolkit import referenced
from xgame_benchmark import benchmark
from xgame_benchmark._pooling import Sample, interval
from xgame_benchmark._progress import Progress
from xgame_benchmark._ranks import letters
from xgame_benchmark._verdict import conclude, leaders

MODELS = """
from pathlib import Path
import numpy as np, toys

def log(text):
    with open("log", "a") as file:
        file.write(text + "\\n")

class Model(toys.Keywords):
    def __init__(self):
        log("load")

    def predict(self, documents):
        self.calls = []
        found = super().predict(documents)
        return found[:, ::-1] if Path("reversed").exists() else found

class Other(Model):
    labels = ["ham", "spam"]
"""


@pytest.fixture(autouse=True)
def no_reports_of_runs(monkeypatch):
    monkeypatch.setattr("xgame_report._report.page", lambda runs: "")


def test_a_run_keeps_its_name_and_may_be_renamed(cli):
    assert play(reviews(30), metric="flips", out="run").to_dict()["name"] is None
    play(reviews(30), metric="flips", out="run", name=" Second  try ")
    assert xgame.load("run").to_dict()["name"] == "Second try"
    flags = (
        "--classifier",
        "toys:Keywords",
        "--explainer",
        "toys:oracle",
        "--layperson",
        "toys:Votes",
    )
    shown = cli("evaluate", *flags, "--metric", "flips", "--limit", 30, "--name", "Mine", "--json")
    assert json.loads(shown.stdout)["name"] == "Mine"
    with pytest.raises(xgame.UsageError, match="--name takes"):
        play(name=" ")


def test_a_shared_model_loads_once_and_changes_no_result():
    loads = []

    def load():
        loads.append(1)
        return Keywords()

    shared = xgame.SharedModel(load)
    runs = [play(reviews(30, n), classifier=shared, seed=n, metric="flips") for n in (0, 1)]
    assert len(loads) == 1
    alone = play(reviews(30, 1), classifier=load, seed=1, metric="flips")
    assert figures(runs[1]) == figures(alone)
    assert runs[1].to_dict()["settings"] == alone.to_dict()["settings"]


def sample(values, groups):
    return Sample(float(np.mean(values)), mean_interval(values, groups), values, np.array(groups))


def test_seeds_that_repeat_each_other_give_the_interval_of_one():
    values, groups = np.random.default_rng(0).normal(size=40), range(40)
    once = stats.ttest_1samp(values, 0).confidence_interval()
    assert interval([sample(values, groups)] * 3) == pytest.approx(once)
    for hits in (30, 40):
        shares = (np.arange(40) < hits).astype(float)
        wilson = proportion_confint(hits, 40, method="wilson")
        assert interval([sample(shares, groups)] * 3) == pytest.approx(wilson, abs=1e-6)
        apart = [sample(shares, range(40 * n, 40 * n + 40)) for n in range(3)]
        wilson = proportion_confint(3 * hits, 120, method="wilson")
        assert interval(apart) == pytest.approx(wilson, abs=1e-6)


def test_seeds_that_differ_far_more_than_documents_give_their_own_t_interval():
    noise = np.random.default_rng(0).normal(0, 0.001, 40)
    found = interval([sample(noise - noise.mean() + mean, range(40)) for mean in (1, 2, 4)])
    assert found == pytest.approx(stats.ttest_1samp([1, 2, 4], 0).confidence_interval(), abs=1e-3)


def test_coverage_where_seeds_share_documents_and_stop_at_other_sizes():
    generator, hits = np.random.default_rng(0), []
    for _ in range(150):
        own = generator.normal(size=150)
        drawn = [generator.choice(150, size, replace=False) for size in (60, 120, 150)]
        low, high = interval([sample(own[i] + generator.normal(0, 0.3, len(i)), i) for i in drawn])
        hits.append(low <= 0 <= high)
    assert 0.92 <= np.mean(hits) < 1


def test_letters_mark_exactly_the_ties():
    ties = {"A": "BD", "B": "AC", "C": "B", "D": "A", "E": ""}
    found = letters([{"explainer": name, "tied_with": [*own]} for name, own in ties.items()])
    assert found == {"A": "ab", "B": "ac", "C": "c", "D": "b", "E": ""}


def test_one_that_is_tied_with_random_words_does_not_lead():
    ties = {"A": ["B", "random"], "B": ["A", "C"], "C": ["B"], "random": ["A"], "D": []}
    assert leaders([{"explainer": x, "tied_with": own} for x, own in ties.items()]) == ["B", "C"]


def test_a_tied_explainer_that_costs_far_less_is_named():
    ties, passes = {"A": ["B"], "B": ["A"], "random": []}, {"A": 30, "B": 4, "random": 1}
    place = {"classifier": "m", "metric": "fidelity", "k": 5}
    summary = {"titles": {"classifiers": {"m": "m"}}, "settings": {"unit": "word"}, "failures": []}
    summary["table"] = [place | {"explainer": x, "passes": n} for x, n in passes.items()]
    summary["ranks"] = [
        place | {"explainer": x, "tied_with": ties[x], "mean_rank": 1} for x in ties
    ]
    (note,) = conclude(summary, 5, {})["notes"]
    assert note.startswith("Of those tied, B is")
    assert note.endswith("4.0 on average, against 30.0.")


def test_one_that_sends_more_than_k_words_is_not_ranked():
    class Greedy:
        depends_on_k = True

        def explain(self, batch):
            return [xgame.Selection(range(len(words) - 1)) for words in batch.words]

    names = {"exact": "leave-one-out", "greedy": Greedy()}
    found = benchmark(Keywords, [reviews(12)], names, seeds=0, k=1, metric="fidelity:documents=10")
    summary = found.to_dict()
    assert {row["explainer"] for row in summary["ranks"]} == {"exact", "random"}
    assert summary["conclusion"]["recommended"] == "exact"


def first(words, prediction):
    return [1 / (1 + place) for place in range(len(words))]


@pytest.fixture(scope="module")
def grid():
    """Two models with other labels; two explainers that agree; and a dataset that is too small."""
    other = type("Other", (Keywords,), {"labels": ["ham", "spam"]})
    data = {"short": reviews(30, length=6), "long": reviews(30, 1), "tiny": reviews(3)}
    names = {"exact": "leave-one-out", "again": "leave-one-out:draws=1", "first": first}
    options = {"k": 1, "layperson": "bow", "metric": "csr,fidelity:documents=20,sufficiency"}
    return benchmark({"A": Keywords, "B": other}, data, names, seeds=[0, 1], name="Mine", **options)


def test_the_table_holds_the_means_of_the_runs(grid):
    frame = grid.results_frame().set_index(["classifier", "data", "explainer", "metric"])
    assert (len(grid.runs), len(grid.failures)) == (8, 4)
    own = [run.results_frame().set_index(["explainer", "metric"]) for run in grid.runs[2:4]]
    for key, mean in ((own[0].value + own[1].value) / 2).items():
        row = frame.loc[("A", "long", *key)]
        assert (row["mean"], row.seeds) == (pytest.approx(mean), 2)
        assert row.low <= row["mean"] <= row.high
    # Both seeds scored the same 30 documents, which are not 60.
    row = frame.loc["A", "long", "no-words", "csr"]
    assert (row.documents, row.low) == (30, pytest.approx(own[0].low["no-words", "csr"], abs=0.03))
    assert frame.loc["A", "long", "exact", "csr"].low > 0.75
    assert len(grid.documents_frame().drop_duplicates(["classifier", "data", "seed"])) == 8


def test_a_pooled_interval_of_fidelity_ends_at_100_percent():
    def two_words(texts):
        """The second word matters in one text, so that fidelity is just short of 100%."""
        odds = [2 * ("good" in text) + 2 * ("rare" in text) + 0.1 for text in texts]
        return [1 / (1 + np.exp(-each)) for each in odds]

    texts = [f"good {'rare' if n == 0 else 'film'} {n} of {n * n}" for n in range(12)]
    options = {"k": 1, "metric": "fidelity:documents=12", "seeds": [0, 1]}
    found = benchmark({"A": two_words}, {"d": texts}, "leave-one-out", **options).results_frame()
    row = found.set_index(["explainer", "metric"]).loc["leave-one-out", "fidelity"]
    assert row.low < row["mean"] < row.high == 1


def test_ranks_mark_ties_and_keep_csr_within_a_classifier(grid):
    ranks = grid.ranks_frame()
    overall = ranks[ranks.classifier.isna()]
    assert "csr" in set(ranks.metric) - set(overall.metric)
    for metric in ("fidelity", "sufficiency"):  # Of the second, less is better.
        found = overall[overall.metric == metric].set_index("explainer")
        assert found.mean_rank.to_dict() == {"exact": 1.5, "again": 1.5, "random": 3}
        assert found.tied_with.to_dict() == {"exact": ["again"], "again": ["exact"], "random": []}
    assert grid.to_dict()["conclusion"]["recommended"] == "exact"


def test_the_table_figure_and_page_are_fit_to_show(grid, visit):
    text = grid.export("table.md").read_text()
    for part in ("Mine.", "seeds 0, 1", "| exact ★ |", "| first † |", "| failed |", "**1.5** a"):
        assert part in text
    assert crowded_labels(grid.figure()) == crowded_labels(grid.figure("csr")) == []
    page = visit(grid.export("page.html"), width=360)
    assert page.inner_text(".verdict > p").startswith("Use exact:")
    assert "Too few documents" in page.inner_text("main")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    with pytest.raises(xgame.XgameError, match="overwrite"):
        grid.export("table.md", "csr")
    grid.export("table.tex")
    for columns in ("12pt", "twocolumn"):
        assert latex_faults("table.tex", columns, "booktabs") == []


def test_the_command_loads_once_goes_on_past_a_failure_and_resumes(caplog, monkeypatch):
    monkeypatch.setattr("xgame_benchmark._result._WRITTEN", ("table.tex", "table.csv"))
    Path("m.py").write_text(MODELS)
    Path("a.txt").write_text("\n".join(reviews(30, length=4)))
    command = "benchmark --classifier m.py:Model m.py:Other --data a.txt --data b.txt --seeds 3"
    command += " --metric fidelity:documents=10 -k 20% --out out --json"

    def call(code, more=""):
        caplog.clear()
        result = CliRunner().invoke(main, (command + more).split())
        assert result.exit_code == code, result.output
        return result, caplog.text.count("finished already")

    result, _ = call(1)
    assert Path("log").read_text().split() == ["load", "load"]
    assert "m.py:Model on b.txt, seed 3; m.py:Other on b.txt, seed 3: The data" in result.stderr
    assert len(json.loads(result.stdout)["runs"]) == 2
    assert "failed" in Path("out/table.tex").read_text()

    # Neither another model nor other flags are mixed with the finished runs, or replace them.
    stored = Path("out/benchmark.json").read_bytes()
    Path("reversed").touch()
    assert "holds a different run" in call(1)[0].stderr
    Path("reversed").unlink()
    assert "differs in: k" in call(1, " -k 1")[0].stderr
    assert Path("out/benchmark.json").read_bytes() == stored

    Path("b.txt").write_text("\n".join(reviews(30, 1, length=4)))
    Path("out/table.tex").write_text("mine")
    result, kept = call(0)
    found = json.loads(result.stdout)
    assert (kept, Path("out/table.tex").read_text()) == (2, "mine")
    assert "b.txt" in Path("out/table.csv").read_text("utf-8")
    assert xgame_benchmark.load("out").to_dict() == found
    keys = {"classifier", "data", "explainer", "k", "metric", "mean", "interval", "seeds"}
    assert all(keys <= row.keys() for row in found["table"])
    alone = xgame.evaluate("m.py:Other", "b.txt", k=0.2, metric="fidelity:documents=10", seed=3)
    assert figures(xgame.load(found["runs"][-1])) == figures(alone)


def test_a_run_is_not_skipped_if_a_change_in_its_data_could_be_missed():
    Path("data").mkdir()
    Path("data/test.txt").write_text("a text")
    assert Progress(Path("data/out")).key("model", "data", {}) is None
    assert Progress(Path("data/out")).key("model", "data/test.txt", {"name": "data"}) is not None


def test_a_limit_for_csr_does_not_pass_without_csr(monkeypatch):
    monkeypatch.setattr("xgame_benchmark._result._WRITTEN", ())
    Path("m.py").write_text("def length(texts):\n    return [float(len(text)) for text in texts]")
    Path("a.txt").write_text("\n".join(reviews(12, length=3)))
    command = "benchmark --classifier m.py:length --task regression --data a.txt --seeds 0 -k 1"
    result = CliRunner().invoke(main, f"{command} --out out --fail-under 0.9".split())
    assert result.exit_code == 2
    assert "which this task does not have" in result.stderr


def test_a_task_beside_a_classifier():
    task = referenced(ASPECTS["task"])(ASPECTS["classifier"], xgame.ClassifierOptions())
    data = [[f"{a} {b}" for a, b in zip(complaints(30), reviews(30, length=3), strict=True)]]
    found = benchmark([Keywords(), task], data, "leave-one-out", seeds=0, k=1, layperson="bow")
    assert not found.failures
    assert set(found.results_frame().query("metric == 'csr'").classifier) == {
        "classifier 1",
        "classifier 2",
    }


def test_bad_requests(cli):
    def flags(name):
        return {flag for each in main.get_command(None, name).params for flag in each.opts}

    assert flags("evaluate") <= flags("benchmark")
    start = "benchmark", "--classifier", "toys:Keywords", "--data", "d.txt", "--out", "out"
    assert "--seeds takes" in cli(*start, "--seeds", "0,0", code=2).stderr
    assert "--seeds takes" in cli(*start, "--seeds", "0-2", code=2).stderr
    assert "twice" in cli(*start, "--data", "d.txt", code=2).stderr
    assert cli(*start, "--explainer", "nope", code=2).stderr.count("Unknown explainer") == 1
    assert not Path("out/benchmark.json").exists()
    Path("out").mkdir(exist_ok=True)
    Path("out/benchmark.json").write_text("[]")
    assert "is not from xgame" in cli(*start, code=1).stderr
    with pytest.raises(xgame.UsageError, match="seeds="):
        benchmark(Keywords, "d.txt", oracle, seed=1)
