"""The benchmark's one table: a block of rows per classifier, a group of columns per metric."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from xgame.toolkit import k_text
from xgame_benchmark._ranks import letters
from xgame_benchmark._seeds import Record
from xgame_benchmark._verdict import leaders, ranking
from xgame_report import csv_text
from xgame_report.tables import Cell, Table
from xgame_report.wording import heading, lower_is_better, number, ordered, short_names, slug

ALL = "All models"
RANK, _WORDS, _RANDOM = "Rank", "Mean words", "Random CSR %"
_MARKS = "★†‡§"
Line = tuple[str, Any]
"""An explainer and its k."""


@dataclass(frozen=True)
class Block:
    """The results of one classifier; with None, the ranks over all of them."""

    summary: Record
    classifier: str | None

    @property
    def title(self) -> str:
        return str(self.summary["titles"]["classifiers"].get(self.classifier, ALL))

    @property
    def rows(self) -> list[Record]:
        own = self.summary["table" if self.classifier else "ranks"]
        return [row for row in own if row["classifier"] == self.classifier]

    def lines(self, metric: str | None = None) -> list[Line]:
        """By k and then best first, with the baselines last. With a metric, those that have it."""
        rows = self.rows
        if not rows:
            return []
        main = metric or ordered(row["metric"] for row in rows)[0]
        ranks = (r for r in self.summary["ranks"] if r["classifier"] == self.classifier)
        places = {(r["explainer"], r["k"]): n for n, r in enumerate(ranks) if r["metric"] == main}
        ks, sign = self.summary["settings"]["k"], 1 if lower_is_better(main) else -1

        def place(row: Record) -> tuple[Any, ...]:
            line = row["explainer"], row["k"]
            baseline = row.get("baseline", row["explainer"] == "random")
            k = ks.index(row["k"]) if row["k"] in ks else -1 if row["k"] == 0 else len(ks)
            return (
                baseline,
                k,
                places.get(line, 1e9),
                row["metric"] != main,
                sign * row.get("mean", 0),
            )

        shown = sorted((row for row in rows if metric in (row["metric"], None)), key=place)
        return list(dict.fromkeys((row["explainer"], row["k"]) for row in shown))

    def own(self, line: Line) -> list[Record]:
        return [row for row in self.rows if (row["explainer"], row["k"]) == line]

    def is_baseline(self, line: Line) -> bool:
        return line[0] == "random" or any(row.get("baseline") for row in self.own(line))

    def k(self, line: Line) -> str:
        return (
            k_text(line[1]) if line[1] is not None else "all" if self.is_baseline(line) else "own"
        )

    def name(self, line: Line) -> str:
        names = (row["explainer"] for row in self.summary["table"])
        return short_names(names, explainers=True)[line[0]]

    def marks(self, line: Line, metrics: Sequence[str] = ()) -> Iterator[tuple[str, str]]:
        """Each mark beside an explainer's name, with what it means, in a table of these metrics."""
        conclusion, name, rows = self.summary["conclusion"], self.name(line), self.own(line)
        chosen = conclusion["by_classifier"].get(self.classifier, conclusion["recommended"])
        if line == (chosen, conclusion["k"]):
            yield "★", "Recommended."
        if failed := [row for row in rows if row.get("failed_checks")]:
            checks = sorted({check for row in failed for check in row["failed_checks"]})
            sources = dict.fromkeys(self.summary["titles"]["data"][row["data"]] for row in failed)
            where = f"{self.title} on {', '.join(sources)}"
            yield "†", f"{name} fails {', '.join(checks)} for {where}, and is not ranked."
        shown = (row for row in rows if not metrics or row["metric"] in metrics)
        if apart := [row for row in shown if row.get("apart")]:
            under = ", ".join(map(heading, ordered(row["metric"] for row in apart)))
            yield "‡", f"{name} {apart[0]['apart']}, and is not ranked on {under}."

    def value(self, line: Line, metric: str, data: str) -> Cell:
        rows = [row for row in self.rows if row["data"] == data] if self.classifier else []
        wanted = *line, metric
        found = [row for row in rows if (row["explainer"], row["k"], row["metric"]) == wanted]
        if not found:
            elsewhere = any(row["metric"] == metric for row in self.own(line))
            return Cell("failed" if self.classifier and elsewhere and not rows else "")
        ends = [number(end, metric) for end in found[0]["interval"]]
        short = found[0]["seeds"] < len(self.summary["settings"]["seeds"])
        return Cell(number(found[0]["mean"], metric), ends, "§" * short)

    def length(self, line: Line, data: str) -> tuple[str, str]:
        """The mean words of the messages, and the CSR of random units with as many."""
        rows = [row for row in self.own(line) if self.classifier and row["data"] == data]
        matched = [row["random_at_length"] for row in rows if row["random_at_length"] is not None]
        words = f"{rows[0]['mean_words']:.1f}" if rows else ""
        return words, number(matched[0], "csr") if matched else ""

    def rank(self, line: Line, metric: str) -> Cell:
        """The mean rank with its tie letters, in bold for the leaders."""
        ranked = ranking(self.summary, self.classifier, metric, line[1])
        for row in ranked:
            if row["explainer"] == line[0]:
                bold = line[0] in leaders(ranked)
                return Cell(f"{row['mean_rank']:.1f}", (), letters(ranked)[line[0]], bold)
        return Cell()


