"""A model behind an OpenAI-compatible chat endpoint."""

import json
import re
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from xgame import ClassifierOptions, Document, NoPrediction, UsageError, notice
from xgame_blackbox._endpoint import Endpoint, Failure
from xgame_blackbox._probabilities import from_log_probabilities
from xgame_blackbox._prompts import Prompt, required_labels
from xgame_blackbox._replies import read

Fields = dict[str, Any]

MAX_TOKENS = 24
_HARMLESS = "Hello."


class ChatServer:
    """Asks for each text's label."""

    def __init__(self, model: str, options: ClassifierOptions) -> None:
        self.name, self._model = f"openai:{model}", model
        self.labels = required_labels(options, "openai:")
        self._prompt = Prompt(self.labels, options.prompt)
        self._concurrency = options.concurrency
        self._endpoint = Endpoint(options.base_url, options.concurrency)
        self._added: Fields = json.loads(options.request_fields or "{}")
        self._own = _own_fields(options.max_tokens, self._added)
        """The fields that xgame chose, and changes if the server refuses them."""
        self._lock, self._settled = threading.Lock(), False
        given = {"max_tokens": options.max_tokens, "request_fields": self._added}
        self.details: Fields = {"base_url": self._endpoint.shown, "prompt": options.prompt}
        self.details |= {name: value for name, value in given.items() if value}

    def predict(self, documents: Sequence[Document]) -> list[list[float] | NoPrediction]:
        failed = threading.Event()

        def ask(document: Document) -> Any:
            try:
                return None if failed.is_set() else self._ask(document)
            except BaseException:
                failed.set()
                raise

        # The first request is sent alone, to find the fields that the server accepts.
        alone = 0 if self._settled else 1
        choices = [ask(document) for document in documents[:alone]]
        with ThreadPoolExecutor(self._concurrency) as pool:
            choices += pool.map(ask, documents[alone:])
        if "temperature" not in self._own | self._added:
            notice(f"{self.name} refuses temperature 0, so its answers may vary by chance.")
        return [each if isinstance(each, NoPrediction) else self._row(each) for each in choices]

    def _row(self, choice: Fields) -> list[float] | NoPrediction:
        given = read(choice, self.labels)
        if isinstance(given, NoPrediction):
            return given
        tokens = (choice.get("logprobs") or {}).get("content")
        if tokens and (row := from_log_probabilities(tokens, self.labels, given)):
            return row
        if tokens:
            notice(
                f"Some log-probabilities from {self._endpoint.shown} cannot be matched to the "
                "labels, so those answers count as certain. Short --labels in ASCII may help."
            )
        else:
            notice(
                f"{self._endpoint.shown} gives no log-probabilities, so each answer counts as "
                "certain: hiding a word scores only where it changes the answer."
            )
        return [float(index == given.label) for index in range(len(self.labels))]

    def _ask(self, document: Document) -> Fields | NoPrediction:
        own = self._own
        reply = self._post(document, own)
        if not isinstance(reply, Failure):
            self._settled = True
            return reply
        if not reply.rejected:
            raise self._endpoint.error(reply)
        self._check_fields(Document(_HARMLESS, document.query and _HARMLESS))
        if self._own != own:
            return self._ask(document)
        return NoPrediction(f"the server refused it ({reply})")

    def _check_fields(self, harmless: Document) -> None:
        """Tell a refused text from a refused request, by sending a text that no server refuses.

        Until the first reply, this also finds the fields that the server takes. After it they stay
        as they are, so that all of a run's answers are of one kind.
        """
        with self._lock:
            own = self._own
            while isinstance(reply := self._post(harmless, own), Failure):
                if self._settled or not reply.rejected or own == (own := _adapted(own, reply.body)):
                    raise self._endpoint.error(reply)
            self._own, self._settled = own, True

    def _post(self, document: Document, own: Fields) -> Fields | Failure:
        prompt = self._prompt.filled(document.text, document.query)
        body = {"model": self._model, "messages": [{"role": "user", "content": prompt}]}
        fields = {name: value for name, value in (own | self._added).items() if value is not None}
        return self._endpoint.post(body | fields)


def _own_fields(max_tokens: int | None, added: Fields) -> Fields:
    """The default fields, less those that the user's replace."""
    for name in ("model", "messages", "stream"):
        if name in added and added[name] is not False:
            raise UsageError(f"--request-fields cannot set {name!r}. Drop that field.")
    own = {"temperature": 0, "logprobs": True, "top_logprobs": 20}
    if not added.keys() & {"max_tokens", "max_completion_tokens"}:
        own["max_tokens"] = max_tokens or MAX_TOKENS
    elif max_tokens:
        raise UsageError("--max-tokens and --request-fields both limit the reply. Keep one.")
    if not added.get("logprobs", True):
        del own["top_logprobs"]
    return {name: value for name, value in own.items() if name not in added}


def _adapted(own: Fields, complaint: str) -> Fields:
    """The fields, with one that the server complains of lowered, renamed or dropped."""
    # A validation error goes on to repeat the request, and with it every field's name.
    complaint = re.split(r"""['"]input\\?['"]:""", complaint)[0]
    said, own = re.sub("[^a-z]", "", complaint.lower()), dict(own)
    unknown = re.search("support|unknown|unrecogni|deprecated|permitted|instead", said)
    if "logprob" in said and own.get("top_logprobs", 0) > 5:
        own["top_logprobs"] = 5
    elif "logprob" in said and "logprobs" in own:
        own = {name: value for name, value in own.items() if "logprobs" not in name}
    elif "max_tokens" in own and (
        "maxcompletiontokens" in said or ("maxtokens" in said and unknown)
    ):
        own["max_completion_tokens"] = own.pop("max_tokens")
    elif "temperature" in said:
        own.pop("temperature", None)
    return own
