"""Tasks and metrics from outside, on the one engine."""

import json
import pickle
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import xgame
from conftest import ROOT
from toys import FILLER, by_name, figures, oracle, play, reversed_oracle, reviews, scores
from xgame import Decision, UsageError, XgameError
from xgame._base.options import ClassifierOptions, DataOptions
from xgame.testing import check_explainer

TASK, METRIC = (str(ROOT / "examples" / name) for name in ("task.py", "metric.py"))
ASPECTS = {"classifier": f"{TASK}:complains", "task": f"{TASK}:load"}


def complaints(count):
    rng = np.random.default_rng(0)
    faults = [[], ["slow"], ["cold"], ["rude", "bland"]]
    return [
        " ".join(rng.permutation([*rng.choice(FILLER, 9), *faults[n % 4]])) for n in range(count)
    ]


@pytest.mark.parametrize("example", [TASK, METRIC])
def test_an_example_is_short(example):
    assert len(Path(example).read_text().splitlines()) < 50


def test_an_explainer_for_classifiers_serves_a_task_unedited():
    service, food = xgame.explain(text="slow but fine", explainers="leave-one-out", **ASPECTS)
    assert (service.prediction, food.prediction) == ("complaint", "fine")
    assert (scores(service).tolist(), scores(food).tolist()) == ([4, 0, 0], [0, 0, 0])
    (shapley, _) = xgame.explain(text="slow but rude", explainers="kernel-shap", **ASPECTS)
    np.testing.assert_allclose(scores(shapley), [4, 0, 4], atol=1e-3)


def test_a_task_gets_its_table_folds_and_report(cli, visit):
    Path("d.txt").write_text("\n".join(complaints(80)))
    flags = ["--task", ASPECTS["task"], "--classifier", ASPECTS["classifier"], "--layperson", "bow"]
    found = json.loads(
        cli("evaluate", *flags, "--data", "d.txt", "-k", 1, "--out", "run", "--json").stdout
    )
    rows = {row["explainer"]: row for row in found["results"]}
    assert found["task"] == "aspects"
    assert [rows["leave-one-out"][key] for key in ("csr", "documents", "decisions")] == [1, 80, 160]
    assert rows["leave-one-out"]["beats_random"] is rows["leave-one-out"]["beats_no_words"] is True
    assert "per aspect" in found["conclusion"]["text"]
    stored = list(xgame.load("run").documents())
    assert [len(each["output"]) for each in stored] == [2] * 80
    assert visit("run/report.html").locator(".map").first.locator("tbody th").count() == 2


class Elsewhere:
    def map(self, work, shards):
        return map(pickle.loads(pickle.dumps(work)), shards)


def test_workers_change_no_result_of_a_task():
    options = ASPECTS | {"data": complaints(40), "layperson": "bow", "k": 1}
    assert figures(xgame.evaluate(executor=Elsewhere(), **options)) == figures(
        xgame.evaluate(**options)
    )


class Counting:
    def decisions(self, documents):
        return [[Decision(str(len(each.text.split()) % 4))] for each in documents]

    def score(self, documents, decisions):
        return [len(each.text) for each in documents]

    def agrees(self, guess, answer):
        return 1 - abs(int(guess) - int(answer)) / 3


def test_a_task_may_give_partial_credit():
    run = play(reviews(60), "leave-one-out", Counting())
    credit = [
        Counting().agrees(d["explanations"][0]["guesses"][0], d["output"][0])
        for d in run.documents()
    ]
    assert run.results[0]["csr"] == pytest.approx(np.mean(credit))
    assert np.ptp(run.results[0]["csr_interval"]) / 2 == pytest.approx(
        stats.t.isf(0.025, 59) * stats.sem(credit) * 1.5**0.5
    )


def test_a_bad_task_is_named():
    with pytest.raises(UsageError, match="Unknown task 'nope'.*classification.*translation"):
        play(task="nope")
    broken = Counting()
    broken.score = lambda documents, decisions: [[1, 2]] * len(documents)
    with pytest.raises(XgameError, match="one number for each"):
        play(None, "leave-one-out", broken)


def test_a_metric_gets_its_interval_paired_tests_and_column():
    run = play(explainers=[oracle, reversed_oracle], metric=f"csr,{METRIC}:ContentWords:shortest=5")
    name = f"{METRIC}:ContentWords"
    values = {
        explainer: [d["explanations"][column]["metrics"][name] for d in run.documents()]
        for column, explainer in enumerate(("oracle", "reversed_oracle"))
    }
    own = values["reversed_oracle"]
    assert own == [
        np.mean([len(w) >= 5 for w in d["explanations"][1]["message"]]) for d in run.documents()
    ]
    found = by_name(run)["reversed_oracle"]["metrics"][name]
    assert (found["value"], found["documents"]) == (pytest.approx(np.mean(own)), 100)
    assert found["interval"] == pytest.approx(stats.ttest_1samp(own, 0).confidence_interval())
    pair = run.to_dict()["metric_comparisons"][0]
    assert (pair["metric"], pair["a"], pair["b"]) == (name, *values)
    assert pair["p"] == pytest.approx(stats.ttest_rel(*values.values()).pvalue)
    assert "ContentWords" in "".join(repr(run).split())


@pytest.mark.parametrize("values", [[[1, 2]], [np.inf], [0] * 101])
def test_a_metric_that_returns_nonsense_is_refused(values):
    with pytest.raises(XgameError, match="a finite number, or NaN"):
        play(metric={"mine": lambda trial: values})


def test_a_misspelt_ability_fails_the_contract():
    class Gold:
        explain_gold = True

        def explain(self, batch):
            return [[1] * len(words) for words in batch.words]

    with pytest.raises(AssertionError, match="explain_gold.*explains_gold"):
        check_explainer(Gold())


def test_the_types_have_the_keys_that_are_in_use():
    options = {each.name for kind in (ClassifierOptions, DataOptions) for each in fields(kind)}
    assert xgame.Keywords.__annotations__.keys() == options
    run = play()
    assert run.results[0].keys() == xgame.Result.__annotations__.keys()
    assert run.comparisons[0].keys() == xgame.Comparison.__annotations__.keys()
    assert run.conclusion.keys() == xgame.Conclusion.__annotations__.keys()
