"""A layperson's guesses are cached, so that a repeated run trains none."""

import json
from collections.abc import Callable, Sequence
from functools import cached_property

from xgame._base.abilities import LaypersonAbilities
from xgame._base.feedback import collecting_notices, notice
from xgame._base.protocols import Layperson, Message
from xgame._cache.run_cache import hashed
from xgame._cache.values import cached


def _fields(messages: Sequence[Message]) -> list[object]:
    return [(each.words, each.query, each.context, each.units) for each in messages]


class Guesser:
    """Stands for a trained layperson. It is trained only once a guess is not in the cache.

    ``settings`` are JSON values for all that the training depends on beside the messages.
    """

    def __init__(
        self,
        layperson: Layperson,
        train: Callable[[], Layperson],
        messages: Sequence[Message],
        *settings: object,
    ) -> None:
        self._layperson, self._train = layperson, train
        own = LaypersonAbilities.of(layperson).fingerprint
        found = own() if own else None
        # Each training is kept apart, so that the cache can drop those that no run uses.
        self._training = None if found is None else hashed(found, _fields(messages), settings).hex()

    @cached_property
    def _trained(self) -> tuple[Layperson, list[str]]:
        with collecting_notices(quiet=True) as notices:
            trained = self._train()
        del self._train  # It holds all the messages.
        return trained, notices

    def predict(self, messages: Sequence[Message]) -> list[str]:
        def compute(_: list[str]) -> list[bytes]:
            layperson, earlier = self._trained
            with collecting_notices(quiet=True) as notices:
                guesses = [str(guess) for guess in layperson.predict(messages)]
            return [json.dumps([guesses, earlier + notices]).encode()]

        asked = hashed(_fields(messages)).hex()
        (found,) = cached(self._layperson, self._training, [asked], compute)
        guesses, notices = json.loads(found)
        for text in notices:
            notice(text)
        return list(guesses)
