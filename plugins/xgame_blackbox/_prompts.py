"""The prompt that makes an instruction model a classifier, local or remote."""

import re
from dataclasses import dataclass

from xgame import ClassifierOptions, UsageError

SINGLE = "Text: {text}\n\nWhich label fits the text best: {labels}? Answer with the label only."
PAIR = (
    "Text: {text}\nQuery: {query}\n\nWhich label fits the text and the query best: {labels}? "
    "Answer with the label only."
)


def required_labels(options: ClassifierOptions, prefix: str) -> list[str]:
    """The user's ``--labels``. Without them, the error names the model by its ``prefix``."""
    labels = list(options.labels or ())
    if len({label.casefold() for label in labels}) < max(2, len(labels)):
        raise UsageError(
            f"A {prefix} model needs the classes to choose from: add, for example, "
            "--labels negative,positive."
        )
    return labels


@dataclass(frozen=True)
class Prompt:
    """A template with ``{text}`` and, optionally, ``{query}`` and ``{labels}``."""

    labels: list[str]
    template: str | None = None
    """The text of ``--prompt``. None selects the default for single texts or for pairs."""

    def __post_init__(self) -> None:
        if self.template is not None and self.template.count("{text}") != 1:
            raise UsageError("--prompt must hold {text} once. It may hold {query} and {labels}.")

    def filled(self, text: str, query: str | None) -> str:
        """The prompt for one document. Braces in its text stay as they are."""
        template = self.template or (SINGLE if query is None else PAIR)
        if query is not None and "{query}" not in template:
            raise UsageError("The data holds pairs, so --prompt must hold {query} too.")
        choices = f"{', '.join(self.labels[:-1])} or {self.labels[-1]}"
        values = {"text": text, "query": query or "", "labels": choices}
        return re.sub(r"\{(text|query|labels)\}", lambda found: values[found[1]], template)
