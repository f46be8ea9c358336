"""Writes a new plugin package from the templates beside this file."""

import importlib.util
import re
import shutil
from pathlib import Path
from string import Template

from xgame._base.errors import UsageError, XgameError
from xgame._base.protocols import ALL_WORDS, NO_WORDS
from xgame._plugins.registry import registry

HOOKS = {
    "explainer": "explainers",
    "classifier": "classifiers",
    "layperson": "laypeople",
    "metric": "metrics",
}
_RESERVED = ("all", NO_WORDS, ALL_WORDS)


def write(name: str, kind: str) -> Path:
    """Write the package into the folder ``name``. Returns the file to edit."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name):
        raise UsageError(
            f"{name!r} cannot name a plugin. Start with a letter, and use letters, digits, "
            "hyphens and underscores, as in my-explainer."
        )
    folder = Path(name)
    if folder.exists():
        raise XgameError(f"{name} exists already. Choose another name, or another folder to be in.")
    module = "xgame_" + name.lower().replace("-", "_").removeprefix("xgame_")
    if name in (*registry().names(HOOKS[kind]), *_RESERVED) or importlib.util.find_spec(module):
        raise UsageError(f"The name {name!r} is taken by something installed. Choose another.")
    values = {
        "name": name,
        "kind": kind,
        "hook": HOOKS[kind],
        "module": module,
        "package": module.replace("_", "-"),
        "Class": "My" + kind.capitalize(),
    }
    files = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"{module}/__init__.py": "entry.py",
        f"{module}/{kind}.py": f"{kind}.py",
        f"tests/test_{module}.py": "test.py",
    }
    try:
        for target, source in files.items():
            template = Path(__file__).with_name(f"{source}.in").read_text(encoding="utf-8")
            (folder / target).parent.mkdir(parents=True, exist_ok=True)
            (folder / target).write_text(Template(template).substitute(values), encoding="utf-8")
    except OSError as error:
        shutil.rmtree(folder, ignore_errors=True)
        raise XgameError(
            f"Cannot write {name}: {error.strerror}. Try in another folder."
        ) from error
    return folder / module / f"{kind}.py"
