"""Files in which a label could stay in the text, rows be lost, or the wrong column be the label."""

import csv
import json
import re
import shlex
from collections import Counter

import datasets
import pandas as pd
import pytest

import xgame
from test_reading import CSV, FRAME, ROWS, lines, rows, save
from xgame import UsageError

REVIEWS = [(d.text, d.label) for d in xgame.read_data().splits["all"].documents]
ITEMS = [(t, "kind" if label == "positive" else "harsh") for t, label in REVIEWS if '"' not in t][
    :80
]


def jsonl(records):
    return save("".join(json.dumps(each) + "\n" for each in records), "a.jsonl")


def notes(source, **options):
    return " ".join(xgame.read_data(source, **options).notes)


@pytest.mark.parametrize("names", [("kind", "harsh"), ("POS", "NEG"), ("A:good", "B:bad")])
@pytest.mark.parametrize("joint", [" ", "@", " ~~ ", ":::", " - ", ": ", "#", " => ", "，", "\x01"])
@pytest.mark.parametrize("first", [True, False])
def test_a_joined_label_is_refused_with_the_flag_that_reads_it(names, joint, first):
    items = [(text, names[label == "harsh"]) for text, label in ITEMS]
    save(lines(joint.join(["{1}", "{0}"] if first else ["{0}", "{1}"]), items), "a.txt")
    with pytest.raises(UsageError, match="one of a few values") as refusal:
        rows("a.txt")
    flag = re.search(r"--separator (.*?), so", str(refusal.value))[1]
    separator = shlex.split(flag)[0].replace("\\x01", "\x01")
    assert rows("a.txt", separator=separator) == items
    assert len(rows("a.txt", separator="none")) == len(items)


@pytest.mark.parametrize("template", ["[{1}] {0}", "{0} ({1})", "{1}_{0}", "very {1}/{0}"])
def test_other_ways_of_joining(template):
    with pytest.raises(UsageError, match="--separator"):
        rows(save(lines(template, ITEMS), "a.txt"))


def test_a_label_before_three_bars():
    assert rows(save(lines("{1} ||| {0}", ITEMS), "a.txt")) == ITEMS


def test_a_joined_label_in_a_sorted_file_with_a_header():
    items = sorted(ITEMS * 40, key=lambda item: item[1])
    save("label text\n" + lines("{1} {0}", items), "a.txt")
    with pytest.raises(UsageError, match="--separator space"):
        rows("a.txt")
    assert rows("a.txt", separator="space") == items


def test_a_label_that_looks_like_a_first_word_gets_a_notice():
    save(lines("{1} {0}", [(t.lower(), label) for t, label in ITEMS]), "a.txt")
    assert "--separator space" in notes("a.txt")
    assert not notes("a.txt", separator="none")
    assert not notes(save(lines("{0}", REVIEWS), "a.txt"))


def test_a_label_inside_a_column_of_text_gets_a_notice():
    assert "a few values" in notes(jsonl({"text": f"{label}: {t}"} for t, label in ITEMS))
    records = [{"text": f"{text} ({label})", "label": label} for text, label in ITEMS]
    assert "their own label" in notes(records)
    assert not notes([{"text": text, "label": label} for text, label in ITEMS])


def test_fasttext_with_a_comma_or_few_labels():
    assert rows(save(lines("__label__{1},{0}", ITEMS), "a.txt")) == ITEMS
    save("no label\n" * 100 + lines("__label__{1} {0}", ITEMS), "a.txt")
    assert rows("a.txt")[100:] == ITEMS


@pytest.mark.parametrize(
    ("tool", "record"),
    [
        ("Prodigy", lambda t, label: {"text": t, "label": label, "answer": "reject"}),
        ("Prodigy", lambda t, label: {"text": t, "accept": [label], "answer": "accept"}),
        ("Label Studio", lambda t, label: {"data": {"text": t}, "annotations": [{"r": label}]}),
    ],
)
def test_exports_of_labelling_tools_are_named(tool, record):
    name = jsonl(record(*item) for item in ITEMS)
    with pytest.raises(UsageError, match=f"{tool}.*--label-column"):
        rows(name)
    assert rows(name, label_column="none") == [(text, None) for text, _ in ITEMS]


def test_lists_of_labels():
    assert rows(jsonl({"text": text, "label": [label]} for text, label in ITEMS)) == ITEMS
    for labels in ({"labels": ["a", "b"]}, {"cats": {"a": 1, "b": 0}}, {"tags": ["a", "b"]}):
        name = jsonl({"text": text, "batch": label} | labels for text, label in ITEMS)
        assert "lists of labels" in notes(name)
        assert not xgame.read_data(name).splits["all"].labels


