"""The cache of the run in progress, for what a plugin computes apart from the model."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from xgame._cache import fingerprints
from xgame._cache.database import Cache
from xgame._cache.run_cache import hashed

_current: ContextVar[Cache | None] = ContextVar("cache", default=None)


@contextmanager
def using(database: Cache | None) -> Iterator[None]:
    token = _current.set(database)
    try:
        yield
    finally:
        _current.reset(token)


def cached(
    owner: object,
    fingerprint: str | None,
    items: Sequence[str],
    compute: Callable[[list[str]], Sequence[bytes]],
) -> list[bytes]:
    """Bytes for each item: from the run's cache, or else from ``compute(missing items)``.

    They are kept under the code of the owner, an object or a function, and the fingerprint, which
    must cover all else that they depend on. Without a fingerprint, or outside a run with a cache,
    all are computed.
    """
    if (database := _current.get()) is None or fingerprint is None:
        return list(compute(list(items)))
    named: Any = owner if hasattr(owner, "__qualname__") else type(owner)
    place = named.__module__, named.__qualname__
    name = hashed(fingerprints.of_code(owner), place, fingerprint).hex()
    keys = {item: hashed(item) for item in items}
    found = database.get(name, list(keys.values()))
    if missing := [item for item, key in keys.items() if key not in found]:
        fresh = dict(zip((keys[item] for item in missing), compute(missing), strict=True))
        database.put({(name, key): value for key, value in fresh.items()})
        found |= fresh
    return [found[keys[item]] for item in items]
