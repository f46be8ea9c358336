"""JSON Lines, a record at a time; and JSON arrays and objects, whole.

ijson could stream an array, but it refuses the NaN that Python writes for a missing value, as
``python benchmarks/reading.py libraries`` shows.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from xgame import XgameError
from xgame_readers import _limits as limits
from xgame_readers._files import TextFile
from xgame_readers._tables import Row, Table, flattened

# Lenient about raw line breaks and tabs inside strings, which mean just what they show.
_DECODER = json.JSONDecoder(strict=False)
_TRAILING_COMMA = re.compile(r"(?<=[}\]\"]),(?=\s*\]\s*(```\s*)?\Z)")
_PREAMBLE = re.compile(r"(?:\s+|```\w*|//[^\r\n]*)*+")


def json_kind(file: TextFile, suffix: str) -> str | None:
    """Whether the file holds JSON "lines", an "array" or an "object"; None if not JSON."""
    head = file.head()
    start = head[_skipped(head, 0) :]
    named = suffix in (".json", ".jsonl", ".ndjson")
    if not start or start[0] not in ('[{"' if named else "[{"):
        return "lines" if named and start else None
    first, *rest = re.split(r"[\r\n]+", start, maxsplit=1)
    more = bool(rest) and _skipped(rest[0], 0) < len(rest[0])
    try:
        _parse(first.rstrip(" ,"), f"{file.path}, line 1")
    except ValueError:
        if not (named or re.match(r'\[\s*[{\["]|\{\s*"', start)):
            return None
        if start[0] == "{" and suffix != ".json" and named:
            return "lines"
    else:
        if more and (named or re.match(r"\s*[\[{]", rest[0])):
            return "lines"
        if more:
            return None
    return {"[": "array", "{": "object"}.get(start[0], "lines")


def _skipped(text: str, position: int) -> int:
    """The position after any white space, code fence and comment lines."""
    found = _PREAMBLE.match(text, position)
    return found.end() if found else position


def _too_deep(place: str) -> XgameError:
    return XgameError(f"{place}: the JSON is nested too deeply. Save flat records.")


def _parse(text: str, place: str) -> Any:
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise _too_deep(place) from None


def _invalid(place: str, error: ValueError) -> XgameError:
    reason = getattr(error, "msg", "a number is too long").removesuffix(" at")
    return XgameError(f"{place}: this is not valid JSON ({reason}). Fix it, or export it again.")


def read_json_lines(file: TextFile) -> Table:
    def rows() -> Iterator[tuple[int, Row]]:
        for number, line in enumerate(file.lines(), 1):
            text = line.strip().removesuffix(",")
            if text and not text.startswith("//"):
                place = f"{file.path}, line {number}"
                try:
                    yield number, flattened(_parse(text, place))
                except ValueError as error:
                    raise _invalid(place, error) from error

    return Table(str(file.path), f"JSON Lines ({file.shown})", rows, notes=file.notes)


def read_json(file: TextFile) -> Any:
    """The file's one value, or a list of its objects."""
    text = file.head(limits.JSON + 1)
    if len(text) > limits.JSON:
        raise limits.too_long(str(file.path), "JSON that is not JSON Lines", limits.JSON)
    text = _TRAILING_COMMA.sub("", text)
    values: list[Any] = []
    position = _skipped(text, 0)
    try:
        while position < len(text):
            value, end = _DECODER.raw_decode(text, position)
            if values and isinstance(values[0], list):
                raise XgameError(
                    f"{file.path} goes on after the end of its JSON array. Keep one array to a "
                    "file, or save it as JSON Lines."
                )
            values.append(value)
            position = _skipped(text, end)
    except RecursionError:
        raise _too_deep(str(file.path)) from None
    except ValueError as error:
        raise _invalid(f"{file.path}, line {getattr(error, 'lineno', 1)}", error) from error
    return values[0] if len(values) == 1 else values
