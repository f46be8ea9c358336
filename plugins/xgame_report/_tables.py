"""The results of runs as Markdown and LaTeX tables."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from xgame_report import _rows
from xgame_report._pages import percent
from xgame_report._rows import CSR, FIDELITY, Record, in_order, is_best, k_of
from xgame_report.tables import Cell, Table, latex_file
from xgame_report.wording import heading, number, short_names, slug

_MEANINGS = {
    "Random %": "Random is the CSR of random {unit}s, cut to that row's number of words.",
    "Words": "Words is the mean length of a message.",
    "Bal. %": "Bal. is CSR with equal weight for each class.",
    "Acc. %": "Acc. is the layperson's accuracy on the gold labels.",
    "Passes": "Passes are runs of the model per decision.",
}


def _measured(summary: Record, metric: str, row: Record) -> Cell:
    """The best CSR is in bold, and so is the fidelity of the recommended explainer."""
    if not (found := row["metrics"].get(metric)):
        return Cell()
    best = {CSR: is_best(summary, row), FIDELITY: _rows.choice(summary, row) == "recommended"}
    ends = [number(end, metric) for end in found["interval"]]
    return Cell(number(found["value"], metric), ends, bold=best.get(metric, False))


def _marks(summary: Record, row: Record) -> Iterator[tuple[str, str]]:
    """Each mark of a row, with what the caption says of it."""
    name = _rows.printed_name(summary, row)
    if choice := _rows.choice(summary, row):
        yield ("★", "Recommended.") if choice == "recommended" else ("◇", "A cheaper choice.")
    if failures := _rows.failures(summary, row):
        yield "†", f"{name} fails {failures}."
    if reason := _rows.why_ranked_separately(summary, row):
        yield "‡", f"Ranked separately on CSR: {name} {reason}."


def _table(summary: Record, title: str, label: str) -> Table:
    metrics, rows = _rows.metrics_of(summary), in_order(summary, FIDELITY, CSR)
    swept = len({k_of(row) for row in rows if not row["baseline"]}) > 1

    def name(row: Record) -> Cell:
        marks = "".join(mark for mark, _ in _marks(summary, row))
        return Cell(_rows.printed_name(summary, row), marks=marks)

    columns: list[tuple[str, Callable[[Record], Cell]]] = [
        ("Explainer", name),
        ("k", lambda row: Cell(k_of(row))),
        *((heading(metric, True), partial(_measured, summary, metric)) for metric in metrics),
        ("Random %", lambda row: Cell(percent(row["random_csr_at_length"]))),
        ("Bal. %", lambda row: Cell(percent(row["balanced_csr"]) * summary["data"]["skewed"])),
        ("Acc. %", lambda row: Cell(percent(row["layperson_accuracy"]))),
        ("Words", lambda row: Cell(f"{row['mean_words']:.1f}")),
        ("Passes", lambda row: Cell(_rows.passes(row))),
    ]
    columns = [(head, cell) for head, cell in columns if any(cell(row).text for row in rows)]
    lines: list[list[Cell] | None] = []
    for before, row in zip([rows[0], *rows], rows, strict=False):
        new_k = swept and not row["baseline"] and row["k"] != before["k"]
        lines += [None] * (new_k or row["baseline"] != before["baseline"])
        lines.append([cell(row) for _, cell in columns])
    heads = [head for head, _ in columns]
    return Table([("", head) for head in heads], lines, _caption(summary, title, heads), label, 2)


def _caption(summary: Record, title: str, heads: Sequence[str]) -> str:
    data, metrics = summary["data"], _rows.metrics_of(summary)
    length = "a share k of the" if 0 < max(summary["settings"]["k"]) < 1 else "k"
    sentences = [f"{title}. Means with 95% intervals, for messages of {length} {summary['unit']}s."]
    if CSR in metrics:
        typed = re.split(r":[\w-]+=", summary["settings"]["layperson"])[0]
        scored = max(row["documents"] for row in summary["results"])
        sentences.append(
            f"CSR is the Communication Success Rate: {scored:,} documents, "
            f"{data['protocol']} protocol, {short_names([typed])[typed]} layperson"
            f"{', model-labelled' * summary['model_labelled']}. Bold CSR marks the best and those "
            "tied with it."
        )
    extents: dict[str, list[str]] = {}
    for name in _rows.other_metrics(summary):
        counts = [row["metrics"][name]["documents"] for row in _rows.measured(summary, name)]
        extent = " to ".join(f"{n:,}" for n in sorted({min(counts), max(counts)}))
        extents.setdefault(extent, []).append(heading(name))
    sentences += [f"{', '.join(names)}: {extent} documents." for extent, names in extents.items()]
    sentences += [
        _MEANINGS[head].format(unit=summary["unit"]) for head in heads if head in _MEANINGS
    ]
    notes = dict.fromkeys(note for row in summary["results"] for note in _marks(summary, row))
    in_turn = sorted(notes, key=lambda note: "★◇†‡".index(note[0]))
    return " ".join([*sentences, *map(" ".join, in_turn)])


def _tables(summaries: Sequence[Record]) -> list[Table]:
    titles = _rows.printed_titles(summaries)
    stems = [
        slug(summary["name"] or "")
        or f"{slug(title.rpartition(', ')[0])}-{summary['settings']['seed']}"
        for summary, title in zip(summaries, titles, strict=True)
    ]
    return [
        _table(summary, title, f"tab:{stem}" + f"-{n + 1}" * (stems.count(stem) > 1))
        for n, (summary, title, stem) in enumerate(zip(summaries, titles, stems, strict=True))
    ]


def as_markdown(summaries: Sequence[Record]) -> str:
    return "\n".join(table.markdown() for table in _tables(summaries))


def as_latex(summaries: Sequence[Record]) -> str:
    return latex_file(_tables(summaries))
