"""What a transformers pipeline returns for one text, when a function passes it on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from xgame import UsageError


@dataclass(frozen=True)
class TopLabel:
    """A pipeline's default answer: one label, and its probability."""

    label: str
    score: float

    def among(self, labels: Sequence[str], name: str) -> dict[str, float]:
        """With two classes, the other has the rest."""
        if len(labels) != 2:
            raise self.incomplete(name)
        return dict.fromkeys(labels, 1 - self.score) | {self.label: self.score}

    def incomplete(self, name: str) -> UsageError:
        return UsageError(
            f"{name} returns the score of {self.label!r} alone. Call its pipeline with top_k=None; "
            "or, if there are just two classes, name them with --labels."
        )


def read_records(answer: Any, name: str) -> Any:
    """Records as probabilities by label, or as the `TopLabel`. Other answers stay as they are."""
    records = answer if isinstance(answer, list) else [answer]
    if not records or not all(isinstance(each, Mapping) for each in records):
        return answer
    first = records[0]
    if "score" in first and first.keys() & {"entity", "entity_group", "answer"}:
        task = "question answering" if "answer" in first else "token classification"
        flag = "answering" if "answer" in first else "tagging"
        raise UsageError(
            f"{name} returns the records of {task}, and no class of the whole text. Give --task "
            f"{flag}, or have the function turn them into probabilities of classes."
        )
    if first.keys() >= {"labels", "scores"}:
        scores = dict(zip(first["labels"], first["scores"], strict=True))
    elif first.keys() >= {"label", "score"}:
        scores = {each["label"]: each["score"] for each in records}
    else:
        return answer
    if len(scores) == 1:
        ((label, score),) = scores.items()
        return TopLabel(str(label), float(score))
    if abs((total := sum(scores.values())) - 1) > 0.02:
        raise UsageError(
            f"The scores that {name} returns for a text sum to {total:.3g}. Call its pipeline with "
            "top_k=None and a softmax; or, for a multi-label model, return the score of the one "
            "label to explain."
        )
    return scores
