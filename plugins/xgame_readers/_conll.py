"""CoNLL's column files: a token and its tags on each line, and an empty line after a sentence."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from statistics import fmean

from xgame import Columns, XgameError
from xgame_readers._files import TextFile
from xgame_readers._tables import SAMPLE_ROWS, Row, Table

SUFFIXES = {".conll", ".conllu", ".iob", ".iob2"}
_START = "-DOCSTART-"
_TAG = re.compile(r"O|[BIESLUM][-_]\S+")
_INDEX = re.compile(r"\d+([-.]\d+)?")
_LONGEST_LINE = 500
"""Lines that are longer on average hold texts, and splitting them all would take much memory."""


@dataclass(frozen=True)
class _Layout:
    tabs: bool
    width: int
    token: int
    tag: int | None
    """A column of tags such as B-PER and O, by which each line is checked."""
    indexed: bool
    """Whether the first column numbers the tokens, as in CoNLL-U."""

    def fits(self, fields: Sequence[str]) -> bool:
        return len(fields) == self.width and (
            self.tag is None or _TAG.fullmatch(fields[self.tag]) is not None
        )


def _lines(file: TextFile) -> Iterator[str]:
    return (line.rstrip(" \t\r\n") for line in file.lines())


def _fields(line: str, tabs: bool) -> list[str]:
    return [each.strip(" ") for each in line.split("\t")] if tabs else re.findall(r"[^ \t]+", line)


def _layout(file: TextFile, named: bool) -> _Layout | None:
    """None unless the file's name, its -DOCSTART- or its tags say that it is CoNLL's."""
    head = list(islice(_lines(file), SAMPLE_ROWS))
    named = named or any(line.split()[:1] == [_START] for line in head[:5])
    lines = [line for line in head if line and not line.startswith(("#", _START))]
    if not lines or (not named and fmean(map(len, lines)) > _LONGEST_LINE):
        return None
    tabs = sum("\t" in line for line in lines) > len(lines) / 2
    rows = [_fields(line, tabs) for line in lines]
    width, count = Counter(map(len, rows)).most_common(1)[0]
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))
    tags = [
        n for n, c in enumerate(columns) if sum(map(bool, map(_TAG.fullmatch, c))) >= 0.8 * count
    ]
    outside = [n for n, column in enumerate(columns) if column.count("O") >= 0.5 * count]
    indexed = width > 2 and all(map(_INDEX.fullmatch, columns[0]))
    token = next((n for n in range(indexed, width) if n not in tags + outside), None)
    if token is None:
        return None
    if not named:
        sentences = sum(filled for filled, _ in groupby(head, bool))
        # Without sentences, words and their tags are a table like any other.
        divided = (sentences > 1 or not tabs) and len(lines) >= 1.5 * sentences
        short = fmean(map(len, columns[token])) < 15
        prefixed = any(set(columns[n]) - {"O"} for n in tags)
        tagged = prefixed or (sentences > 1 and width - 1 in outside)
        if not (tagged and divided and short and count >= 0.8 * len(rows)):
            return None
    return _Layout(tabs, width, token, tags[-1] if tags else None, indexed)


def read_conll(file: TextFile, suffix: str) -> Table | None:
    """A document per sentence, with the number of its article. None for any other format."""
    if (layout := _layout(file, suffix in SUFFIXES)) is None:
        return None

    def rows() -> Iterator[tuple[int, Row]]:
        article = 0
        for filled, lines in groupby(enumerate(_lines(file), 1), lambda pair: bool(pair[1])):
            tokens: list[tuple[int, str]] = []
            for number, line in lines if filled else ():
                fields = _fields(line, layout.tabs)
                if line.startswith(_START):
                    yield from sentence(tokens, article)
                    article, tokens = article + 1, []
                elif layout.fits(fields):
                    # CoNLL-U has lines such as 1-2 for words that it goes on to split.
                    if fields[layout.token] and (not layout.indexed or fields[0].isdecimal()):
                        tokens.append((number, fields[layout.token]))
                elif tokens or not line.startswith("#"):
                    raise XgameError(
                        f"{file.path}, line {number}: this is not a token and its tags, in the "
                        f"{layout.width} columns of the other lines. Correct or remove it; or, if "
                        "the file is not in CoNLL's format, set --separator."
                    )
            yield from sentence(tokens, article)

    def sentence(tokens: Sequence[tuple[int, str]], article: int) -> Iterator[tuple[int, Row]]:
        if tokens:
            text = " ".join(token for _, token in tokens)
            yield tokens[0][0], {"tokens": text, "article": f"{file.path.name}:{article}"}

    described = f"CoNLL ({file.shown}, a sentence per document)"
    return Table(str(file.path), described, rows, "line", Columns(("tokens",)), notes=file.notes)
