"""What every generating model shares: which parts of its output are the decisions."""

from collections.abc import Sequence
from typing import Any

from xgame import Decision, Document, UsageError, notice
from xgame.toolkit import Input

EACH = 0
"""In place of a sentence's number."""


def chosen_sentence(given: str | None) -> int | None:
    if given is None:
        return None
    if given != "each" and not (given.isdecimal() and int(given) > 0):
        raise UsageError(
            f"The option sentence of generation is a number from 1, or each, and not {given!r}."
        )
    return EACH if given == "each" else int(given)


class Generation:
    """A decision's ``target`` holds the whole ``output``, and whatever its model needs."""

    kind, decision_noun = "generation", "answer"
    has_answers = False
    why_no_csr = "a layperson cannot be asked to guess a free text"

    def __init__(self, sentence: int | None) -> None:
        self.sentence = sentence

    def given(self, document: Document) -> str | None:
        """The answer to explain in place of the model's own."""
        if document.target is not None and not document.target.strip():
            raise UsageError("The given answer is empty. Drop --target to explain the model's own.")
        return document.target and document.target.strip()

    def parts(self, output: str) -> list[tuple[int, int, int]]:
        """For each decision: where the part before it ends, and its own start and end."""
        if self.sentence is None or not output:
            return [(0, 0, len(output))] if output else []
        spans = Input.of(Document(output), None, "sentence").spans.tolist()
        parts = [(spans[i - 1][1] if i else 0, a, b) for i, (a, b) in enumerate(spans)]
        if self.sentence > len(parts):
            notice(f"Answers without a sentence {self.sentence} are left out.")
        return parts if self.sentence == EACH else parts[self.sentence - 1 : self.sentence]

    def decision(self, output: str, start: int, end: int, **target: Any) -> Decision:
        return Decision(target={"output": output, **target}, text=output[start:end], offset=start)

    def describe(self, decisions: Sequence[Decision]) -> dict[str, str | None]:
        return {"generated": decisions[0].target["output"] if decisions else None}
