"""What a release promises. To record it in tests/releases: PYTHONPATH=docs python tests/release.py

That folder gets a list of the public surface, and a small example of each stored format. Their
texts and answers are made up by this file.
"""

import dataclasses
import inspect
import json
import os
import shutil
import sqlite3
import tempfile
from contextlib import chdir, closing
from pathlib import Path

import click
from click.testing import CliRunner

import generate
import xgame
from test_report_tasks import contexts, tagged
from test_translation import sentences
from toys import VOCABULARY, Keywords, reviews, weight
from xgame._base.options import ClassifierOptions, DataOptions
from xgame._plugins.registry import KINDS, registry
from xgame.cli import main
from xgame.toolkit import digest
from xgame_models._recipes import RECIPES, Shape, recipes
from xgame_study._app import app
from xgame_study._store import Study
from xgame_translation._layperson import Paper
from xgame_translation._recurrent import Seq2Seq

RELEASES = Path(__file__).parent / "releases"
STORED = ("data.jsonl", "vectors.txt", "model", "run", "study", "translation", "attention")
STORED += ("benchmark", "shortcuts", "distilled.json", "distilled-scores.json")
FIDELITY = ("--metric", "fidelity:documents=10:copies=16")
MODEL = "average:attention=entmax:epochs=4:lr=0.01"


