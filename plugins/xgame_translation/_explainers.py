"""Finds the explainers for a translator: xgame's own, and those that take a `View`."""

from collections.abc import Mapping, Sequence
from importlib.metadata import entry_points
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from xgame import Batch, Selection, UsageError, XgameError
from xgame.toolkit import blaming, parse_name, split_items
from xgame_translation._view import View


class ViewExplainer:
    """An explainer with ``explain(view)``, as one that takes a Batch of output tokens."""

    unwatched = True

    def __init__(self, given: Any) -> None:
        self._given = given
        self._found: dict[Any, Any] = {}
        with blaming(f"The explainer {given}"):
            if isinstance(given, str):
                base, others = given.partition(":")[0], entry_points(group="xgame.translation")
                choices = {p.name: p.load() if p.name == base else p.load for p in others}
                given = parse_name(given, choices, "translation explainer", references=True)
            self._inner = given() if isinstance(given, type) else given
        if not hasattr(self._inner, "explain"):
            raise UsageError(f"{given!r} is no explainer of translations: it needs explain(view).")
        self.needs = getattr(self._inner, "needs", ())
        self.function = self._inner
        """Its code is part of the cache's key."""

    def __reduce__(self) -> Any:
        return ViewExplainer, (self._given,)

    def fingerprint(self) -> str | None:
        return getattr(self._inner, "fingerprint", lambda: None)()

    def explain(self, batch: Batch) -> Sequence[ArrayLike | Selection]:
        keys = [
            (id(batch.classifier), document, str(generator.bit_generator.state))
            for document, generator in zip(batch.documents, batch.generators, strict=True)
        ]
        # The tokens of one sentence may come in several batches.
        if new := {key: row for row, key in enumerate(keys) if key not in self._found}:
            view = View(batch.select(list(new.values())))
            given = zip(new, self._inner.explain(view), view.outputs, view.words, strict=True)
            for key, scores, steps, words in given:
                found, shape = np.array(scores, dtype=float), (len(steps), len(words))
                if found.shape != shape:
                    raise XgameError(
                        f"For {key[1].text[:60]!r}, an explainer must give scores of shape "
                        f"{shape}: a row for each output token."
                    )
                self._found[key] = found
        rows = [self._found[key][step] for key, step in zip(keys, batch.positions, strict=True)]
        if getattr(self._inner, "selects", False):
            return [Selection(np.flatnonzero(each).tolist(), each) for each in rows]
        return rows


def by_name(given: Any) -> dict[str, Any]:
    """By the name to show, what `xgame.evaluate` takes as an explainer."""
    if not isinstance(given, Mapping):
        parts = split_items(given)
        given = {
            e if isinstance(e, str) else getattr(e, "__name__", type(e).__name__): e for e in parts
        }
    return {
        name: each if _is_xgame_name(each) else ViewExplainer(each) for name, each in given.items()
    }


def _is_xgame_name(given: Any) -> bool:
    """Whether it is a name for xgame to look up: no object, file or entry point with a view."""
    if not isinstance(given, str):
        return False
    base = given.partition(":")[0]
    if base in entry_points(group="xgame.translation").names:
        return False
    return base == given or "=" in given.split(":")[1]
