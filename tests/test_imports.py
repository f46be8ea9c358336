"""Who may import whom. docs/architecture.md states these rules.

Every import counts: those inside functions and under ``TYPE_CHECKING`` too.
"""

import ast
import re
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

from conftest import ROOT

LAYERS = [
    *("_base", "_plugins", "_data", "_model", "_cache"),
    *("_results", "_explain", "_engine", "_run"),
]
PLUGINS = sorted(path.parent for path in ROOT.glob("plugins/*/__init__.py"))
USERS = [*PLUGINS, ROOT / "examples"]
TARGET = re.compile(r"(xgame\w*(?:\.\w+)*):(\w+)")


@cache
def nodes_of(source):
    return list(ast.walk(ast.parse(source)))


def imported(folder, targets=True):
    """Each file with the dotted names that it imports, reaches through an imported package of
    ours or, with ``targets``, gives as ``"module:name"``."""
    for path in folder.rglob("*.py"):
        nodes, packages = nodes_of(path.read_text()), {}
        for node in nodes:
            if isinstance(node, ast.Import):
                yield from ((path, alias.name) for alias in node.names)
                packages |= {a.asname or a.name: a.name for a in node.names if "xgame" in a.name}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import."
                yield from ((path, f"{node.module}.{alias.name}") for alias in node.names)
            elif targets and (found := TARGET.fullmatch(str(getattr(node, "value", "")))):
                yield path, ".".join(found.groups())
        for node in nodes:
            if isinstance(node, ast.Attribute) and ast.unparse(node.value) in packages:
                yield path, f"{packages[ast.unparse(node.value)]}.{node.attr}"


def module_of(path, folder):
    return ".".join(path.relative_to(folder.parent).with_suffix("").parts).removesuffix(".__init__")


def import_graph(folders):
    """The modules that each module imports. A lazy export counts as the module that defines it."""
    homes = {
        module_of(p, folder): module_of(p, folder)
        for folder in folders
        for p in folder.rglob("*.py")
    }
    for folder in folders:
        for stub in folder.rglob("__init__.pyi"):
            package = module_of(stub, folder)
            for node in ast.parse(stub.read_text()).body:
                for alias in node.names if isinstance(node, ast.ImportFrom) else ():
                    homes[f"{package}.{alias.asname or alias.name}"] = f"{package}.{node.module}"
    graph = {}
    for folder in folders:
        for path, name in imported(folder, targets=False):
            if home := homes.get(name) or homes.get(name.rpartition(".")[0]):
                graph.setdefault(module_of(path, folder), set()).add(home)
    return graph


def cycle_in(graph):
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1]
    return None


def private_imports(folder):
    """Those of a private module or name of the core, or of a plugin other than this one."""
    return [
        (path.name, name)
        for path, name in imported(folder)
        if re.match(r"xgame\w*(\.\w+)*\.(_(?!_)|plugin\b)", name)
        and name.partition(".")[0] != folder.name
    ]


def plugins_used(folder):
    names = {name.partition(".")[0] for _, name in imported(folder)}
    return {name for name in names if name.startswith("xgame_")} - {folder.name}


def test_the_core_imports_no_plugin_torch_transformers_or_captum():
    names = {(path.name, name) for path, name in imported(ROOT / "xgame")}
    assert ("registry.py", "pluggy") in names
    banned = ("xgame_", "torch", "transformers", "captum")
    annotation = ("protocols.py", "torch.Tensor")  # Under TYPE_CHECKING.
    assert {pair for pair in names if pair[1].startswith(banned)} <= {annotation}


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_of_the_core_imports_only_those_below_it(layer):
    assert (ROOT / "xgame" / layer).is_dir()
    below = LAYERS[: LAYERS.index(layer) + 1]
    assert not [
        (path.name, name)
        for path, name in imported(ROOT / "xgame" / layer, targets=False)
        if name.startswith("xgame.") and name.split(".")[1] not in below
    ]


def test_no_module_is_in_an_import_cycle():
    graph = import_graph([ROOT / "xgame", *PLUGINS])
    assert "xgame_torch._rows" in graph["xgame_hf._sequence"]
    assert cycle_in(graph) is None


def test_no_plugin_is_in_an_import_cycle():
    assert cycle_in({folder.name: plugins_used(folder) for folder in PLUGINS}) is None


@pytest.mark.parametrize("folder", USERS, ids=lambda folder: folder.name)
def test_only_public_names_of_other_packages_are_used(folder):
    assert not private_imports(folder)


@pytest.mark.parametrize("folder", PLUGINS, ids=lambda folder: folder.name)
def test_a_plugin_imports_just_the_plugins_that_it_declares(folder):
    about = ast.get_docstring(ast.parse((folder / "__init__.py").read_text()))
    assert plugins_used(folder) == set(re.findall(r"xgame_\w+", about.partition("Builds on")[2]))


def package_with(**sources):
    folder = Path("xgame_mine")
    folder.mkdir()
    (folder / "__init__.py").touch()
    (folder / "__init__.pyi").write_text("from ._a import A as A")
    for name, source in sources.items():
        (folder / f"{name}.py").write_text(source)
    return folder


@pytest.mark.parametrize(
    "back",
    [
        "def late():\n    from xgame_mine._a import A",
        "if TYPE_CHECKING:\n    from xgame_mine import _a",
        "from xgame_mine import A",
        "import xgame_mine as mine\nmine.A",
    ],
)
def test_a_cycle_is_found_however_it_is_written(back):
    folder = package_with(_a="import xgame_mine._b", _b=back)
    assert set(cycle_in(import_graph([folder]))) == {"xgame_mine._a", "xgame_mine._b"}


@pytest.mark.parametrize(
    "source",
    [
        "from xgame_torch._rows import Rows",
        "from xgame_torch import _rows",
        "from xgame_models.plugin import CARD",
        "import xgame_torch\nxgame_torch._rows",
        "Entry('name', 'xgame_torch._rows:Rows')",
    ],
)
def test_a_private_import_is_found_however_it_is_written(source):
    assert private_imports(package_with(_a=source))