def call(*arguments):
    result = CliRunner().invoke(main, [*arguments, "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def use_everything():
    """Run each command in the current folder, and return what each printed or stored."""
    rows = [
        {"text": text, "label": Keywords.labels[n % 2], "highlights": [[0, 3]]}
        for n, text in enumerate(reviews(60, length=5))
    ]
    Path("data.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    lines = (
        f"{word} {weight(word)} {abs(weight(word))} {n / 40}\n" for word, n in VOCABULARY.items()
    )
    Path("vectors.txt").write_text("".join(lines))
    Path("sources.txt").write_text("\n".join(sentences(12)))
    data, model = ("--data", "data.jsonl"), ("--classifier", "model")
    found = {
        "data": call("data", "data.jsonl"),
        "plugins": call("plugins", "list"),
        "train": call(
            "train", "--model", MODEL, *data, "--vectors", "vectors.txt", "--out", "model"
        ),
        "explain": call("explain", *model, "--explainer", "topk-grad", "a good film"),
        "evaluate": call(
            *("evaluate", *model, "--explainer", "topk-grad,topk-attention", "-k", "2", "--audit"),
            *("--layperson", "bow", "--limit", "30", "--out", "run"),
        ),
        "attention": call(
            *("attention", *model, "--limit", "30", "--adversaries", "1", "--run", "run"),
            *("--out", "attention"),
        ),
        "study create": call("study", "create", "run", "--out", "study", "--items", "6"),
        "translation": call(
            *("translation", "--model", "test_translation:WordForWord", "--data", "sources.txt"),
            *("--explainer", "test_translation:Alignment", "--layperson", "test_translation:Spy"),
            *("-k", "1", "--out", "translation"),
        ),
        "distill": call(
            *("distill", *model, "--limit", "30", "--copies", "16", "--explainer", "topk-grad"),
            *("-k", "2", "--out", "distilled.json"),
        ),
        "benchmark": call(
            *("benchmark", *model, *data, "--explainer", "topk-grad", "-k", "2", *FIDELITY),
            *("--seeds", "0,1", "--limit", "12", "--out", "benchmark"),
        ),
        "shortcuts": call(
            *("shortcuts", *model, *data, "--against", "toys:Keywords", "--top", "2"),
            *("--insertions", "20", "--out", "shortcuts"),
        ),
        "cache": call("cache"),
        **_other_tasks(),
    }
    Path("distilled-scores.json").write_text(json.dumps(distilled_scores()))
    study = Study("study")
    places = [(person, at) for person in study.people for at in range(9)]
    study.record((person, at, (person // 3 + at) % 2) for person, at in places)
    found["study score"] = call("study", "score", "study")
    found["study status"] = call("study", "status", "study")
    return found | {
        f"{name} documents": list(xgame.load(name).documents()) for name in ("run", "translation")
    }


def distilled_scores():
    (found,) = xgame.explain(
        "model", "a good film with a dull end", "distilled:file=distilled.json"
    )
    return [word["score"] for word in found.words]


def _other_tasks():
    Path("entities.json").write_text(json.dumps([{"text": text} for text in tagged()[:18]]))
    pairs = (json.dumps({"text": each.text, "query": each.query}) for each in contexts())
    Path("pairs.jsonl").write_text("\n".join(pairs))
    found = {}
    for task, function, data, unit in [
        ("regression", "scorer", "pairs.jsonl", "word"),
        ("tagging", "tagger", "entities.json", "word"),
        ("answering", "answerer", "pairs.jsonl", "word"),
        ("generation", "writer", "pairs.jsonl", "sentence"),
    ]:
        flags = ["--task", task, "--classifier", f"test_report_tasks:{function}", "--unit", unit]
        found[f"evaluate {task}"] = call(
            "evaluate", *flags, "--data", data, "-k", "1", *FIDELITY, "--out", task
        )
        found[f"{task} documents"] = list(xgame.load(task).documents())
    return found


def _keys(value, path):
    """The paths in a JSON value."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            if key not in ("versions", "by_class"):
                yield from _keys(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from _keys(inner, f"{path}[]")


def _signature(name, parameters):
    """A line for each way to call it, so that an added optional argument breaks no line."""
    for place, each in enumerate(parameters or ()):
        where = place if each.kind == each.POSITIONAL_OR_KEYWORD else each.kind.name.lower()
        yield f"argument {name} {each.name} {where}"
        if each.default is not each.empty:
            yield f"default {name} {each.name} {each.default!r}"
    if parameters is not None:
        needed = (p.name for p in parameters if p.default is p.empty and "VAR" not in p.kind.name)
        yield f"requires {name} {' '.join(needed)}".strip()


def _python():
    for module, things in generate.public():
        for name, thing in things.items():
            yield f"name {module}.{name}"
            yield from _signature(f"{module}.{name}", generate.parameters(thing))
            ours = inspect.isclass(thing) and thing.__module__.startswith("xgame")
            for member, value in generate.members(thing).items() if ours else ():
                yield f"name {module}.{name}.{member}"
                yield from _signature(f"{module}.{name}.{member}", generate.parameters(value))
    dataset = xgame.read_data(["a text"])
    for name, each in (("dataset", dataset), ("split", dataset.splits["all"])):
        yield from (f"name {name}.{member}" for member in generate.members(type(each)))
    for kind in (ClassifierOptions, DataOptions):
        yield from (f"option {each.name} {each.default!r}" for each in dataclasses.fields(kind))


def _typed():
    """Commands, flags, and the names that users type, each with its options."""
    for path, command in generate.commands():
        yield f"command {path}"
        for each in command.params:
            names = [*each.opts, *each.secondary_opts] if isinstance(each, click.Option) else []
            yield from (f"flag {path} {name}" for name in names)
    tables = {
        "model": recipes(),
        "translation explainer": {e.entry.name: e.load() for e in registry().entries("explainers")},
        "translation layperson": {"paper": Paper},
    }
    for kind in KINDS:
        yield f"hook xgame_{kind}"
        ours = (each for each in registry().entries(kind) if each.package == "explanation-game")
        tables[KINDS[kind]] = {each.entry.name: each.load() for each in ours}
    for kind, table in tables.items():
        for name, target in table.items():
            yield f"{kind} {name}"
            options = inspect.signature(target).parameters if inspect.isclass(target) else ()
            yield from (f"{kind} {name} :{option}" for option in options)


def _weights():
    """Stored models load only into networks with these weights."""
    networks = {"translator": Seq2Seq(5, 7, "softmax")}
    for name in RECIPES.keys() - networks.keys():
        for pairs in (False, True):
            networks[name + "-pairs" * pairs] = RECIPES[name]().network(Shape(2, 3, 5, pairs))
    for name, network in networks.items():
        shapes = sorted((key, *each.shape) for key, each in network.state_dict().items())
        yield f"weights {name} {digest(shapes):016x}"


def surface(printed):
    """Every promise as a line, given what `use_everything` returned in the current folder."""
    routes = app(Study("study")).routes
    return {
        *_python(),
        *_typed(),
        *_weights(),
        *(f"route {method} {each.path}" for each in routes for method in each.methods),
        *(key for name, value in printed.items() for key in _keys(value, f"json {name} ")),
    }


def record(folder):
    with tempfile.TemporaryDirectory() as place, chdir(place):
        os.environ["XGAME_CACHE"] = place
        printed, here = use_everything(), f"{Path.cwd()}{os.sep}"
        lines = sorted(surface(printed))
        with closing(sqlite3.connect("study/study.sqlite", isolation_level=None)) as study:
            study.execute("UPDATE plan SET json = replace(json, ?, '')", [here])
            study.execute("VACUUM")
        for path in Path().rglob("*.json"):
            path.write_text(path.read_text().replace(here, ""))
        shutil.copytree(".", folder, ignore=_left_out)
    (folder / "surface.txt").write_text("\n".join(lines) + "\n")


def _left_out(folder, names):
    drawn = ("report.html", "figure.pdf")
    return [n for n in names if n in drawn or (folder == "." and n not in STORED)]


if __name__ == "__main__":
    record(RELEASES.resolve() / xgame.__version__)
