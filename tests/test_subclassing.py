"""The built-in explainers, laypeople and models can be built on from their public names."""

from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points

import pytest
import torch

import xgame
import xgame_models
from toys import Keywords
from xgame._plugins.registry import registry
from xgame_explainers import LeaveOneOut, Lime
from xgame_models import _recipes
from xgame_models.training import Recipe


@pytest.mark.parametrize("kind", ["explainers", "laypeople"])
def test_each_built_in_is_exported_by_its_package(kind):
    packages = ("xgame_explainers", "xgame_laypeople", "xgame_models")
    ours = [e for e in registry().entries(kind) if str(e.entry.target).startswith(packages)]
    assert ours
    for each in ours:
        package = import_module(each.entry.target.partition(".")[0])
        assert getattr(package, each.load().__name__) is each.load()


def scores(explainer):
    return [w["score"] for w in xgame.explain(Keywords(), "a good film", explainer)[0].words]


def test_a_subclass_of_an_explainer_runs():
    class Doubled(LeaveOneOut):
        def explain(self, batch):
            return [2 * each for each in super().explain(batch)]

    assert any(plain := scores("leave-one-out"))
    assert scores(Doubled()) == pytest.approx([2 * each for each in plain], abs=1e-5)


def test_masks_that_differ_in_the_second_run_are_refused():
    generator = torch.Generator().manual_seed(0)

    class Unseeded(Lime):
        def attribute(self, forward, kept):
            masks = torch.randint(2, (20, kept.shape[1]), generator=generator).float()
            return forward(masks)[None] @ masks

    with pytest.raises(xgame.XgameError, match="drew other masks"):
        scores(Unseeded())


@dataclass
class Echo(Recipe):
    def train(self, job):
        return {"out": str(job.folder), "epochs": self.epochs, "seed": job.seed}


@xgame.hookimpl(optionalhook=True)
def xgame_recipes():
    return [xgame.Entry("echo", Echo)]


def test_a_plugin_adds_a_model_to_train(monkeypatch):
    added = [EntryPoint("broken", "no_such_module", "xgame"), EntryPoint("echo", __name__, "xgame")]
    monkeypatch.setattr(
        _recipes, "entry_points", lambda group: [*added, *entry_points(group=group)]
    )
    found = xgame_models.train("echo:epochs=3", [], "m", seed=2)
    assert found == {"out": "m", "epochs": 3, "seed": 2}
    with pytest.raises(xgame.UsageError, match="translator"):
        xgame_models.train("translater", [], "m")
