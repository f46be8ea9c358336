"""The verdict of a run, in plain words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from xgame._base.protocols import FIDELITY, NO_WORDS, RANDOM, WORD_LIST
from xgame._base.units import USUAL_K, WORD, K, k_text
from xgame._results.comparing import beats, comparison, rival_k
from xgame._results.statistics import LEVEL, documents_to_settle
from xgame._results.types import Comparison, Conclusion, Result

_USUAL_SHARE = 0.1
_LONGER = 1.25
_WORTH_TELLING = 0.02
"""A tie is settled once a difference of this size would show."""


def deciding_k(ks: Sequence[K], unit: str = WORD) -> K:
    """In a sweep, the k nearest the unit's usual one decides, or the share nearest 10%."""
    usual = _USUAL_SHARE if max(ks) < 1 else USUAL_K[unit]
    return min(ks, key=lambda each: (each == 0, abs(each - usual), each))


def conclude(
    results: Sequence[Result],
    comparisons: Sequence[Comparison],
    ks: Sequence[K],
    skewed: bool,
    of: tuple[str, str] = ("classifier", "document"),
    unit: str = WORD,
) -> Conclusion:
    """Name the best explainer by CSR, or those tied for best, among the ones that can be ranked.

    Only rows with the same k and documents are ranked, and none that fails a check. Those that
    argue for the answer are ranked among themselves, and are "best" only where there is nothing
    else.
    """
    k = deciding_k(ks, unit)
    verdict = _Verdict(results, comparisons, k, *of, unit)
    entered = [row for row in results if not row["baseline"] and row["k"] in (k, None)]
    sound = [row for row in entered if not verdict.failures(row)]
    if results[0]["csr"] is None:
        failed = [*verdict.disbelief([row for row in entered if row not in sound])]
        return Conclusion(
            recommended=None,
            cheaper=None,
            best=[],
            text="",
            k=k,
            headline="",
            notes=failed,
            best_arguing=[],
            more_documents=None,
        )
    comparable = [row for row in sound if verdict.comparable(row)]
    comparable.sort(key=lambda row: -_csr(row))
    arguing = [row for row in comparable if row["argues"]]
    ranked = [row for row in comparable if not row["argues"]] or arguing
    best = verdict.leaders(ranked)
    more, settling = verdict.settle(ranked, best)
    # With fidelity to choose by, a tie on CSR need not be settled.
    settling = [] if any(FIDELITY in row.get("metrics", ()) for row in results) else settling
    notes = [
        *verdict.undecided(ranked),
        *verdict.length(best, ranked),
        *settling,
        *(verdict.skew(best or ranked[:1]) if skewed and ranked else ()),
        *verdict.word_list(best),
        *verdict.no_words(entered),
        *(verdict.apart(arguing, ranked is arguing) if arguing else ()),
        *(verdict.unranked(row) for row in sound if row not in comparable),
        *verdict.disbelief([row for row in entered if row not in sound]),
        *verdict.unchecked(best),
    ]
    headline = verdict.headline(ranked, best)
    return {
        "recommended": None,
        "cheaper": None,
        "best": _names(best),
        "text": " ".join([headline, *notes]),
        "k": k,
        "headline": headline,
        "notes": notes,
        "best_arguing": _names(verdict.leaders(arguing)),
        "more_documents": more,
    }


