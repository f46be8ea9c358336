"""`import`: the answers of sheets. A sheet in which one may be out of place is refused."""

import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from xgame import XgameError, notice
from xgame.readers import excerpt
from xgame_study._grids import Grid, read_grids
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
        reader, found, problems = _Reader(study.plan, stored), [], []
        for file in files:
            try:
                found.append(reader.take(file, allow_missing))
            except XgameError as error:
                problems.append(str(error))
        if problems:
            raise XgameError("\n".join([*problems, "Nothing was taken in, from any file."]))
    return found


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))


class _Reader:
    def __init__(self, plan: Record, stored: Transaction) -> None:
        self._plan, self._stored = plan, stored
        self._people, self._answers = stored.people(), stored.answers()
        self._trials: dict[int, list[Record]] = {}
        self._messages: dict[int, list[str]] = {}
        settings = stored.settings()
        given = (settings.wording, *settings.earlier_wordings, None)
        wordings = [Wording(plan, each) for each in given]
        self._wording = wordings[0]
        self._columns = {
            folded(wording[f"sheet_{role}"]): role
            for wording in reversed(wordings)
            for role in ("item", "words", "choices", "answer")
        }
        names = {(choice.name, choice.index) for each in wordings for choice in each.choices}
        self._names = [(" ".join(name.split()), folded(name), index) for name, index in names]

    def take(self, file: Folder, allow_missing: bool) -> Imported:
        grids = read_grids(Path(file), self._is_heading)
        found = [row for grid in grids for row in self._rows(file, grid)]
        readers = self._crowd_stand_ins(file, {i: n for _, i, n in found if n is not None})
        counts, rows = Imported(file), dict[_Item, int | None]()
        for where, (person, position), label in found:
            item = readers.get(person, person), position
            if label is None:
                rows.setdefault(item, None)
                continue
            if (first := self._answers.setdefault(item, label)) != label:
                raise XgameError(
                    f"{where}: the item already has the answer {self._wording.name(first)!r}. "
                    "The first answer stands: clear that cell. If two people filled in one "
                    "sheet, the second needs a sheet of their own ('xgame study add')."
                )
            rows[item] = label
        if not rows:
            raise XgameError(
                f"{file} has no items. Import a sheet that 'xgame study export' wrote."
            )
        owners = {person for person, _ in rows}
        due = {(each, at) for each in owners for at in range(self._people[each].total)}
        missing = sorted(due - rows.keys() - self._answers.keys())
        if missing and not allow_missing:
            raise XgameError(
                f"{file} lacks {len(missing):,} of its rows, first s{self._plan['id']}-"
                f"p{missing[0][0]}-i{missing[0][1] + 1}, so answers may have been lost. Get the "
                "whole sheet, or pass --allow-missing if those rows had no answers."
            )
        answered = [(*item, label) for item, label in rows.items() if label is not None]
        counts.answered, counts.blank = len(answered), len(rows) - len(answered)
        counts.new, counts.missing = self._stored.record(answered), len(missing)
        return counts

    def _crowd_stand_ins(self, file: Folder, answers: Answers) -> dict[int, int]:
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

    def _rows(self, file: Folder, grid: Grid) -> Iterator[tuple[str, _Item, int | None]]:
        """Each item with its answer. The rows may be in any order, the heading among them."""
        grid = [[cell.strip() for cell in row] for row in grid]
        if (head := next((n for n, row in enumerate(grid) if self._is_heading(row)), None)) is None:
            return self._without_heading(file, grid)
        width = max(map(len, grid))
        grid = [row + [""] * (width - len(row)) for row in grid]
        roles = self._roles(grid[head])
        if roles.count("answer") > 1:
            raise XgameError(f"{file} has two columns of answers. Keep one.")
        item_column, answer_column = roles.index("item"), roles.index("answer")
        for number, row in enumerate(grid):
            where, code, typed = f"{file}, row {number + 1}", row[item_column], row[answer_column]
            if row == grid[head]:
                continue
            if not _CODE.fullmatch(code):
                filled = [cell for cell in row if cell]
                in_table = number > head and (typed or len(filled) > 1)
                if in_table or self._label(typed) is not None or _CODE.search(" ".join(filled)):
                    raise XgameError(
                        f"{where} has {excerpt(' | '.join(filled))!r}, but no item code in the "
                        f"column {grid[head][item_column]!r}. Restore the code from a new export, "
                        "move the answers back to their rows, or delete the row if it is a note."
                    )
                continue
            item, label = self._item(where, code), self._label(typed)
            if typed and label is None:
                names = excerpt(", ".join(each.name for each in self._wording.choices), 300)
                raise XgameError(
                    f"{where} has the answer {excerpt(typed)!r}. Change it to one of {names}, or "
                    "clear it."
                    + " If its letters are garbled, save as xlsx."
                    * (not typed.isascii())
                )
            for column, (role, cell) in enumerate(zip(roles, row, strict=True)):
                if cell and role not in ("item", "answer"):
                    self._check_cell(f"{where}, column {column + 1}", item, label, role, cell)
            yield where, item, label

    def _without_heading(self, file: Folder, grid: Grid) -> None:
        """A worksheet of notes is passed over, but not one with items."""
        cells = [cell for row in grid for cell in row if _CODE.search(cell)]
        if cells and not any(map(_CODE.fullmatch, cells)):
            raise XgameError(
                f"{file} has each row in one cell, as when a spreadsheet opens it with the wrong "
                "separator. Split that column at the commas, and put the answers under "
                f"{self._wording['sheet_answer']!r}. 'xgame study export --xlsx' avoids this."
            )
        if cells or any(self._label(cell) is not None for row in grid for cell in row):
            raise XgameError(
                f"{file} has a table without the headings {self._wording['sheet_item']!r} and "
                f"{self._wording['sheet_answer']!r}. Restore them, and check that each answer "
                "stands beside its item."
            )

    def _check_cell(self, where: str, item: _Item, label: int | None, role: str, cell: str) -> None:
        """Refuse a cell outside the answer column that may be an answer, or is another row's."""
        person, position = item
        trial, messages = self._trials[person][position], self._messages[person]
        if _CODE.search(cell):
            raise XgameError(f"{where} holds other rows. Look for a stray quotation mark there.")
        if _letters(cell) and _letters(cell) in (
            messages[position],
            _letters(trial["query"] or ""),
        ):
            return
        if role == "words" and _letters(cell) and _letters(cell) in messages:
            raise XgameError(
                f"{where} has the words of another item, as when only some columns are sorted. "
                "Put each item code back beside its words."
            )
        overwritten = role == "" or (role == "choices" and "/" not in cell)
        if self._label(cell) not in (None, label) or (label is None and overwritten):
            raise XgameError(
                f"{where} has {excerpt(cell)!r}, which may be an answer. Move it to the column "
                f"{self._wording['sheet_answer']!r}, or clear it."
            )

    def _item(self, where: str, code: str) -> _Item:
        study, person, number = _CODE.findall(code)[0]
        holder = self._people.get(int(person))
        if study.lower() != self._plan["id"] or not holder or not 1 <= int(number) <= holder.total:
            raise XgameError(f"{where}: the item {code!r} is not one of this study's. Check DIR.")
        if holder.number not in self._trials:
            self._trials[holder.number] = trials = self._stored.trials(holder.place)
            self._messages[holder.number] = [_letters("".join(each["words"])) for each in trials]
        return holder.number, int(number) - 1

    def _label(self, typed: str) -> int | None:
        """The one label that was meant: as typed, less a leading apostrophe, or folded."""
        spaced = " ".join(typed.split())
        for part, wanted in ((0, spaced), (0, spaced.removeprefix("'")), (1, folded(typed))):
            if typed and len(found := {n[2] for n in self._names if n[part] == wanted}) == 1:
                return found.pop()
        return None
