"""All that a language model reads around a context."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgame import UsageError

QUESTION = "Context: {text}\n\nQuestion: {query}", "\nAnswer:"
SUMMARY = "{text}\n\nSummarize this text.", "\nSummary:"
"""The usual prompts, each with what follows it for a model without a chat template."""
_PLACE = "\ue000"  # Holds the text's place while the chat template is applied.


def check_template(template: str | None) -> None:
    if template is not None and template.count("{text}") != 1:
        raise UsageError("--prompt must hold {text} once. It may hold {query}.")


def frame(tokenizer: Any, template: str | None, query: str | None) -> tuple[str, str]:
    """What stands before the context, and what stands after it."""
    chats = getattr(tokenizer, "chat_template", None) is not None
    if template is None:
        usual, cue = SUMMARY if query is None else QUESTION
        template = usual if chats else usual + cue
    elif query is not None and "{query}" not in template:
        raise UsageError("There is a question, so --prompt must hold {query} too.")
    # In one pass, so that braces in a question stay as they are.
    values = {"text": _PLACE, "query": (query or "").replace(_PLACE, " ")}
    prompt = re.sub(r"\{(text|query)\}", lambda found: values[found[1]], template)
    if chats:
        prompt = tokenizer.apply_chat_template(
            [{"role": "user", "content": prompt}],
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
        )
    before, _, after = prompt.partition(_PLACE)
    return before, after


def spans_in_context(
    prompt: str, spans: NDArray[np.int64], start: int, end: int
) -> NDArray[np.int64]:
    """From the tokens' spans in the prompt to those in its context. Other tokens get none."""
    found = np.zeros_like(spans)
    for place, (a, b) in enumerate(spans.tolist()):
        # A space on its own, as before a digit, is hidden with the word that follows it.
        b += a < b and not prompt[a:b].strip(" ")
        own = max(a, start), min(b, end)
        # A token such as ".\n\n" holds the start of what follows the context, and must stay.
        if own[0] < own[1] and (b <= end or any(map(str.isalnum, prompt[slice(*own)]))):
            found[place] = own[0] - start, own[1] - start
    return found
