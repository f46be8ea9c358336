"""The wording file, the defaults, the keys and the preview."""

import tomllib
from pathlib import Path

import pytest

from studies import MARKUP, small_study, ten_items
from xgame_study import create
from xgame_study._wording import Wording, keys


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["no", "yes"], ["1", "2"]),
        (["1", "0"], ["1", "0"]),
        (["LABEL_0", "LABEL_1"], ["0", "1"]),
        (["5 stars", "1 star"], ["5", "1"]),
        (["-1", "0"], ["", ""]),
        (["10", "2"], ["", ""]),
        (["other", "1"], ["", ""]),
        (["٢", "١"], ["", ""]),
        (list("abcdefghij"), [""] * 10),
    ],
)
def test_no_key_answers_with_another_number(labels, expected):
    assert keys(labels) == expected


def test_the_defaults_explain_both_texts_of_a_pair():
    def wording(labels, query):
        plan = {"labels": labels, "offered": [0, 1], "pairs": True, "items": [{"query": query}]}
        return Wording(plan, None)

    snli = wording(["ENTAILMENT", "contradiction"], "A man sleeps.")
    assert "two sentences" in snli["instructions"]
    assert [each.description[-8:] for each in snli.choices] == ["be true.", "e false."]
    for other in (wording(["a", "b"], "x"), wording(["entailment", "not_entailment"], "Who?")):
        assert "two texts" in other["instructions"]
        assert not other.choices[0].description


def test_bare_numbers_get_a_warning_until_they_are_named(caplog):
    small_study(["LABEL_0", "1"])
    assert "LABEL_0, 1 are bare numbers" in caplog.text
    caplog.clear()
    Path("w.toml").write_text('[label_names]\nLABEL_0 = "bad"\n[label_descriptions]\n1 = "Good."')
    create("run", "other", wording="w.toml")
    assert "bare" not in caplog.text


def test_texts_left_in_english_are_named(caplog):
    Path("w.toml").write_text('language = "en-GB"')
    small_study(wording="w.toml")
    assert "English" not in caplog.text
    Path("w.toml").write_text('language = "de"\ntitle = "Raten Sie"')
    create("run", "other", wording="w.toml")
    assert "still in English: instructions, question," in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_printed_wording_can_be_given_back(encoding, cli):
    ten_items(['say "é"\x1b', MARKUP])
    printed = cli("study", "wording", "run").stdout
    assert "\x1b" not in printed
    edited = printed.replace("Guess the label", "猜标签")
    Path("w.toml").write_text(edited, encoding, newline="\r\n")
    cli("study", "create", "run", "--out", "study", "--wording", "w.toml", "--question", "Eh?")
    now = tomllib.loads(cli("study", "wording", "study").stdout)
    assert now == tomllib.loads(edited) | {"question": "Eh?"}


def test_a_bad_wording_file_names_its_fault(cli):
    small_study()
    before = cli("study", "wording", "study").stdout
    for content, said in {
        'questoin = "x"': "Did you mean 'question'",
        "question = x": "line 1",
        "question = 5": "text in quotes",
        'start_button = " "': "text in quotes",
        'attention_check = "Choose it"': "{label}",
        'item_heading = "{n}"': "{number} and {total}",
        'direction = "up"': "ltr or rtl",
        'language = "中文"': "zh-CN",
        'sheet_answer = "Item"': "must differ",
        '[label_names]\nneutral = "x"': "Unknown label",
        '[label_names]\nnegative = "Positive"': "two labels",
        '[label_names]\nquestion = "x"': "Move it above",
        'label_names = "x"': "must be a table",
        'title = "é"': "UTF-8",
        "": "no text",
    }.items():
        Path("w.toml").write_text(content, "cp1252" if "é" in content else "utf-8")
        assert said in cli("study", "configure", "study", "--wording", "w.toml", code=2).stderr
    assert cli("study", "wording", "study").stdout == before


def test_a_preview_makes_no_study(cli):
    ten_items(query=MARKUP)
    making = ("study", "create", "run", "--out", "study", "--checks", 1)
    cli(*making, "--preview")
    cli(*making, "--preview", "--question", MARKUP + "?")
    page = Path("study/preview.html").read_text()
    assert ("&gt;?" in page, "attention check" in page, MARKUP in page) == (True, True, False)
    assert [path.name for path in Path("study").iterdir()] == ["preview.html"]
    cli(*making)
    Path("study/preview.html").write_text("Mine")
    assert "is not a preview" in cli(*making, "--preview", code=1).stderr
