"""Leaving out the documents that the classifier gave no prediction for."""

from collections import defaultdict
from collections.abc import Sequence

from xgame._base.errors import XgameError, excerpt
from xgame._base.feedback import notice
from xgame._explain.outputs import Explained
from xgame._model.inputs import Input

_NAMED = 5


def answered(
    name: str, inputs: Sequence[Input], explained: Explained
) -> tuple[list[int], list[Input], Explained]:
    """The indexes, inputs and results of the documents that have one. The others are named."""
    kept = [i for i in range(len(inputs)) if i not in explained.refusals]
    texts = defaultdict(list)
    for i, reason in sorted(explained.refusals.items()):
        texts[reason].append(repr(excerpt(inputs[i].document.text)))
    reasons = sorted(texts, key=lambda reason: -len(texts[reason]))
    if reasons and not kept:
        some = "any document" if len(inputs) > 1 else texts[reasons[0]][0]
        raise XgameError(f"{name} gave no prediction for {some}, since {reasons[0]}.")
    for reason in reasons[:_NAMED]:
        more = len(texts[reason]) - _NAMED
        notice(
            f"Skipped {len(texts[reason]):,} of {len(inputs):,} documents, since {reason}: "
            f"{', '.join(texts[reason][:_NAMED])}{f' and {more:,} more' if more > 0 else ''}."
        )
    if others := sum(len(texts[reason]) for reason in reasons[_NAMED:]):
        notice(f"Skipped {others:,} more documents that got no prediction, for other reasons.")
    return kept, [inputs[i] for i in kept], explained.select(kept)
