"""Real packages, installed with pip into a scratch environment that can see this one."""

import json
import os
import re
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest

from conftest import ROOT


@pytest.fixture
def shell(tmp_path_factory):
    """Runs bash in the current folder, with the scratch ``pip``, ``pytest`` and ``xgame``."""
    home = tmp_path_factory.mktemp("environment")
    venv.create(home, symlinks=True)
    site = next(home.glob("lib/*/site-packages"))
    (site / "outer.pth").write_text(
        f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
    )
    for name in ("pip", "pytest", "xgame"):
        (home / "bin" / name).write_text(f'#!/bin/sh\nexec {home}/bin/python -P -m {name} "$@"\n')
        (home / "bin" / name).chmod(0o755)
    offline = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}  # 0 turns isolation off.
    environment = os.environ | offline | {"PATH": f"{home / 'bin'}:{os.environ['PATH']}"}

    def run(script, code=0):
        done = subprocess.run(
            ["bash", "-ec", script], env=environment, capture_output=True, text=True
        )
        assert done.returncode == code, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


def test_new_plugins_of_each_kind_work_unedited(shell):
    for kind in ("explainer", "classifier", "layperson", "metric"):
        shell(f"xgame plugins new my-{kind} --kind {kind}")
    assert 'dependencies = ["explanation-game"]' in Path("my-explainer/pyproject.toml").read_text()
    shell("pip install -q ./my-explainer ./my-classifier ./my-layperson ./my-metric")
    assert shell("xgame plugins list").stdout.count("[xgame-my-") == 4
    assert "19 passed" in shell("pytest my-explainer my-classifier my-layperson my-metric").stdout
    flags = "--classifier my-classifier --explainer my-explainer --layperson my-layperson"
    flags += " --metric csr,my-metric"
    summary = json.loads(shell(f"xgame evaluate {flags} --json").stdout)
    assert summary["conclusion"]["best"] == ["my-explainer"]


@pytest.mark.parametrize("name", ["9lives", "../up", "random", "hf", "taken"])
def test_names_that_a_new_plugin_cannot_have(cli, name):
    Path("taken").mkdir()
    cli("plugins", "new", name, code=1 if name == "taken" else 2)
    assert [path.name for path in Path().rglob("*")] == ["taken"]


@pytest.mark.download  # The default model and layperson.
def test_the_tutorial_word_for_word(shell):
    page = (ROOT / "docs" / "plugins.md").read_text().partition("## Without a package")[0]
    printed = ""
    for before, language, code in re.findall(r"([^\n]*)\n\n```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            named = re.search(r"Replace `(.+?)`", before)
            target = Path(named[1]) if named else Path("long-words/xgame_long_words/explainer.py")
            assert target.exists()
            target.write_text(code if named else f"{target.read_text()}\n\n{code}")
        else:
            printed += shell(code).stdout
    assert printed.count("passed  long-words") == 5
    assert "5 passed" in printed
    assert "message: " in printed
    assert re.search(r"long-words:shortest=6 +5 ", printed)
    assert "With 5 words per document" in printed


@pytest.mark.download
def test_the_examples(shell):
    examples = ROOT / "examples"
    shell(f"pip install -q {examples}/my_model_plugin {examples}/explainer_plugin")
    table = shell("xgame evaluate --classifier my_model --explainer topk-grad").stdout
    assert "150 documents scored" in table
    assert table.startswith("Use topk-grad")
    assert shell("xgame plugins check xgame-windows").stdout.count("passed") == 5
    assert "leave-one-out" in shell(f"python {examples}/wrap_sklearn.py").stdout


def test_a_broken_plugin_costs_one_warning_and_a_clash_names_both_packages(shell):
    shell("xgame plugins new one; xgame plugins new two; xgame plugins new broken")
    entry = Path("two/xgame_two/__init__.py")
    entry.write_text(entry.read_text().replace('"two"', '"one"'))
    Path("broken/xgame_broken/__init__.py").write_text("import no_such_module")
    shell("pip install -q --no-deps ./one ./broken")
    model = f"--classifier {ROOT}/examples/wrap_sklearn.py:pipeline"
    done = shell(f"xgame explain {model} --explainer one good")
    assert "message: good" in done.stdout
    assert len(done.stderr.splitlines()) == 1
    assert "xgame-broken" in done.stderr
    shell("pip install -q --no-deps ./two")
    for command in (f"explain {model} --explainer one good", "plugins list"):
        assert "by both xgame-one and xgame-two" in shell(f"xgame {command}", code=1).stderr
