"""Matching the labels of the data, and of a second model, to the classifier's."""

import re
from collections.abc import Mapping, Sequence

from xgame import UsageError, notice
from xgame.readers import plain_label, unknown

_OPPOSITES = [("negative", "positive"), ("neg", "pos"), ("no", "yes"), ("false", "true")]


def _folded(label: str) -> str:
    return re.sub(r"[\s_]+", " ", plain_label(label).casefold()).strip()


def _named(name: str, labels: Sequence[str]) -> int | None:
    same = [i for i, label in enumerate(labels) if _folded(label) == _folded(name)]
    return labels.index(name) if name in labels else same[0] if len(same) == 1 else None


def same_classes(labels: Sequence[str], others: Sequence[str], name: str) -> list[int]:
    """For each of the classifier's labels, its index among the second model's."""
    found = [i for label in labels if (i := _named(label, others)) is not None]
    if not len(set(found)) == len(labels) == len(others):
        raise UsageError(
            f"--against needs a model with the same classes, by name. The classifier has "
            f"{', '.join(labels[:12])}, and {name} has {', '.join(others[:12])}. If these are the "
            "same classes in the same order, name them for both with --labels. Otherwise rename "
            "them in one of the models."
        )
    return found


def gold_classes(
    found: Sequence[str], labels: Sequence[str], label_map: Mapping[str, str]
) -> dict[str, int]:
    """The class of each of the data's labels, or -1 for none. Empty if any cannot be matched."""
    classes = {each: i for each in found if (i := _named(each, labels)) is not None}
    for given, name in label_map.items():
        if (index := _named(name, labels) if name else -1) is None:
            raise unknown("classifier's label in --label-map:", name, labels)
        classes |= {each: index for each in found if _folded(each) == _folded(given)}
    if not label_map and len(classes) < len(found):
        classes = _by_number(found, labels) or classes
    if unmatched := [each for each in found if each not in classes]:
        notice(
            f"Going on without gold labels: the data's ({', '.join(unmatched[:8])}) cannot be "
            f"matched for sure to the classifier's ({', '.join(labels[:8])}). Match them with "
            f"--label-map {','.join(f'{each}=LABEL' for each in unmatched[:5])}."
        )
        return {}
    names = {each: [*labels, "unlabelled"][classes[each]] for each in found}
    if any(_folded(each) != _folded(name) for each, name in names.items()):
        pairs = ", ".join(map(" = ".join, names.items()))
        notice(f"Matched the data's labels to the classifier's: {pairs}.")
    return classes


def _by_number(found: Sequence[str], labels: Sequence[str]) -> dict[str, int]:
    """For a class and its denial, or for labels that each hold a number. Never by position."""
    readings = []
    for no, yes in ((0, 1), (1, 0)) if len(labels) == 2 else ():
        pair = _folded(labels[no]), _folded(labels[yes])
        if pair in _OPPOSITES or re.fullmatch(f"(no[tn][ -]|no ){re.escape(pair[1])}", pair[0]):
            readings += [{a: no, b: yes} for a, b in (("0", "1"), ("-1", "1"), ("-", "+"))]
    numbers = [re.findall(r"(?:(?<![^\W_])-)?\d+", label) for label in labels]
    readings.append({own[0]: i for i, own in enumerate(numbers) if len(own) == 1})
    return next((r for r in readings if len(r) == len(labels) and r.keys() == set(found)), {})
