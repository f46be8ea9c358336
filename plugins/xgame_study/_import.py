"""`import`: the answers of sheets. A sheet in which one may be out of place is refused."""

import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from xgame import XgameError, notice
from xgame.readers import excerpt
from xgame_study._grids import Grid, read_grids
from xgame_study._labels import SheetLabels
from xgame_study._store import Answers, Folder, Record, Study, Transaction
from xgame_study._wording import Wording, folded

_CODE = re.compile(r"s([0-9a-f]{8})-p([0-9]{1,9})-i([0-9]{1,9})", re.IGNORECASE)
_Item = tuple[int, int]
"""A person and a position."""


@dataclass
class Imported:
    """The rows of one file."""

    file: Folder
    answered: int = 0
    new: int = 0
    blank: int = 0
    missing: int = 0
    people: set[int] = field(default_factory=set)
    is_sheet: bool = False
    """Whether it has the column of words. A bare list of answers need not name each item."""

    def __str__(self) -> str:
        counts = f"{self.answered:,} answered ({self.new:,} new), {self.blank:,} blank"
        return f"{self.file}: {counts}" + f", {self.missing:,} missing" * bool(self.missing)


def import_sheets(folder: Folder, files: Sequence[Folder], allow_missing: bool = False) -> int:
    """Store the answers of these sheets, all or none, and count the new ones."""
    found = import_all(folder, files, allow_missing)
    for each in found:
        notice(str(each))
    return sum(each.new for each in found)


def import_all(folder: Folder, files: Sequence[Folder], allow_missing: bool) -> list[Imported]:
    study = Study(folder)
    with study.opened(writing=True) as stored:
        if stored.settings().closed == "to all":
            raise XgameError("The study is closed. Run 'xgame study reopen', and import again.")
        importer, found, problems = _Importer(study.plan, stored), [], []
        for file in files:
            try:
                found.append(importer.read(file))
            except XgameError as error:
                problems.append(str(error))
        for each in [] if problems else found:
            each.missing = len(missing := importer.missing(each.people))
            if missing and each.is_sheet and not allow_missing:
                problems.append(
                    f"{each.file} lacks {len(missing):,} of its rows, first {missing[0]}, so "
                    "answers may have been lost. Get the whole sheet, or pass --allow-missing if "
                    "those rows had no answers."
                )
        if problems:
            raise XgameError("\n".join([*problems, "Nothing was imported from any file."]))
    return found


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))


