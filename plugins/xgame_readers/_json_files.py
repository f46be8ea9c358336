"""JSON Lines and JSON arrays, a record at a time; and JSON objects, whole."""

import json
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from xgame import XgameError
from xgame_readers import _limits as limits
from xgame_readers._files import HEAD, TextFile
from xgame_readers._tables import Row, Table, flattened

# Lenient about raw line breaks and tabs inside strings, which mean just what they show.
_DECODER = json.JSONDecoder(strict=False)
_PREAMBLE = re.compile(r"(?:\s+|```\w*|//[^\r\n]*)*+")
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"', re.DOTALL)


def json_kind(file: TextFile, suffix: str) -> str | None:
    """Whether the file holds JSON "lines", an "array" or an "object"; None if it is not JSON."""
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


def _check_nesting(text: str, place: str) -> None:
    if text.count("[") + text.count("{") > limits.NESTING:
        brackets = re.finditer(r"[\[\]{}]", _STRING.sub("", text))
        depths = accumulate(1 if each.group() in "[{" else -1 for each in brackets)
        if any(depth > limits.NESTING for depth in depths):
            raise _too_deep(place)


def _too_deep(place: str) -> XgameError:
    return XgameError(
        f"{place}: the JSON is nested over {limits.NESTING} levels deep, which is the limit. "
        "Save flat records."
    )


def _parse(text: str, place: str) -> Any:
    _check_nesting(text, place)
    return _DECODER.decode(text)


def _invalid(place: str, error: ValueError) -> XgameError:
    reason = getattr(error, "msg", "a number is too long").removesuffix(" at")
    return XgameError(f"{place}: this is not valid JSON ({reason}). Mend it, or export it again.")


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


def read_json_array(file: TextFile) -> Table:
    def rows() -> Iterator[tuple[int, Row]]:
        return ((number, flattened(item)) for number, item in enumerate(_items(file), 1))

    return Table(str(file.path), f"a JSON array ({file.shown})", rows, "item", notes=file.notes)


def _items(file: TextFile) -> Iterator[Any]:
    """The items of the file's array, holding only a window of the file in memory."""
    with file.open() as stream:
        text = stream.read(HEAD)
        position, number, ended = _skipped(text, 0) + 1, 1, False
        while True:
            place = f"{file.path}, item {number}"
            try:
                start = _skipped(text, position)
                if text.startswith("]", start):
                    break
                item, end = _DECODER.raw_decode(text, start)
                after = _skipped(text, end)
                if not text.startswith((",", "]"), after):
                    raise json.JSONDecodeError("Expecting ',' or ']'", text, after)
            except RecursionError:
                raise _too_deep(place) from None
            except ValueError as error:
                # The item may only be cut off by the end of the window.
                if ended or (getattr(error, "pos", 0) < len(text) - HEAD // 2 and not _open(error)):
                    raise _invalid(place, error) from error
                if len(text) - position > limits.ROW:
                    raise limits.too_long(place, "the item", limits.ROW) from error
                more = stream.read(max(HEAD, len(text) - position))
                text, position, ended = text[position:] + more, 0, not more
                continue
            _check_nesting(text[start:end], place)
            yield item
            position, number = after + text.startswith(",", after), number + 1
        rest = text[start + 1 :] + stream.read(HEAD)
        if _skipped(rest, 0) < len(rest):
            raise XgameError(
                f"{file.path} goes on after the end of its JSON array. Keep one array to a file, "
                "or save it as JSON Lines."
            )


def _open(error: ValueError) -> bool:
    return getattr(error, "msg", "").startswith("Unterminated string")


def read_json_object(file: TextFile) -> Any:
    text = file.head(limits.JSON_OBJECT + 1)
    if len(text) > limits.JSON_OBJECT:
        raise limits.too_long(str(file.path), "the JSON object", limits.JSON_OBJECT)
    _check_nesting(text, str(file.path))
    values, position = [], _skipped(text, 0)
    try:
        while position < len(text):
            value, end = _DECODER.raw_decode(text, position)
            values.append(value)
            position = _skipped(text, end)
    except ValueError as error:
        raise _invalid(f"{file.path}, line {getattr(error, 'lineno', 1)}", error) from error
    return values[0] if len(values) == 1 else values
