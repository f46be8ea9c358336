"""Models with a sequence-classification head."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from xgame import ClassifierOptions, Document, Tokens, UsageError, XgameError
from xgame_hf._tokenizing import tokenize
from xgame_hf._transformer import Transformer
from xgame_torch import Observer, Rows


class SequenceClassifier(Transformer):
    """The model's own head. One sigmoid output z becomes the two logits (0, z)."""

    def __init__(self, model: Any, tokenizer: Any, options: ClassifierOptions) -> None:
        labels, self._sigmoid = _head(model.config, options)
        self._query_first = options.query_first
        super().__init__(model, tokenizer, labels)
        self.probe()

    def tokenize(self, documents: Sequence[Document]) -> list[Tokens]:
        return tokenize(self.tokenizer, documents, self.limit, self._query_first)

    def run(self, rows: Rows, observe: Observer | None) -> Tensor:
        logits: Tensor = self.watched(rows, observe).logits
        if self._sigmoid is None:
            return logits
        return torch.stack([torch.zeros_like(logits[:, 0]), logits[:, self._sigmoid]], dim=1)

    def settings(self) -> Any:
        return [super().settings(), self._sigmoid, self._query_first]


def _head(config: Any, options: ClassifierOptions) -> tuple[list[str], int | None]:
    """The labels, and the index of the one sigmoid output to explain, if that is the kind."""
    own = [str(config.id2label[index]) for index in sorted(config.id2label)]
    model, given = config.name_or_path or "The model", options.labels
    if config.problem_type == "regression":
        raise XgameError(
            f"{model} has a regression head, which predicts a number and not a class. Wrap it in "
            "a function that turns its number into class probabilities, and pass FILE.py:NAME."
        )
    if len(own) == 1:
        name = given[0] if given else own[0]
        if given and len(given) > 2:
            raise UsageError(f"{model} has one output, so --labels takes two names: no, then yes.")
        if given and len(given) == 2:
            return list(given), 0
        return (["0", "1"] if name == "LABEL_0" else [f"not {name}", name]), 0
    if config.problem_type == "multi_label_classification":
        wanted = [name.casefold() for name in given or ()]
        matches = [i for i, name in enumerate(own) if [name.casefold()] == wanted]
        if len(matches) != 1:
            raise UsageError(
                f"{model} has a multi-label head. Name the one label to explain with --labels: "
                f"one of {', '.join(own)}."
            )
        return [f"not {own[matches[0]]}", own[matches[0]]], matches[0]
    return options.renamed(own, model), None
