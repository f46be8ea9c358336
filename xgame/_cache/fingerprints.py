"""Hashes of code, so that a result is never reused after the code that made it has changed."""

import hashlib
import inspect
import re
import sys
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from xgame._base.documents import digest

_IMPORT = re.compile(rb"(?m)(?:^|[:;])[ \t]*(?:from +(\w+)[\w.]* +import\b|import +([\w., ]+))")
"""It finds imports inside functions too, in a twentieth of the time that `ast` takes."""
_SITES = ("site-packages", "dist-packages")
_MOST_READ = 50_000_000
_LARGE = ("sklearn", "torch", "transformers")


def of_code(thing: Any) -> int:
    """A hash of the packages that define a function, or an object's class and its bases."""
    owners = [thing] if inspect.isroutine(thing) else type(thing).__mro__
    names = {str(getattr(each, "__module__", "")).partition(".")[0] for each in owners}
    return digest([_of_package(name) for name in sorted(names - sys.stdlib_module_names)])


def of_file(name: object) -> str | None:
    """A hash of the file or folder that an option names, if it names one."""
    with suppress(OSError, ValueError, RuntimeError):
        if isinstance(name, str) and name and (path := Path(name).expanduser()).exists():
            if path.is_dir():
                return str([(p.name, _stamp(p)) for p in sorted(path.iterdir())])
            if not path.is_file() or path.stat().st_size > _MOST_READ:
                return str(_stamp(path))
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def _stamp(path: Path) -> tuple[int, int]:
    return path.stat().st_mtime_ns, path.stat().st_size


@cache  # As first seen, which is nearest to the code that this process has imported.
def _of_package(name: str) -> int:
    """Its sources, and those of all that it imports. A library counts by its installation."""
    found: dict[str, list[Any]] = {}

    def visit(each: str, beside: list[str]) -> None:
        if each in found or each in sys.stdlib_module_names:
            return
        found[each] = []
        own = each.startswith("xgame") or (each == name and name not in _LARGE)
        for path in _locations(each, beside):
            with suppress(OSError):
                if not own and _installed(path):
                    found[each].append(_stamp(path))
                    continue
                top = path.parent if path.stem == "__init__" else path
                files = sorted(top.rglob("*.py")) if top.is_dir() else [top]
                source = b"\n\0\n".join(file.read_bytes() for file in files)
                found[each].append(hashlib.sha256(source).hexdigest())
                names = b",".join(b"".join(pair) for pair in _IMPORT.findall(source)).decode()
                for other in sorted(set(re.findall(r"(?:^|,) *(\w+)", names))):
                    visit(other, [str(path.parent)])

    visit(name, [])
    return digest({each: parts for each, parts in found.items() if parts})


def _locations(name: str, beside: list[str]) -> list[Path]:
    """A top-level module's file, or the folders of a package that has no ``__init__.py``."""
    if file := getattr(sys.modules.get(name), "__file__", None):
        return [Path(file)]
    with suppress(ImportError, ValueError):
        if spec := find_spec(name) or PathFinder.find_spec(name, beside):
            places = [str(spec.origin)] if spec.has_location else spec.submodule_search_locations
            return [Path(each) for each in places or ()]
    return []


def _installed(path: Path) -> bool:
    """Whether a top-level module is a library: of this environment, another, or a ``--target``."""
    top = path.parent if path.stem == "__init__" else path
    return any(part in _SITES for part in path.parts) or top.name in _recorded(top.parent)


@cache
def _recorded(folder: Path) -> frozenset[str]:
    """The files and folders that an installer says it put in a folder."""
    records = (each.read_text("utf-8", "replace") for each in folder.glob("*.dist-info/RECORD"))
    return frozenset(name for each in records for name in re.findall(r"(?m)^[^/,\n]+", each))
