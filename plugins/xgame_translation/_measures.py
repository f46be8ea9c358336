"""Figures beside CSR, each from a sample of the scored sentences."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from xgame import notice
from xgame.toolkit import Arena, blaming
from xgame_translation import _explaining
from xgame_translation._explainers import RANDOM
from xgame_translation._game import Game, Record, Row, picks_of
from xgame_translation._view import View
from xgame_translation._work import OUTPUT, ids_of

_SAMPLE = 20


def faithfulness(game: Game, row: Row) -> Record:
    """The mean fall of a token's probability without its message's words, and with them alone."""
    sample, falls = [i for i in game.scored if len(game.sentences[i].spans)][:_SAMPLE], []
    for i in sample:
        sentence, ids = game.sentences[i], ids_of(game.found[OUTPUT][i])
        picked = np.array([np.isin(range(len(sentence.spans)), step) for step in row.picks[i]])
        masks = np.concatenate([np.zeros_like(picked[:1]), picked, ~picked])
        distinct, which = np.unique(masks, axis=0, return_inverse=True)
        with blaming("The translator"):
            view = View(game.work.translator, [sentence], [ids], game.work.seed)
            chances = expit(view.log_odds_without([distinct])[0])[which.ravel()]
        falls += [[chances[0, t] - chances[1 + t :: len(ids), t]] for t in range(len(ids))]
    without, alone = np.mean(falls, axis=(0, 1)).tolist()
    return {"comprehensiveness": without, "sufficiency": alone, "documents": len(sample)}


def agreement(game: Game, k: int, arena: Arena) -> Record:
    """The precision that was used and, if that is not fp32, how far top words agree with fp32's."""
    work, sample = game.work, game.scored[:_SAMPLE]
    found = {"asked": work.options.precision, "used": work.precision}
    if work.precision == "fp32":
        return found | {"documents": None, "top_words_agree": None, "predictions_agree": None}
    sentences = [game.sentences[i] for i in sample]
    exact, shares = _explaining.run(replace(work, precision="fp32"), sentences, arena), {}
    for name in (name for name in work.explainers if name != RANDOM):
        ours = (step for i in sample for step in picks_of(game.found[name][i][0], k))
        theirs = (step for scores, _ in exact[name] for step in picks_of(scores, k))
        pairs = list(zip(map(set, ours), map(set, theirs), strict=False))
        if size := sum(max(len(a), len(b)) for a, b in pairs):
            shares[name] = sum(len(a & b) for a, b in pairs) / size
    words = ", ".join(f"{share:.0%} for {name}" for name, share in shares.items())
    notice(
        f"Translations are made in fp32. On {len(sample)} sentences, the top words under "
        f"{work.precision} agree with fp32's: {words}."
    )
    return found | {"documents": len(sample), "top_words_agree": shares, "predictions_agree": 1.0}
