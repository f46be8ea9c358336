"""Adapts a translation layperson to the engine, which has one message per output token."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

from xgame import Message, UsageError, XgameError
from xgame.toolkit import parse_name
from xgame_translation._layperson import Paper
from xgame_translation._protocols import Layperson, Lesson, Round


class TokenGuesser:
    """An `xgame.Layperson` from ``paper:key=value``, ``file.py:name`` or a `Layperson`."""

    def __init__(self, given: Any) -> None:
        self._given = given
        self.name = given if isinstance(given, str) else type(given).__name__

    @cached_property
    def layperson(self) -> Layperson:
        named = isinstance(self._given, str)
        found = (
            parse_name(self._given, {"paper": Paper}, "layperson", True) if named else self._given
        )
        if not isinstance(found, Layperson):
            raise UsageError(f"{self._given!r} is not a layperson: it needs fit and predict.")
        return found

    @property
    def ordered(self) -> bool:
        return bool(getattr(self.layperson, "ordered", False))

    def fit(
        self,
        messages: Sequence[Message],
        predictions: Sequence[str],
        groups: Any = None,
        seed: int = 0,
    ) -> Self:
        """Joins the steps into sentences again. Each step follows one that led to its context."""
        sentences: list[tuple[int, list[tuple[str, tuple[str, ...]]]]] = []
        waiting: dict[Any, list[Any]] = defaultdict(list)
        for message, token, group in zip(messages, predictions, groups, strict=True):
            if message.context:
                steps = waiting[group, message.context].pop(0)
            else:
                sentences.append((group, steps := []))
            steps.append((token, message.words))
            waiting[group, (*message.context, token)].append(steps)
        sentences.sort(key=lambda each: each[0])
        lessons = [Lesson(*map(tuple, zip(*steps, strict=True))) for _, steps in sentences]
        self._fitted = self.layperson.fit(lessons, seed)
        return self

    def predict(self, messages: Sequence[Message]) -> list[str]:
        """Each step has a call of its own, so no call holds a token that is to be guessed."""
        by_step, guesses = defaultdict(list), dict[int, str]()
        for i, message in enumerate(messages):
            by_step[len(message.context)].append(i)
        for _, asked in sorted(by_step.items()):
            answers = self._fitted.predict(
                [Round(messages[i].context, messages[i].words) for i in asked]
            )
            if len(answers) != len(asked):
                raise XgameError(
                    f"The layperson gave {len(answers)} guesses for {len(asked)} tokens."
                )
            guesses.update(zip(asked, answers, strict=True))
        return [guesses[i] for i in range(len(messages))]
