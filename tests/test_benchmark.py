"""`xgame benchmark`, and what it needs of `evaluate`."""

import json

import pytest

import xgame
from toys import Keywords, figures, play, reviews


def test_a_run_keeps_its_name_and_may_be_renamed(cli):
    assert play().to_dict()["name"] is None
    play(out="run", name="First")
    play(out="run", name=" Second  try ")
    assert xgame.load("run").to_dict()["name"] == "Second try"
    flags = "--classifier", "toys:Keywords", "--explainer", "toys:oracle", "--layperson", "bow"
    shown = cli("evaluate", *flags, "--metric", "csr", "--limit", 60, "--name", "Mine", "--json")
    assert json.loads(shown.stdout)["name"] == "Mine"
    with pytest.raises(xgame.UsageError, match="--name takes"):
        play(name=" ")


def test_a_shared_model_loads_once_and_changes_no_result():
    loads = []

    def load():
        loads.append(1)
        return Keywords()

    shared = xgame.SharedModel(load)
    runs = [play(reviews(60, seed), classifier=shared, seed=seed, k="1, 2") for seed in (0, 1)]
    assert len(loads) == 1
    alone = play(reviews(60, 1), classifier=load, seed=1, k=[1, 2])
    assert figures(runs[1]) == figures(alone)
    assert runs[1].to_dict()["settings"] == alone.to_dict()["settings"]
