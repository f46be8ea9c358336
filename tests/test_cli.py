import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import xgame
from toys import Keywords, oracle, play, reviews
from xgame import XgameError
from xgame.cli import main

TOYS = ["--classifier", "toys:Keywords", "--explainer", "toys:oracle"]
GAME = ["evaluate", *TOYS, "--layperson", "toys:Votes", "--data", "data.jsonl"]


def write(name, texts):
    rows = [{"text": text, "label": Keywords.labels[i % 2]} for i, text in enumerate(texts)]
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.fixture(autouse=True)
def data(in_empty_folder):
    write("data.jsonl", reviews(60))


def test_json_has_the_documented_keys_and_equals_the_stored_run(cli):
    summary = json.loads(cli(*GAME, "--json").stdout)
    assert summary["format"] == 1
    assert summary["classifier"] == {
        "name": "toys:Keywords",
        "labels": ["negative", "positive"],
        "accuracy": 1,
    }
    wanted = {"documents": 60, "protocol": "cross-fit", "truncated": 0, "skipped": 0}
    assert wanted.items() <= summary["data"].items()
    keys = "explainer baseline k layperson documents csr csr_interval layperson_accuracy"
    keys += " mean_words beats_random neutral_csr checks seconds"
    assert all(set(keys.split()) <= row.keys() for row in summary["results"])
    assert [row["baseline"] for row in summary["results"]] == [False, True, True, True, True]
    assert list(summary["comparisons"][0]) == [
        *("a", "b", "k", "difference", "interval", "p", "p_adjusted")
    ]
    assert xgame.load(summary["run"]).to_dict() == summary


def test_table(cli):
    output = cli(*GAME, "-k", "1").stdout
    fidelity, csr = (
        line.split() for line in output.splitlines() if line.startswith("toys:oracle  ")
    )
    assert fidelity[1:5] == ["1", "100.0", "100.0\u2013100.0", "yes"]
    assert csr[1:7] == ["1", "100.0", "91.2\u2013100.0", "100.0", "1.0", "yes"]
    assert all(name in output for name in ("no-words", "random", "all-words", "ACC_L"))
    assert "toys:oracle fails ignores-model" in output
    honest = cli(*GAME, "-k", "1", "--explainer", "leave-one-out").stdout
    assert "With 1 word per document, leave-one-out conveys" in " ".join(honest.split())


def test_no_accuracy_without_labels():
    run = play()
    assert "ACC_L" not in repr(run)
    assert run.results[0]["layperson_accuracy"] is None


def test_the_sample_is_the_default_and_says_what_it_is(cli):
    result = cli("evaluate", *TOYS, "--layperson", "toys:Votes", "--json")
    assert json.loads(result.stdout)["data"]["documents"] == 500
    assert "model-written" in " ".join(json.loads(result.stdout)["notices"])


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--explainer", "topk-gard"], 2, "Did you mean 'topk-grad'?"),
        (["--explainer", "random:rank=best"], 2, "magnitude, signed"),
        (["--explainer", "random:steps=3"], 2, "Choose from: draws, hide, rank"),
        (["--explainer", "random:draws"], 2, "has no value"),
        (["--explainer", "topk-attention:layer=top"], 2, "must be a whole number"),
        (["--explainer", "topk-grad"], 2, "These explainers would work: leave-one-out"),
        (["--explainer", "random:hide=mask"], 2, "needs a mask token"),
        (["--explainer", "gone.py:f"], 1, "gone.py does not exist"),
        (["--layperson", "person"], 2, "Unknown layperson 'person'"),
        (["--data", "gone.jsonl"], 1, "gone.jsonl does not exist"),
        (["--classifier", "./gone"], 1, "./gone does not exist"),
        (["--classifier", "."], 1, "holds no model"),
        (["--classifier", "toys:gone"], 2, "'gone'"),
        (["--classifier", "gone:model"], 2, "no Python module 'gone'"),
        (["--classifier", "data.jsonl"], 2, "unpickles nothing"),
        (["-k", "-1"], 2, "0 or more"),
        (["-k", "five"], 2, "whole numbers"),
        (["--limit", "0"], 2, "1 or more"),
        (["--limit", "4"], 1, "Too few documents"),
        (["--out", "data.jsonl"], 1, "Choose another --out"),
    ],
)
def test_bad_input_gets_one_clear_message(cli, arguments, code, message):
    assert message in cli(*GAME, *arguments, code=code).stderr
    assert not Path("xgame-runs").exists()


def test_one_class_for_everything(cli):
    write("data.jsonl", reviews(60)[::2])
    assert "predicts 'negative' for all 30 scored documents" in cli(*GAME, code=1).stderr


def test_a_different_run_is_refused_and_the_same_one_is_not(cli):
    cli(*GAME, "--out", "run")
    Path("run/notes.txt").write_text("mine")
    cli(*GAME, "--out", "run")
    before = {path.name: path.read_bytes() for path in Path("run").iterdir()}
    assert sorted(before) == ["documents.jsonl.gz", "notes.txt", "report.html", "run.json"]
    assert "differs in: k" in cli(*GAME, "--out", "run", "-k", "2", code=1).stderr
    write("data.jsonl", reviews(60, seed=1))
    assert "differs in: data" in cli(*GAME, "--out", "run", code=1).stderr
    assert {path.name: path.read_bytes() for path in Path("run").iterdir()} == before


def test_a_failed_write_leaves_the_old_run(monkeypatch):
    run = play(out="run")
    before = Path("run/run.json").read_bytes()

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(XgameError, match="No space left"):
        run.save("run")
    assert Path("run/run.json").read_bytes() == before
    result = CliRunner().invoke(main, [*GAME, "--json"])
    assert (result.exit_code, json.loads(result.stdout)["run"]) == (1, None)
    assert len(list(xgame.load("run").documents())) == 100


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"format": 2}', "Upgrade xgame"), ("{", "damaged"), ("[]", "damaged")],
)
def test_loading_a_newer_or_damaged_run(content, message):
    Path("run.json").write_text(content)
    with pytest.raises(XgameError, match=message):
        xgame.load(".")


def test_explain_json(cli):
    line = json.loads(cli("explain", *TOYS, "--json", "A Good film").stdout)
    assert (line["prediction"], line["message"]) == ("positive", ["good"])
    assert line["probabilities"]["positive"] == pytest.approx(0.8909, abs=1e-4)
    assert line["words"][1] == {"text": "Good", "start": 2, "end": 6, "score": 2, "picked": True}
    assert len(cli("explain", *TOYS, "--json", "--data", "data.jsonl").stdout.splitlines()) == 60
    cli("explain", *TOYS, code=2)


def test_explain_colours_words_and_leaves_escapes_as_text():
    text = "good \x1b[2J [red]x[/red] <b>"
    colours = {"FORCE_COLOR": "1", "COLORTERM": "truecolor", "TERM": "xterm", "NO_COLOR": None}
    output = CliRunner().invoke(main, ["explain", *TOYS, text], env=colours, color=True).stdout
    assert "48;2;86;180;233mgood" in output
    assert "\x1b[2J" not in output
    assert "\\x1b" in output
    page = xgame.explain(Keywords(), text, oracle)._repr_html_()
    assert "&lt;" in page
    assert "<b>" not in page
    assert "&lt;i&gt;" in play(explainers={"<i>": oracle})._repr_html_()


def test_what_a_plugin_prints_stays_out_of_the_json(cli):
    Path("loud.py").write_text("print('hello')\nfrom toys import oracle")
    assert json.loads(cli(*GAME, "--explainer", "loud.py:oracle", "--json").stdout)["format"] == 1
