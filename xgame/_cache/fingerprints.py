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

_IMPORT = re.compile(rb"^[ \t]*(?:from ([\w.]+) import |import ([\w., ]+))", re.MULTILINE)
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
    found: dict[str, Any] = {}
    origin = getattr(sys.modules.get(name), "__file__", None)
    waiting = [(name, Path(origin))] if origin else []
    while waiting:
        each, path = waiting.pop()
        with suppress(OSError):
            own = each.startswith("xgame") or (each == name and name not in _LARGE)
            if not own and _installed(path):
                found[each] = _stamp(path)
                continue
            files = sorted(path.parent.rglob("*.py")) if path.stem == "__init__" else [path]
            source = b"\0".join(file.read_bytes() for file in files)
            found[each] = hashlib.sha256(source).hexdigest()
            for other in sorted(_imported(source) - found.keys()):
                if other not in sys.stdlib_module_names and (place := _origin(other, path.parent)):
                    found[other] = None
                    waiting.append((other, place))
    return digest(found)


def _installed(path: Path) -> bool:
    """Whether a top-level module is a library: of this environment, another, or a ``--target``."""
    if any(part in _SITES for part in path.parts):
        return True
    folder = path.parent.parent if path.stem == "__init__" else path.parent
    return path.relative_to(folder).as_posix() in _recorded(folder)


@cache
def _recorded(folder: Path) -> frozenset[str]:
    """The files that an installer says it put in a folder."""
    records = (each.read_text("utf-8", "replace") for each in folder.glob("*.dist-info/RECORD"))
    return frozenset(line.partition(",")[0] for each in records for line in each.splitlines())


def _imported(source: bytes) -> set[str]:
    """The top-level names in the import statements."""
    names = (name for pair in _IMPORT.findall(source) for name in b"".join(pair).split(b","))
    return {name.split()[0].partition(b".")[0].decode() for name in names if name.strip()} - {""}


def _origin(name: str, beside: Path) -> Path | None:
    with suppress(ImportError, ValueError):
        spec = find_spec(name) or PathFinder.find_spec(name, [str(beside)])
        return Path(spec.origin) if spec and spec.has_location and spec.origin else None
    return None
