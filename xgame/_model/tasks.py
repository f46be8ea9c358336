"""Any other task. Its score f stands as the logits (0, f), so that f is the log-odds of class 1.

Explainers, batches and the cache then need to know nothing of tasks.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields, replace
from itertools import starmap
from typing import Any, Self

import numpy as np

from xgame._base.abilities import TaskAbilities
from xgame._base.documents import Document
from xgame._base.errors import UsageError, XgameError, blaming
from xgame._base.options import ClassifierOptions
from xgame._base.protocols import Decision, Task, TokenTask
from xgame._model.inputs import Input, tokens_of
from xgame._model.model import BatchedModel, Floats


class BatchedTask(BatchedModel):
    noun = "model"
    abilities: TaskAbilities

    def __init__(self, task: Task, name: str, options: ClassifierOptions) -> None:
        self.labels = ["other", "decision"]
        with blaming(f"The model {name}"):
            self.abilities = TaskAbilities.of(task)
        self.noun = self.abilities.model_noun
        super().__init__(task, name, options, isinstance(task, TokenTask))
        if self.abilities.has_scores:
            self.offers |= {"scores", "log-odds"} if self.abilities.has_answers else {"scores"}

    def with_source(self, source: Any) -> Self:
        return type(self)(source, self.name, self.options).in_precision(self.precision)

    def decisions(self, inputs: Sequence[Input]) -> list[list[Decision]]:
        """Each document's decisions, as they would come back from the cache."""
        found: dict[int, list[Decision]] = {}
        for batch in self.plan(inputs):
            with self.blaming():
                made = self.source.decisions([inputs[i].as_read() for i in batch])
                if len(made) != len(batch):
                    raise XgameError(
                        f"{self.name} returned {len(made)} lists of decisions for {len(batch)} "
                        "documents. It must return one for each."
                    )
                found.update(zip(batch, (from_json(to_json(own)) for own in made), strict=True))
        return [found[i] for i in range(len(inputs))]

    def _plan_for_logits(self, inputs: Sequence[Input]) -> list[list[int]]:
        if not self.abilities.shares_pass:
            return self.plan(inputs)
        alike = defaultdict(list)
        for i, each in enumerate(inputs):
            alike[each.document, replace(each, decision=None).key()].append(i)
        groups = list(alike.values())
        self.rows -= len(inputs) - len(groups)
        plan = self.plan([inputs[own[0]] for own in groups])
        return [[i for group in batch for i in groups[group]] for batch in plan]

    def forward(self, inputs: Sequence[Input], *embeddings_and_observe: Any) -> Any:
        decisions = [each.decision for each in inputs]
        return self.source.forward(tokens_of(inputs), decisions, *embeddings_and_observe)

    def _black_box_logits(self, inputs: Sequence[Input]) -> Floats:
        with self.blaming():
            documents = [each.as_read() for each in inputs]
            decisions = [each.decision_as_read() for each in inputs]
            scores = np.array(self.source.score(documents, decisions), float)
        if scores.shape != (len(inputs),):
            raise XgameError(
                f"The score of {self.name} returned an array of shape {scores.shape} for "
                f"{len(inputs)} decisions. It must return one number for each."
            )
        return self.checked(np.stack([np.zeros_like(scores), scores], axis=1), inputs)


def to_json(decisions: Sequence[Decision]) -> str:
    return json.dumps([[getattr(each, f.name) for f in fields(Decision)] for each in decisions])


def from_json(text: str) -> list[Decision]:
    return [
        replace(
            each,
            answer=None if each.answer is None else str(each.answer),
            context=tuple(each.context),
            span=each.span and (each.span[0], each.span[1]),
        )
        for each in starmap(Decision, json.loads(text))
    ]


def facing(model: BatchedModel, documents: Sequence[Document]) -> list[Document]:
    """The documents, with the text and the query swapped for a task that explains the query."""
    if not (isinstance(model, BatchedTask) and model.abilities.explains_query):
        return list(documents)
    if not all(each.query for each in documents):
        raise UsageError("There is no query to explain. Give --query, or --query-column.")
    return [Document(e.query or "", e.text, e.label, None, e.group, e.target) for e in documents]
