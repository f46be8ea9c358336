"""Matches the data's gold labels to the classifier's, or declines to guess."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from xgame._base.documents import Document
from xgame._base.errors import UsageError, excerpt, unknown
from xgame._base.feedback import notice
from xgame._data.dataset import Dataset

_OPPOSITES = [("negative", "positive"), ("neg", "pos"), ("no", "yes"), ("false", "true")]
_WHOLE = re.compile(r"[-+]?\d{1,15}([.,]0{1,2}|(\.0*)?([eE][-+]?0+)?)")


def plain_label(label: str) -> str:
    """The label as written, less stray spaces and the ".0" that a spreadsheet adds."""
    label = " ".join(unicodedata.normalize("NFKC", label).split())
    whole = not label.isdigit() and _WHOLE.fullmatch(label)
    return str(int(float(label.replace(",", ".")))) if whole else label


def clean_labels(
    dataset: Dataset,
    listed: Sequence[str],
    label_map: Mapping[str, str],
    classes: Callable[[], Iterable[str]],
) -> None:
    """Take "-1" and "-" for no label, as GLUE and SNLI do, unless they are shown to be classes:
    by the source's own list, the user, the other labels, or last the classifier's ``classes``.

    Labels that differ only in letter case or a final full stop get their commonest form.
    """
    counts = dataset._labels
    marks = (counts.keys() & {"-", "-1"}) - {*map(plain_label, label_map), *listed}
    if not listed:
        if counts.keys() - {"-"} == {"-1", "1"} or "-2" in counts:
            marks.discard("-1")
        if "+" in counts:
            marks.discard("-")
        marks -= set(map(plain_label, classes() if marks else ()))
        dataset.notes.extend(
            f"Took the label {mark} for no label, though it is common. If it is a class, name it "
            f"with --label-map={mark}=LABEL."
            for mark in sorted(marks)
            if any(0.05 < s.labels[mark] / max(1, s.total) < 1 for s in dataset.splits.values())
        )
    usual: dict[str, str] = {}
    names: dict[str, str | None] = dict.fromkeys(marks)
    for label in sorted(counts.keys() - marks, key=lambda label: (-counts[label], label)):
        if (best := usual.setdefault(label.casefold().rstrip("."), label)) != label:
            names[label] = best
    dataset._rename(names)


def match_labels(
    dataset: Dataset, labels: Sequence[str], label_map: Mapping[str, str]
) -> Mapping[str, str | None]:
    """The classifier's name for each of the data's labels. Empty if any cannot be matched.

    This is for scoring a classifier, which is done on its own predictions: targets are refused.
    """
    if any(d.target is not None for split in dataset.splits.values() for d in split.documents):
        raise UsageError(
            f"The documents of {dataset.name} have targets, but a classifier is evaluated on its "
            "own predictions. Drop --target-column or the documents' targets, or use explain."
        )
    found = sorted(dataset._labels)
    mapping = _given(label_map, found, labels)
    mapping = _by_name([each for each in found if each not in mapping], labels) | mapping
    if not label_map and len(mapping) < len(found):
        mapping = _by_number(found, labels) or mapping
    if unmatched := [each for each in found if each not in mapping]:
        if all(map(str.isdecimal, found)):  # If one number is out of range, all may be shifted.
            unmatched = found
        example = ",".join(f"{excerpt(each, 20)}=LABEL" for each in unmatched[:5])
        notice(
            f"Going on without accuracy: the data's labels {_some(unmatched)} cannot be matched "
            f"reliably to the classifier's {_some(labels)}. Match them with --label-map "
            f"{example}; an empty LABEL means unlabelled."
        )
        return {}
    if any(_folded(given) != _folded(label or "") for given, label in mapping.items()):
        pairs = (f"{each} = {mapping[each] or 'unlabelled'}" for each in found)
        notice(f"Matched the data's labels to the classifier's: {', '.join(pairs)}.")
    return mapping


def rename_labels(dataset: Dataset, label_map: Mapping[str, str]) -> None:
    """Give the labels their mapped names, where there is no classifier to match them to."""
    names = {_folded(given): name or None for given, name in label_map.items()}
    found = sorted(dataset._labels)
    spellings = {each: names[_folded(each)] for each in found if _folded(each) in names}
    if not spellings:
        raise UsageError(f"--label-map names none of the data's labels, which are {_some(found)}.")
    dataset._rename(spellings)


def rename_targets(dataset: Dataset, label_map: Mapping[str, str]) -> None:
    """A target that is one of the data's labels gets its mapped name; an empty one is no target."""
    names = {_folded(given): name or None for given, name in label_map.items()}

    def renamed(each: Document) -> Document:
        if each.target is None:
            return each
        return replace(each, target=names.get(_folded(each.target), each.target))

    for split in dataset.splits.values() if names else ():
        split.documents = [renamed(each) for each in split.documents]
        split.first = split.first and renamed(split.first)


