"""Which runs of an unfinished benchmark can be skipped on resuming."""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import xgame
from xgame import Run, XgameError
from xgame.toolkit import digest, write_file

_NAME = ".finished.json"


class Progress:
    """A run is skipped only if its arguments, their files and xgame's code are unchanged.

    Once the benchmark is complete this is forgotten, and a repeat evaluates everything again.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self._done = folder, dict[str, Any]()
        with suppress(OSError, ValueError, TypeError):
            self._done = dict(json.loads((folder / _NAME).read_bytes()))
        packages = {"xgame", *(each.module.split(".")[0] for each in entry_points(group="xgame"))}
        files = (getattr(sys.modules.get(name), "__file__", None) for name in sorted(packages))
        self._code = [_stamps(_package(Path(file)), "*.py") for file in files if file]

    def key(self, model: Any, data: Any, options: Any) -> int | None:
        """A hash of a run's inputs, or None if a change in them could not be detected.

        That is so for a Python object, and for a data folder that contains the benchmark's own.
        """
        try:
            plain = json.loads(json.dumps([model, data, options], default=os.fspath))
        except (TypeError, ValueError):
            return None
        if any(map(self._is_inside, _named_paths(plain[1]))):
            return None
        files = [_stamps(path) for path in _named_paths(plain) if not self._is_inside(path)]
        return digest(plain, files, self._code)

    def _is_inside(self, path: Path) -> bool:
        """Whether the benchmark's folder is inside this path, which then changes with every run."""
        return self.folder.resolve().is_relative_to(path.resolve())

    def finished(self, place: str, key: int | None) -> Run | None:
        with suppress(XgameError):
            if key is not None and (stored := self._done.get(place)):
                run = xgame.load(self.folder / place)
                return run if stored == [key, run.to_dict().get("checksum")] else None
        return None

    def add(self, place: str, key: int | None, run: Run) -> None:
        self._done[place] = [key, run.to_dict()["checksum"]]
        write_file(self.folder / _NAME, json.dumps(self._done))

    def clear(self) -> None:
        (self.folder / _NAME).unlink(missing_ok=True)


def _package(file: Path) -> Path:
    return file.parent if file.stem == "__init__" else file


def _named_paths(value: Any) -> list[Path]:
    return sorted({path for text in _texts(value) for path in _paths(text)})


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)


def _paths(text: str) -> Iterator[Path]:
    """The files and folders that an argument may name: whole, in an option, or as a module."""
    for part in {text, *re.split("[,:=]", text)} - {""}:
        for name in (part, part.replace(".", "/") + ".py"):
            if os.path.exists(path := os.path.expanduser(name)):
                yield Path(path)


def _stamps(path: Path, pattern: str = "*") -> list[Any]:
    files = sorted(path.rglob(pattern)) if path.is_dir() else [path]
    return [(str(f), f.stat().st_size, f.stat().st_mtime_ns) for f in files if f.is_file()]
