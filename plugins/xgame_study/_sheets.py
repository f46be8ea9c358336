"""A study without a server: a CSV sheet for each person, and their answers back."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import xgame
from xgame import XgameError
from xgame.toolkit import collecting_notices, write_file
from xgame_report import csv_text
from xgame_study._store import Place, Study


def export_sheets(folder: Place, out: Place) -> list[Path]:
    """Write the sheets, and return their paths. None that differs is replaced."""
    study = Study(folder)
    sheets = {
        Path(out, f"participant-{person}.csv"): csv_text(list(_lines(study, person))).encode()
        for person in study.people
    }

    def refuse(path: Path, _: object = None) -> None:
        raise XgameError(f"{path} exists, and may hold answers. Choose another --out.")

    for path, content in sheets.items():
        if path.exists() and not (path.is_file() and path.read_bytes() == content):
            refuse(path)
    for path, content in sheets.items():
        write_file(path, content, before_replacing=partial(refuse, path))
    return list(sheets)


def _lines(study: Study, person: int) -> Iterator[list[str]]:
    screens = [study.screen(person, at) for at in range(len(study.people[person]["trials"]))]
    pairs, choices = any(each.query for each in screens), " / ".join(study.labels)
    yield ["item", "words", *["read with"] * pairs, "choices", "answer"]
    for position, screen in enumerate(screens):
        words = " \u00b7 ".join(screen.words) or "(no words)"
        words = words if screen.demand is None else f"Attention check: answer {screen.demand}"
        code = f"s{study.plan['id']}-p{person}-i{position + 1}"
        yield [code, words, *[screen.query or ""] * pairs, choices, ""]


def import_sheets(folder: Place, files: Sequence[Place]) -> int:
    """Store the answers of these sheets, all or none, and count the new ones."""
    study = Study(folder)
    answers = study.answers()
    for file in files:
        with collecting_notices(quiet=True):
            columns = {"text_column": "item", "query_column": "answer", "label_column": "none"}
            try:
                splits = xgame.read_data(file, **columns).splits
            except XgameError as error:
                raise XgameError(
                    f"{file} is no sheet with the columns item and answer. {error}"
                ) from error
        for row in (each for split in splits.values() for each in split.documents):
            if row.query and row.query.strip():
                where = f"In {file}, the item {row.text!r}"
                place, label = _place(study, row.text, where), _label(study, row.query, where)
                if answers.setdefault(place, label) != label:
                    raise XgameError(
                        f"{where} already has the answer {study.labels[answers[place]]!r}. The "
                        "first answer stands: clear that cell. Nothing was taken in."
                    )
    return study.record((*place, label) for place, label in answers.items())


def _place(study: Study, code: str, where: str) -> tuple[int, int]:
    found = re.fullmatch(rf"s{study.plan['id']}-p(\d+)-i(\d+)", code.strip())
    person, position = (int(found[1]), int(found[2]) - 1) if found else (0, 0)
    if person not in study.people or not 0 <= position < len(study.people[person]["trials"]):
        raise XgameError(f"{where} is not one of this study's. Check DIR. Nothing was taken in.")
    return person, position


def _label(study: Study, typed: str, where: str) -> int:
    """Spacing and the mark that keeps a cell as text do not matter, nor does case if it can."""
    for fold in (str, str.casefold):
        names = [fold(" ".join(label.split())) for label in study.labels]
        for text in (typed, typed.strip().removeprefix("'")):
            if names.count(wanted := fold(" ".join(text.split()))) == 1:
                return names.index(wanted)
    raise XgameError(
        f"{where} has the answer {typed!r}. Change it to one of {', '.join(study.labels)}, or "
        "clear it. Nothing was taken in."
    )
