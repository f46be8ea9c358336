"""Joins tagged pieces of a text into entities."""

import re
from collections.abc import Sequence

_LABEL = re.compile(r"(?:([BIESLU])-)?(.*)", re.DOTALL)


def grouped(labels: Sequence[str]) -> list[tuple[str, list[int]]]:
    """Each run of one tag, with the indexes of its labels, as in the transformers pipeline.

    ``B-`` starts a run, and a label without a prefix goes on with one. Unlike the pipeline, this
    also knows the labels that end a run (``E-``, ``L-``) or are one (``S-``, ``U-``).
    """
    runs: list[tuple[str, list[int]]] = []
    ended = True
    for index, label in enumerate(labels):
        found = _LABEL.fullmatch(label)
        assert found is not None
        prefix, tag = found.groups()
        if ended or prefix in ("B", "S", "U") or tag != runs[-1][0]:
            runs.append((tag, []))
        runs[-1][1].append(index)
        ended = prefix in ("E", "L", "S", "U")
    return runs
