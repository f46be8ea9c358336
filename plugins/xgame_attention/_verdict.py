"""What the figures mean, in plain words."""

from collections.abc import Iterator
from typing import Any

Record = dict[str, Any]

AGREES = 0.5
"""The mean tau with leave-one-out from which attention is said to agree with it."""


def conclude(summary: Record) -> Record:
    applied = {"ranking": _correlation, "shuffling": _permutation, "adversary": _adversaries}
    tests = [(name, *found) for name, test in applied.items() for found in test(summary)]
    failed = [name for name, passed, _ in tests if not passed]
    passes = len(tests) - len(failed)
    if not tests:
        headline = "Nothing can be said of this attention: no test could be applied."
    elif passes == len(tests) == 3:
        headline = "This attention passes all three tests, so it may be read as an explanation."
    elif passes == len(tests):
        headline = f"This attention passes {passes} of the three tests; the rest were not run."
    else:
        headline = (
            f"This attention fails {len(failed)} of {len(tests)} tests ({', '.join(failed)}), so "
            "do not read it as the reason for a decision."
        )
    notes = [f"The {name} test {'passes' if ok else 'fails'}. {text}" for name, ok, text in tests]
    notes += [*_limits(summary), *_retraining(summary["retraining"]), *_game(summary["game"])]
    text = " ".join([headline, *notes])
    return {"text": text, "headline": headline, "notes": notes, "failed": failed}


def _correlation(summary: Record) -> Iterator[tuple[bool, str]]:
    taus = summary["kendall_tau"]
    own, rival = (taus[f"{name}_leave_one_out"]["mean"] for name in ("attention", "gradient"))
    if own is not None:
        how = (
            "agrees" if own >= AGREES else "agrees only weakly" if own >= 0.1 else "does not agree"
        )
        text = f"Its ranking of words {how} with what deleting each word does: Kendall's tau is "
        yield (
            own >= AGREES,
            text
            + f"{own:.2f}"
            + ("." if rival is None else f", against {rival:.2f} for gradients."),
        )


def _permutation(summary: Record) -> Iterator[tuple[bool, str]]:
    change = summary["permutation"]["median_tvd"]
    if change is not None:
        matters = change > summary["adversarial"]["epsilon"]
        yield (
            matters,
            (
                f"Shuffling it {'changes' if matters else 'hardly changes'} the output: by "
                f"{100 * change:.1f} points of probability in the median document."
            ),
        )


def _adversaries(summary: Record) -> Iterator[tuple[bool, str]]:
    found = summary["adversarial"]
    if found["documents"]:
        yield (
            found["far"] < 0.5,
            (
                f"For {found['far']:.0%} of {found['documents']:,} documents, a quite different "
                f"attention gives the same output, within {found['epsilon']:g}. The furthest such "
                f"attention has a mean distance (JSD) of {found['mean_max_jsd']:.2f}, where 0.69 "
                "is the most."
            ),
        )


def _limits(summary: Record) -> Iterator[str]:
    if (sure := summary["data"]["saturated"]) > 0.5 and summary["permutation"][
        "median_tvd"
    ] is not None:
        yield (
            f"The model is so sure of {sure:.0%} of its decisions that attention could not add "
            "that much to them, which makes the shuffling and adversary tests hard to pass."
        )
    if summary["classifier"]["layered"]:
        yield "The tests concern one layer. Others mix words too, and a residual path skips it."


def _retraining(found: Record | None) -> Iterator[str]:
    if found is None:
        return
    loss = 100 * (found["f1"] - found["uniform"]["f1"])
    yield (
        f"Trained with uniform attention, it scores {100 * found['uniform']['f1']:.1f} F1 "
        f"against {100 * found['f1']:.1f}"
        + (
            ", so attention is needed here."
            if loss > 1
            else ". The task barely needs attention, so tests of it say little."
        )
    )
    chosen = next(each for each in found["adversaries"] if each["chosen"])
    yield (
        f"Other seeds move attention by a JSD of {found['seeds']['jsd']:.2f} and the output by "
        f"{found['seeds']['tvd']:.3f}. A whole model trained to attend elsewhere moves them by "
        f"{chosen['jsd']:.2f} and {chosen['tvd']:.3f}."
    )
    guided = {name: f"{100 * f1:.1f}" for name, f1 in found["diagnostic_f1"].items()}
    yield (
        f"A model without context scores {guided['base']} F1 when this attention guides it, "
        f"{guided['uniform']} with uniform weights, and {guided['adversary']} with the adversary's."
    )


def _game(game: Record | None) -> Iterator[str]:
    rows = {row["explainer"]: row for row in game["results"]} if game else {}
    for name, row in rows.items():
        if game and name.partition(":")[0] == "topk-attention":
            place = "among the best" if name in game["best"] else "not among the best"
            yield (
                f"Communication is another matter: in the game {name} is {place}, with a CSR of "
                f"{row['csr']:.1%} against {rows['random']['csr']:.1%} for random words."
            )
