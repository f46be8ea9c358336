"""Finds gold labels that are joined to the texts, where the model would read them."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from xgame.readers import excerpt

_SIGN = r"""[^\w\s.!?'"\u2019\u201c\u201d\u3002\uff01\uff1f()\[\]-]"""
# A label and what joins it to the text: a word and white space; a few words and a symbol; or a
# label like NUM:count and a symbol.
_PATTERNS = [
    re.compile(rf"(\S*?\w[\])]?|[+-])({_SIGN}*+\s++(?:(?:{_SIGN}|[-=])++\s++)?)(\S)"),
    re.compile(rf"([\[(\"']?[\w +.-]{{1,30}}?[\"']?)(\s*(?:{_SIGN}|[\])])++\s*|\s-+\s|-+|_+)(\S)"),
    re.compile(rf"([\w.-]++:[\w.-]+)(\s*{_SIGN}++\s*)(\S)"),
]
_MIRRORED = str.maketrans("()[]", ")(][")
_USUAL = re.compile(
    r"(?i)pos(itive)?|neg(ative)?|neutral|spam|ham|true|false|entailment|contradiction|[+-]"
)
_MOST_CLASSES = 300


@dataclass(frozen=True)
class JoinedLabel:
    """A few values with which nearly all texts start, or end."""

    at_end: bool
    separator: str
    values: list[str]
    likely: bool
    """Whether they are set apart from the text. Otherwise they may be just its first words."""

    def described(self) -> str:
        shown = ", ".join(repr(excerpt(each, 20)) for each in self.values[:3])
        side, more = "end" if self.at_end else "start", ", ..." * (len(self.values) > 3)
        return f"{side} with one of a few values ({shown}{more})"

    @property
    def flag(self) -> str:
        return f"--separator {'space' if self.separator == ' ' else repr(self.separator)}"


@dataclass
class _Counts:
    """What one pattern finds at one end of the texts."""

    pattern: re.Pattern[str]
    at_end: bool
    values: Counter[str] = field(default_factory=Counter)
    separators: Counter[str] = field(default_factory=Counter)
    apart: int = 0

    def add(self, text: str) -> None:
        edge = text[:-81:-1].translate(_MIRRORED) if self.at_end else text[:80]
        if found := self.pattern.match(edge):
            value, separator, beside = found.groups()
            if self.at_end:
                value, separator = (s[::-1].translate(_MIRRORED) for s in (value, separator))
            self.values[value] += 1
            self.separators[separator] += 1
            word = value.strip(".!?\"'\u3002").replace("'", "").replace("\u2019", "")
            self.apart += bool(
                separator.strip(" ")
                or _USUAL.fullmatch(word)
                or not word.isalpha()
                or (word.isupper() and len(word) > 1)
                or (beside in ".!?\u3002" if self.at_end else word.islower() and beside.isupper())
            )

    def found(self, texts: int) -> JoinedLabel | None:
        total, classes = self.values.total(), len(self.values)
        rare = sum(count == 1 for count in self.values.values())
        if total < max(6, 0.8 * texts) or classes > total / 2.5 or rare > 1 + 0.15 * total:
            return None
        values, likely = [v for v, _ in self.values.most_common()], self.apart >= 0.8 * total
        constant = 2 * rare >= total - self.values[values[0]]  # Such as the name of a newspaper.
        if constant and not _USUAL.fullmatch(values[0]):
            return None
        if not likely and (total < 20 or rare > 1 + total / 50):
            return None
        usual = [each for each, count in self.separators.items() if count > total / 10]
        step = 1 if not self.at_end else -1
        separator = os.path.commonprefix([each[::step] for each in usual])[::step]  # noqa: RUF071
        return JoinedLabel(self.at_end, separator or " ", values, likely)


def find_joined_label(texts: Iterable[str]) -> JoinedLabel | None:
    """Looks at all the texts, since they may be sorted by label; but soon gives up on prose."""
    counts = [_Counts(pattern, at_end) for pattern in _PATTERNS for at_end in (False, True)]
    seen = 0
    for seen, (text, _) in enumerate(groupby(texts), 1):
        for each in counts:
            each.add(text)
        if seen % 1000 == 0:
            counts = [
                each
                for each in counts
                if len(each.values) <= _MOST_CLASSES and each.values.total() > seen / 2
            ]
            if not counts:
                return None
    found = filter(None, (each.found(seen) for each in counts))
    # Of "very good; text", the symbol gives the whole label. Of "NUM:count text", the space does.
    return max(found, key=lambda j: (j.likely, len(j.values[0] + j.separator)), default=None)


def hold_own_label(rows: Sequence[tuple[str, str]]) -> bool:
    """Whether nearly every text starts or ends with its own label, as a word."""
    pairs = [(text, _words(label) or [label]) for text, label in rows if label]
    held = sum(
        label in (_words(text[:80])[: len(label)], _words(text[-80:])[-len(label) :])
        for text, label in pairs
    )
    return held >= max(6, 0.8 * len(pairs))


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())
