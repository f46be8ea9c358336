"""Finds out whether an explainer reaches the model past the classifier that it is handed."""

from collections.abc import Sequence
from typing import Any

from xgame import Trial
from xgame_audit._relabelling import relabelled


def held(trial: Trial) -> list[str]:
    """The explainer's attributes that hold the classifier or a part of its model."""
    parts: list[Any] = [trial.classifier]
    for value in _attributes(trial.classifier).values():
        if callable(getattr(value, "modules", None)):
            parts += value.modules()
        elif hasattr(value, "predict"):
            parts.append(value)
    own = set(map(id, parts))
    return sorted(
        name
        for name, value in _attributes(trial.fitted()).items()
        if id(getattr(value, "__self__", value)) in own
    )


def fetched(trial: Trial, places: Sequence[int]) -> list[str]:
    """The attributes that it takes from the classifier, and that renaming does not reach."""

    def watch() -> list[str]:
        classifier = relabelled(trial.classifier, None)
        trial.again(places, classifier, alone=True)
        return sorted(classifier.bypassed)

    return trial.shared(("fetched", trial.name), watch)


def _attributes(owner: Any) -> dict[str, Any]:
    return dict(getattr(owner, "__dict__", {}))
