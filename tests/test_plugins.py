import json
import subprocess
import sys

import click
import pytest

import xgame
from toys import Keywords, by_name, play, reversed_oracle, reviews
from xgame import Entry, XgameError, hookimpl
from xgame._plugins.registry import using_plugins


class Backwards:
    shards = 0

    def map(self, work, shards):
        results = [work(shard) for shard in list(shards)[::-1]]
        Backwards.shards += len(results)
        return results[::-1]


class Stubborn:
    def __init__(self, answer="negative"):
        self.answer = answer

    def fit(self, messages, predictions):
        return self

    def predict(self, messages):
        return [self.answer] * len(messages)


class Everything:
    """A plugin that uses every hook."""

    @hookimpl
    def xgame_classifiers(self):
        return [Entry("keywords", "toys:Keywords", dataset=reviews(60))]

    @hookimpl
    def xgame_explainers(self):
        return [Entry("oracle", "toys:oracle", "Knows."), Entry("reversed", reversed_oracle)]

    @hookimpl
    def xgame_laypeople(self):
        return [Entry("stubborn", Stubborn)]

    @hookimpl
    def xgame_checks(self):
        return [Entry("honest", lambda trial: trial.name != "cheat")]

    @hookimpl
    def xgame_measures(self):
        return [Entry("size", lambda trial: {"documents": len(trial.documents)})]

    @hookimpl
    def xgame_writers(self):
        def write(run, folder):
            (folder / "best.txt").write_text(str(run.conclusion["best"]))

        return [Entry("best", write)]

    @hookimpl
    def xgame_executors(self):
        return [Entry("backwards", Backwards)]

    @hookimpl
    def xgame_commands(self):
        return [Entry("hello", click.Command("hello", callback=lambda: print("hi")), "Greets.")]


def test_every_hook(cli, tmp_path):
    with using_plugins(Everything()):
        names = {"cheat": "leave-one-out", "oracle": "oracle", "fair": "leave-one-out"}
        run = xgame.evaluate(
            "keywords",
            None,
            names,
            k=1,
            layperson="bow",
            executor="backwards",
            audit=True,
            out="run",
        )
        assert run.to_dict()["data"]["documents"] == 60
        assert Backwards.shards == 2  # The explainers, then the copies of fidelity.
        assert by_name(run)["cheat"]["checks"]["honest"] == "failed"
        assert (tmp_path / "run" / "best.txt").read_text() == "['fair']"
        assert by_name(run)["oracle"]["audit"]["size"] == {"documents": 60}
        guesses = play(layperson="stubborn:answer=positive").documents()
        assert {e["guess"] for each in guesses for e in each["explanations"]} == {"positive"}
        assert cli("hello").stdout == "hi\n"
        assert "Greets." in cli("--help").stdout
        listed = json.loads(cli("plugins", "list", "--json").stdout)
        assert listed == xgame.list_plugins()
        assert {"name": "oracle", "package": "Everything", "help": "Knows."} in listed["explainers"]


def test_a_misspelt_hook_is_reported(caplog):
    class Typo:
        @hookimpl
        def xgame_explainer(self):
            return []

    with using_plugins(Typo()):
        assert xgame.explain(Keywords(), "good", "random")[0].message == ["good"]
    assert "Skipped the plugin Typo" in caplog.text
    assert "xgame_explainer" in caplog.text


def test_a_layperson_that_invents_labels_is_refused():
    with pytest.raises(XgameError, match="one of the classifier's labels"):
        play(layperson=Stubborn("maybe"))


@pytest.mark.parametrize("arguments", [["--help"], ["evaluate", "--help"], ["plugins", "list"]])
def test_help_and_listing_import_nothing_heavy(arguments):
    code = (
        "import sys; from xgame.cli import main\n"
        f"main({arguments}, standalone_mode=False)\n"
        "assert not {'torch', 'transformers', 'captum', 'sklearn', 'numpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
