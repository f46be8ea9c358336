"""What a run remembers: the keys under which results stand in the cache."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from xgame._base.documents import Document
from xgame._cache import fingerprints
from xgame._cache.database import Cache
from xgame._model.model import Model

_NOTES = "notes"


def _hashed(*parts: object) -> bytes:
    return hashlib.blake2b(json.dumps(parts, sort_keys=True).encode(), digest_size=16).digest()


def document_key(document: Document) -> bytes:
    """Of all that an explainer can see."""
    return _hashed(document.text, document.query, document.highlights, document.group)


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

    def shelf(self, model: Model, *more: object, known: bool = True) -> Shelf | None:
        """The shelf of a model's predictions, or of something more that is made with it."""
        lasting = known and model.fingerprint() is not None
        if not lasting and self.run is None:
            return None
        options = model.options.query_first, model.options.prompt, model.precision
        made_by = model.fingerprint(), fingerprints.of_code(model.classifier), model.labels
        run = None if lasting else [self.run, model.name]
        name = _hashed(fingerprints.of_code(self), made_by, options, more, run, self.kind).hex()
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
