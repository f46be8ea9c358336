"""What earlier releases promised still holds, and what they stored still opens."""

import gzip
import json
import shutil
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

import generate
import release
import xgame
import xgame_benchmark
from conftest import ROOT

RELEASES = sorted(release.RELEASES.iterdir())


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def stored(request, in_empty_folder):
    shutil.copytree(request.param, ".", dirs_exist_ok=True)


def having(name):
    """For a format that not every release has."""
    folders = [folder for folder in RELEASES if (folder / name).exists()]
    return pytest.mark.parametrize("stored", folders, indirect=True, ids=lambda each: each.name)


def test_no_public_name_argument_flag_route_or_json_key_has_gone():
    now = release.surface(release.use_everything())
    assert RELEASES
    for folder in RELEASES:
        assert not set((folder / "surface.txt").read_text().splitlines()) - now, folder.name


def test_every_other_module_is_marked_private():
    paths = [
        p.relative_to(base)
        for base in (ROOT, ROOT / "plugins")
        for p in base.glob("xgame*/**/*.py")
    ]
    modules = {".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in paths}
    unmarked = {name for name in modules if "._" not in name and not name.endswith(".plugin")}
    assert unmarked == set(generate.MODULES)


@pytest.mark.parametrize("name", ["run", "translation"])
def test_a_stored_run_opens_whole(stored, name, cli):
    run, written = xgame.load(name), json.loads(Path(name, "run.json").read_text())
    assert written.items() <= run.to_dict().items()
    with gzip.open(f"{name}/documents.jsonl.gz") as file:
        assert list(run.documents()) == [json.loads(line) for line in file]
    assert f"{100 * written['results'][0]['csr']:.1f}" in repr(run)
    cli("report", name)
    assert written["results"][0]["explainer"] in Path(name, "report.html").read_text()


def test_a_stored_model_answers_as_it_did(stored):
    documents = list(xgame.load("run").documents())
    now = xgame.explain("model", [each["text"] for each in documents], "topk-grad")
    for then, explanation in zip(documents, now, strict=True):
        assert explanation.probabilities == pytest.approx(then["probabilities"], abs=1e-5)
        scores = [word["score"] for word in explanation.words]
        assert scores == pytest.approx(then["explanations"][0]["scores"], abs=1e-4)


def test_a_stored_study_keeps_its_answers(stored):
    then = json.loads(next(Path("run").glob("study-*.json")).read_text())
    now = release.call("study", "score", "study")
    assert now["answers"] == then["answers"] == 36
    for old, new in zip(then["results"], now["results"], strict=True):
        for key, value in old.items():
            assert new[key] == pytest.approx(value)


@having("distilled.json")
def test_a_stored_distilled_explainer_scores_as_it_did(stored):
    then = json.loads(Path("distilled-scores.json").read_text())
    assert any(then)
    assert release.distilled_scores() == pytest.approx(then, abs=1e-4)


@having("benchmark")
def test_a_stored_benchmark_opens_whole(stored):
    written = json.loads(Path("benchmark/benchmark.json").read_text())
    found = xgame_benchmark.load("benchmark")
    assert found.to_dict()["table"] == written["table"]
    assert [run.to_dict()["settings"]["seed"] for run in found.runs] == [0, 1]
    assert f"{100 * written['table'][0]['mean']:.1f}" in found.export("again.md").read_text()


def test_a_newer_format_asks_for_an_upgrade(stored, cli, caplog):
    def raise_format(path):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))

    raise_format(next(Path("run").glob("study-*.json")))
    cli("report", "run")
    assert "has a newer format, and is left out" in caplog.text
    raise_format(Path("run/run.json"))
    raise_format(Path("model/xgame-model.json"))
    with closing(sqlite3.connect("study/study.sqlite")) as study:
        study.execute("PRAGMA user_version = 99")
    Path("half").mkdir()
    save_file({"any": np.zeros(1)}, "half/checkpoint.safetensors", {"format": "99"})
    for command in (
        "report run",
        "explain --classifier model good",
        "study score study",
        "train --model bow --data data.jsonl --out half",
    ):
        error = cli(*command.split(), code=1).stderr
        newest = 1 + command.startswith("study")
        assert f"has format 99, and this xgame reads up to {newest}. Upgrade xgame" in error


def test_the_wheel_holds_every_file_of_the_packages(tmp_path):
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert packed == {
        path.relative_to(base).as_posix()
        for base in (ROOT, ROOT / "plugins")
        for path in base.glob("xgame*/**/*")
        if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
    }


@pytest.mark.parametrize(
    ("module", "command"),
    [
        ("datasets", "data hf:some/data"),
        ("peft", "explain --classifier adapter good"),
        ("ray", "evaluate --workers 2"),
        ("spacy", "train --model cnn --data data.jsonl --vectors spacy:any --out cnn"),
    ],
)
def test_a_missing_extra_names_its_package(stored, module, command, cli, monkeypatch):
    Path("adapter").mkdir()
    Path("adapter/adapter_config.json").write_text("{}")
    monkeypatch.setitem(sys.modules, module, None)
    assert f"Run: pip install {module}" in cli(*command.split(), code=1).stderr
