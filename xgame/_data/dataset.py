"""From tables to the documents of each split."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from xgame._base.documents import Document
from xgame._base.errors import UsageError, XgameError
from xgame._base.feedback import notice
from xgame._base.options import DataOptions
from xgame._data import limits
from xgame._data.cells import UNLABELLED, as_label
from xgame._data.columns import Detector, shown
from xgame._data.folds import FEWEST, choose_splits
from xgame._data.rows import BadCell, to_document
from xgame._data.sampling import sample
from xgame._data.tables import Columns, Table
from xgame._data.vocabulary import SPLITS, key


@dataclass
class Split:
    """One split. The counts are of all its rows, not only of a sample."""

    _parts: list[tuple[Table, Columns]]
    documents: list[Document] = field(default_factory=list)
    """All of them in the source's order, or the sample."""
    first: Document | None = None
    total: int = 0
    skipped: int = 0
    """Rows with an empty text."""
    _first_skipped: str = ""
    labels: Counter[str] = field(default_factory=Counter)

    def _stream(self) -> Iterator[Document | str]:
        """Read the rows afresh: a document for each or, where its text is empty, its place."""
        for table, columns in self._parts:
            classes = table.class_names.get("" if columns.label is None else columns.label, [])
            named = {str(number): name for number, name in enumerate(classes)}
            for number, row in table:
                try:
                    yield to_document(row, columns, named) or table.place(number)
                except BadCell as error:
                    raise XgameError(f"{table.place(number)}: {error}") from error

    def _load(self, options: DataOptions) -> None:
        self.documents = sample(self._counted(), options.limit, options.seed)

    def _counted(self) -> Iterator[Document]:
        for document in self._stream():
            if isinstance(document, str):
                self.skipped, self._first_skipped = (
                    self.skipped + 1,
                    self._first_skipped or document,
                )
                continue
            self.first, self.total = self.first or document, self.total + 1
            if document.label is not None:
                self.labels[document.label] += 1
                if len(self.labels) > limits.LABELS:
                    raise XgameError(
                        f"{self._parts[0][0].name} has over {limits.LABELS:,} distinct labels, "
                        "which is the limit. Name the right column, or none, with --label-column."
                    )
            yield document

    def _respell(self, spellings: Mapping[str, str | None]) -> None:
        """Rename labels, all at once. None makes their documents unlabelled."""

        def respelled(each: Document) -> Document:
            label = each.label or ""
            return replace(each, label=spellings[label]) if label in spellings else each

        self.documents = [respelled(each) for each in self.documents]
        self.first = self.first and respelled(self.first)
        before, self.labels = self.labels, Counter()
        for old, count in before.items():
            if (new := spellings.get(old, old)) is not None:
                self.labels[new] += count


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

    def announce(self) -> None:
        """Tell the user how the source was read."""
        for line in (self.describe(), *self.notes):
            notice(line)

    def describe(self) -> str:
        """How the source was read, in one line."""
        splits, columns = self.splits.values(), self.columns
        counts = ", ".join(f"{name} {split.total:,}" for name, split in self.splits.items())
        parts = [counts.removeprefix("all ") + " documents"]
        parts.append(f"text from {' + '.join(map(shown, columns.text))}")
        if columns.query is not None:
            parts.append(f"query from {shown(columns.query)}")
        parts.append("no labels" if columns.label is None else f"label from {shown(columns.label)}")
        unlabelled = sum(split.total - split.labels.total() for split in splits)
        if unlabelled and columns.label is not None:
            parts.append(f"{unlabelled:,} unlabelled")
        if skipped := sum(split.skipped for split in splits):
            parts.append(f"{skipped:,} skipped for an empty text")
        return f"Read {self.name} as {self.format}: {'; '.join(parts)}."


def collect(
    name: str,
    tables: Mapping[str, Sequence[Table]],
    options: DataOptions,
    classes: Callable[[], Iterable[str]],
) -> Dataset:
    """Detect the columns of each table, and read every split.

    ``classes`` gives the classifier's labels. It is called only if the data leaves one in doubt.
    """
    splits, notes = {}, []
    for split in sorted(tables, key=[*SPLITS, "all"].index):
        parts = []
        for table in tables[split]:
            detector = Detector(table, options)
            parts.append((table, detector.columns(label_needed=len(tables) == 1)))
            notes += [*table.notes, *detector.notes]
        splits[split] = Split(parts)
    every = [part for split in splits.values() for part in split._parts]
    table, columns = next((part for part in every if part[1].label is not None), every[0])
    if columns.label is None and options.label_column not in (None, "none"):
        Detector(table, options).columns(label_needed=True)
    for other, found in every:
        if _inputs(found) != _inputs(columns) and _named(found) == _named(columns):
            raise UsageError(
                f"{table.name} and {other.name} seem to keep their texts in different columns. "
                "Name them with --text-column and --query-column, or make the files alike."
            )
    for each in splits.values():
        each._load(options)
    if not any(each.total for each in splits.values()):
        raise XgameError(
            f"Every text of {name} in {shown(columns.text[0])} is empty. Name the right column "
            "with --text-column."
        )
    notes += [
        f"Skipped {each.skipped:,} of the rows for an empty text, first at {each._first_skipped}."
        for each in splits.values()
        if each.skipped
    ]
    notes += _drop_unlabelled(list(splits.values()), options, classes)
    _unify_spellings(list(splits.values()))
    return Dataset(name, splits, columns, table.format, list(dict.fromkeys(notes)))


def _inputs(columns: Columns) -> list[str]:
    """The text and query columns, as far as two files can be compared by them."""
    used = [*columns.text, *([] if columns.query is None else [columns.query])]
    return [key(column) if isinstance(column, str) else "" for column in used]


def _named(columns: Columns) -> bool:
    return isinstance(columns.text[0], str)


def _drop_unlabelled(
    splits: Sequence[Split], options: DataOptions, classes: Callable[[], Iterable[str]]
) -> list[str]:
    """Take "-1" and "-" for no label, unless something shows them to be classes. Returns notes."""
    found = {label for split in splits for label in split.labels}
    marks = (found & UNLABELLED) - set(map(as_label, options.mapped_labels()))
    parts = [part for split in splits for part in split._parts]
    if named := [
        n for t, c in parts if c.label is not None for n in t.class_names.get(c.label, ())
    ]:
        marks -= set(named)
    else:
        if found - {"-"} == {"-1", "1"} or "-2" in found:
            marks.discard("-1")
        if "+" in found:
            marks.discard("-")
        if marks:
            marks -= set(map(as_label, classes()))
    notes = [
        f"Took the label {mark} for no label, though it is common. If it is a class, name it with "
        f"--label-map={mark}=LABEL."
        for mark in sorted(marks)
        if not named and any(0.05 < s.labels[mark] / max(1, s.total) < 1 for s in splits)
    ]
    for split in splits if marks else ():
        split._respell(dict.fromkeys(marks))
    return notes


def _unify_spellings(splits: Sequence[Split]) -> None:
    """Labels that differ only in letter case or a final full stop get their commonest form."""
    counts = sum((split.labels for split in splits), Counter[str]())
    usual: dict[str, str] = {}
    spellings = {}
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        if (best := usual.setdefault(label.casefold().rstrip("."), label)) != label:
            spellings[label] = best
    for split in splits if spellings else ():
        split._respell(spellings)
