"""The scored documents, packed for the page's browser. assets/browser.js unpacks them."""

import base64
import gzip
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from xgame_report._rows import FIDELITY, Record

_CHUNK = 250
_SHADES = 4


class Packer:
    """Documents go into gzipped chunks, which the page opens only as it needs them."""

    def __init__(self, labels: Sequence[str], rows: Sequence[Record]) -> None:
        self._labels = {label: number for number, label in enumerate(labels)}
        self._rows = rows
        self._waiting: list[Any] = []
        self._chunks: list[str] = []

    def add(self, document: Record) -> None:
        given = {(each["explainer"], each["k"]): each for each in document["explanations"]}
        heats: dict[str, int] = {}
        views: list[Any] = []
        for row in self._rows:
            found = given.get((row["explainer"], row["k"]))
            if found is None or (found["guess"] is None and row["csr"] is not None):
                views.append(None)
                continue
            heat = heats.setdefault("" if row["baseline"] else _heat(found["scores"]), len(heats))
            fidelity = found.get("metrics", {}).get(FIDELITY)
            shown = None if fidelity is None else round(100 * fidelity)
            views.append([self._labels.get(found["guess"]), found["picks"], heat, shown])
        self._waiting.append(
            {
                "text": document["text"],
                "query": document["query"],
                "gold": self._labels.get(document["label"]),
                "prediction": self._labels[document["prediction"]],
                "sureness": round(document["probabilities"][document["prediction"]], 3),
                "truncated": document["truncated"],
                "steps": np.diff(np.ravel(document["words"]).astype(int), prepend=0).tolist(),
                "heats": list(heats),
                "views": views,
            }
        )
        if len(self._waiting) == _CHUNK:
            self._close()

    def chunks(self) -> list[str]:
        self._close()
        return self._chunks

    def _close(self) -> None:
        if self._waiting:
            text = json.dumps(self._waiting, separators=(",", ":"))
            self._chunks.append(base64.b64encode(gzip.compress(text.encode(), 4, mtime=0)).decode())
            self._waiting = []


def _heat(scores: Sequence[float]) -> str:
    """A digit per word: 0 is the strongest score against, 4 is none, 8 the strongest for."""
    values = np.array(scores)
    shades = np.rint(_SHADES * values / (np.abs(values).max(initial=0) or 1))
    return bytes((shades + _SHADES + ord("0")).astype(np.uint8)).decode()
