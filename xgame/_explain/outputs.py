"""What the model and the explainers made of some documents, and its form in the cache."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from xgame._explain.messages import Scored
from xgame._model.model import Floats


@dataclass
class Cost:
    """What something took, or would take if it ran alone."""

    seconds: float = 0.0
    rows: float = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.seconds + other.seconds, self.rows + other.rows)


@dataclass
class Output:
    """One explainer's output for some documents."""

    scored: dict[tuple[int | None, int], list[Scored | None]] = field(default_factory=dict)
    """By k (None if it does not matter) and draw: an item per document."""
    measures: dict[str, list[float]] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)
    notices: list[str] = field(default_factory=list)
    cost: Cost = field(default_factory=Cost)
    """Its own work, without the forward pass that makes the predictions."""

    def at(self, k: int | None, draw: int = 0) -> list[Scored | None]:
        return self.scored[(None, draw) if (None, draw) in self.scored else (k, draw)]

    def merge(self, part: "Output", indexes: Sequence[int], size: int) -> None:
        """Take in the output for these documents, of ``size`` in all."""
        self.cost += part.cost
        self.used |= part.used
        self.notices += [text for text in part.notices if text not in self.notices]
        for name, values in part.measures.items():
            self.measures.setdefault(name, []).extend(values)
        for turn, results in part.scored.items():
            if turn not in self.scored:
                self.scored[turn] = [None] * size
            for index, result in zip(indexes, results, strict=True):
                self.scored[turn][index] = result

    def packed(self, place: int, count: int) -> bytes:
        """One of its ``count`` documents, with an even share of the cost: JSON, then numbers."""
        own = {turn: results[place] for turn, results in self.scored.items()}
        head = [
            [[*turn, each and [len(each.scores), each.selection]] for turn, each in own.items()],
            {name: values[place::count] for name, values in self.measures.items()},
            sorted(self.used),
            self.notices,
            [self.cost.seconds / count, self.cost.rows / count],
        ]
        numbers = (each.scores.astype("<f8").tobytes() for each in own.values() if each)
        return json.dumps(head).encode() + b"\n" + b"".join(numbers)

    @classmethod
    def unpacked(cls, packed: bytes) -> "Output":
        head, _, rest = packed.partition(b"\n")
        turns, measures, used, notices, cost = json.loads(head)
        output, numbers = (
            cls({}, measures, set(used), notices, Cost(*cost)),
            np.frombuffer(rest, "<f8"),
        )
        for k, draw, found in turns:
            output.scored[k, draw] = [None]
            if found is not None:
                size, selection = found
                chosen = None if selection is None else tuple(selection)
                output.scored[k, draw], numbers = [Scored(numbers[:size], chosen)], numbers[size:]
        return output


@dataclass
class Outcome:
    """The predictions for some documents, and each explainer's output."""

    logits: Floats
    cost: Cost
    """Of the predictions."""
    outputs: dict[str, Output]
    notices: list[str] = field(default_factory=list)
    """The classifier's."""
    refusals: dict[int, str] = field(default_factory=dict)
    """Why it gave no prediction, by index. Those rows of the logits are NaN."""

    def select(self, indexes: Sequence[int]) -> "Outcome":
        """The outcome for some of the documents."""
        outputs = {
            name: replace(
                output, scored={t: [each[i] for i in indexes] for t, each in output.scored.items()}
            )
            for name, output in self.outputs.items()
        }
        return Outcome(self.logits[list(indexes)], self.cost, outputs, self.notices)
