"""A model behind an OpenAI-compatible chat endpoint."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import urlsplit

import requests
from numpy.typing import ArrayLike
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from xgame import ClassifierOptions, Document, UsageError, XgameError, notice
from xgame_blackbox._prompts import Prompt, required_labels
from xgame_blackbox._replies import first_label, from_log_probabilities

RETRY = Retry(
    total=8,
    connect=2,
    read=2,
    backoff_factor=0.5,
    backoff_max=60,
    backoff_jitter=0.25,
    status_forcelist=(408, 409, 429, 500, 502, 503, 504),
    allowed_methods=None,
    raise_on_status=False,
)
TIMEOUT = (10, 180)
MOST_UNREADABLE = 0.2
"""The share of replies that may name no label before the run is given up."""


class ChatServer:
    """Asks for each text's label. The key comes from OPENAI_API_KEY, and is never kept."""

    def __init__(self, model: str, options: ClassifierOptions) -> None:
        self.name, self._model = f"openai:{model}", model
        self.labels = required_labels(options, "openai:")
        self._prompt = Prompt(self.labels, options.prompt)
        self._concurrency = options.concurrency
        url = urlsplit(options.base_url or os.environ.get("OPENAI_BASE_URL") or "")
        if url.scheme not in ("http", "https") or not url.hostname:
            raise UsageError(
                "An openai: model needs the server's address, such as --base-url "
                "http://localhost:8000/v1 or --base-url https://api.openai.com/v1."
            )
        self._url = url._replace(path=f"{url.path.rstrip('/')}/chat/completions").geturl()
        self._shown = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"
        self.details = {"base_url": self._shown, "prompt": options.prompt}
        self._session = requests.Session()
        adapter = HTTPAdapter(max_retries=RETRY, pool_maxsize=options.concurrency)
        self._session.mount(f"{url.scheme}://", adapter)
        self._settings = {"temperature": 0, "max_tokens": 24, "logprobs": True, "top_logprobs": 20}
        self._replies = self._unreadable = 0

    def predict(self, documents: Sequence[Document]) -> ArrayLike:
        prompts = [self._prompt.filled(each.text, each.query) for each in documents]
        failed = threading.Event()

        def ask(prompt: str) -> Any:
            try:
                return None if failed.is_set() else self._ask(prompt)
            except BaseException:
                failed.set()
                raise

        # The first request goes alone, to find out what the server takes.
        alone = 0 if self._replies else 1
        choices = [ask(prompt) for prompt in prompts[:alone]]
        with ThreadPoolExecutor(self._concurrency) as pool:
            choices += pool.map(ask, prompts[alone:])
        rows = [self._read(choice) for choice in choices]
        self._replies += len(rows)
        self._unreadable += rows.count(None)
        if None in rows:
            self._unanswered(choices[rows.index(None)]["message"].get("content"))
        return [row or [1 / len(self.labels)] * len(self.labels) for row in rows]

    def _unanswered(self, reply: str | None) -> None:
        everything = self._unreadable == self._replies
        if everything or self._unreadable > max(3, MOST_UNREADABLE * self._replies):
            raise XgameError(
                f"{self._unreadable} of {self._replies} replies from {self.name} name no one "
                f"label, such as {reply!r:.100}. Reword --prompt, or use a stronger model."
            )
        notice(f"Some replies from {self.name} name no one label. They count as a tie of all.")

    def _read(self, choice: dict[str, Any]) -> list[float] | None:
        tokens = (choice.get("logprobs") or {}).get("content")
        if tokens and (row := from_log_probabilities(tokens, self.labels)):
            return row
        if not tokens:
            notice(
                f"{self._shown} gives no log-probabilities, so each answer counts as certain: "
                "hiding a word scores only where it changes the answer."
            )
        named = first_label(choice["message"].get("content") or "", self.labels)
        return None if named is None else [float(i == named[0]) for i in range(len(self.labels))]

    def _ask(self, prompt: str) -> dict[str, Any]:
        key = os.environ.get("OPENAI_API_KEY", "").strip()
        body = {"model": self._model, "messages": [{"role": "user", "content": prompt}]}
        try:
            response = self._session.post(
                self._url,
                json=body | self._settings,
                headers={"Authorization": f"Bearer {key}"} if key else {},
                timeout=TIMEOUT,
                allow_redirects=False,
            )
        except (requests.RequestException, UnicodeError) as error:
            raise XgameError(
                f"No answer from {self._shown} ({type(error).__name__}). Check --base-url, and "
                "that the server is running."
            ) from None
        said = " ".join((response.text.replace(key, "[key]") if key else response.text).split())
        if response.status_code in (400, 403, 422) and not self._replies and self._give_way(said):
            return self._ask(prompt)
        try:
            response.raise_for_status()
            choice: dict[str, Any] = response.json()["choices"][0]
            choice["message"].get("content")
        except (requests.RequestException, LookupError, TypeError, AttributeError):
            fix = {
                401: "Set OPENAI_API_KEY to a key that it accepts.",
                429: "It is still limiting the rate after retries: lower --concurrency.",
            }.get(response.status_code, "Check the model's name and --base-url.")
            raise XgameError(
                f"{self._shown} gave no chat reply (status {response.status_code}: {said:.200}). "
                f"{fix}"
            ) from None
        return choice

    def _give_way(self, complaint: str) -> bool:
        """Drop or rename a setting that the server complains of. False if there is none."""
        settings = self._settings
        if "top_logprobs" in complaint and settings.get("top_logprobs", 0) > 5:
            settings["top_logprobs"] = 5
        elif "logprobs" in complaint and "logprobs" in settings:
            del settings["logprobs"], settings["top_logprobs"]
        elif "max_completion_tokens" in complaint and "max_tokens" in settings:
            settings["max_completion_tokens"] = settings.pop("max_tokens")
        else:
            return False
        return True
