"""The neutral layperson. It learns from random words alone, so it shares no code with anyone."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from xgame._base.documents import content_hash
from xgame._base.protocols import Message
from xgame._data.folds import TRAIN
from xgame._explain.messages import compose
from xgame._game.game import Game
from xgame._game.rows import Row

_DRAWS, _FEWEST_DRAWS, _MOST_LESSONS = 10, 2, 40_000
_MOST_FAVOUR = 5
"""How many times the usual number of draws a document of a rare class may get."""


def play_neutral(game: Game, rows: Sequence[Row]) -> None:
    """Record its guesses for each row that picks words. It is trained once per k and fold."""
    readers = [row for row in rows if row.entrant and not row.explains_gold and row.k != 0]
    if game.untrained:
        for row in readers:
            row.neutral = row.guesses
        return
    for k in sorted({row.rival_k for row in readers if not row.baseline}):
        drawn = _random_messages(game, k)
        for train, test in game.rounds():
            lessons = [(i, message) for i in train.tolist() for message in drawn[i]]
            layperson = game.teach(lessons, game.predictions)
            for row in readers:
                if row.rival_k == k and (asked := [i for i in test.tolist() if i in row.guesses]):
                    row.neutral |= game.ask(layperson, row, asked)


def _random_messages(game: Game, k: int) -> dict[int, list[Message]]:
    """Draws from each document that trains, about equally many for each class.

    Random words say little, so with skewed lessons it would guess the commonest class for all.
    """
    teachers = np.flatnonzero(game.folds == TRAIN).tolist() or range(len(game.inputs))
    sizes = Counter(game.predictions[i] for i in teachers)
    # A long document needs more draws, or most of its words would never be seen.
    wanted = max(_DRAWS, 2 * np.mean([len(game.inputs[i].spans) for i in teachers]) / k)
    usual = max(_FEWEST_DRAWS, min(wanted, _MOST_LESSONS / len(teachers)))
    drawn = {}
    for i in teachers:
        source = game.inputs[i]
        favour = min(_MOST_FAVOUR, len(teachers) / len(sizes) / sizes[game.predictions[i]])
        # The last number sets these draws apart from every explainer's.
        generator = np.random.default_rng([content_hash(source.document, game.work.seed), k, 1])
        draws = max(1, int(usual * favour + generator.random()))
        picks = generator.random((draws, len(source.spans))).argsort(axis=1)[:, :k]
        drawn[i] = [compose(source, each) for each in picks.tolist()]
    return drawn
