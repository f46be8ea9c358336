"""HTTP requests to a chat endpoint: the address, the key, retries, and what a failure means."""

import json
import os
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3 import BaseHTTPResponse
from urllib3.exceptions import InvalidHeader, MaxRetryError
from urllib3.util import Retry

from xgame import UsageError, XgameError
from xgame.toolkit import remark

TIMEOUT = (10, 180)
LONGEST_WAIT = 120
"""The most seconds of a ``Retry-After`` that are waited for."""

_NO_CREDIT = re.compile("insufficient_quota", re.IGNORECASE)
_TOO_LONG = re.compile("request too large|exceed_context_size", re.IGNORECASE)
"""OpenAI says this with a 429, and llama.cpp at times with a 500."""
_OUT_OF_TOKENS = "could not finish the message because max_tokens"


@dataclass
class Failure(Exception):
    """A response that holds no chat reply."""

    status: int
    body: str
    wait: float = 0

    @property
    def rejected(self) -> bool:
        """Whether the server objects to something in the request: its text or a field."""
        return self.status in (400, 403, 413, 422) or bool(_TOO_LONG.search(self.body))

    def __str__(self) -> str:
        message: Any = self.body
        with suppress(ValueError, LookupError, TypeError):
            message = json.loads(message)
            message = message[0] if isinstance(message, list) else message  # As Gemini sends it.
            message = message["error"]
            message = message["message"]
        return f"status {self.status}: {' '.join(str(message).split()):.300}"


class _Retry(Retry):
    """Gives up where waiting cannot help or would take long, and announces the other waits."""

    _lock, _announced_until = threading.Lock(), 0.0

    def parse_retry_after(self, retry_after: str) -> float:
        if re.fullmatch(r"\s*\d+(\.\d+)?\s*", retry_after):
            return float(retry_after)
        with suppress(InvalidHeader):
            return super().parse_retry_after(retry_after)
        return 0

    def increment(self, *arguments: Any, **keywords: Any) -> Self:
        response: BaseHTTPResponse | None = keywords.get("response")
        if response is None:
            return super().increment(*arguments, **keywords)
        body = response.read(decode_content=True).decode(errors="replace")
        failure = Failure(response.status, body, self.get_retry_after(response) or 0)
        if failure.rejected or failure.wait > LONGEST_WAIT or _NO_CREDIT.search(body):
            raise failure
        try:
            retry = super().increment(*arguments, **keywords)
        except MaxRetryError:
            raise failure from None
        with self._lock:  # Concurrent requests announce one wait only once.
            until = time.monotonic() + failure.wait
            if failure.wait and until > _Retry._announced_until + 1:
                _Retry._announced_until = until
                remark(
                    f"Waiting {failure.wait:.3g} s, as the server asks (status {failure.status})."
                )
        return retry


RETRY = _Retry(
    total=8,
    connect=2,
    read=2,
    backoff_factor=0.5,
    backoff_max=60,
    backoff_jitter=0.25,
    status_forcelist=(408, 409, 429, 500, 502, 503, 504, 520, 522, 524, 529),
    allowed_methods=None,
)


class Endpoint:
    """A server's chat completions. The key is read from OPENAI_API_KEY, and is never stored."""

    def __init__(self, base_url: str | None, concurrency: int) -> None:
        url = urlsplit(base_url or os.environ.get("OPENAI_BASE_URL") or "")
        if url.scheme not in ("http", "https") or not url.hostname:
            raise UsageError(
                "An openai: model needs the server's address, such as --base-url "
                "http://localhost:8000/v1 or --base-url https://api.openai.com/v1."
            )
        self._url = url._replace(path=f"{url.path.rstrip('/')}/chat/completions").geturl()
        self.shown = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"
        self._session = requests.Session()
        adapter = HTTPAdapter(max_retries=RETRY, pool_maxsize=concurrency)
        self._session.mount(f"{url.scheme}://", adapter)

    def post(self, body: dict[str, Any]) -> dict[str, Any] | Failure:
        """The first of the response's ``choices``."""
        key = os.environ.get("OPENAI_API_KEY", "").strip()
        try:
            response = self._session.post(
                self._url,
                json=body,
                headers={"Authorization": f"Bearer {key}"} if key else {},
                timeout=TIMEOUT,
                allow_redirects=False,
            )
            return _choice(response)
        except Failure as failure:
            message = failure.body.replace(key, "[key]") if key else failure.body
            return Failure(failure.status, message, failure.wait)
        except (requests.RequestException, UnicodeError) as error:
            raise XgameError(
                f"No answer from {self.shown} ({type(error).__name__}). Check --base-url, and "
                "that the server is running."
            ) from None

    def error(self, failure: Failure) -> XgameError:
        """The error that ends a run."""
        if failure.status == 402 or _NO_CREDIT.search(failure.body):
            fix = "The account has no credit left (insufficient_quota): add some."
        elif failure.wait > LONGEST_WAIT:
            fix = f"It asks to wait {failure.wait / 60:,.0f} minutes: run the command again then."
        elif failure.status == 401 or re.search("api.?key", failure.body, re.IGNORECASE):
            fix = "Set OPENAI_API_KEY to a key that it accepts."
        elif failure.rejected:
            fix = "Check the model's name, --prompt, --max-tokens and --request-fields."
        elif failure.status == 429:
            fix = "It is still limiting the rate after retries: lower --concurrency."
        elif failure.status >= 500:
            fix = "The fault is the server's: run the command again when it has recovered."
        else:
            fix = "Check the model's name and --base-url."
        return XgameError(f"{self.shown} gave no chat reply ({failure}). {fix}")


def _choice(response: requests.Response) -> dict[str, Any]:
    if response.status_code == 400 and _OUT_OF_TOKENS in response.text.lower():
        return {"finish_reason": "length"}
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        if response.ok and not (whole := response.json()).get("error"):
            choice: dict[str, Any] = (whole["choices"] or [{"finish_reason": "content_filter"}])[0]
            if isinstance(choice.get("message") or {}, dict):
                return choice
    raise Failure(response.status_code, response.text)
