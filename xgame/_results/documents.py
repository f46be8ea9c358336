"""A run's table of documents, as documents.jsonl.gz holds it."""

import gzip
import hashlib
import io
import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from xgame._base.protocols import Record


@dataclass(frozen=True, repr=False)
class Documents:
    """Call it for the records. It is compressed, and refers to nothing that made it."""

    packed: bytes

    @classmethod
    def of(cls, records: Iterable[Record]) -> "Documents":
        packed = io.BytesIO()
        with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=3, mtime=0) as file:
            file.writelines(f"{json.dumps(each, allow_nan=False)}\n".encode() for each in records)
        return cls(packed.getvalue())

    def __call__(self) -> Iterator[Record]:
        with gzip.open(io.BytesIO(self.packed)) as file:
            yield from map(json.loads, file)

    def checksum(self) -> str:
        """The SHA-256 of the lines, however they are compressed."""
        with gzip.open(io.BytesIO(self.packed)) as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def repeated_by(self, other: "Documents") -> bool:
        """Whether the other holds all that this does, within rounding."""
        return self == other or all(_close(*pair) for pair in zip_longest(self(), other()))

    def mismatch(self, summary: Record) -> str | None:
        """Why these are not the documents of that run, if they are not."""
        if summary.get("checksum") == self.checksum():
            return None
        count, hits = 0, defaultdict[Any, Counter[bool]](Counter)
        if summary.get("checksum") is None:  # Releases up to 0.1.1 stored none.
            rows = {(row["explainer"], row["k"]): row for row in summary["results"]}
        else:
            rows = {}
        for document in self():
            count += 1
            for sent in document["explanations"]:
                if row := rows.get(key := (sent["explainer"], sent["k"])):
                    hits[key].update(_hits(document, sent, row))
        expected = summary["data"]["documents"] + (summary["data"]["training_documents"] or 0)
        if count != expected:
            return f"it has {count:,} documents, and the run has {expected:,}"
        for key, row in rows.items():
            if not math.isclose(hits[key][True] / (hits[key].total() or math.nan), row["csr"]):
                return f"its guesses do not give the run's CSR for {row['explainer']}"
        return None if rows else "its checksum is not the run's"


def _hits(document: Record, sent: Record, row: Record) -> list[bool]:
    if "guesses" in sent:
        return [a == b for a, b in zip(sent["guesses"] or (), document["output"], strict=False)]
    answer = document["label" if row["target"] == "gold" else "prediction"]
    return [] if sent["guess"] is None else [sent["guess"] == answer]


def _close(old: Any, new: Any) -> bool:
    if old == new:
        return True
    if isinstance(old, dict) and isinstance(new, dict):
        return all(_close(value, new.get(key)) for key, value in old.items())
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_close, old, new))
    if isinstance(old, float) and isinstance(new, float):
        return math.isclose(old, new, rel_tol=1e-4, abs_tol=1e-5)
    return False
