"""The keys under which a run's results stand in the cache."""

import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from xgame._base.documents import Document
from xgame._cache import fingerprints
from xgame._cache.database import KEPT, Cache
from xgame._model.inputs import Input
from xgame._model.model import BatchedModel
from xgame._model.tasks import to_json


def hashed(*parts: object) -> bytes:
    return hashlib.blake2b(json.dumps(parts, sort_keys=True).encode(), digest_size=16).digest()


def document_key(document: Document) -> bytes:
    """Of all that an explainer can see of a document."""
    more = [document.target, document.phrases, document.sentences, document.paragraphs]
    more = [] if more == [None] * len(more) else more  # A stored run's fingerprint rests on this.
    return hashed(document.text, document.query, document.highlights, document.group, *more)


def input_key(source: Input) -> bytes:
    """Of the document, the tokens that the model reads of it, and its decision if that is known."""
    total = hashlib.blake2b(document_key(source.document), digest_size=16)
    decision = source.decision and to_json([source.decision])
    total.update(repr((source.decided_class, source.position, decision)).encode())
    total.update(source.unit.encode() + source.spans.tobytes())
    if (tokens := source.tokens) is not None:
        for values in (tokens.ids, tokens.spans, *tokens.extras.values()):
            total.update(values.tobytes())
    return total.digest()


def identity(model: BatchedModel) -> object:
    """JSON values for what is known to bear on a model's answers."""
    options = model.options.query_first, model.options.prompt, model.precision
    return model.fingerprint, fingerprints.of_code(model.source), model.labels, options


@dataclass(frozen=True)
class Namespace:
    """Where the predictions of one model, or one explainer's output for it, stand."""

    name: str
    persistent: bool
    """If not, something in it has no fingerprint, and it serves only to resume one run."""


@dataclass(frozen=True)
class RunCache:
    database: Cache
    run: Any = None
    """JSON values that name a run which may be resumed."""
    generation: str | None = None
    """Changes when the model is found to behave otherwise under the same fingerprint."""
    variant: Any = None
    writer: bytes = field(default_factory=lambda: os.urandom(8))
    """Marks the predictions that this run stores."""
    temporary: set[str] = field(default_factory=set)
    """The namespaces to clear when the run is done."""
    trusted: set[str] = field(default_factory=set)
    """Those of them that this process has filled, or checked."""

    def namespace(self, model: BatchedModel, *more: object, known: bool = True) -> Namespace | None:
        """That of a model's predictions, or of something more that is made with it."""
        persistent = known and model.fingerprint is not None
        if not persistent and self.run is None:
            return None
        run = None if persistent else [self.run, model.name]
        made_by = fingerprints.of_code(self), identity(model), self.generation
        name = hashed(made_by, more, run, self.variant).hex()
        if not persistent:
            self.temporary.add(name)
        return Namespace(name, persistent)

    def apart(self, variant: object) -> "RunCache":
        """For results that are made in another way, and are not kept without a fingerprint."""
        return replace(self, run=None, variant=["variant", variant])

    def get_or_compute(self, key: object, compute: Callable[[], Any]) -> Any:
        """A JSON value that is computed once, and then stays as it is."""
        if (found := self.get(key)) is None:
            self.put(key, found := compute())
        return found

    def get(self, key: object) -> Any:
        found = self.database.get(KEPT, [hashed(key)])
        return json.loads(found.popitem()[1]) if found else None

    def put(self, key: object, value: Any) -> None:
        self.database.put({(KEPT, hashed(key)): json.dumps(value).encode()})

    def clear_temporary(self) -> None:
        """Drop what served only to resume the run."""
        self.database.clear(self.temporary)
