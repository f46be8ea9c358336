"""Sheets in place of a server, also as LibreOffice saves them."""

import csv
import gzip
import json
import re
import shutil
import subprocess
import textwrap
import zipfile
from itertools import chain
from pathlib import Path

import openpyxl
import pytest

from studies import MARKUP, change_plan, right, small_study, trials
from xgame_study import configure, create, export_sheets, free, import_sheets, score
from xgame_study._store import Study


def read(path):
    """The rows above the items, the heading last; and the items."""
    with open(path, encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    first = next(n for n, row in enumerate(rows) if row[0].endswith("-i1"))
    return rows[:first], rows[first:]


def write(path, rows, encoding="utf-8", **options):
    with open(path, "w", newline="", encoding=encoding) as file:
        csv.writer(file, **options).writerows(rows)


def filled(person, names, flip=0):
    above, items = read(f"sheets/participant-{person}.csv")
    for row, trial in zip(items, trials(person), strict=True):
        row[-1] = names[right(trial) ^ flip]
    return above, items


def expected(person):
    return {(person, at): right(trial) for at, trial in enumerate(trials(person))}


def test_sheets_in_place_of_a_server(cli):
    Path("w.toml").write_text('consent = "=Be paid."\n[label_descriptions]\n"=bad" = "Not good."')
    small_study(["=bad", MARKUP], "+query", checks=1, question="Liked?", wording="w.toml")
    first, second = cli("study", "export", "study", "--out", "sheets").stdout.split()
    assert cli("study", "export", "study", "--out", "sheets").stdout.split() == [first, second]
    text = Path(first).read_text("utf-8-sig")
    assert not re.search("hidden-name|secret|,[=+]", text)
    assert all(each in text for each in ("two texts", "Liked?", "Be paid.", "=bad: Not good."))
    assert import_sheets("study", [first]) == 0
    assert score("study")["results"][0]["csr_h"] is None

    above, items = filled(1, ["'=bad ", MARKUP.upper()])
    write(first, (above + items)[::-1], "utf-16", delimiter=";")
    write(second, chain(*filled(2, ["maybe"] * 2)))
    assert "one of =bad" in cli("study", "import", "study", first, second, code=1).stderr
    assert Study("study").answers() == {}
    above, items = filled(2, ["=bad", MARKUP], flip=1)
    write(second, [*above, *items[:-3], *([*row[:-1], " "] for row in items[-3:])])
    assert cli("study", "import", "study", first, second, first).stdout.splitlines() == [
        f"{first}: 11 answered (11 new), 0 blank",
        f"{second}: 8 answered (8 new), 3 blank",
        f"{first}: 11 answered (0 new), 0 blank",
        "Imported 19 new answers.",
    ]
    write(second, above + items)
    assert import_sheets("study", [second]) == 3
    (half,) = score("study")["results"]
    assert (half["csr_h"], half["items"], half["kappa"], half["agreement"]) == (1, 10, None, None)
    assert score("study")["left_out"] == [2]
    assert score("study", keep_failed=True)["results"][0]["kappa"] == -1
    write(second, chain(*filled(2, ["=bad", MARKUP])))
    assert "first answer is kept" in cli("study", "import", "study", second, code=1).stderr
    assert "may hold answers" in cli("study", "export", "study", "--out", "sheets", code=1).stderr
    create("run", "other")
    assert "not one of this study's" in cli("study", "import", "other", first, code=1).stderr
    cli("study", "close", "study", "--now")
    assert "study reopen" in cli("study", "import", "study", first, code=1).stderr


def test_a_sheet_that_may_have_lost_an_answer_is_refused(cli):
    small_study()
    export_sheets("study", "sheets")
    above, items = filled(1, ["negative", "positive"])
    (code, words, choices, label), rest = items[0], items[1:]
    moved_down = [
        [*row[:3], a]
        for row, a in zip([*items, [""] * 3], ["", *(r[3] for r in items)], strict=True)
    ]
    for said, rows in [
        ("no item code", [*above, ["", words, choices, label], *rest]),
        ("no item code", [*above, *moved_down]),
        ("no item code", [*above, ["", *items[0]], *rest]),
        ("may be an answer", [*above, [code, words, choices, "", label], *rest]),
        ("may be an answer", [*above, [code, words, choices, "", "neg"], *rest]),
        ("may be an answer", [*above, [code, words, "neg", ""], *rest]),
        ("may be an answer", [*above, [code, label, choices, ""], *rest]),
        ("may be an answer", [*above, [code, words, choices, "negative", "positive"], *rest]),
        ("may be an answer", [[*above[-1], "mine"], *([*r[:3], "", r[3]] for r in items)]),
        ("in one cell", [[",".join(row[:3]) + ",", row[3]] for row in above + items]),
        ("without the headings", items),
        ("two columns", [[*above[-1], "Answer"], *items]),
        ("another item", [*above, [rest[0][0], *items[0][1:]], [code, *rest[0][1:]], *rest[1:]]),
        ("lacks 1 of its rows", [*above, *rest]),
        ("no items", []),
    ]:
        write("back.csv", rows)
        error = cli("study", "import", "study", "back.csv", code=1).stderr
        assert said in error
        assert not re.search("--(text|label|query)-column|--separator|--encoding", error)
    Path("back.xlsx").write_bytes(b"PK\x03\x04 cut")
    Path("back.png").write_bytes(bytes(range(256)) * 9)
    for name in ("back.xlsx", "back.png", "absent.csv", "sheets"):
        assert name in cli("study", "import", "study", name, code=1).stderr
    with zipfile.ZipFile("back.ods", "w") as archive:  # The first entry of every such file.
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
    assert "OpenDocument" in cli("study", "import", "study", "back.ods", code=1).stderr
    assert Study("study").answers() == {}
    write("back.csv", [[*above[-1], "notes"], *([*row, "hard"] for row in rest)])
    assert (
        "0 blank, 1 missing"
        in cli("study", "import", "study", "back.csv", "--allow-missing").stdout
    )


@pytest.mark.parametrize(
    ("labels", "typed"),
    [
        (["0", "1"], ["0.0", "1,0"]),
        (["negative", "positive"], ["NEGATIVE.", "“Positive” "]),
        (["a", "A"], ["a", "A"]),
        (["-", "+"], ["'-", "+"]),
        (["差评", "好评"], ["差评。", "好评"]),
    ],
)
def test_labels_as_people_and_spreadsheets_write_them(labels, typed):
    small_study(labels)
    export_sheets("study", "sheets")
    write(
        "back.csv",
        chain(*filled(1, typed)),
        "gb18030" if "好评" in labels else "utf-8",
        delimiter="\t",
    )
    records = ({"item": row[0], "answer": row[-1]} for row in filled(2, typed)[1])
    Path("back.jsonl").write_text("\n".join(map(json.dumps, records)))
    import_sheets("study", ["back.csv", "back.jsonl"])
    assert Study("study").answers() == expected(1) | expected(2)


def test_a_sheet_outlives_a_change_of_wording():
    Path("de.toml").write_text('sheet_answer = "Antwort"\n[label_names]\npositive = "gut"')
    Path("fr.toml").write_text('sheet_answer = "réponse"\n[label_names]\npositive = "bon"')
    small_study(wording="de.toml")
    export_sheets("study", "sheets")
    configure("study", wording="fr.toml")
    write("back.csv", chain(*filled(1, ["negative", "Gut"])))
    import_sheets("study", ["back.csv"])
    assert Study("study").answers() == expected(1)


@pytest.mark.parametrize("count", [2, 10])  # With ten, only the top of a sheet lists them.
def test_an_answer_is_read_by_the_names_that_its_sheet_shows(count, cli):
    small_study(["0", "1"])
    labels = {"labels": list(map(str, range(count))), "offered": list(range(count))}
    change_plan(lambda plan, _: plan.update(labels))
    Path("w.toml").write_text('[label_names]\n0 = "1 star"\n1 = "2 stars"')
    Path("later.toml").write_text('[label_names]\n0 = "2 stars"\n1 = "good"')
    configure("study", wording="w.toml")
    export_sheets("study", "sheets")
    configure("study", wording="later.toml")
    write("back.csv", chain(*filled(1, ["1", "1"])))  # Meant as one star, which is the label 0.
    assert "one of 1 star, 2 stars" in cli("study", "import", "study", "back.csv", code=1).stderr
    write("back.csv", chain(*filled(1, ["1 star", "2 Stars"])))
    write("list.csv", [["item", "answer"], *([r[0], r[-1]] for r in filled(2, ["0", "1"])[1])])
    import_sheets("study", ["back.csv", "list.csv"])
    assert Study("study").answers() == expected(1) | expected(2)


def test_parts_lists_notes_and_packed_files_are_taken_in(cli, caplog):
    small_study(["1", "2"], readers=3)
    export_sheets("study", "sheets")
    (above, first), (_, second), (_, third) = (filled(n, ["1", "2"]) for n in (1, 2, 3))
    write("a.csv", [*above, *first[:4], ["Name:", "Ann"]])
    write("b.csv", [[*above[-1], "confidence"], *([*row, "2"] for row in first[4:])])
    Path("b.csv").write_bytes(gzip.compress(Path("b.csv").read_bytes()))
    write("list.csv", [["item", "answer"], [second[0][0], second[0][-1]]])
    records = [json.dumps({"item": row[0], "answer": row[-1]}) for row in third[:2]]
    Path("list.txt").write_text("\n".join(records))

    Path("bad.jsonl").write_text("\n".join([*records, '{"item": "", "answer": "1"}']))
    assert "no item code" in cli("study", "import", "study", "bad.jsonl", code=1).stderr
    write("bad.csv", [*above, *([*row[:-1], "", row[-1]] for row in third)])
    Path("bad.csv.gz").write_bytes(packed := gzip.compress(Path("bad.csv").read_bytes()))
    assert "may be an answer" in cli("study", "import", "study", "bad.csv.gz", code=1).stderr
    Path("bad.csv.gz").write_bytes(packed[:-20])
    assert "Cannot read" in cli("study", "import", "study", "bad.csv.gz", code=1).stderr

    done = cli("study", "import", "study", "a.csv", "b.csv", "list.csv", "list.txt")
    assert "list.txt: 2 answered (2 new), 0 blank, 8 missing" in done.stdout
    assert "'confidence' of b.csv holds labels too" in caplog.text
    others = {item: (expected(2) | expected(3))[item] for item in [(2, 0), (3, 0), (3, 1)]}
    assert Study("study").answers() == expected(1) | others


def test_an_export_names_those_who_have_begun(caplog):
    small_study()
    Study("study").record([(2, 0, 0)])
    export_sheets("study", "a")
    free("study", [2])
    export_sheets("study", "b")
    assert re.findall("have begun: (.)", caplog.text) == ["2"]


@pytest.mark.parametrize("pieces", [["a short phrase"] * 40, ["A long paragraph. " * 150]])
def test_a_workbooks_row_has_room_for_a_long_message(pieces):
    small_study()
    change_plan(lambda _, trial: trial.update(words=pieces))
    cells = openpyxl.load_workbook(export_sheets("study", "x", xlsx=True)[0]).active
    text, width = cells.cell(cells.max_row, 2).value, int(cells.column_dimensions["B"].width)
    lines = sum(len(textwrap.wrap(line, width)) for line in text.splitlines())
    assert 15 * lines <= cells.row_dimensions[cells.max_row].height <= 409


def test_phrases_stay_whole_and_a_workbook_holds_only_text(cli):
    small_study(["=1+1", "2"], "=A1")
    change_plan(lambda _, trial: trial.update(words=["not · bad", "It is [sic]\ngood."]))
    (sheet, _), (book, _) = export_sheets("study", "sheets"), export_sheets("study", "x", xlsx=True)
    assert read(sheet)[1][0][1] == "⟦not · bad⟧ ⟦It is [sic] good.⟧"
    assert export_sheets("study", "x", xlsx=True)[0] == book
    cells = (opened := openpyxl.load_workbook(book)).active
    assert {cell.data_type for row in cells for cell in row if cell.value} == {"s"}
    shown = cells.cell(cells.max_row, 2)
    assert (shown.value, shown.alignment.wrap_text) == ("⟦not · bad⟧\n⟦It is [sic] good.⟧", True)
    assert cells.row_dimensions[cells.max_row].height >= 30
    cells.cell(cells.max_row, 5, "=1+1")  # A formula, with no value yet.
    opened.save(book)
    assert import_sheets("study", [book]) == 1
    assert "may hold" in cli("study", "export", "study", "--out", "x", "--xlsx", code=1).stderr


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice (soffice) on the PATH")
def test_sheets_that_libreoffice_has_opened_and_saved(cli):
    def save(kind, *files):
        profile = f"-env:UserInstallation={Path('profile').resolve().as_uri()}"
        opening = ["--infilter=CSV:44,34,76"] * files[0].endswith(".csv")
        command = ["soffice", profile, "--headless", *opening, "--convert-to", kind]
        subprocess.run([*command, "--outdir", "back", *files], check=True, timeout=200)

    small_study(["0", "1"], '=HYPERLINK("x") 很好, "é"', checks=1, readers=4)
    export_sheets("study", "sheets")
    for person, separator in ((1, ","), (2, ","), (3, ";")):  # All are opened with commas.
        write(f"{person}.csv", chain(*filled(person, ["0", "1.0"])), delimiter=separator)
    book = openpyxl.load_workbook(export_sheets("study", "books", xlsx=True)[3])
    for row, trial in zip(list(book.active)[-11:], trials(4), strict=True):
        row[-1].value = right(trial)
    book.save("4.xlsx")
    semicolons = "csv:Text - txt - csv (StarCalc):59,34,1"  # In the code page of Windows.
    save("xlsx", "1.csv", "3.csv")
    save(semicolons, "2.csv")
    save("xlsx", "4.xlsx")
    assert "in one cell" in cli("study", "import", "study", "back/3.xlsx", code=1).stderr
    import_sheets("study", ["back/1.xlsx", "back/2.csv", "back/4.xlsx"])
    assert Study("study").answers() == expected(1) | expected(2) | expected(4)
    for name in ("back/1.xlsx", "back/4.xlsx"):
        assert all(c.data_type != "f" for row in openpyxl.load_workbook(name).active for c in row)
