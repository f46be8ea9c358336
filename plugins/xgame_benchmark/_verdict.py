"""Which explainer to use, from the mean ranks, in plain words."""

from collections.abc import Iterator, Sequence

from xgame_benchmark._seeds import Record


def ranking(summary: Record, classifier: str | None, metric: str, k: object) -> list[Record]:
    """The best first. Without a classifier, it is the one over all classifiers."""
    wanted = classifier, metric, k
    return [r for r in summary["ranks"] if (r["classifier"], r["metric"], r["k"]) == wanted]


def conclude(summary: Record, k: object) -> Record:
    """Fidelity decides, at the k of the runs' own conclusions."""
    models = summary["titles"]["classifiers"]
    scored = list(dict.fromkeys(row["classifier"] for row in summary["table"]))
    own = {name: ranking(summary, name, "fidelity", k) for name in scored}
    overall = own[scored[0]] if len(scored) == 1 else ranking(summary, None, "fidelity", k)
    if chosen := _leader(overall):
        headline = f"Use {_standing(overall, 'fidelity')}"
    elif any(map(_leader, own.values())):
        headline = "No one explainer can be recommended for all the models."
    elif any(row["metric"] == "fidelity" for row in summary["table"]):
        headline = (
            "No explainer can be recommended: none both passes the checks and surely beats random "
            "words on fidelity."
        )
    else:
        headline = "No explainer is recommended, since that takes --metric fidelity."
    notes = list(_left_out(overall, own)) if len(scored) > 1 else []
    for name in scored:
        if len(scored) > 1 and _leader(own[name]):
            notes.append(f"For {models[name]}, use {_standing(own[name], 'fidelity')}")
        if _leader(by_csr := ranking(summary, name, "csr", k)):
            notes.append(
                f"The decisions of {models[name]} are conveyed best by {_standing(by_csr, 'CSR')}"
            )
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


def _leader(ranked: Sequence[Record]) -> str | None:
    """The first, if it is surely better than random words."""
    names = [each["explainer"] for each in ranked]
    sound = "random" in names[1:] and "random" not in ranked[0]["tied_with"]
    return names[0] if sound else None


def _standing(ranked: Sequence[Record], metric: str) -> str:
    top = ranked[0]
    tied = f" It is tied with {', '.join(top['tied_with'])}." * bool(top["tied_with"])
    return (
        f"{top['explainer']}: it has the best mean rank on {metric}, {top['mean_rank']:.1f} of "
        f"{len(ranked)}.{tied}"
    )


def _left_out(overall: Sequence[Record], own: dict[str, list[Record]]) -> Iterator[str]:
    ranked = {each["explainer"] for each in overall}
    everywhere = (each["explainer"] for found in own.values() for each in found)
    if ranked and (others := [name for name in dict.fromkeys(everywhere) if name not in ranked]):
        yield f"That leaves out {', '.join(others)}, which not every model could rank."
