"""What a run remembers: the keys under which results stand in the cache."""

import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from xgame._base.documents import Document
from xgame._cache import fingerprints
from xgame._cache.database import Cache
from xgame._model.inputs import Input
from xgame._model.model import Model

_NOTES = "notes"


def _hashed(*parts: object) -> bytes:
    return hashlib.blake2b(json.dumps(parts, sort_keys=True).encode(), digest_size=16).digest()


def document_key(document: Document) -> bytes:
    """Of all that an explainer can see."""
    return _hashed(document.text, document.query, document.highlights, document.group)


def input_key(source: Input) -> bytes:
    """Of the document, the tokens that the model reads of it, and its decision if that is known."""
    hashed = hashlib.blake2b(document_key(source.document), digest_size=16)
    hashed.update(repr(source.decision).encode())
    if (tokens := source.tokens) is not None:
        for values in (tokens.ids, tokens.spans, *tokens.extras.values()):
            hashed.update(values.tobytes())
    return hashed.digest()


@dataclass(frozen=True)
class Shelf:
    """Where the predictions of one model, or one explainer's output for it, stand."""

    name: str
    lasting: bool
    """If not, something in it has no fingerprint, and it serves only to resume one run."""


@dataclass
class Memory:
    cache: Cache
    run: Any = None
    """JSON values that name a run which may be resumed."""
    kind: Any = None
    passing: set[str] = field(default_factory=set)
    """The shelves to clear when the run is done."""
    trusted: set[str] = field(default_factory=set)
    """Those of them that this process has filled, or checked."""
    writer: bytes = field(default_factory=lambda: os.urandom(8))
    """Marks the predictions that this run stores."""
    generation: str | None = None
    """Changes when the classifier is found to behave otherwise under the same fingerprint."""

    def identity(self, model: Model) -> object:
        """JSON values for what is known to bear on a model's predictions."""
        options = model.options.query_first, model.options.prompt, model.precision
        return model.fingerprint(), fingerprints.of_code(model.classifier), model.labels, options

    def shelf(self, model: Model, *more: object, known: bool = True) -> Shelf | None:
        """The shelf of a model's predictions, or of something more that is made with it."""
        lasting = known and model.fingerprint() is not None
        if not lasting and self.run is None:
            return None
        run = None if lasting else [self.run, model.name]
        made_by = fingerprints.of_code(self), self.identity(model), self.generation
        name = _hashed(made_by, more, run, self.kind).hex()
        if not lasting:
            self.passing.add(name)
        return Shelf(name, lasting)

    def variant(self, kind: object) -> "Memory":
        """For results that are made in another way, and are not kept without a fingerprint."""
        return replace(self, run=None, kind=["variant", kind])

    def note(self, key: object, make: Callable[[], Any]) -> Any:
        """A JSON value that is made once, and then stays as it is."""
        if (found := self.recall(key)) is None:
            self.keep(key, found := make())
        return found

    def recall(self, key: object) -> Any:
        found = self.cache.get(_NOTES, [_hashed(key)])
        return json.loads(found.popitem()[1]) if found else None

    def keep(self, key: object, value: Any) -> None:
        self.cache.put({(_NOTES, _hashed(key)): json.dumps(value).encode()})

    def finish(self) -> None:
        """The run is saved, so what served only to resume it goes."""
        self.cache.clear(self.passing)