def _some(labels: Sequence[str]) -> str:
    more = f" and {len(labels) - 8:,} more" if len(labels) > 8 else ""
    return f"({', '.join(excerpt(label, 30) for label in labels[:8])}{more})"


@lru_cache(maxsize=2**14)
def _folded(label: str) -> str:
    return re.sub(r"[\s_]+", " ", plain_label(label).casefold()).strip()


def _named(name: str, labels: Collection[str]) -> str | None:
    """The one label with this name, letter case aside."""
    matches = [label for label in labels if _folded(label) == _folded(name)]
    return name if name in labels else matches[0] if len(matches) == 1 else None


def _by_name(found: Sequence[str], labels: Sequence[str]) -> dict[str, str | None]:
    return {each: label for each in found[:10_000] if (label := _named(each, labels)) is not None}


def _given(
    label_map: Mapping[str, str], found: Sequence[str], labels: Sequence[str]
) -> dict[str, str | None]:
    mapping: dict[str, str | None] = {}
    for given, name in label_map.items():
        label = _named(name, labels)
        if name and label is None:
            raise unknown("classifier's label in --label-map:", name, labels)
        mapping |= {each: label for each in found if _folded(each) == _folded(given)}
    return mapping


def _by_number(found: Sequence[str], labels: Sequence[str]) -> dict[str, str | None] | None:
    """A mapping for numbered classes, where only one reading is plausible.

    A class's position is no such reading: models and datasets order their classes differently.
    """
    denial = _no_and_yes(labels)
    signs = [dict(zip(pair, denial.values(), strict=False)) for pair in (("-1", "1"), ("-", "+"))]
    both_signs = [mapping for mapping in signs if mapping.keys() == set(found)]
    for mapping in (*both_signs, denial, _numbers_in_names(labels)):
        # 1 and 2 may be two of LABEL_0 to LABEL_2, or the first two counted from 1.
        shifted = "0" in mapping and "0" not in found
        if set(found) <= mapping.keys() and not shifted:
            return {each: mapping[each] for each in found}
    return None


def _no_and_yes(labels: Sequence[str]) -> dict[str, str]:
    """0 and 1, for two labels of which one denies the other."""
    if len(labels) == 2:
        for no, yes in (labels, labels[::-1]):
            denials = {f"{word}{_folded(yes)}" for word in ("not ", "non ", "non-", "not-", "no ")}
            if (_folded(no), _folded(yes)) in _OPPOSITES or _folded(no) in denials:
                return {"0": no, "1": yes}
    return {}


def _numbers_in_names(labels: Sequence[str]) -> dict[str, str]:
    """3 for "LABEL_3" or "3 stars", if each label holds one number of its own."""
    numbers = [re.findall(r"(?:(?<![^\W_])-)?\d+", label) for label in labels]
    mapping = {n[0]: label for n, label in zip(numbers, labels, strict=True) if len(n) == 1}
    return mapping if len(mapping) == len(labels) else {}
