"""One worked example for the report: a message, its guess, and what hiding its words does."""

import numpy as np
from scipy.special import expit

from xgame._base.protocols import Record
from xgame._base.units import K
from xgame._engine.metrics import Measured
from xgame._engine.trials import TrialContext
from xgame._results.types import target_of

_SHORT = 60
_DRAWS = 9
"""The random words are the median of so many draws, since one is often untypical."""


def example(context: TrialContext, fidelity: Measured, name: str, k: K) -> Record:
    """Of the short documents that fidelity scored, the one with the median value."""
    rows = {row.key: row for row in context.rows}
    row, values, inputs = rows[name, k], fidelity.values[name, k], context.decisions.inputs
    longest = max(_SHORT, min(len(inputs[i].word_spans) for i in values))
    short = sorted(
        (i for i in values if len(inputs[i].word_spans) <= longest), key=values.__getitem__
    )
    source = inputs[index := short[len(short) // 2]]
    picks, generator = sorted(row.picks(index) or []), np.random.default_rng(0)
    pickable = np.flatnonzero(source.sizes)
    drawn = [generator.permutation(pickable)[: len(picks)].tolist() for _ in range(_DRAWS)]
    masks = [np.isin(range(len(source.spans)), each) for each in ([], picks, *drawn)]
    batch = context.batch([index])
    scores = batch.log_odds_without([masks])[0]
    scores = np.append(scores[:2], np.median(scores[2:]))
    whole, without, random = expit(scores).tolist() if batch.offers("log-odds") else [None] * 3
    message = row.message(index)
    return {
        "explainer": name,
        "k": k,
        "text": source.document.text,
        "query": source.document.query,
        "words": source.spans[picks].tolist(),
        "message": list(message.units or message.words if message else ()),
        "answer": context.decisions.answers[index],
        "target": target_of(context.decisions.made[index]),
        "scores": dict(zip(("whole", "without", "random"), scores.tolist(), strict=True)),
        "guess": context.guesses(row).get(index),
        "probability": whole,
        "probability_without": without,
        "probability_random": random,
        "fidelity": values[index],
    }
