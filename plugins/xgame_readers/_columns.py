"""Finds the columns of the text, the query and the label: by flag, by name, then by content."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations, islice
from typing import Any

from xgame import Columns, DataOptions, UsageError, XgameError
from xgame_readers import _vocabulary as names
from xgame_readers._joined_labels import find_joined_label, hold_own_label
from xgame_readers._profiles import Profile, profile
from xgame_readers._tables import SAMPLE_ROWS, Column, Table

_TEXTS = names.TEXT | names.ALSO_TEXT
_LABELS = names.LABEL | names.ALSO_LABEL | names.LABEL_LISTS
shown = Columns.shown


class Detector:
    """The columns of one table, and notes on uncertain choices."""

    def __init__(self, table: Table, options: DataOptions) -> None:
        self._table, self._options = table, options
        self.profiles = profile(table)
        self.notes: list[str] = []
        if not self.profiles:
            raise XgameError(f"{table.name} has no rows of data. Check that the file is complete.")

    def columns(self, label_needed: bool) -> Columns:
        """``label_needed`` is False where another split may be the one with --label-column."""
        options = self._options
        text = self._given_text(options.text_column)
        query = self._given("--query-column", options.query_column)
        group = self._given("--group-column", options.group_column)
        label = self._given("--label-column", options.label_column, label_needed)
        target = self._given("--target-column", options.target_column)
        taken = {*text, query, label, group}
        free = [each for each in self.profiles if each.column not in taken]
        found = self._table.columns or self._detect(free, text, target)
        if text and text != found.text:  # The spans point into the table's own text.
            found = replace(
                found, text=text, highlights=None, phrases=None, sentences=None, paragraphs=None
            )
        found = replace(found, group=found.group if group is None else group)
        if options.target_column is not None:
            found = replace(found, target=target)
        if options.query_column is not None:
            found = replace(found, query=query)
        if options.label_column is not None:
            found = replace(found, label=label)
        self._check_texts(found)
        return found

    @cached_property
    def _whole(self) -> list[Profile]:
        """Profiles for which the whole table is read."""
        return profile(self._table, whole=True)

    def _check_texts(self, columns: Columns) -> None:
        """Say so if the texts hold what seems to be their label."""
        name, text = self._table.name, columns.text[0]
        if columns.label is not None:
            rows = (row for _, row in islice(self._table, SAMPLE_ROWS))
            pairs = [(_string(row.get(text)), _string(row.get(columns.label))) for row in rows]
            if hold_own_label(pairs):
                self.notes.append(
                    f"The texts of {name} start or end with their own label, which the model will "
                    "read. Remove it, unless that is intended."
                )
        elif self._table.columns is None and self._options.label_column is None:
            joined = find_joined_label(_string(row.get(text)) for _, row in self._table)
            if joined and joined.likely:
                self.notes.append(
                    f"The texts of {name} {joined.described()}. If those are labels, the model "
                    "will read them: put them in a column of their own. If not, set "
                    "--label-column none."
                )

    def _given_text(self, given: Any) -> tuple[Column, ...]:
        if given is None or given == ():
            return ()
        parts: list[Column] = []
        for part in [given] if isinstance(given, str | int) else given:
            whole = not isinstance(part, str) or self._find(part) is not None
            parts += [part] if whole else re.split("[,+]", str(part))
        found = tuple(self._given("--text-column", part) for part in parts)
        if None in found:
            raise UsageError("--text-column must name a column, and cannot be none.")
        return tuple(column for column in found if column is not None)

    def _find(self, given: Column, late: bool = False) -> Column | None:
        columns = [each.column for each in (self._whole if late else self.profiles)]
        if given in columns:
            return given
        for column in columns if isinstance(given, str) else ():
            if (
                isinstance(column, str)
                and column.strip().casefold() == str(given).strip().casefold()
            ):
                return column
        number = str(given).strip()
        return columns[int(number)] if number.isdecimal() and int(number) < len(columns) else None

    def _given(self, flag: str, given: Column | None, needed: bool = True) -> Column | None:
        found = None if given is None else self._find(given)
        if found is None and given is not None and given != "none":
            found = self._find(given, late=True)
        if found is None and needed and given not in (None, "none"):
            raise UsageError(
                f"{self._table.name} has no column {given!r} for {flag}. {self._choices()}"
            )
        return found

    def _choices(self) -> str:
        listed = (
            f"{number} ({each.column})" if each.key else str(number)
            for number, each in enumerate(self.profiles[:40])
        )
        return f"Its columns, by number or name: {', '.join(listed)}."

    def _detect(
        self, free: list[Profile], text: tuple[Column, ...], target: Column | None
    ) -> Columns:
        # The target may be the gold label too, and is never read by the model.
        gold = [each for each in free if each.column == target and _names_label(each)]
        free = [each for each in free if each.column != target]
        queries = [each for each in free if each.key in names.QUERY and each.values]
        others = [each for each in free if each not in queries]
        pair = _numbered_pair(
            [each for each in self.profiles if each in free or each.column in text]
        )
        query = None
        if pair and (text == (pair[0].column,) or not (text or self._named_text(free))):
            text, query = (pair[0].column,), pair[1].column
        elif not text:
            passages = any(each.prose and each.key in _TEXTS for each in others)
            text = self._text(others if passages or self._named_text(others) else free)
        queries = [each for each in queries if each.column not in text]
        if query is None and queries and self._options.query_column is None:
            query = self._one(queries, "query", "--query-column").column
        rest = [each for each in free if each.column not in (*text, query)]
        label = None
        if self._options.label_column is None:
            asked = query is not None or self._options.query_column not in (None, "none")
            answered = asked and any(
                _holds_answers(e) for e in self.profiles if e.column not in text
            )
            label = self._named_label(rest + gold) if answered else self._label(rest + gold)
        spans: dict[str, Any] = {
            unit: self._spans([each for each in rest if each.units], text, keys)
            for unit, keys in names.UNITS.items()
        }
        highlights = self._spans([each for each in rest if each.spans], text, {"highlights"})
        return Columns(text, query, label, highlights, **spans)

    def _spans(
        self, free: Sequence[Profile], text: tuple[Column, ...], keys: Collection[str]
    ) -> Column | None:
        """The column of spans that is named for the text, or else for no column."""
        if len(text) > 1:
            return None
        own = names.key(text[0])
        found = [each for each in free if names.key(each.column) in {f"{own} {k}" for k in keys}]
        found += [each for each in free if each.key in {f"{own} {k}" for k in keys}]
        if not (own in names.QUERY and self._named_text(self.profiles)):
            found += [each for each in free if each.key in keys]
        return found[0].column if found else None

    def _named_label(self, free: Sequence[Profile]) -> Column | None:
        """Beside a question's answer, a column of a few values is more likely a title or a type."""
        free = [each for each in free if not _holds_answers(each)]
        return self._label(free) if self._labels(free)[1] else None

    def _named_text(self, free: Sequence[Profile]) -> list[Profile]:
        declared = [each for each in free if each.column == self._table.text]
        return declared or [each for each in free if each.key in names.TEXT]

    def _one(self, found: Sequence[Profile], role: str, flag: str) -> Profile:
        if len(found) > 1:
            hint = ""
            if role == "text":
                hint = " Name several to join them, or the second of a pair with --query-column."
                if "separator" in self._table.options and not any(each.key for each in found):
                    hint += " If each line is one text, set --separator none."
            raise UsageError(
                f"In {self._table.name}, {' and '.join(shown(each.column) for each in found[:5])} "
                f"are equally likely to be the {role}. Name it with {flag}.{hint}"
            )
        return found[0]

    def _text(self, free: Sequence[Profile]) -> tuple[Column, ...]:
        prose = [each for each in free if each.prose]
        most = max((each.words for each in prose), default=0)
        lengthy = [each for each in prose if each.words > most / 3]
        named = (
            self._named_text(free)
            or [each for each in lengthy if each.key in _TEXTS | names.QUERY]
            or [each for each in lengthy if _TEXTS.intersection(each.key.split())]
        )
        sentences = [each for each in prose if each.words >= 4]
        if not named and len(sentences) == 2 and _title_and_body(*sentences):
            self.notes.append(
                f"Joined {' and '.join(shown(each.column) for each in sentences)} as a title and "
                "its text; if they are not, set --text-column."
            )
            return tuple(each.column for each in sentences)
        labels = names.LABEL | names.ALSO_LABEL
        lettered = [each for each in free if each.words > 0 and each.key not in labels]
        varied = [each for each in lettered if not each.categorical]
        phrases = [each for each in lettered if each.words > 1]
        candidates = named or lengthy or varied or phrases
        only_labels = all(each.key in labels and each.categorical for each in self.profiles)
        if not candidates and (len(self.profiles) > 1 or only_labels):
            raise UsageError(
                f"No column of {self._table.name} looks like text. Name it with --text-column. "
                f"{self._choices()}"
            )
        chosen = self._one(candidates or self.profiles, "text", "--text-column")
        unread = names.QUERY | (names.ANSWER if chosen.key not in names.QUERY else set())
        if others := [e for e in sentences if e is not chosen and e.key not in unread]:
            self.notes.append(
                f"There is text in {', '.join(shown(each.column) for each in others[:3])} too; to "
                "use it, set --text-column or --query-column."
            )
        return (chosen.column,)

    def _label(self, free: Sequence[Profile]) -> Column | None:
        self._refuse_exports()
        found, named = self._labels(free)
        headed = any(each.key for each in free)
        if not (found and found[0].classes > 1 and (named or not headed)):
            used = {each.column for each in self.profiles} - {each.column for each in free}
            free = [each for each in self._whole if each.column not in used]
            found, named = self._labels(free)
        labels = [each for each in free if _names_label(each)]
        if len(found) == 1 and found[0].classes == 1:
            found += [each for each in labels if each.categorical and each.classes > 1]
        if len(found) > 1:
            self.notes.append(
                f"{' and '.join(shown(each.column) for each in found[:5])} are equally likely to "
                "be the label, so neither is read. Name it with --label-column."
            )
        elif not named and (lists := [e for e in free if _holds_labels(e)]):
            self.notes.append(
                f"{shown(lists[0].column)} holds lists of labels or objects, where a document can "
                "have one label, so no labels are read. Put one label in a column, and name it "
                "with --label-column."
            )
            return None
        return found[0].column if len(found) == 1 else None

    def _labels(self, free: Sequence[Profile]) -> tuple[list[Profile], bool]:
        """The likeliest columns of the label, and whether their names say so."""
        few = [each for each in free if each.categorical]
        likely = [each for each in few if not names.NEVER_LABEL.intersection(each.key.split())]
        words = names.LABEL | names.ALSO_LABEL
        named = (
            [each for each in free if each.key in names.LABEL and each.values]
            or [e for e in free if e.key in names.ALSO_LABEL and e.values and not e.prose]
            or [each for each in likely if each.key.rpartition(" ")[2] in words]
            or [each for each in likely if words.intersection(each.key.split())]
        )
        return named or (
            [each for each in few if each.key in names.RATING]
            or [each for each in likely if each.classes > 1 and each.filled > 0.2]
            or [each for each in likely if each.classes > 1]
            or [each for each in likely if len(self.profiles) == 2]
        ), bool(named)

    def _refuse_exports(self) -> None:
        """A labelling tool's export keeps the label where a guess would take another column."""
        columns = {str(each.column) for each in self.profiles}
        answers = {v for each in self.profiles if each.key == "answer" for v in each.values}
        if answers and answers <= {"accept", "reject", "ignore"} and columns & {"label", "accept"}:
            tool = "Prodigy, whose 'answer' says whether a suggestion was accepted"
        elif any(
            each.nested and each.column in ("annotations", "completions") for each in self.profiles
        ) and any(column.startswith("data.") for column in columns):
            tool = "Label Studio, which nests the labels (its CSV and JSON-MIN exports do not)"
        else:
            return
        raise UsageError(
            f"{self._table.name} seems to be an export of {tool}. Name the column of the gold "
            "label, or none, with --label-column."
        )


