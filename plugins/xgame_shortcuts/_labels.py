"""Matching the labels of a second model to the classifier's."""

import re
from collections.abc import Sequence

from xgame import UsageError
from xgame.readers import plain_label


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
