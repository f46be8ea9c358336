"""Documents, and the content hashes from which every random choice is drawn."""

import hashlib
import json
import re
from dataclasses import dataclass

_SURROGATE = re.compile("[\ud800-\udfff]")
_JSON = json.JSONEncoder(sort_keys=True, default=str)


@dataclass(frozen=True, slots=True)
class Document:
    """One input of a classifier."""

    text: str
    """The text from which explainers pick words."""
    query: str | None = None
    """A hypothesis or question. The layperson reads it whole, and it is never picked."""
    label: str | None = None
    """The gold label. Classifiers, explainers and laypeople are never shown it."""
    highlights: tuple[tuple[int, int], ...] | None = None
    """The ``[start, end)`` character spans that people marked; None where not available."""
    group: str | None = None
    """Documents of one group stay together in folds and count as one in intervals."""
    target: str | None = None
    """What to explain in place of the model's own decision: a class, or what its task takes."""
    phrases: tuple[tuple[int, int], ...] | None = None
    sentences: tuple[tuple[int, int], ...] | None = None
    paragraphs: tuple[tuple[int, int], ...] | None = None
    """Its own character spans for these units. Words outside them are never hidden or picked."""


def digest(*parts: object) -> int:
    """A 64-bit hash of JSON values that is the same in every process."""
    data = _JSON.encode(parts).encode()
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest())


def content_hash(document: Document, seed: int = 0) -> int:
    """A hash of what the classifier reads, so it ignores order, labels and batches."""
    return digest(seed, document.text, document.query)


def normalised(text: str | None) -> str:
    """The form in which two texts count as duplicates: letter case and spacing aside."""
    return " ".join((text or "").casefold().split())


def duplicate_key(document: Document) -> int:
    """Equal for documents with the same text and query."""
    return digest(normalised(document.text), normalised(document.query))


def well_formed(text: str) -> str:
    """A plain str that can be encoded: half of a surrogate pair becomes U+FFFD, in its place."""
    return str(text) if text.isascii() else _SURROGATE.sub("\ufffd", str(text))
