"""Limits on how often and how much a client may send."""

import asyncio
from collections.abc import Hashable
from time import monotonic
from urllib.parse import parse_qsl

from starlette.requests import ClientDisconnect, Request

from xgame_study._joining import RefusedError

MOST_BYTES = 2048
_SLOWEST = 10
_REMEMBERED = 10_000


class Rate:
    """A token bucket for each key."""

    def __init__(self, per_second: float, burst: int) -> None:
        self._per_second, self._burst = per_second, burst
        self._buckets: dict[Hashable, tuple[float, float]] = {}

    def spend(self, key: Hashable) -> None:
        now = monotonic()
        tokens, then = self._buckets.pop(key, (self._burst, now))
        tokens = min(self._burst, tokens + (now - then) * self._per_second)
        self._buckets[key] = tokens - (tokens >= 1), now
        if len(self._buckets) > _REMEMBERED:
            del self._buckets[next(iter(self._buckets))]
        if tokens < 1:
            raise RefusedError(429, "too_many_requests")


async def small_form(request: Request) -> dict[str, str]:
    body = b""
    try:
        async with asyncio.timeout(_SLOWEST):
            async for chunk in request.stream():
                if len(body := body + chunk) > MOST_BYTES:
                    raise RefusedError(413, "bad_request")
    except (TimeoutError, ClientDisconnect):
        raise RefusedError(408, "bad_request") from None
    return dict(parse_qsl(body.decode(errors="replace")))