def blocks(summary: Record) -> list[Block]:
    overall = Block(summary, None)
    own = [Block(summary, name) for name in summary["titles"]["classifiers"]]
    return own + [overall] * bool(overall.rows)


def metrics_of(summary: Record) -> list[str]:
    return ordered(row["metric"] for row in summary["table"])


def swept(summary: Record) -> bool:
    """Whether the explainers differ in k."""
    return len({row["k"] for row in summary["table"] if not row["baseline"]}) > 1


def shows_length(summary: Record) -> bool:
    """Whether k leaves open how many words a message has."""
    return bool(summary["settings"]["unit"] != "word" or 0 < max(summary["settings"]["k"]) < 1)


def length_groups(summary: Record, metrics: Sequence[str]) -> list[str]:
    """The groups of columns that follow the metrics, in the order of `Block.length`."""
    matched = "csr" in metrics and summary["settings"]["unit"] != "word"
    return [_WORDS] * shows_length(summary) + [_RANDOM] * matched


def table(summary: Record, metrics: Sequence[str] | None = None) -> Table:
    """The table of these metrics, or of all."""
    sources, with_k = summary["titles"]["data"], swept(summary)
    metrics = metrics or metrics_of(summary)
    columns = [("", "Explainer"), *[("", "k")] * with_k]
    columns += [(heading(m, True), title) for m in metrics for title in [*sources.values(), RANK]]
    lengths = length_groups(summary, metrics)
    columns += [(group, title) for group in lengths for title in sources.values()]
    rows: list[list[Cell] | str | None] = []
    notes: dict[tuple[str, str], None] = {}
    for block in blocks(summary):
        lines = block.lines(metrics[0] if len(metrics) == 1 else None)
        lines = [x for x in lines if any(row["metric"] in metrics for row in block.own(x))]
        if lines or not block.rows:
            rows.append(block.title + ": every run failed" * (not block.rows))
        for before, line in zip([*lines[:1], *lines], lines, strict=False):
            new_k = line[1] != before[1] and not block.is_baseline(line)
            rows += [None] * (new_k or block.is_baseline(line) != block.is_baseline(before))
            marks = list(block.marks(line, metrics))
            notes |= dict.fromkeys(marks)
            cells = [Cell(block.name(line), marks="".join(mark for mark, _ in marks))]
            cells += [Cell(block.k(line))] * with_k
            for metric in metrics:
                cells += [block.value(line, metric, data) for data in sources]
                cells.append(block.rank(line, metric))
            cells += [Cell(block.length(line, x)[n]) for n in range(len(lengths)) for x in sources]
            rows.append(cells)
            if any(cell.marks == "§" for cell in cells):
                notes["§", "From fewer seeds."] = None
    in_order = sorted(notes, key=lambda note: _MARKS.index(note[0]))
    label = f"tab:{slug(summary['name'] or '') or 'benchmark'}"
    caption = " ".join([_caption(summary, metrics), *map(" ".join, in_order)])
    return Table(columns, rows, caption, label, 1 + with_k)


def _caption(summary: Record, metrics: Sequence[str]) -> str:
    settings, unit = summary["settings"], summary["settings"]["unit"]
    seeds = f"seed{'s' * (len(settings['seeds']) > 1)} {', '.join(map(str, settings['seeds']))}"
    length = f"{'a share k of the' if max(settings['k']) < 1 else 'k'} {unit}s"
    length = length if swept(summary) else k_text(settings["k"][0], unit)
    sentences = [
        f"{summary['name']}." if summary["name"] else "",
        f"Messages of {length}, {seeds}.",
        "Means with 95% intervals over documents and seeds.",
        "Rank is the mean over the datasets; ranks that share a letter are tied, and bold marks "
        "the best and those tied with it, of those that beat random.",
    ]
    extents: dict[str, list[str]] = {}
    for metric in metrics:
        counts = [row["documents"] for row in summary["table"] if row["metric"] == metric]
        extent = " to ".join(f"{n:,}" for n in sorted({min(counts), max(counts)}))
        extents.setdefault(extent, []).append(heading(metric))
    sentences += [f"{', '.join(m)}: {extent} documents per value." for extent, m in extents.items()]
    if "csr" in metrics:
        sentences.append(
            f"CSR is the Communication Success Rate, with the layperson {settings['layperson']}; "
            "it cannot be compared across models."
        )
        matched = f"Random CSR is from random {unit}s, cut to that row's number of words."
        sentences += [matched] * (unit != "word")
    return " ".join(filter(None, sentences))


def records(summary: Record) -> list[Record]:
    """The table with plain values alone, and each row's mean rank for its classifier."""
    keys = "classifier", "explainer", "k", "metric"
    ranks = {tuple(map(row.get, keys)): row["mean_rank"] for row in summary["ranks"]}
    return [
        {"name": summary["name"]}
        | {key: row[key] for key in ("classifier", "data", "explainer", "k", "metric", "mean")}
        | dict(zip(("low", "high"), row["interval"], strict=True))
        | {key: row[key] for key in ("seeds", "documents", "baseline", "passes")}
        | {
            "fails_check": bool(row["failed_checks"]),
            "mean_rank": ranks.get(tuple(map(row.get, keys))),
        }
        | {"unit": summary["settings"]["unit"]}
        | {key: row.get(key) for key in ("mean_words", "random_at_length")}
        for row in summary["table"]
    ]


def as_csv(summary: Record) -> str:
    rows = records(summary)
    return csv_text([rows[0].keys(), *(row.values() for row in rows)])
