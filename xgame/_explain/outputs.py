"""What the model and the explainers made of some documents, and its form in the cache."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from xgame._base.units import K
from xgame._explain.scores import WordScores
from xgame._model.model import Floats


@dataclass
class Cost:
    """What something took, or would take if it ran alone."""

    seconds: float = 0.0
    rows: float = 0
    fit_rows: float = 0
    """Those of the rows that went into fitting an explainer."""

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.seconds + other.seconds, self.rows + other.rows, self.fit_rows + other.fit_rows
        )

    def __mul__(self, share: float) -> "Cost":
        return Cost(self.seconds * share, self.rows * share, self.fit_rows * share)


@dataclass
class ExplainerOutput:
    """One explainer's output for some documents."""

    scores: dict[tuple[K | None, int], list[WordScores | None]] = field(default_factory=dict)
    """By k (None if it does not matter) and draw: an item per document."""
    measures: dict[str, list[float]] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)
    notices: list[str] = field(default_factory=list)
    cost: Cost = field(default_factory=Cost)
    """Its own work, without the forward pass that makes the predictions."""

    def at(self, k: K | None, draw: int = 0) -> list[WordScores | None]:
        return self.scores[(None, draw) if (None, draw) in self.scores else (k, draw)]

    def merge(self, part: "ExplainerOutput", indexes: Sequence[int], size: int) -> None:
        """Take in the output for these documents, of ``size`` in all."""
        self.cost += part.cost
        self.used |= part.used
        self.notices += [text for text in part.notices if text not in self.notices]
        for name, values in part.measures.items():
            self.measures.setdefault(name, []).extend(values)
        for call, results in part.scores.items():
            if call not in self.scores:
                self.scores[call] = [None] * size
            for index, result in zip(indexes, results, strict=True):
                self.scores[call][index] = result

    def close_to(self, place: int, other: "ExplainerOutput") -> bool:
        """Whether one of its documents has the scores of the other's only one, within 1%."""
        for call, results in self.scores.items():
            new, (old,) = results[place], other.scores[call]
            if new is None or old is None or new.scores.shape != old.scores.shape:
                if new is not old:
                    return False
            elif not np.allclose(
                new.scores, old.scores, 0.01, 0.01 * abs(old.scores).max(initial=0)
            ):
                return False
        return True

    def packed(self, place: int, count: int) -> bytes:
        """One of its ``count`` documents, with an even share of the cost: JSON, then numbers."""
        own = {call: results[place] for call, results in self.scores.items()}
        head = [
            [[*call, each and [len(each.scores), each.selection]] for call, each in own.items()],
            {name: values[place::count] for name, values in self.measures.items()},
            sorted(self.used),
            self.notices,
            [self.cost.seconds / count, self.cost.rows / count, self.cost.fit_rows / count],
        ]
        numbers = (each.scores.astype("<f8").tobytes() for each in own.values() if each)
        return json.dumps(head).encode() + b"\n" + b"".join(numbers)

    @classmethod
    def unpacked(cls, packed: bytes) -> "ExplainerOutput":
        head, _, rest = packed.partition(b"\n")
        calls, measures, used, notices, cost = json.loads(head)
        output, numbers = (
            cls({}, measures, set(used), notices, Cost(*cost)),
            np.frombuffer(rest, "<f8"),
        )
        for k, draw, found in calls:
            output.scores[k, draw] = [None]
            if found is not None:
                size, selection = found
                chosen = None if selection is None else tuple(selection)
                output.scores[k, draw], numbers = (
                    [WordScores(numbers[:size], chosen)],
                    numbers[size:],
                )
        return output


@dataclass
class Explained:
    """The predictions for some documents, and each explainer's output."""

    logits: Floats
    cost: Cost
    """Of the predictions."""
    outputs: dict[str, ExplainerOutput]
    notices: list[str] = field(default_factory=list)
    """The classifier's."""
    refusals: dict[int, str] = field(default_factory=dict)
    """Why it gave no prediction, by index. Those rows of the logits are NaN."""

    def merge(self, part: "Explained", indexes: Sequence[int]) -> None:
        """Take in the results for these documents."""
        self.logits[list(indexes)] = part.logits
        self.cost += part.cost
        self.notices += [text for text in part.notices if text not in self.notices]
        self.refusals |= {indexes[place]: reason for place, reason in part.refusals.items()}
        for name, output in part.outputs.items():
            self.outputs[name].merge(output, indexes, len(self.logits))

    def select(self, indexes: Sequence[int]) -> "Explained":
        """The results for some of the documents."""
        outputs = {
            name: replace(
                output, scores={t: [each[i] for i in indexes] for t, each in output.scores.items()}
            )
            for name, output in self.outputs.items()
        }
        return Explained(self.logits[list(indexes)], self.cost, outputs, self.notices)
