"""`export`: a sheet for each place, with the task above its items."""

import io
import math
import textwrap
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from rich.cells import cell_len

from xgame import XgameError, notice
from xgame.toolkit import printable, write_file
from xgame_report import csv_text
from xgame_study._grids import Grid, workbook_grids
from xgame_study._store import Folder, Person, Record, Study
from xgame_study._wording import BULLET, Wording

_LINE, _MOST_LINES = 15, 27
"""A line's height in points, and how many fit into Excel's highest row."""


def export_sheets(folder: Folder, out: Folder, xlsx: bool = False) -> list[Path]:
    """Write the sheets, and return their paths. An edited sheet is never overwritten."""
    study, sheets = Study(folder), {}
    with study.opened() as stored:
        wording = Wording(study.plan, stored.settings().wording)
        holding = [each for each in stored.people().values() if not each.freed]
        holders = [(each, stored.trials(each.place)) for each in holding if not each.platform_id]
    if taken := len(holding) - len(holders):
        notice(f"Places held through the crowd link get no sheet: {taken:,} of {len(holding):,}.")
    if begun := [str(each.number) for each, _ in holders if each.begun and not each.finished]:
        notice(
            f"These participants have begun: {', '.join(begun)}. Their sheets are for them alone. "
            "To give a place to someone else, run 'xgame study free' and export again."
        )
    for person, trials in holders:
        task, rows = list(_task(wording)), list(_rows(study.plan, wording, person, trials))
        if xlsx:
            content = _workbook(task, rows, wording)
        else:  # A spreadsheet does not wrap the cells of a CSV file.
            lines = [line for each in task for line in textwrap.wrap(each, 80) or [""]]
            above = [["", line, *[""] * (len(rows[0]) - 2)] for line in lines]
            content = csv_text([*above, *rows]).encode()
        sheets[Path(out, f"participant-{person.number}.{'xlsx' if xlsx else 'csv'}")] = content

    def refuse(path: Path, _: object = None) -> None:
        raise XgameError(f"{path} exists, and may hold answers. Choose another --out.")

    present = {path for path in sheets if path.exists()}
    for path in sorted(present):
        cells = partial(workbook_grids, path) if xlsx else bytes  # A workbook holds its time.
        if not (path.is_file() and cells(path.read_bytes()) == cells(sheets[path])):
            refuse(path)
    for path, content in sheets.items():
        if path not in present:
            write_file(path, content, before_replacing=partial(refuse, path))
    return list(sheets)


def _task(wording: Wording) -> Iterator[str]:
    """The paragraphs above the table."""
    parts = [wording["title"], wording["instructions"], wording["sheet_how_to_answer"]]
    if wording["consent"]:
        parts += ["", wording["consent_heading"], wording["consent"], wording["sheet_consent"]]
    parts += ["", wording["question"]]
    for choice in wording.choices:
        parts.append(BULLET + choice.name + f": {choice.description}" * bool(choice.description))
    for part in [*parts, ""]:
        yield from part.strip().split("\n")


def _rows(
    plan: Record, wording: Wording, person: Person, trials: list[Record]
) -> Iterator[list[str]]:
    pairs, few = any(trial["query"] for trial in trials), not wording.many
    headings = ["sheet_item", "sheet_words", *["query_heading"] * pairs, *["sheet_choices"] * few]
    yield [wording[key] for key in (*headings, "sheet_answer")]
    for position, trial in enumerate(trials):
        if trial["kind"] == "check":
            shown = wording.fill("attention_check", label=wording.name(trial["demand"]))
        else:
            shown = _bracketed(trial["words"]) or wording["no_words"]
        code = f"s{plan['id']}-p{person.number}-i{position + 1}"
        yield [code, shown, *[trial["query"] or ""] * pairs, *[wording.listed] * few, ""]


def _bracketed(pieces: list[str]) -> str:
    """Each piece whole, in brackets that it does not hold. A few phrases get a line each."""
    pieces = [" ".join(piece.split()) for piece in pieces]
    form = "\u27e6{}\u27e7" if set("".join(pieces)) & set("[]") else "[{}]"
    apart = len(pieces) <= _MOST_LINES // 2 and any(" " in each for each in pieces)
    return ("\n" if apart else " ").join(map(form.format, pieces))


def _lines(text: str, width: int) -> int:
    """About how many the text fills in a column, allowing for breaks between words."""
    return sum(math.ceil(1.15 * cell_len(line) / width) or 1 for line in text.split("\n"))


def _workbook(task: list[str], rows: Grid, wording: Wording) -> bytes:
    """Cells are typed as text, so none is a formula, a number or a date."""
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Border, Font, PatternFill, Side

    book, head, last = Workbook(), len(task) + 1, len(rows[0])
    sheet, wrapped = book.active, Alignment(wrap_text=True, vertical="top")
    sheet.sheet_view.rightToLeft = wording["direction"] == "rtl"
    widths = [20, 60, *[34] * (last - 3), 22]
    for column, texts in enumerate(zip(*rows, strict=True)):  # A long text widens its column.
        while widths[column] < 240 and any(_lines(t, widths[column]) > _MOST_LINES for t in texts):
            widths[column] += 10
    for number, row in enumerate([*(["", each] for each in task), *rows], 1):
        # Not every program fits a row to its wrapped text.
        lines = min(_MOST_LINES, max(map(_lines, row, widths)))
        sheet.row_dimensions[number].height = _LINE * lines + 3
        for column, text in enumerate(row, 1):
            cell = sheet.cell(number, column, printable(text) or None)
            cell.data_type, cell.number_format, cell.alignment = "s", "@", wrapped
            if number in (1, head):
                cell.font = Font(name="Calibri", size=11, bold=True)
            if number >= head:
                cell.border = Border(bottom=Side("thin", color="BBBBBB"))
            if number > head and column == last:
                cell.fill = PatternFill("solid", fgColor="FFF8DC")
    for letter, width in zip("ABCDE", widths, strict=False):
        sheet.column_dimensions[letter].width = width
    book.save(content := io.BytesIO())
    return content.getvalue()