class _Importer:
    def __init__(self, plan: Record, stored: Transaction) -> None:
        self._plan, self._stored = plan, stored
        self._people, self._answers = stored.people(), stored.answers()
        self._trials: dict[int, list[Record]] = {}
        self._messages: dict[int, list[str]] = {}
        settings = stored.settings()
        given = (settings.wording, *settings.earlier_wordings, None)
        self._wordings = wordings = [Wording(plan, each) for each in given]
        self._wording = wordings[0]
        self._columns = {
            folded(wording[f"sheet_{role}"]): role
            for wording in reversed(wordings)
            for role in ("item", "words", "choices", "answer")
        }
        self._seen: set[_Item] = set()

    def read(self, file: Folder) -> Imported:
        counts, rows = Imported(file), dict[_Item, int | None]()
        grids = read_grids(Path(file), self._is_heading)
        found = [row for grid in grids for row in self._rows(counts, grid)]
        readers = self._sheet_readers(file, {i: n for _, i, n in found if n is not None})
        for where, (person, position), label in found:
            item = readers.get(person, person), position
            if label is None:
                rows.setdefault(item, None)
                continue
            if (first := self._answers.setdefault(item, label)) != label:
                raise XgameError(
                    f"{where}: the item already has the answer {self._wording.name(first)!r}. "
                    "The first answer is kept: clear that cell. If two people filled in one "
                    "sheet, the second needs a sheet of their own ('xgame study add')."
                )
            rows[item] = label
        if not rows:
            raise XgameError(
                f"{file} has no items. Import a sheet that 'xgame study export' wrote."
            )
        self._seen.update(rows)
        answered = [(*item, label) for item, label in rows.items() if label is not None]
        counts.answered, counts.blank = len(answered), len(rows) - len(answered)
        counts.new, counts.people = self._stored.record(answered), {person for person, _ in rows}
        return counts

    def missing(self, people: set[int]) -> list[str]:
        """The codes of their items that have no answer, and no row in any file."""
        due = {(each, at) for each in people for at in range(self._people[each].total)}
        lacking = sorted(due - self._seen - self._answers.keys())
        return [f"s{self._plan['id']}-p{person}-i{at + 1}" for person, at in lacking]

    def _sheet_readers(self, file: Folder, answers: Answers) -> dict[int, int]:
        """In format 1 the crowd could take a place whose sheet was with another person."""
        known = self._stored.settings().sheet_readers or {}
        for (number, position), label in answers.items():
            person, new = self._people[number], self._answers.get((number, position)) != label
            if person.platform_id and new and str(number) not in known:
                other = self._stored.add_person(person.place, freed=time.time())
                self._people[other.number], known[str(number)] = other, other.number
                self._stored.configure(sheet_readers=known)
                notice(
                    f"Participant {number} came by the crowd link, so {file} counts as the work "
                    f"of another person, participant {other.number}."
                )
        return {int(number): other for number, other in known.items()}

    def _roles(self, row: list[str]) -> list[str]:
        return [self._columns.get(folded(cell), "other" if cell.strip() else "") for cell in row]

    def _is_heading(self, row: list[str]) -> bool:
        return {"item", "answer"} <= set(self._roles(row))

    def _rows(self, counts: Imported, grid: Grid) -> Iterator[tuple[str, _Item, int | None]]:
        """Each item with its answer. The rows may be in any order, the heading among them."""
        file, grid = counts.file, [[cell.strip() for cell in row] for row in grid]
        if (head := next((n for n, row in enumerate(grid) if self._is_heading(row)), None)) is None:
            return self._without_heading(file, grid)
        width = max(map(len, grid))
        grid = [row + [""] * (width - len(row)) for row in grid]
        roles = self._roles(grid[head])
        if roles.count("answer") > 1:
            raise XgameError(f"{file} has two columns of answers. Keep one.")
        counts.is_sheet |= "words" in roles
        labels, ignored = SheetLabels(grid, self._wordings, "words" in roles), set[str]()
        item_column, answer_column = roles.index("item"), roles.index("answer")
        for number, row in enumerate(grid):
            where, code, typed = f"{file}, row {number + 1}", row[item_column], row[answer_column]
            if row == grid[head]:
                continue
            if not _CODE.fullmatch(code):
                filled = [cell for cell in row if cell]
                beside = len(filled) > 1 and any(labels.find(each) is not None for each in filled)
                in_table = number > head and (typed or beside)
                if in_table or labels.find(typed) is not None or _CODE.search(" ".join(filled)):
                    raise XgameError(
                        f"{where} has {excerpt(' | '.join(filled))!r}, but no item code in the "
                        f"column {grid[head][item_column]!r}. Restore the code from a new export, "
                        "move the answers back to their rows, or delete the row if it is a note."
                    )
                continue
            item, label = self._item(where, code), labels.find(typed)
            if typed and label is None:
                names = excerpt(", ".join(labels.names), 300)
                raise XgameError(
                    f"{where} has the answer {excerpt(typed)!r}. Change it to one of {names}, or "
                    "clear it."
                    + " If its letters are garbled, save as xlsx."
                    * (not typed.isascii())
                )
            for column, (role, cell) in enumerate(zip(roles, row, strict=True)):
                at = f"{where}, column {column + 1}"
                if role in ("item", "answer") or not self._is_added(at, item, role, cell):
                    continue
                differs = labels.find(cell) not in (None, label)
                overwritten = role == "" or (role == "choices" and "/" not in cell)
                if differs and role == "other" and label is not None:
                    ignored.add(grid[head][column])
                elif differs or (overwritten and label is None):
                    raise XgameError(
                        f"{at} has {excerpt(cell)!r}, which may be an answer. Move it to the "
                        f"column {grid[head][answer_column]!r}, or clear it."
                    )
            yield where, item, label
        for heading in sorted(ignored):
            notice(f"The column {heading!r} of {file} holds labels too. They are not imported.")

    def _without_heading(self, file: Folder, grid: Grid) -> None:
        """A worksheet of notes is ignored, but one with items is refused."""
        cells = [cell for row in grid for cell in row if _CODE.search(cell)]
        if cells and not any(map(_CODE.fullmatch, cells)):
            raise XgameError(
                f"{file} has each row in one cell, as when a spreadsheet opens it with the wrong "
                "separator. Split that column at the commas, and put the answers under "
                f"{self._wording['sheet_answer']!r}. 'xgame study export --xlsx' avoids this."
            )
        labels = SheetLabels(grid, self._wordings, is_sheet=False)
        if cells or any(labels.find(cell) is not None for row in grid for cell in row):
            raise XgameError(
                f"{file} has a table without the headings {self._wording['sheet_item']!r} and "
                f"{self._wording['sheet_answer']!r}. Restore them, and check that each answer "
                "is beside its item."
            )

    def _is_added(self, where: str, item: _Item, role: str, cell: str) -> bool:
        """Whether the cell holds anything but the item's own texts. Another row's are refused."""
        person, position = item
        trial, messages = self._trials[person][position], self._messages[person]
        if _CODE.search(cell):
            raise XgameError(f"{where} holds other rows. Look for a stray quotation mark there.")
        if _letters(cell) and _letters(cell) in (
            messages[position],
            _letters(trial["query"] or ""),
        ):
            return False
        if role == "words" and _letters(cell) and _letters(cell) in messages:
            raise XgameError(
                f"{where} has the words of another item, as when only some columns are sorted. "
                "Put each item code back beside its words."
            )
        return bool(cell)

    def _item(self, where: str, code: str) -> _Item:
        study, person, number = _CODE.findall(code)[0]
        holder = self._people.get(int(person))
        if study.lower() != self._plan["id"] or not holder or not 1 <= int(number) <= holder.total:
            raise XgameError(f"{where}: the item {code!r} is not one of this study's. Check DIR.")
        if holder.number not in self._trials:
            self._trials[holder.number] = trials = self._stored.trials(holder.place)
            self._messages[holder.number] = [_letters("".join(each["words"])) for each in trials]
        return holder.number, int(number) - 1
