"""Models with a sequence-classification head."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor

from xgame import ClassifierOptions, Document, Tokens, UsageError
from xgame.toolkit import OtherTask
from xgame_hf._kinds import CLASSIFIERS_ONLY, is_cross_encoder
from xgame_hf._tokens import limit_within, segments_of, tokenize
from xgame_hf._transformer import Transformer
from xgame_torch import Observer, Rows

_LAYOUT = {"padding", "padding_side", "pad_to_multiple_of", "return_attention_mask", "verbose"}
"""Keywords of a tokenizer that do not change a text's own tokens."""


class SequenceClassifier(Transformer):
    """The model's own head. One sigmoid output z becomes the two logits (0, z)."""

    def __init__(
        self, model: Any, tokenizer: Any, options: ClassifierOptions, pipeline: Any = None
    ) -> None:
        function = getattr(pipeline, "_postprocess_params", {}).get("function_to_apply")
        self._function = getattr(function, "value", function)
        labels, self._sigmoid = self._outputs(model.config, options)
        self._query_first, self._text_first = options.query_first, options.text_first
        super().__init__(model, tokenizer, labels)
        self._pipeline, given = pipeline, getattr(pipeline, "_preprocess_params", {})
        self._keywords = {name: given[name] for name in given.keys() - _LAYOUT}
        wanted = self._keywords.pop("max_length", None)
        # A tokenizer truncates at a given max_length unless it is told not to, or to pad.
        implied = wanted is not None and not given.get("padding")
        truncation = self._keywords.pop("truncation", None)
        truncation = implied if truncation is None else truncation
        truncates = pipeline is None or truncation not in (False, "do_not_truncate")
        if truncates:
            self._keywords["truncation"] = truncation or True
        wanted = wanted or tokenizer.model_max_length
        self.limit = limit_within(self.core, wanted if truncates else None)
        self.probe()
        fixed = given.get("padding") == "max_length" and limit_within(self.core, wanted) == wanted
        if (
            fixed
            and not self._pads
            and tokenizer.padding_side == "right"
            and self._attention_hooks is None
        ):
            self._least = wanted

    def _outputs(self, config: Any, options: ClassifierOptions) -> tuple[list[str], int | None]:
        return _head(config, options, self._function)

    def with_query_first(self) -> Self:
        """The same model, with the query first in a pair, unless ``text_first`` was set."""
        if self._query_first or self._text_first:
            return self
        other = copy.copy(self)
        other._query_first = True
        return other

    def tokenize(self, documents: Sequence[Document]) -> list[Tokens]:
        return tokenize(self.tokenizer, documents, self.limit, self._query_first, **self._keywords)

    def run(self, rows: Rows, observe: Observer | None) -> Tensor:
        logits: Tensor | None = getattr(self.watched(rows, observe), "logits", None)
        if logits is None or logits.ndim != 2:
            raise UsageError(f"{self.name} gives no row of logits for a text. {CLASSIFIERS_ONLY}")
        return self._classes(logits)

    def _classes(self, logits: Tensor) -> Tensor:
        if self._sigmoid is None:
            return logits
        return torch.stack([torch.zeros_like(logits[:, 0]), logits[:, self._sigmoid]], dim=1)

    def plain(self, document: Document) -> Sequence[float] | None:
        segments = segments_of(document.text, document.query, self._query_first)
        if self._pipeline is None:
            cut = {"truncation": self.limit is not None, "max_length": self.limit}
            return self._probabilities(self.plain_logits(*segments, **cut))
        given = self._pipeline._preprocess_params
        positions = limit_within(self.core, None)
        if positions and len(self.tokenizer(*segments, **given)["input_ids"]) > positions:
            return None  # On a GPU, an index past the last position would end the process.
        pair = dict(zip(("text", "text_pair"), segments, strict=False))
        scores = self._by_pipeline(pair if len(segments) > 1 else segments[0])
        if self._function == "none":
            return self._probabilities(torch.tensor(scores, dtype=torch.float64))
        if self._sigmoid is None:
            return scores
        return [1 - scores[self._sigmoid], scores[self._sigmoid]]

    def _by_pipeline(self, given: Any) -> list[float]:
        """A subclass may change anything, so it must show that it answers as its model does."""
        names = [name for _, name in sorted(self.config.id2label.items())]
        subclassed = not type(self._pipeline).__module__.startswith("transformers.")
        try:
            by_label = {
                each["label"]: float(each["score"]) for each in self._pipeline(given, top_k=None)
            }
            scores = [by_label[name] for name in names]
            answer = self._pipeline([given], top_k=1)[0] if subclassed else None
            if answer and (answer[0] if isinstance(answer, list) else answer)["label"] != max(
                by_label, key=by_label.__getitem__
            ):
                raise ValueError("its label is not the likeliest")
        except Exception as error:
            if not subclassed:
                raise
            raise UsageError(
                f"{type(self._pipeline).__name__} changes how a pipeline answers, so xgame cannot "
                "explain it through its model. Pass a function that calls it on a list of texts."
            ) from error
        return scores

    def _probabilities(self, logits: Tensor) -> list[float]:
        return self._classes(logits[None])[0].softmax(0).tolist()

    def settings(self) -> Any:
        return [super().settings(), self._sigmoid, self._query_first, self._keywords]


