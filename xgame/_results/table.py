"""The table of a run, for a terminal or a notebook."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table

from xgame._base.feedback import printable
from xgame._base.protocols import FIDELITY, LDS, Record
from xgame._base.units import WORD, k_text
from xgame._results.conclusion import listed
from xgame._results.display import plain


def _percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.1f}"


_FIDELITY = (
    "Fidelity: the share of the model's response to hiding {unit}s that the k picked {unit}s "
    "account for. Knowing the decision does not help here. Higher is better."
)
_LDS = "LDS: how well the signed scores predict that response, from -1 to 1."
_PASSES = "Passes: how many times the explainer runs the model for one decision."
_CSR = (
    "CSR: how often a simple model, the layperson, guesses the decision from the k "
    "picked {unit}s alone. Higher is better. It measures communication, not faithfulness."
)
_BEATS = "Beats random: the lead over as many random {unit}s is too large to be chance."
_CHECKS = "Checks: whether it hides the answer in its choice of {unit}s, or ignores the model."
_BASELINES = (
    "Baselines: the same score with no words, with random {unit}s, with a plain list of telling "
    "words that knows nothing of the model (pmi), and with all words."
)

_AT_LENGTH = "Random\nCSR %"

Columns = Mapping[str, Callable[[Record], RenderableType]]


def results(summary: Record) -> RenderableType:
    """The verdict and the tables of a run, with what a newcomer needs in order to read them."""
    rows, data, conclusion = summary["results"], summary["data"], summary["conclusion"]
    rows = [_without_moot_checks(row, summary["task"]) for row in rows]
    with_csr, labelled = rows[0]["csr"] is not None, summary["classifier"]["accuracy"] is not None
    metrics = dict.fromkeys(name for row in rows for name in row.get("metrics", ()))
    unit = summary.get("unit", WORD)
    tables: list[RenderableType] = (
        [_fidelity(rows, with_csr, LDS in metrics, unit)] if FIDELITY in metrics else []
    )
    fidelity, csr, beats, checks, baselines = (
        line.format(unit=unit) for line in (_FIDELITY, _CSR, _BEATS, _CHECKS, _BASELINES)
    )
    legend = [fidelity, *[_LDS] * (LDS in metrics), _PASSES] if tables else []
    if with_csr:
        tables.append(_csr(rows, labelled, data["skewed"]))
        own = [line.replace("k words", f"k {unit}s") for line in summary.get("legend") or ()]
        legend += own or [
            csr,
            *["ACC_L: how often that guess is the gold label."] * (labelled and unit == WORD),
            beats,
            *["Bal.: balanced CSR, with equal weight for each predicted class."] * data["skewed"],
            checks,
            baselines,
        ]
    elif tables:
        with_csr_only = " The check private-code runs only with CSR."
        legend += [beats, checks + with_csr_only * (summary["task"] == "classification")]
    if unit != WORD:
        legend.append(f"k counts {unit}s, which are picked and hidden whole.")
        legend += [f"Random CSR: from random {unit}s, cut to that row's lengths."] * with_csr
    tables += [_metric(rows, name) for name in metrics if name not in (FIDELITY, LDS)]
    legend += _footnotes(rows, max(row["documents"] for row in rows) if with_csr else 0, unit)
    # With a recommendation, the verdict on CSR is its first note.
    notes = conclusion.get("notes", [])
    opening = [conclusion["headline"], *notes[:with_csr]] if FIDELITY in metrics else []
    rest = " ".join(notes[with_csr:]) if opening else conclusion["text"]
    return Group(
        *([plain(" ".join(opening) + "\n", "bold")] if opening else []),
        _heading(summary, with_csr),
        *(part for table in tables for part in ("", table)),
        *_audit(rows),
        "",
        plain("\n".join(legend), "dim"),
        *([plain("\n" + rest, "bold")] if rest else []),
    )


def _without_moot_checks(row: Record, task: str) -> Record:
    """A private code takes a layperson, and only a classifier has classes to rename."""
    if task == "classification":
        return row
    moot = {"encodes-label", *["private-code"] * (row["csr"] is None)}
    kept = {name: s for name, s in row["checks"].items() if name not in moot or s != "not-run"}
    return row | {"checks": kept}


def _heading(summary: Record, with_csr: bool) -> Table:
    classifier, data = summary["classifier"], summary["data"]
    heading = Table.grid(padding=(0, 2))
    heading.add_column(style="bold")
    heading.add_column(overflow="fold")
    accuracy = "" if classifier["accuracy"] is None else f", {classifier['accuracy']:.1%} accurate"
    kind = "Classifier" if summary["task"] == "classification" else "Model"
    heading.add_row(kind, plain(classifier["name"] + accuracy))
    used = "scored" if with_csr else "drawn"
    heading.add_row("Data", plain(f"{data['source']}, {data['documents']:,} documents {used}"))
    if not with_csr:
        return heading
    if summary["model_labelled"]:
        training = "untrained. These scores are model-labelled, and not from people"
    elif data["protocol"] == "splits":
        training = f"trained on {data['training_documents']:,} others"
    else:
        training = "cross-fitted, so it never trained on a document that it is scored on"
    heading.add_row("Layperson", plain(f"{summary['results'][0]['layperson']}, {training}"))
    return heading


def _new_table(titles: Iterable[str]) -> Table:
    table = Table(box=box.HORIZONTALS, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column("Explainer", overflow="fold")
    for title in titles:
        table.add_column(plain(title), justify="right", no_wrap=True)
    return table


def _k(row: Record) -> str:
    return k_text(row["k"]) if row["k"] is not None else "all" if row["baseline"] else "own"


def _checks(row: Record) -> RenderableType:
    if not (row["findings"] and row["checks"]):
        return ""
    states = list(row["checks"].values())
    if "failed" in states:
        return plain("FAILED", "bold")
    return "passed" if "not-run" not in states else f"{states.count('passed')} of {len(states)}"


def _table(rows: Iterable[Record], columns: Columns, score: Callable[[Record], float]) -> Table:
    """The explainers, then the baselines, each by k and from the highest score down."""
    table = _new_table(columns)
    for _, part in groupby(rows, lambda row: row["baseline"]):
        for row in sorted(part, key=lambda row: (row["k"] is None, row["k"], -score(row))):
            table.add_row(plain(row["explainer"]), *(cell(row) for cell in columns.values()))
        table.add_section()
    return table


def _yes(beats: bool | None) -> str:
    return {True: "yes", False: "no", None: ""}[beats]


def _fidelity(rows: Sequence[Record], with_csr: bool, signed: bool, unit: str) -> Table:
    def own(row: Record) -> Record:
        found: Record = row["metrics"][FIDELITY]
        return found

    measured = [row for row in rows if FIDELITY in row["metrics"]]
    counts = {own(row)["documents"] for row in measured}
    columns: Columns = {
        "k": _k,
        "Fidelity\n%": lambda row: plain(_percent(own(row)["value"]), "bold"),
        "95%\ninterval": lambda row: "\u2013".join(map(_percent, own(row)["interval"])),
        "Beats\nrandom": lambda row: _yes(own(row).get("beats_random")),
        "LDS": lambda row: f"{lds['value']:.2f}" if (lds := row["metrics"].get(LDS)) else "",
        "CSR %": lambda row: _percent(row["csr"]),
        "Mean\nwords": lambda row: f"{row['mean_words']:.1f}",
        "Checks": _checks,
        "Passes": lambda row: (
            "" if row["baseline"] or not row["passes"] else f"{row['passes']:,.0f}"
        ),
        "Docs": lambda row: f"{own(row)['documents']:,}",
    }
    wanted = {"LDS": signed, "CSR %": with_csr, "Checks": not with_csr, "Docs": len(counts) > 1}
    wanted["Mean\nwords"] = not with_csr and (
        unit != WORD or any(0 < (r["k"] or 0) < 1 for r in rows)
    )
    shown = {title: cell for title, cell in columns.items() if wanted.get(title, True)}
    table = _table(measured, shown, lambda row: own(row)["value"])
    if len(counts) == 1:
        table.caption, table.caption_justify = (
            f"Fidelity is from {max(counts):,} documents.",
            "left",
        )
    return table


def _csr(rows: Sequence[Record], labelled: bool, skewed: bool) -> Table:
    columns: Columns = {
        "k": _k,
        "CSR %": lambda row: plain(_percent(row["csr"]), "bold"),
        "95%\ninterval": lambda row: "\u2013".join(map(_percent, row["csr_interval"])),
        _AT_LENGTH: lambda row: _percent(row.get("random_csr_at_length")),
        "Bal. %": lambda row: _percent(row["balanced_csr"]),
        "ACC_L %": lambda row: _percent(row["layperson_accuracy"]),
        "Mean\nwords": lambda row: f"{row['mean_words']:.1f}",
        "Beats\nrandom": lambda row: _yes(row["beats_random"]),
        "Checks": _checks,
        "Seconds": lambda row: "" if row["baseline"] else f"{row['seconds']:.1f}",
    }
    wanted = {
        "Bal. %": skewed and rows[0]["balanced_csr"] is not None,
        _AT_LENGTH: (matched := any(row.get("random_csr_at_length") for row in rows)),
        "ACC_L %": labelled and not matched,
        "Checks": any(row["findings"] for row in rows),
        "Seconds": not any(FIDELITY in row.get("metrics", ()) for row in rows),
    }
    shown = {title: cell for title, cell in columns.items() if wanted.get(title, True)}
    return _table(rows, shown, lambda row: row["csr"])


def _metric(rows: Sequence[Record], name: str) -> RenderableType:
    columns: Columns = {
        "k": _k,
        "Mean": lambda row: plain(f"{row['metrics'][name]['value']:.3f}", "bold"),
        "95% interval": lambda row: "{:.3f} to {:.3f}".format(*row["metrics"][name]["interval"]),
        "Documents": lambda row: f"{row['metrics'][name]['documents']:,}",
    }
    measured = (row for row in rows if name in row["metrics"])
    sign = -1 if name == "sufficiency" else 1  # There, lower is better.
    table = _table(measured, columns, lambda row: sign * row["metrics"][name]["value"])
    return Group(plain(name[0].upper() + name[1:], "bold"), table)


def _audit(rows: Sequence[Record]) -> Iterator[RenderableType]:
    """A table for each measure of --audit."""
    for name in dict.fromkeys(name for row in rows for name in row["audit"]):
        measured = [(row, row["audit"][name]) for row in rows if name in row["audit"]]
        keys = dict.fromkeys(
            key for _, found in measured for key in found if isinstance(found[key], int | float)
        )
        table = _new_table(["k", *(printable(key).replace("_", "\n") for key in keys)])
        for row, found in measured:
            cells = (found.get(key) for key in keys)
            shown = ("" if x is None else f"{x:.3f}" if isinstance(x, float) else x for x in cells)
            table.add_row(plain(row["explainer"]), _k(row), *map(plain, shown))
        yield from ("", plain(name.replace("-", " ").capitalize(), "bold"), table)


def _footnotes(rows: Sequence[Record], documents: int, unit: str) -> Iterator[str]:
    """Whatever sets an explainer's row apart from the others."""
    notes, findings = [], defaultdict[str, dict[str, None]](dict)
    for row in rows:
        remarks = []
        if row["target"] == "gold":
            remarks.append("scored against the gold label")
        if row["documents"] < documents:
            remarks.append(f"scored on {row['documents']:,} documents")
        if row["argues"]:
            remarks.append(f"sends only {unit}s that support the decision")
        if row["empty_messages"] and row["k"] != 0:
            remarks.append(f"{row['empty_messages']:.1%} of its messages are empty")
        for name, measure in row["measures"].items():
            remarks.append(
                f"{name.replace('_', ' ')} {measure['mean']:.2g} on average, "
                f"{measure['max']:.2g} at most"
            )
        if remarks and not row["baseline"]:
            notes.append(f"{row['explainer']}: {'; '.join(remarks)}.")
        for name, state in row["checks"].items():
            unneeded = state == "not-run" and name == "private-code" and row["csr"] is None
            if state != "passed" and name in row["findings"] and not unneeded:
                what = f"fails {name}." if state == "failed" else f"was not checked for {name}."
                reason = row["findings"][name]["text"]
                findings[f"{what} {reason}".strip()][row["explainer"]] = None
    for text, names in findings.items():
        if len(names) > 1:
            text = re.sub("^fails", "fail", re.sub("^was", "were", text))
        notes.append(f"{listed([*names])} {text}")
    return iter(dict.fromkeys(notes))