def _names_label(column: Profile) -> bool:
    words = set(names.key(column.column).split())
    return bool(words & _LABELS) and not words & names.NEVER_LABEL


def _holds_answers(column: Profile) -> bool:
    """Whether it holds answers in free text, and not classes such as yes and no."""
    listed = column.nested or (column.key == "answers" and not column.categorical)
    return column.key in names.ANSWER and (listed or column.prose)


def _holds_labels(column: Profile) -> bool:
    """Whether it is a list of labels, or one of an object of them such as ``cats.spam``."""
    parent = names.key(str(column.column).rpartition(".")[0])
    return (column.nested and _names_label(column)) or parent in names.LABEL | names.LABEL_LISTS


def _string(value: Any) -> str:
    return str(value).strip() if isinstance(value, str | int) else ""


def _numbered_pair(free: Sequence[Profile]) -> tuple[Profile, Profile] | None:
    """Columns of prose whose names differ only in 1 and 2, or a and b: the shortest such names."""
    pairs = []
    for a, b in combinations(sorted((e for e in free if e.prose), key=lambda e: e.key), 2):
        first, second = a.key.split(), b.key.split()
        if len(first) == len(second) > 1:
            differing = [words for words in zip(first, second, strict=True) if len(set(words)) > 1]
            if differing in ([("1", "2")], [("a", "b")]):
                pairs.append((a, b))
    return min(pairs, key=lambda pair: len(pair[0].key), default=None)


def _title_and_body(first: Profile, second: Profile) -> bool:
    ending = sum(value[-1] in ".?" for value in first.values) / len(first.values)
    return first.words < 16 and 2 * first.words < second.words and ending < 0.3
