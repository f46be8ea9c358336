"""The table of a run, for a terminal or a notebook."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table

from xgame._base.feedback import printable
from xgame._base.protocols import Record
from xgame._results.display import plain


def _percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.1f}"


def results(summary: Record) -> RenderableType:
    """The table of a run, with what a newcomer needs in order to read it."""
    classifier, data, rows = summary["classifier"], summary["data"], summary["results"]
    classifying = summary["task"] == "classification"
    labelled = classifier["accuracy"] is not None
    training = (
        f"trained on {data['training_documents']:,} others"
        if data["protocol"] == "splits"
        else "cross-fitted, so it never trained on a document that it is scored on"
    )
    if summary["model_labelled"]:
        training = "untrained. These scores are model-labelled, and not from people"
    heading = Table.grid(padding=(0, 2))
    heading.add_column(style="bold")
    heading.add_column(overflow="fold")
    accuracy = f", {classifier['accuracy']:.1%} accurate" if labelled else ""
    heading.add_row("Classifier" if classifying else "Model", plain(classifier["name"] + accuracy))
    heading.add_row("Data", plain(f"{data['source']}, {data['documents']:,} documents scored"))
    heading.add_row("Layperson", plain(f"{rows[0]['layperson']}, {training}"))
    legend = [
        "CSR: how often a simple model, the layperson, guesses the classifier's decision from "
        "the k picked words alone. Higher is better. It measures communication, not faithfulness.",
        *(["ACC_L: how often that guess is the gold label."] if labelled else []),
        "Beats random: the lead over as many random words is too large to be chance.",
        *(["Balanced: CSR with equal weight for each predicted class."] if data["skewed"] else []),
        "Checks: whether it hides the answer in its choice of words, or ignores the classifier.",
        "Baselines: the same game with no words, with random words, with a plain list of telling "
        "words that knows nothing of the model (pmi), and with all words.",
    ]
    legend = [*summary.get("legend", legend), *_footnotes(rows, data["documents"])]
    return Group(
        heading,
        "",
        _table(rows, labelled, data["skewed"]),
        *_audit(rows),
        "",
        plain("\n".join(legend), "dim"),
        "",
        plain(summary["conclusion"]["text"], "bold"),
    )


def _new_table(titles: Iterable[str]) -> Table:
    table = Table(box=box.HORIZONTALS, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column("Explainer", overflow="fold")
    for title in titles:
        table.add_column(plain(title), justify="right", no_wrap=True)
    return table


def _k(row: Record) -> str:
    return str(row["k"]) if row["k"] is not None else "all" if row["baseline"] else "own"


def _checks(row: Record) -> RenderableType:
    states = list(row["checks"].values())
    if "failed" in states:
        return plain("FAILED", "bold")
    return "passed" if "not-run" not in states else f"{states.count('passed')} of {len(states)}"


def _metric(name: str, row: Record) -> str:
    """Its value, and half its interval."""
    if (found := row["metrics"].get(name)) is None:
        return ""
    return f"{found['value']:.3g} ±{(found['interval'][1] - found['interval'][0]) / 2:.2g}"


def _table(rows: Sequence[Record], labelled: bool, skewed: bool) -> Table:
    metrics = dict.fromkeys(name for row in rows for name in row.get("metrics", ()))
    columns: dict[str, Callable[[Record], RenderableType]] = {
        "k": _k,
        "CSR %": lambda row: plain(_percent(row["csr"]), "bold"),
        "95% interval": lambda row: " to ".join(map(_percent, row["csr_interval"])),
        **{name: partial(_metric, name) for name in metrics},
        "Balanced": lambda row: _percent(row["balanced_csr"]),
        "ACC_L %": lambda row: _percent(row["layperson_accuracy"]),
        "Mean\nwords": lambda row: f"{row['mean_words']:.1f}",
        "Beats\nrandom": lambda row: {True: "yes", False: "no", None: ""}[row["beats_random"]],
        "Checks": lambda row: _checks(row) if row["findings"] else "",
        "Seconds": lambda row: "" if row["baseline"] else f"{row['seconds']:.1f}",
    }
    wanted = {"Balanced": skewed, "ACC_L %": labelled, "Checks": any(r["findings"] for r in rows)}
    titles = [title for title in columns if wanted.get(title, True)]
    table = _new_table(titles)
    for _, part in groupby(rows, lambda row: row["baseline"]):
        for row in sorted(part, key=lambda row: (row["k"] is None, row["k"], -row["csr"])):
            table.add_row(plain(row["explainer"]), *(columns[title](row) for title in titles))
        table.add_section()
    return table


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


def _footnotes(rows: Sequence[Record], documents: int) -> Iterator[str]:
    """Whatever sets an explainer's row apart from the others."""
    notes = []
    for row in rows:
        remarks = []
        if row["target"] == "gold":
            remarks.append("scored against the gold label")
        if row["documents"] < documents:
            remarks.append(f"scored on {row['documents']:,} documents")
        if row["argues"]:
            remarks.append("sends only words that argue for the decision")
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
            if state != "passed" and name in row["findings"]:
                what = f"fails {name}." if state == "failed" else f"was not checked for {name}."
                reason = row["findings"][name]["text"]
                notes.append(f"{row['explainer']} {what} {reason}".strip())
    return iter(dict.fromkeys(notes))
