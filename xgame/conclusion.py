"""The verdict of a run, in one sentence."""

from collections.abc import Sequence

from xgame.entrants import RANDOM
from xgame.scoring import Record, beats

USUAL_K = 5


def conclude(results: Sequence[Record], comparisons: Sequence[Record], ks: Sequence[int]) -> Record:
    """Name the best explainer, or those tied for best, among the ones that can be ranked.

    Only rows with the same k and documents are ranked. Signed rankings argue for the answer,
    so they are ranked only where there is nothing else. In a sweep, the k nearest 5 decides.
    """
    k = min(ks, key=lambda each: (each == 0, abs(each - USUAL_K), each))
    random = next(row for row in results if row["explainer"] == RANDOM and row["k"] == k)
    entered = [row for row in results if not row["baseline"] and row["k"] in (k, None)]
    comparable = [
        row
        for row in entered
        if row["k"] == k
        and row["target"] == "prediction"
        and row["documents"] == random["documents"]
        and "failed" not in row["checks"].values()
    ]
    ranked = [row for row in comparable if row["rank"] != "signed"] or comparable
    ranked.sort(key=lambda row: -row["csr"])
    apart = [row["explainer"] for row in entered if row not in ranked]
    aside = f" (not ranked: {_listed(apart)})" if apart else ""
    opening = f"With {k} word{'' if k == 1 else 's'} per document"
    chance = f"{random['csr']:.1%} from random words"
    if not ranked:
        return {"best": [], "text": _unranked(entered, aside), "k": k}
    top = ranked[0]
    if not any(row["beats_random"] for row in ranked):
        text = (
            f"{opening}, no explainer is surely better than random: the layperson recovers "
            f"{top['csr']:.1%} of the decisions from {top['explainer']}, and {chance}{aside}."
        )
        return {"best": [], "text": text, "k": k}
    tied = [row for row in ranked if not beats(comparisons, top["explainer"], row["explainer"], k)]
    names = [row["explainer"] for row in tied]
    if len(tied) > 1:
        shares = [format(row["csr"], ".1%") for row in tied]
        verdict = (
            f"{_listed(names)} convey the classifier's decisions best, and this data cannot tell "
            f"them apart: the layperson recovers {_listed(shares)}"
        )
    else:
        how = "best" if len(ranked) > 1 else "better than random"
        verdict = (
            f"{names[0]} conveys the classifier's decisions {how}: the layperson recovers "
            f"{top['csr']:.1%}"
        )
    return {
        "best": names,
        "text": f"{opening}, {verdict} of them, against {chance}{aside}.",
        "k": k,
    }


def _unranked(entered: Sequence[Record], aside: str) -> str:
    sound = [row for row in entered if "failed" not in row["checks"].values()]
    if winners := [row["explainer"] for row in sound if row["beats_random"]]:
        verb = "beats" if len(winners) == 1 else "beat"
        return f"{_listed(winners)} {verb} as many random words, but nothing can be ranked here."
    return f"No explainer can be ranked against random words here{aside}."


def _listed(items: Sequence[str]) -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"
