"""Runs explainers over documents, one shared pass per batch."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any

import numpy as np

from xgame.batch import Batch, Turn
from xgame.entrants import Entrant
from xgame.errors import XgameError, blaming, excerpt
from xgame.feedback import progress
from xgame.inputs import Input
from xgame.messages import NO_WORDS, Scored, checked
from xgame.model import Floats, Model
from xgame.protocols import Explainer
from xgame.recording import BACKWARD, Recording

Shard = tuple[list[Input], Floats | None]
"""One batch of inputs, and their logits if those are known."""

Mapper = Callable[[Callable[[Shard], Any], Iterable[Shard]], Iterable[Any]]
"""``map``, or an executor's."""


@dataclass
class Cost:
    """What something took, or would take if it ran alone."""

    seconds: float = 0.0
    rows: int = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.seconds + other.seconds, self.rows + other.rows)


@dataclass
class Output:
    """One explainer's output for some documents."""

    scored: dict[tuple[int | None, int], list[Scored | None]] = field(default_factory=dict)
    """By k (None if it does not matter) and draw: an item per document."""
    measures: dict[str, list[float]] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)
    cost: Cost = field(default_factory=Cost)
    """Its own work, without the forward pass that makes the predictions."""

    def at(self, k: int | None, draw: int = 0) -> list[Scored | None]:
        return self.scored[(None, draw) if (None, draw) in self.scored else (k, draw)]


@dataclass
class Outcome:
    """The predictions for some documents, and each explainer's output."""

    logits: Floats
    cost: Cost
    """Of the predictions."""
    outputs: dict[str, Output]


@dataclass(frozen=True)
class Work:
    """What to do with each shard."""

    model: Model
    entrants: Sequence[Entrant]
    ks: Sequence[int]
    seed: int

    def __call__(self, shard: Shard) -> Outcome:
        inputs, known = shard
        needs = {need for entrant in self.entrants for need in entrant.needs}
        recording = Recording(self.model, inputs, needs, known)
        logits = recording.logits
        cost = Cost(recording.seconds["forward"], len(inputs) if known is None else 0)
        outputs: dict[str, Output] = {}
        for entrant in self.entrants:
            if entrant.scorer not in outputs:
                outputs[entrant.scorer] = self._output(entrant, recording)
        return Outcome(logits, cost, {each.name: outputs[each.scorer] for each in self.entrants})

    def _output(self, entrant: Entrant, recording: Recording) -> Output:
        inputs, output = recording.inputs, Output()
        worded = [i for i, each in enumerate(inputs) if len(each.spans)]
        started, rows = perf_counter(), self.model.rows
        for k, asked in entrant.turns(self.ks).items():
            for draw in range(entrant.draws):
                turn = Turn(self.seed, asked, entrant.hide, draw, output.measures, output.used)
                results = _ask(entrant, recording.select(worded), turn)
                found = dict(zip(worded, results, strict=True))
                output.scored[k, draw] = [found.get(i, NO_WORDS) for i in range(len(inputs))]
        shared = recording.seconds["backward"] if entrant.needs & BACKWARD else 0.0
        output.cost = Cost(perf_counter() - started + shared, self.model.rows - rows)
        return output

    def over(
        self, inputs: Sequence[Input], logits: Floats | None = None, mapper: Mapper = map
    ) -> Outcome:
        """Do the work on all inputs, shard by shard, and restore their order."""
        plan = self.model.shards(inputs)
        shards = (([inputs[i] for i in s], None if logits is None else logits[s]) for s in plan)
        whole = Outcome(np.empty((len(inputs), len(self.model.labels))), Cost(), {})
        with progress("Explaining", sum(each.length for each in inputs)) as advance:
            for indexes, part in zip(plan, mapper(self, shards), strict=True):
                whole.logits[indexes] = part.logits
                whole.cost += part.cost
                for name, output in part.outputs.items():
                    _merge(whole.outputs.setdefault(name, Output()), output, indexes, len(inputs))
                advance(sum(inputs[i].length for i in indexes))
        return whole

    def fitted(self, entrant: Entrant, inputs: Sequence[Input], logits: Floats) -> "Work":
        """The work of one explainer, after it has learnt from these inputs alone."""
        explainer: Any = entrant.explainer
        recording = Recording(self.model, inputs, logits=logits)
        turn = Turn(self.seed, hide=entrant.hide)
        with blaming(f"Fitting the explainer {entrant.name}"):
            fresh = explainer.fit(Batch(recording, turn))
        if fresh is explainer or not isinstance(fresh, Explainer):
            raise XgameError(
                f"The fit of {entrant.name} must return a fresh explainer and leave itself as it "
                "was, so that nothing carries over from one fold to the next."
            )
        return replace(
            self, entrants=[replace(entrant, explainer=fresh, used=frozenset(turn.used))]
        )


def _ask(entrant: Entrant, recording: Recording, turn: Turn) -> list[Scored | None]:
    if not recording.inputs:
        return []
    first = excerpt(recording.inputs[0].document.text)
    torch = sys.modules.get("torch")  # In a caller's inference mode, Captum could not work.
    with (
        blaming(f"On the batch that starts with {first!r}, the explainer {entrant.name}"),
        torch.inference_mode(False) if torch else nullcontext(),
    ):
        results = entrant.explainer.explain(Batch(recording, turn))
        results = list(results) if isinstance(results, Iterator) else results
    return checked(entrant.name, results, recording.inputs)


def _merge(whole: Output, part: Output, indexes: Sequence[int], size: int) -> None:
    whole.cost += part.cost
    whole.used |= part.used
    for name, values in part.measures.items():
        whole.measures.setdefault(name, []).extend(values)
    for turn, results in part.scored.items():
        if turn not in whole.scored:
            whole.scored[turn] = [None] * size
        for index, result in zip(indexes, results, strict=True):
            whole.scored[turn][index] = result
