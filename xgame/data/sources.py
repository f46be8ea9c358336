"""Finds the tables of a source, by split."""

import gzip
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from xgame.data.tables import Row, Table
from xgame.documents import Document
from xgame.errors import XgameError


def find_tables(source: Any) -> tuple[str, dict[str, list[Table]]]:
    if isinstance(source, Mapping):
        return "the data", {name: [_values(part)] for name, part in source.items()}
    if not isinstance(source, str | os.PathLike):
        return "the data", {"all": [_values(source)]}
    path = Path(source)
    if not path.exists():
        raise XgameError(f"The data {path} does not exist. Check the path.")
    if path.is_file():
        return str(path), {"all": [_json_lines(path)]}
    names = ("train", "validation", "test")
    return str(path), {n: [_json_lines(f)] for n in names for f in path.glob(f"{n}.jsonl*")}


def _json_lines(path: Path) -> Table:
    def rows() -> Iterator[tuple[int, Row]]:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            yield from enumerate(map(json.loads, file), 1)

    return Table(str(path), "JSON Lines", rows)


def _values(items: Any) -> Table:
    rows = [asdict(x) if isinstance(x, Document) else {"text": x} for x in items]
    return Table("the data", "a list", lambda: enumerate(rows), "item")
