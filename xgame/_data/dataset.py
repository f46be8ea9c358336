"""What a reader returns, and the documents that are read from it."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from xgame._base.documents import Document
from xgame._base.feedback import notice

FEWEST = 10
"""The fewest distinct texts that can be scored, or trained on."""


@dataclass(frozen=True)
class Columns:
    """Which columns hold what: each by its name or, without a header, its number from 0."""

    text: tuple[str | int, ...]
    """Several are joined."""
    query: str | int | None = None
    label: str | int | None = None
    highlights: str | int | None = None
    group: str | int | None = None
    target: str | int | None = None
    phrases: str | int | None = None
    sentences: str | int | None = None
    paragraphs: str | int | None = None

    @staticmethod
    def shown(column: str | int) -> str:
        """A column as messages name it."""
        return repr(column) if isinstance(column, str) else f"column {column}"


@dataclass(frozen=True)
class Source:
    """What a reader returns for data that need not be in memory all at once."""

    splits: Mapping[str, Callable[[], Iterable[Document | str]]]
    """For "train", "validation" and "test", or for "all": a function that reads the documents
    afresh. For a row without text it yields the row's place, such as "a.csv, line 3"."""
    format: str
    """How it is read, in words."""
    columns: Columns
    notes: Sequence[str] = ()
    """Guesses and oddities that the user should hear of."""
    classes: Sequence[str] = ()
    """The names of the classes, if the source itself lists them."""
    options: Collection[str] = ()
    """The options for columns and files that the reader obeys. The user is told of any other."""


@dataclass
class Split:
    """One split. The counts are of all its rows, not only of a sample."""

    _rows: Callable[[], Iterable[Document | str]] = field(repr=False)
    documents: list[Document] = field(default_factory=list)
    """All of them in the source's order, or the sample."""
    first: Document | None = None
    total: int = 0
    skipped: int = 0
    """Rows with an empty text."""
    labels: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class Dataset:
    """The documents of a source by split, and how they were read."""

    name: str
    splits: dict[str, Split]
    columns: Columns
    format: str
    notes: list[str]

    @property
    def _offers(self) -> set[str]:
        """What explainers may need of the data."""
        used = [self.splits[name].documents for name in choose_splits(list(self.splits))]
        has = {
            "highlights": all(any(d.highlights for d in split) for split in used),
            "training-data": len(used[-1]) >= FEWEST,
        }
        return {name for name, present in has.items() if present}

    @property
    def _labels(self) -> Counter[str]:
        return sum((split.labels for split in self.splits.values()), Counter())

    def _rename(self, names: Mapping[str, str | None]) -> None:
        """Rename labels, all at once. None makes their documents unlabelled."""

        def renamed(each: Document) -> Document:
            return replace(each, label=names[each.label or ""]) if each.label in names else each

        for split in self.splits.values() if names else ():
            split.documents = [renamed(each) for each in split.documents]
            split.first = split.first and renamed(split.first)
            before, split.labels = split.labels, Counter()
            for old, count in before.items():
                if (new := names.get(old, old)) is not None:
                    split.labels[new] += count

    def announce(self) -> None:
        """Tell the user how the source was read."""
        for line in (self.describe(), *self.notes):
            notice(line)

    def describe(self) -> str:
        """How the source was read, in one line."""
        splits, columns, shown = self.splits.values(), self.columns, Columns.shown
        counts = ", ".join(f"{name} {split.total:,}" for name, split in self.splits.items())
        parts = [counts.removeprefix("all ") + " documents"]
        parts.append(f"text from {' + '.join(map(shown, columns.text))}")
        if columns.query is not None:
            parts.append(f"query from {shown(columns.query)}")
        parts.append("no labels" if columns.label is None else f"label from {shown(columns.label)}")
        for role in ("target", "phrases", "sentences", "paragraphs"):
            if (column := getattr(columns, role)) is not None:
                parts.append(f"{role} from {shown(column)}")
        unlabelled = sum(split.total - split.labels.total() for split in splits)
        if unlabelled and columns.label is not None:
            parts.append(f"{unlabelled:,} unlabelled")
        if skipped := sum(split.skipped for split in splits):
            parts.append(f"{skipped:,} skipped for an empty text")
        return f"Read {self.name} as {self.format}: {'; '.join(parts)}."


def choose_splits(names: Sequence[str]) -> list[str]:
    """The split to score, then the split to train on if there is another."""
    scored = next((name for name in ("test", "validation") if name in names), names[0])
    return [scored, "train"] if "train" in names and scored != "train" else [scored]
