"""Which explainer to use, from the mean ranks, in plain words."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from statistics import fmean

from xgame_benchmark._seeds import Record


def ranking(summary: Record, classifier: str | None, metric: str, k: object) -> list[Record]:
    """The best first. Without a classifier, it is the one over all classifiers."""
    wanted = classifier, metric, k
    return [r for r in summary["ranks"] if (r["classifier"], r["metric"], r["k"]) == wanted]


def conclude(summary: Record, k: object, no_csr: Mapping[str, str]) -> Record:
    """Fidelity decides, at the k of the runs' own conclusions. ``no_csr`` says why, by model."""
    models, unit = summary["titles"]["classifiers"], summary["settings"]["unit"]
    scored = list(dict.fromkeys(row["classifier"] for row in summary["table"]))
    own = {name: ranking(summary, name, "fidelity", k) for name in scored}
    overall = own[scored[0]] if len(scored) == 1 else ranking(summary, None, "fidelity", k)
    if chosen := _leader(overall):
        headline = f"Use {_describe_leader(overall, 'fidelity')}"
    elif any(map(_leader, own.values())):
        headline = "No one explainer can be recommended for all the models."
    elif any(row["metric"] == "fidelity" for row in summary["table"]):
        headline = (
            "No explainer can be recommended: none both passes the checks and significantly beats "
            f"random {unit}s on fidelity."
        )
    else:
        headline = "No explainer is recommended, since that needs --metric fidelity."
    notes = [*_cheaper(summary, overall, k), *(_left_out(overall, own) if len(scored) > 1 else ())]
    for name in scored:
        if len(scored) > 1 and _leader(own[name]):
            notes.append(f"For {models[name]}, use {_describe_leader(own[name], 'fidelity')}")
        if _leader(by_csr := ranking(summary, name, "csr", k)):
            best = _describe_leader(by_csr, "CSR")
            notes.append(f"The decisions of {models[name]} are conveyed best by {best}")
    notes += [f"There is no CSR for {models[name]}: {why}" for name, why in no_csr.items()]
    if failures := len(summary["failures"]):
        total = failures + len(summary["runs"])
        notes.insert(0, f"{failures} of {total} runs failed, so the results are incomplete.")
    return {
        "recommended": chosen,
        "by_classifier": {name: _leader(found) for name, found in own.items()},
        "k": k,
        "headline": headline,
        "notes": notes,
        "text": " ".join([headline, *notes]),
    }


def leaders(ranked: Sequence[Record]) -> list[str]:
    """The first that is significantly better than random words, and all such that are tied with it.

    Under a metric that random words do not have, all count as better.
    """
    ahead = takewhile(lambda each: each["explainer"] != "random", ranked)
    above_random = [each for each in ahead if "random" not in each["tied_with"]]
    if not above_random:
        return []
    first, *others = above_random
    tied = [each["explainer"] for each in others if each["explainer"] in first["tied_with"]]
    return [first["explainer"], *tied]


def _leader(ranked: Sequence[Record]) -> str | None:
    return next(iter(leaders(ranked)), None)


def _describe_leader(ranked: Sequence[Record], metric: str) -> str:
    top = next(each for each in ranked if each["explainer"] == _leader(ranked))
    among = " among those that significantly beat random" * (top is not ranked[0])
    tied = f" It is tied with {', '.join(top['tied_with'])}." * bool(top["tied_with"])
    return (
        f"{top['explainer']}: it has the best mean rank on {metric}{among}, "
        f"{top['mean_rank']:.1f} of {len(ranked)}.{tied}"
    )


def _cheaper(summary: Record, ranked: Sequence[Record], k: object) -> Iterator[str]:
    """Of those tied with the first, the cheapest, if it takes half the passes or fewer."""
    rows = [row for row in summary["table"] if (row["metric"], row["k"]) == ("fidelity", k)]
    costs = {x: [row["passes"] for row in rows if row["explainer"] == x] for x in leaders(ranked)}
    passes = {name: fmean(own) for name, own in costs.items() if all(own)}
    if (first := _leader(ranked)) in passes and first is not None:
        cheapest = min(passes, key=passes.__getitem__)
        if 2 * passes[cheapest] <= passes[first]:
            yield (
                f"Of those tied, {cheapest} is the cheapest: its passes of the model per decision "
                f"are {passes[cheapest]:,.1f} on average, against {passes[first]:,.1f}."
            )


def _left_out(overall: Sequence[Record], own: dict[str, list[Record]]) -> Iterator[str]:
    ranked = {each["explainer"] for each in overall}
    everywhere = (each["explainer"] for found in own.values() for each in found)
    if ranked and (others := [name for name in dict.fromkeys(everywhere) if name not in ranked]):
        yield f"That leaves out {', '.join(others)}, which not every model could rank."
