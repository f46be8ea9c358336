"""The scored documents, packed for the page's browser. assets/browser.js unpacks them."""

import base64
import gzip
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from xgame_report._decisions import decisions_of, kept_span, score_text, span_in
from xgame_report._rows import FIDELITY, Record

_CHUNK = 250
_SHADES = 4


class Packer:
    """Documents go into gzipped chunks, which the page opens only as it needs them."""

    def __init__(self, summary: Record, rows: Sequence[Record]) -> None:
        self.labels: dict[str, int] = {}
        """The id of each class or tag so far."""
        self._summary, self._rows = summary, rows
        self._waiting: list[Any] = []
        self._chunks: list[str] = []

    def add(self, document: Record) -> None:
        """Of its decisions, those that some explainer explained."""
        packed = (self._decision(each, document) for each in decisions_of(document))
        decisions = [each for each in packed if each]
        if not decisions:
            return
        self._waiting.append(
            {
                "text": document["text"],
                "query": document["query"],
                "gold": self._number(document.get("label")),
                "truncated": document["truncated"],
                "steps": np.diff(np.ravel(document["words"]).astype(int), prepend=0).tolist(),
                "decisions": decisions,
            }
            | ({"generated": document["generated"]} if "generated" in document else {})
        )
        if len(self._waiting) == _CHUNK:
            self._close()

    def _number(self, label: str | None) -> int | None:
        return None if label is None else self.labels.setdefault(label, len(self.labels))

    def _decision(self, decision: Record, document: Record) -> Record | None:
        given = {(each["explainer"], each["k"]): each for each in decision["explanations"]}
        heats: dict[str, int] = {}
        views: list[Any] = []
        explained = False
        for row in self._rows:
            found = given.get((row["explainer"], row["k"]))
            if found is None or (found["guess"] is None and row["csr"] is not None):
                views.append(None)
                continue
            # Without CSR, only the documents that a metric scored are explained.
            explained |= not row["baseline"] or row["csr"] is not None
            heat = heats.setdefault("" if row["baseline"] else _heat(found["scores"]), len(heats))
            fidelity = found.get("metrics", {}).get(FIDELITY)
            shown = None if fidelity is None else round(100 * fidelity)
            views.append([self._number(found["guess"]), found["picks"], heat, shown])
        if not explained:
            return None
        prediction = self._number(decision["label"])
        packed: dict[str, object] = {"prediction": prediction, "heats": [*heats], "views": views}
        if "probability" in decision:
            return packed | {"value": f"{decision['probability']:.1%}"}
        packed |= {"about": decision["text"], "value": score_text(self._summary, decision["score"])}
        if "generated" in document:
            return packed | {"span": span_in(document["generated"], decision)}
        span = span_in(document["text"], decision)
        return packed | {"span": span, "kept": kept_span(self._summary, document["text"], span)}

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
