"""From tables to documents, with a seeded sample where there is a limit."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from xgame.data.columns import Columns, detect
from xgame.data.tables import Table
from xgame.documents import Document, content_hash, digest
from xgame.folds import FEWEST, choose_splits
from xgame.options import DataOptions

_REMEMBERED = 200_000


@dataclass
class Split:
    documents: list[Document] = field(default_factory=list)
    """All of them in the source's order, or the sample."""
    total: int = 0
    skipped: int = 0
    """Rows with an empty text."""
    labels: Counter[str] = field(default_factory=Counter)
    """Over the whole split, not only the sample."""


@dataclass(frozen=True)
class Dataset:
    """The documents of a source by split, and how they were read."""

    name: str
    splits: dict[str, Split]
    columns: Columns
    format: str

    @property
    def offers(self) -> set[str]:
        """What explainers may need of the data."""
        used = [self.splits[name].documents for name in choose_splits(list(self.splits))]
        has = {
            "highlights": all(any(d.highlights for d in split) for split in used),
            "training-data": len(used[-1]) >= FEWEST,
        }
        return {name for name, present in has.items() if present}

    def describe(self) -> str:
        """How the source was read, in one line."""
        counts = ", ".join(f"{name} {split.total:,}" for name, split in self.splits.items())
        return f"Read {self.name} as {self.format}: {counts}."


def collect(name: str, tables: Mapping[str, Sequence[Table]], options: DataOptions) -> Dataset:
    splits = {}
    for split_name, parts in tables.items():
        columns = detect(parts[0], options)
        split = splits[split_name] = Split()
        documents = (each for table in parts for each in _documents(table, columns, split))
        split.documents = _sample(documents, options.limit, options.seed)
    return Dataset(name, splits, columns, parts[0].format)


def _documents(table: Table, columns: Columns, split: Split) -> Iterator[Document]:
    for _, row in table:
        text, label = row[columns.text[0]], row.get(columns.label)
        if not text.strip():
            split.skipped += 1
            continue
        split.total += 1
        if label is not None:
            split.labels[label := str(label)] += 1
        marks = row.get(columns.highlights)
        spans = None if marks is None else tuple((a, b) for a, b in marks)
        yield Document(text, row.get(columns.query), label, spans, row.get(columns.group))


def _sample(documents: Iterable[Document], limit: int | None, seed: int) -> list[Document]:
    """A uniform sample, drawn by content so that the order of the rows does not matter.

    Each copy of a repeated row gets a lot of its own. To bound the memory, copies are told
    apart by their position once `_REMEMBERED` distinct rows have gone by.
    """
    if limit is None:
        return list(documents)
    copies: Counter[int] = Counter()

    def lot(numbered: tuple[int, Document]) -> int:
        position, content = numbered[0], content_hash(numbered[1], seed)
        if content in copies or len(copies) < _REMEMBERED:
            copies[content] += 1
            return digest("sample", content, copies[content])
        return digest("sample", content, position)

    return [each for _, each in sorted(heapq.nsmallest(limit, enumerate(documents), key=lot))]