def test_a_constant_label_beside_a_varied_one_is_not_taken():
    name = jsonl({"text": text, "label": "TONE", "answer": label} for text, label in ITEMS)
    assert "'label' and 'answer' are equally likely" in notes(name)


@pytest.mark.parametrize("unlabelled", [FRAME[["text"]], FRAME.assign(label=None)])
def test_an_unlabelled_split_takes_no_other_column_for_its_label(unlabelled):
    verified = {"verified": [0, 1] * 4}
    splits = {"train": FRAME.assign(**verified), "test": unlabelled.assign(**verified)}
    assert rows(splits, "train") == ROWS
    assert rows(splits, "test") == [(text, None) for text, _ in ROWS]
    assert "is read as unlabelled" in notes(splits)
    assert rows(splits, "test", label_column="verified")[1][1] == "1"


def test_splits_may_name_their_label_differently():
    splits = {"train": FRAME, "test": FRAME.rename(columns={"label": "verdict"})}
    assert rows(splits, "test") == ROWS


@pytest.mark.parametrize("form", ["jsonl", "csv", "parquet"])
def test_labels_that_start_late(form):
    records = [{"text": f"an early text {n}", "shop": "ab"[n % 2]} for n in range(3000)]
    records += [{"text": text, "shop": "a", "label": label} for text, label in ITEMS]
    name = jsonl(records) if form == "jsonl" else f"a.{form}"
    if form != "jsonl":
        getattr(pd.DataFrame(records), f"to_{form}")(name, index=False)
    assert rows(name)[3000:] == rows(name, label_column="label")[3000:] == ITEMS


def test_a_table_sorted_by_its_unnamed_label():
    items = sorted(ITEMS * 40, key=lambda item: item[1])
    assert rows(save(lines("{n}\t{1}\t{0}", items), "a.tsv")) == items


@pytest.mark.parametrize("column", ["eval_note", "is_test", "train"])
@pytest.mark.parametrize("orient", ["list", "dict"])
def test_a_column_named_like_a_split(column, orient):
    frame = pd.DataFrame(ITEMS, columns=["text", "label"]).assign(**{column: 1})
    assert rows(save(json.dumps(frame.to_dict(orient)), "a.json")) == ITEMS


@pytest.mark.parametrize("above", [1, 5])
def test_rows_of_data_above_the_header_are_not_titles(above):
    save(lines("{1}\t{0}", ITEMS[:above]) + "label\ttext\n" + lines("{1}\t{0}", ITEMS[above:]))
    with pytest.raises(UsageError, match=f"Row {above + 1} .* header"):
        rows("data.csv")
    assert rows("data.csv", header=True) == ITEMS[above:]


@pytest.mark.parametrize(("separator", "inner"), [(",", ";"), (",", "|"), (";", "|"), ("|", ";")])
def test_a_sign_in_every_quoted_text_is_no_separator(separator, inner):
    items = [
        (f'Part {n} was "{label}"{inner} so it goes', label) for n, (_, label) in enumerate(ITEMS)
    ]
    frame = pd.DataFrame(items, columns=["p", "q"])[["q", "p"]]
    assert rows(save(frame.to_csv(sep=separator, index=False))) == items


def test_nearly_empty_columns_without_names():
    body = lines("{1}\t{0}\t\t", ITEMS[4:]) + lines("{1}\t{0}\tx\t{1}", ITEMS[:4])
    assert Counter(rows(save("c1\tc2\t\t\n" + body))) == Counter(ITEMS)


def test_splits_are_chosen_through_hf():
    part = datasets.Dataset.from_pandas(FRAME)
    sizes = {"train": 8, "validation_matched": 5, "validation_mismatched": 3}
    datasets.DatasetDict({k: part.select(range(n)) for k, n in sizes.items()}).save_to_disk("nli")
    with pytest.raises(UsageError, match="as in hf:nli::train,validation_matched"):
        rows("hf:nli")
    splits = xgame.read_data("hf:nli::train,validation_mismatched").splits
    assert {name: each.total for name, each in splits.items()} == {"train": 8, "validation": 3}
    assert len(rows("hf:nli::validation_matched", "validation")) == 5
    with pytest.raises(UsageError, match="Did you mean 'validation_matched'"):
        rows("hf:nli::validation_match")


def test_the_csv_module_is_left_as_it_was():
    before = csv.field_size_limit()
    assert len(rows(save(CSV + "long " * before + ",pos\n"))) == 9
    assert csv.field_size_limit() == before
