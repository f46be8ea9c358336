"""Which explainer to use, by fidelity, in plain words. docs/fidelity.md gives the rules."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from math import inf

from xgame._base.protocols import FIDELITY, LDS, RANDOM
from xgame._base.units import WORD, K, k_text
from xgame._results.comparing import beats, comparison
from xgame._results.conclusion import listed
from xgame._results.types import Comparison, Conclusion, Result

CHEAPER, NEAR = 5, 0.05
"""A cheaper explainer takes this many times fewer passes, and its 95% interval lies this near."""
BELIEVABLE = 0.3
"""The least LDS of an explainer whose signs can be trusted."""


def recommend(
    by_csr: Conclusion,
    results: Sequence[Result],
    comparisons: Sequence[Comparison],
    candidates: Collection[str],
    decision: str,
    unit: str = WORD,
    distillable: bool = False,
) -> Conclusion:
    """The verdict on CSR, with the recommendation before it.

    The ``candidates`` send at most k words for every decision, and fail no check.
    """
    k = by_csr["k"]
    rows = [r for r in results if FIDELITY in r["metrics"] and r["k"] in (k, None)]
    choice = _Choice({row["explainer"]: row for row in rows}, comparisons, k, decision, unit)
    sound = [
        r
        for r in rows
        if r["explainer"] in candidates and r["metrics"][FIDELITY].get("beats_random")
    ]
    # One that was dropped from the later rounds has fewer documents, and is significantly behind.
    sound.sort(
        key=lambda r: (
            -r["metrics"][FIDELITY]["documents"],
            -round(_fidelity(r), 6),
            r["passes"] or inf,
        )
    )
    cheaper = choice.cheaper(sound)
    headline = choice.use(sound[0]) if sound else choice.none()
    first = [by_csr["headline"]] * bool(by_csr["headline"])
    notes = [
        *first,
        *(choice.difference(sound[0], by_csr["best"]) if sound else ()),
        *(choice.alternatives(sound, cheaper) if sound else ()),
        *(choice.distil(sound[0]) if sound and distillable else ()),
        *choice.signs(),
        *by_csr["notes"],
    ]
    return {
        **by_csr,
        "recommended": sound[0]["explainer"] if sound else None,
        "cheaper": cheaper["explainer"] if cheaper else None,
        "headline": headline,
        "notes": notes,
        "text": " ".join([headline, *notes]),
    }


def _fidelity(row: Result) -> float:
    return row["metrics"][FIDELITY]["value"]


def _passes(row: Result) -> str:
    count = round(row["passes"] or 1)
    return "one pass" if count == 1 else f"{count:,} passes"


@dataclass(frozen=True)
class _Choice:
    rows: dict[str, Result]
    comparisons: Sequence[Comparison]
    k: K
    decision: str
    unit: str

    def use(self, row: Result) -> str:
        rivals = [each for each in self.rows.values() if not each["baseline"] and each is not row]
        how = "most" if rivals else "more than random ones"
        if any(_fidelity(each) > _fidelity(row) + 1e-6 for each in rivals):
            how += " among those that can be recommended"
        length = k_text(self.k, self.unit)
        whose = f"the {length} that it picks move" if self.k < 1 else f"its {length} move"
        whose = f"its {self.unit} moves" if self.k == 1 else whose
        cost = f", at {_passes(row)} of the model per {self.decision}" if row["passes"] else ""
        return (
            f"Use {row['explainer']}: {whose} the model {how}, with a fidelity of "
            f"{_fidelity(row):.0%} against {_fidelity(self.rows[RANDOM]):.0%} for random "
            f"{self.unit}s{cost}."
        )

    def none(self) -> str:
        entered = [row for row in self.rows.values() if not row["baseline"]]
        ahead = [
            row["explainer"] for row in entered if row["metrics"][FIDELITY].get("beats_random")
        ]
        if not self.rows:
            reason = (
                f"fidelity needs documents of over {k_text(self.k, self.unit)} that move the model"
            )
        elif ahead:
            reason = (
                f"{listed(ahead)} beat{'s' * (len(ahead) == 1)} random {self.unit}s on fidelity, "
                f"but must also fail no check, and send its top {k_text(self.k, self.unit)} for "
                f"every {self.decision}"
            )
        else:
            reason = (
                f"none is significantly better than random at finding the {self.unit}s that move "
                "the model"
            )
        return f"No explainer can be recommended: {reason}."

    def cheaper(self, sound: Sequence[Result]) -> Result | None:
        def near(row: Result) -> bool:
            pair = comparison(self.comparisons, sound[0]["explainer"], row["explainer"], self.k)
            assert pair is not None
            low, high = pair["interval"]
            return (-low if pair["a"] == row["explainer"] else high) < NEAR

        cheap = (
            r for r in sound[1:] if CHEAPER * (r["passes"] or inf) <= (sound[0]["passes"] or 0)
        )
        return next(filter(near, cheap), None)

    def difference(self, row: Result, best: Sequence[str]) -> Iterator[str]:
        if other := self.rows.get(best[0]) if best and row["explainer"] not in best else None:
            yield (
                f"The two differ because {self.unit}s can give a decision away without being its "
                f"cause: {other['explainer']} has a fidelity of {_fidelity(other):.0%}."
            )

    def alternatives(self, sound: Sequence[Result], cheaper: Result | None) -> Iterator[str]:
        name = sound[0]["explainer"]
        if cheaper:
            yield (
                f"If that costs too much, {cheaper['explainer']} takes {_passes(cheaper)}, and is "
                f"within {100 * NEAR:.0f} points of {name}, with 95% confidence."
            )
        others = (row["explainer"] for row in sound[1:] if row is not cheaper)
        if level := [each for each in others if not beats(self.comparisons, name, each, self.k)]:
            verb = "is" if len(level) == 1 else "are"
            yield f"On fidelity, {listed(level)} {verb} not significantly worse than {name}."

    def distil(self, row: Result) -> Iterator[str]:
        if (row["passes"] or 0) >= CHEAPER and not any(
            n.startswith("distilled") for n in self.rows
        ):
            yield (
                "To get near that in one pass, try --explainer distilled, which learns from this "
                "model; 'xgame distill' saves it for serving."
            )

    def signs(self) -> Iterator[str]:
        found = {
            name: row["metrics"][LDS]["value"]
            for name, row in self.rows.items()
            if LDS in row["metrics"]
        }
        if poor := {name: lds for name, lds in found.items() if lds < BELIEVABLE}:
            yield (
                f"The signs of {listed([f'{name} (LDS {lds:.2f})' for name, lds in poor.items()])} "
                f"are unreliable: do not read a {self.unit} as for or against the decision."
            )
