"""Regression with a head that reads a text, or a pair as one sequence. f is its raw output."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

from torch import Tensor
from transformers import AutoModelForSequenceClassification, Pipeline

from xgame import ClassifierOptions, Decision, Document, Tokens, UsageError, notice
from xgame_hf import Regressor, in_memory, load_parts
from xgame_tasks._kinds import Regression
from xgame_tasks._networks import NetworkTask
from xgame_torch import Observer


class Scorer(NetworkTask[Regressor], Regression):
    """A ranker reads the query first, and any other model the text, unless the user says."""

    def __init__(self, network: Regressor, options: ClassifierOptions, side: str) -> None:
        chosen = options.query_first or options.text_first
        first = options.query_first if chosen else network.ranks
        self.explains_query = side == "query"
        # For the query, the two texts come swapped.
        network = network.reading(first != self.explains_query)
        super().__init__(network, {"side": side, "query_first": first})
        self._options, self._assumes_ranker = options, first and not chosen

    def with_query_first(self) -> Self:
        if self.details["query_first"] or self._options.text_first:
            return self
        options = replace(self._options, query_first=True)
        return type(self)(self.network, options, self.details["side"])

    def tokenize(self, documents: Sequence[Document]) -> list[Tokens]:
        if self._assumes_ranker and any(each.query is not None for each in documents):
            notice(
                "The model reads the query, then the text, as rankers do. For the other order, "
                "use --text-first."
            )
        if self.network.ranks and any(each.query is None for each in documents):
            notice(
                f"{self.name} scores a text alone where there is no query. If it is a ranker, "
                "give --query, or name its column with --query-column."
            )
        return self.network.tokenize(documents)

    def decisions(self, documents: Sequence[Document]) -> list[list[Decision]]:
        self._refuse_targets(documents)
        return [[Decision()] for _ in documents]

    def forward(
        self,
        tokens: Sequence[Tokens],
        decisions: Sequence[Decision],
        embeddings: Tensor | None = None,
        observe: Observer | None = None,
    ) -> Tensor:
        return self.network.forward(tokens, embeddings, observe)[:, 1]


def load(source: Any, options: ClassifierOptions, side: str) -> Scorer:
    parts = load_parts if isinstance(source, str) else in_memory
    model, tokenizer = parts(source, options, AutoModelForSequenceClassification)
    if model.can_generate():
        raise UsageError("This model generates text, and gives no score. Drop --task regression.")
    pipeline = source if isinstance(source, Pipeline) else None
    return Scorer(Regressor(model, tokenizer, options, pipeline), options, side)
