"""The conclusion from the results, in plain words."""

from collections.abc import Iterator
from typing import Any

Record = dict[str, Any]
Outcome = tuple[bool, str]
"""Whether a test passed, and a sentence with its result."""

AGREES = 0.5
"""The mean tau with leave-one-out from which attention is said to agree with it."""


def conclude(summary: Record) -> Record:
    applied = {"ranking": _correlation, "shuffling": _permutation, "adversary": _adversaries}
    tests = [(name, *found) for name, test in applied.items() if (found := test(summary))]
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
    notes += [*_limits(summary), *_retraining(summary["retraining"]), *_csr(summary["game"])]
    text = " ".join([headline, *notes])
    return {"text": text, "headline": headline, "notes": notes, "failed": failed}


def _correlation(summary: Record) -> Outcome | None:
    taus = summary["kendall_tau"]
    tau = taus["attention_leave_one_out"]["mean"]
    if tau is None:
        return None
    how = "agrees" if tau >= AGREES else "agrees only weakly" if tau >= 0.1 else "does not agree"
    text = f"Its ranking of words {how} with leave-one-out: Kendall's tau is {tau:.2f}"
    if (of_gradient := taus["gradient_leave_one_out"]["mean"]) is not None:
        text += f", against {of_gradient:.2f} for gradients"
    return tau >= AGREES, f"{text}."


def _permutation(summary: Record) -> Outcome | None:
    change = summary["permutation"]["median_tvd"]
    if change is None:
        return None
    matters = change > summary["adversarial"]["epsilon"]
    text = (
        f"Shuffling it {'changes' if matters else 'hardly changes'} the output: by "
        f"{100 * change:.1f} points of probability in the median document."
    )
    return matters, text


def _adversaries(summary: Record) -> Outcome | None:
    found = summary["adversarial"]
    if not found["documents"]:
        return None
    text = (
        f"For {found['far']:.0%} of {found['documents']:,} documents, a quite different "
        f"attention gives the same output, within {found['epsilon']:g}. The furthest such "
        f"attention has a mean distance (JSD) of {found['mean_max_jsd']:.2f}, where 0.69 "
        "is the maximum."
    )
    return found["far"] < 0.5, text


def _limits(summary: Record) -> Iterator[str]:
    saturated = summary["data"]["saturated"]
    if saturated > 0.5 and summary["permutation"]["median_tvd"] is not None:
        yield (
            f"For {saturated:.0%} of its predictions, the model's probability is within "
            f"{summary['adversarial']['epsilon']:g} of 1. That makes the shuffling and adversary "
            "tests hard to pass."
        )
    if summary["classifier"]["layered"]:
        yield (
            "The tests concern one layer. Other layers mix words too, and a residual connection "
            "bypasses it."
        )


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
        f"{found['seeds']['tvd']:.3f}. A model trained for adversarial attention moves them by "
        f"{chosen['jsd']:.2f} and {chosen['tvd']:.3f}."
    )
    guided = {name: f"{100 * f1:.1f}" for name, f1 in found["diagnostic_f1"].items()}
    yield (
        f"A model without context scores {guided['base']} F1 when this attention guides it, "
        f"{guided['uniform']} with uniform weights, and {guided['adversary']} with the adversary's."
    )


def _csr(evaluation: Record | None) -> Iterator[str]:
    if evaluation is None:
        return
    rows = {row["explainer"]: row for row in evaluation["results"]}
    for name, row in rows.items():
        if name.partition(":")[0] == "topk-attention":
            place = "among the best" if name in evaluation["best"] else "not among the best"
            yield (
                f"CSR measures something else. By that score {name} is {place}, with "
                f"{row['csr']:.1%} against {rows['random']['csr']:.1%} for random words."
            )
