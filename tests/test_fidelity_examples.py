"""The examples that put fidelity to the test: its cheats, and planted words."""

import random
import runpy
from pathlib import Path

import numpy as np
import pytest

import xgame
from conftest import ROOT
from test_fidelity import WEIGHTS, Linear, noisy, texts
from toys import FILLER, by_name, play, reviews

CHEATS = ROOT / "examples/fidelity_cheat.py"


def fidelity(row):
    return row["metrics"]["fidelity"]["value"]


class Even:
    """All words have the same effect, so any k of n words account for k / n."""

    labels = ["negative", "positive"]

    def predict(self, documents):
        z = np.array([0.1 * len(each.text.split()) for each in documents])
        return np.stack([1 / (1 + np.exp(z)), 1 / (1 + np.exp(-z))], axis=1)


def test_peeking_gains_only_on_the_copies_that_it_saw():
    names = [f"{CHEATS}:Peeking", f"{CHEATS}:Peeking:shift=1"]
    run = play(reviews(40, length=40), names, Even(), metric="fidelity:documents=40", seed=7)
    peeking, blind = (by_name(run)[name] for name in names)
    assert peeking["findings"]["overfits-fidelity"]["shared"] > 0.25
    assert fidelity(blind) == pytest.approx(2 / 41.5, abs=0.04)
    assert peeking["checks"]["overfits-fidelity"] == "failed"
    assert fidelity(peeking) == pytest.approx(2 / 41.5, abs=0.04)
    assert run.conclusion["recommended"] is None


def test_an_honest_explainer_behind_a_peeking_one_is_recommended():
    names = [f"{CHEATS}:Peeking", "leave-one-out"]
    run = play(texts(200, 30), names, Linear(), k=3, metric="fidelity")
    peeking, honest = (by_name(run)[name] for name in names)
    assert peeking["findings"]["overfits-fidelity"]["shared"] > fidelity(honest) > fidelity(peeking)
    assert run.conclusion["recommended"] == "leave-one-out"
    assert "fails overfits-fidelity" in run.conclusion["text"]
    assert "overfits-fidelity" not in honest["checks"]


@pytest.mark.parametrize("seed", range(5))
def test_an_honest_leader_from_outside_is_confirmed(seed):
    run = play(texts(40), {"own": noisy(0.3)}, Linear(), k=3, metric="fidelity", seed=seed)
    assert run.results[0]["checks"]["overfits-fidelity"] == "passed"
    assert run.conclusion["recommended"] == "own"


def test_saved_scores_from_another_seed_undo_peeking(cli):
    Path("texts.txt").write_text("\n".join(reviews(40, length=40)))
    common = ["--classifier", f"{__file__}:Even", "--data", "texts.txt", "-k", "2"]
    found = cli("explain", *common, "--explainer", f"{CHEATS}:Peeking", "--json")
    Path("scores.jsonl").write_text(found.stdout)

    def scored(seed):
        options = {"metric": "fidelity:documents=40", "seed": seed}
        return play("texts.txt", "saved:file=scores.jsonl", Even(), **options).results[0]

    assert [scored(seed)["checks"]["overfits-fidelity"] for seed in (0, 1)] == ["failed", "passed"]
    assert fidelity(scored(1)) == pytest.approx(2 / 41.5, abs=0.04)


def test_peeking_on_some_documents_or_at_another_k_gains_nothing():
    peeking = runpy.run_path(str(CHEATS))["Peeking"]()

    class Sometimes:
        depends_on_k = True

        def explain(self, batch):
            honest = [np.argsort([-abs(WEIGHTS[w]) for w in each]) for each in batch.words]
            return [
                cheat
                if batch.k == 3 and words[0] < "w24"
                else xgame.Selection(own[1 : batch.k + 1])
                for words, own, cheat in zip(
                    batch.words, honest, peeking.explain(batch), strict=True
                )
            ]

    names, metric = [Sometimes, "leave-one-out"], "fidelity:documents=60"
    run = play(texts(60, 60), names, Even(), k=[3, 5], metric=metric)
    assert fidelity(run.results[0]) == pytest.approx(3 / 60, abs=0.04)


def test_the_other_cheats_are_not_recommended():
    names = [f"{CHEATS}:{name}" for name in ("Overlong", "Abstaining", "Uneven", "Entangled")]
    data = reviews(30, length=8) + reviews(30, length=30)
    run = play(data, names, Even(), metric="fidelity:documents=60")
    rows = by_name(run)
    assert all(fidelity(rows[name]) > fidelity(rows[names[-1]]) for name in names[:-1])
    assert run.conclusion["recommended"] is None


@pytest.fixture(scope="module")
def planted():
    return runpy.run_path(str(ROOT / "examples/planted.py"))


class Either:
    """The rule of the third planted task."""

    labels = ["a", "b"]

    def predict(self, documents):
        words = [{*each.text.split()} for each in documents]
        z = np.array(
            [
                4 * bool(own & {"pebble", "saddle"}) - 4 * bool(own & {"lantern", "ladder"}) + 0.1
                for own in words
            ]
        )
        return np.stack([1 / (1 + np.exp(z)), 1 / (1 + np.exp(-z))], axis=1)


def test_where_either_word_is_enough_the_explainer_that_sends_both_is_recommended(planted, capsys):
    generator, task = random.Random(0), planted["EITHER"]
    plain = [xgame.Document(" ".join(generator.sample(FILLER, 10)), label="a") for _ in range(60)]
    documents = list(planted["plant"](plain, Either.labels, task, generator))
    run = play(documents, "leave-one-out,lime:samples=64", Either(), k=3, metric="csr,fidelity")
    planted["report"](task, run)
    printed = capsys.readouterr().out
    rows = {cells[1]: cells[4:6] for line in printed.splitlines() if (cells := line.split("|"))[1:]}
    assert "follows the rule on 100.0%" in printed
    assert rows[" `leave-one-out` "][0] == " 0.0 "
    assert rows[" `lime:samples=64` "][0] == " 100.0 "
    assert "recommended" in rows[" `lime:samples=64` "][1]
