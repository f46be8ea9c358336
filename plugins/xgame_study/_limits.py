"""Limits on how often and how much a client may send."""

import asyncio
from collections.abc import Hashable
from time import monotonic
from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

MOST_BYTES = 1024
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
            text = "That is too many requests. Wait a moment, and reload the page."
            raise HTTPException(429, text, {"Retry-After": "1"})


async def small_form(request: Request) -> dict[str, str]:
    body = b""
    try:
        async with asyncio.timeout(_SLOWEST):
            async for chunk in request.stream():
                if len(body := body + chunk) > MOST_BYTES:
                    raise HTTPException(413, "That is more than an answer holds.")
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, "The answer did not arrive. Go back, and try again.") from None
    return dict(parse_qsl(body.decode(errors="replace")))