class Regressor(SequenceClassifier):
    """One output z of a sequence-classification head, whatever it means, as the logits (0, z)."""

    def _outputs(self, config: Any, options: ClassifierOptions) -> tuple[list[str], int | None]:
        own = [str(config.id2label[index]) for index in sorted(config.id2label)]
        wanted = [name.casefold() for name in options.labels or ()]
        matches = [i for i, name in enumerate(own) if [name.casefold()] == wanted or len(own) == 1]
        if len(matches) != 1:
            raise UsageError(
                f"{config.name_or_path or 'The model'} has {len(own)} outputs. Name the one to "
                f"explain with --labels: one of {', '.join(own)}."
            )
        return ["zero", own[matches[0]]], matches[0]

    @property
    def ranks(self) -> bool:
        """Whether it is taken for a ranker: any model that does not call itself a regressor."""
        return is_cross_encoder(self.config) or self.config.problem_type != "regression"

    def reading(self, query_first: bool) -> Self:
        """The same model, reading a pair in this order."""
        other = copy.copy(self)
        other._query_first = query_first
        return other


def _head(
    config: Any, options: ClassifierOptions, function: str | None
) -> tuple[list[str], int | None]:
    """The labels, and the index of the one sigmoid output to explain, if that is the kind.

    A pipeline's ``function_to_apply`` goes before what the configuration says.
    """
    own = [str(config.id2label[index]) for index in sorted(config.id2label)]
    model, given = config.name_or_path or "The model", options.labels
    chosen = {"sigmoid": "multi_label_classification", "softmax": "single_label_classification"}
    problem = chosen.get(function or "", config.problem_type)
    if function == "softmax" and len(own) == 1:
        raise UsageError(
            f"This pipeline takes the softmax of the one output of {model}, which is always 1. "
            "Drop its function_to_apply."
        )
    if problem == "regression":
        raise OtherTask(
            f"{model} has a regression head, which predicts a number and not a class. Use --task "
            "regression.",
            "regression",
        )
    if len(own) == 1:
        name = given[0] if given else own[0]
        if given and len(given) > 2:
            raise UsageError(f"{model} has one output, so --labels takes two names: no, then yes.")
        if given and len(given) == 2:
            return list(given), 0
        return (["0", "1"] if name == "LABEL_0" else [f"not {name}", name]), 0
    if problem == "multi_label_classification":
        wanted = [name.casefold() for name in given or ()]
        matches = [i for i, name in enumerate(own) if [name.casefold()] == wanted]
        if len(matches) != 1:
            has = "is scored with a sigmoid" if function == "sigmoid" else "has a multi-label head"
            raise UsageError(
                f"{model} {has}. Name the one label to explain with --labels: "
                f"one of {', '.join(own)}."
            )
        return [f"not {own[matches[0]]}", own[matches[0]]], matches[0]
    return options.renamed(own, model), None
