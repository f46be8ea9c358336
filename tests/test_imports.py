"""Who may import whom. docs/architecture.md states these rules."""

import ast
import re

import pytest

from conftest import ROOT

LAYERS = ["_base", "_plugins", "_data", "_model", "_cache", "_results", "_explain", "_game"]
PLUGINS = sorted(path.parent for path in ROOT.glob("plugins/*/__init__.py"))
USERS = [*PLUGINS, ROOT / "examples"]


def imported(folder):
    """Each file with the dotted names that it imports, or reaches through ``xgame.``."""
    for path in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import."
                yield from ((path, f"{node.module}.{alias.name}") for alias in node.names)
            elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "xgame":
                yield path, f"xgame.{node.attr}"


def test_the_core_imports_no_plugin_transformers_or_captum():
    names = [name for _, name in imported(ROOT / "xgame")]
    assert "pluggy" in names
    assert not [name for name in names if name.startswith(("xgame_", "transformers", "captum"))]


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_of_the_core_imports_only_those_below_it(layer):
    below = LAYERS[: LAYERS.index(layer) + 1]
    upward = {
        (path.name, name)
        for path, name in imported(ROOT / "xgame" / layer)
        if name.startswith("xgame.") and name.split(".")[1] not in below
    }
    assert upward <= {("protocols.py", "xgame._model.batch.Batch")}  # For an annotation.


@pytest.mark.parametrize("folder", USERS, ids=lambda folder: folder.name)
def test_only_the_public_api_of_the_core_is_used(folder):
    owner = r"xgame\w*" if folder.name == "examples" else "xgame"
    assert not [pair for pair in imported(folder) if re.match(rf"{owner}(\.\w+)*\._[a-z]", pair[1])]


@pytest.mark.parametrize("folder", PLUGINS, ids=lambda folder: folder.name)
def test_a_plugin_imports_just_the_plugins_that_it_declares(folder):
    about = ast.get_docstring(ast.parse((folder / "__init__.py").read_text()))
    declared = set(re.findall(r"xgame_\w+", about.partition("Builds on")[2]))
    used = {name.partition(".")[0] for _, name in imported(folder) if name.startswith("xgame_")}
    assert used - {folder.name} == declared