@dataclass
class _Verdict:
    results: Sequence[Result]
    comparisons: Sequence[Comparison]
    k: K
    model: str
    decision: str
    unit: str

    def row(self, name: str, k: K | None = None) -> Result:
        k = self.k if k is None else k
        return next(row for row in self.results if (row["explainer"], row["k"]) == (name, k))

    def failures(self, row: Result) -> list[str]:
        """The checks that the explainer fails, at any k."""
        own = (each for each in self.results if each["explainer"] == row["explainer"])
        failed = (name for each in own for name, s in each["checks"].items() if s == "failed")
        return list(dict.fromkeys(failed))

    def comparable(self, row: Result) -> bool:
        same = (self.k, "prediction", self.row(RANDOM)["documents"])
        return (row["k"], row["target"], row["documents"]) == same

    def leaders(self, ranked: Sequence[Result]) -> list[Result]:
        """Of the rows that beat random, the top one and all that are not significantly worse."""
        return [row for row in self.level(ranked) if row["beats_random"]]

    def level(self, ranked: Sequence[Result]) -> list[Result]:
        """The rows that are not significantly worse than the top one of those that beat random."""
        top = next((row["explainer"] for row in ranked if row["beats_random"]), None)
        if top is None:
            return []
        return [row for row in ranked if not beats(self.comparisons, top, row["explainer"], self.k)]

    def undecided(self, ranked: Sequence[Result]) -> Iterator[str]:
        if rows := [row for row in self.level(ranked) if not row["beats_random"]]:
            yield (
                f"{listed(_names(rows))} ({_shares(rows)}) {'is' if len(rows) == 1 else 'are'} "
                "not significantly worse, but not significantly better than random either."
            )

    def headline(self, ranked: Sequence[Result], best: Sequence[Result]) -> str:
        opening = f"With {k_text(self.k, self.unit)} per {self.decision}"
        chance = f"{_csr(self.row(RANDOM)):.1%} from random {self.unit}s"
        if ranked and self.unit != WORD:
            matched = _shares(best or ranked[:1], "random_csr_at_length")
            chance = f"{matched} from as many words of random {self.unit}s"
        if not ranked:
            return "No explainer can be ranked here."
        if not best:
            return (
                f"{opening}, no ranked explainer has a significantly higher CSR than random: "
                f"the layperson recovers {_csr(ranked[0]):.1%} of the decisions from "
                f"{ranked[0]['explainer']}, and {chance}."
            )
        if len(best) > 1:
            how = f"convey the {self.model}'s decisions best, and this data cannot tell them apart"
        else:
            how = f"conveys the {self.model}'s decisions "
            how += (
                "best" if len(ranked) > 1 and self.level(ranked) == best else "better than random"
            )
        return (
            f"{opening}, {listed(_names(best))} {how}: the layperson recovers "
            f"{_shares(best)} of them, against {chance}."
        )

    def length(self, best: Sequence[Result], ranked: Sequence[Result]) -> Iterator[str]:
        shortest = min(ranked, key=lambda row: row["mean_words"], default=None)
        for row in best[:1] if self.unit != WORD else ():
            if shortest and row["mean_words"] > _LONGER * shortest["mean_words"]:
                yield (
                    f"Longer messages lift CSR: {row['explainer']} sends {row['mean_words']:.0f} "
                    f"words on average, and {shortest['explainer']} {shortest['mean_words']:.0f}."
                )

    def settle(
        self, ranked: Sequence[Result], best: Sequence[Result]
    ) -> tuple[int | None, list[str]]:
        """How many more documents would distinguish the top row from the next, or from random."""
        if not ranked or len(best) == 1:
            return None, []
        top, rival = best[:2] or (ranked[0], self.row(RANDOM))
        if not best and _csr(top) <= _csr(rival):
            return None, []
        a, b = _names([top, rival])
        pair = comparison(self.comparisons, a, b, self.k)
        assert pair is not None
        tests = sum(c["k"] == self.k and c["p_adjusted"] >= LEVEL for c in self.comparisons)
        have, gap = top["documents"], max(abs(pair["difference"]), _WORTH_TELLING)
        need = documents_to_settle(gap, pair["interval"], have, max(1, tests))
        if need <= have:
            return 0, [
                f"{a} and {b} differ by {100 * abs(pair['difference']):.1f} points, on enough "
                f"documents to show a true difference of {100 * gap:.1f}."
            ]
        more = int(float(f"{max(10, need - have):.2g}"))
        return more, [
            f"About {more:,} more documents would distinguish {a} from {b}, if they truly differ "
            f"by {100 * gap:.1f} points."
        ]

    def skew(self, rows: Sequence[Result]) -> Iterator[str]:
        yield (
            f"The predictions are skewed: with no words the layperson gets "
            f"{_csr(self.row(NO_WORDS, 0)):.1%}. With equal weight for each class, CSR is "
            f"{_shares(rows, 'balanced_csr')} for {listed(_names(rows))}, and "
            f"{self.row(RANDOM)['balanced_csr']:.1%} for random {self.unit}s."
        )

    def word_list(self, best: Sequence[Result]) -> Iterator[str]:
        if best and beats(self.comparisons, best[0]["explainer"], WORD_LIST, self.k) is False:
            yield (
                f"A plain word list that knows nothing of the model gets "
                f"{_csr(self.row(WORD_LIST)):.1%}, and {best[0]['explainer']} is not significantly "
                "better."
            )

    def no_words(self, rows: Sequence[Result]) -> Iterator[str]:
        if any(row["beats_no_words"] is not None for row in rows):
            ahead = _names([row for row in rows if row["beats_no_words"]]) or ["no explainer"]
            yield (
                f"With no words the layperson gets {_csr(self.row(NO_WORDS, 0)):.1%}. "
                f"Significantly above that: {listed(ahead)}."
            )

    def apart(self, arguing: Sequence[Result], alone: bool) -> Iterator[str]:
        one = len(arguing) == 1
        senders = f"{listed(_names(arguing))} send{'s' * one}"
        reason = f"{senders} only {self.unit}s that support the decision"
        if alone:
            yield f"{reason}, which lifts CSR."
            return
        subject = "it is" if one else "they are"
        yield f"{reason}, so {subject} ranked separately on CSR: {_shares(arguing)}."
        if not one and (leaders := self.leaders(arguing)):
            how = "is best" if len(leaders) == 1 else "tie for best"
            yield f"Of these, {listed(_names(leaders))} {how}."

    def unranked(self, row: Result) -> str:
        name, csr = row["explainer"], f"{_csr(row):.1%}"
        if row["target"] == "gold":
            return f"{name} gets {csr} of the gold labels, and is not ranked."
        lead = "beats" if row["beats_random"] else "is not significantly better than"
        if row["k"] is not None:
            return (
                f"{name} applies to {row['documents']:,} documents only, so it is not ranked: "
                f"with {csr}, it {lead} random {self.unit}s there."
            )
        random = row["random_csr_at_length"] or _csr(
            self.row(RANDOM, rival_k(None, row["mean_units"]))
        )
        return (
            f"{name} picks its own number of words, {row['mean_words']:.1f} on average, so it is "
            f"not ranked: with {csr}, it {lead} as many random words ({random:.1%})."
        )

    def disbelief(self, failed: Sequence[Result]) -> Iterator[str]:
        for row in failed:
            fails = f"{row['explainer']} fails {listed(self.failures(row))}"
            if row["csr"] is None:
                yield f"{fails}, so it is not recommended."
            else:
                yield f"{fails}, so its {row['csr']:.1%} cannot be trusted."

    def unchecked(self, best: Sequence[Result]) -> Iterator[str]:
        for row in best:
            skipped = [name for name, state in row["checks"].items() if state == "not-run"]
            if self.model != "classifier":  # Only a classifier has classes to rename.
                skipped = [name for name in skipped if name != "encodes-label"]
            if skipped:
                yield f"{row['explainer']} could not be checked for {listed(skipped)}."


def _csr(row: Result) -> float:
    return row["csr"] or 0.0


def _names(rows: Sequence[Result]) -> list[str]:
    return [row["explainer"] for row in rows]


def _shares(
    rows: Sequence[Result], key: Literal["csr", "balanced_csr", "random_csr_at_length"] = "csr"
) -> str:
    return listed([format(row[key], ".1%") for row in rows])


def listed(items: Sequence[str]) -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"
