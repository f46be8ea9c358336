"""Files as people save them. Each small file here is written to have one real file's quirks."""

import bz2
import gzip
import json
import os
import threading
from pathlib import Path

import datasets
import numpy as np
import openpyxl
import pandas as pd
import pytest

import xgame
from xgame import Document, UsageError, XgameError

TEXTS = [
    "The café was fine, and the crème brûlée better",
    'He said "never again" and left',
    "Slow service; cold soup",
    "Worth every penny of it",
    "Not what I had hoped for",
    "We will be back next week",
    "The worst night of the year",
    "A warm and funny little place",
]
LABELS = ["pos", "neg", "neg", "pos", "neg", "pos", "neg", "pos"]
ROWS = list(zip(TEXTS, LABELS, strict=True))
FRAME = pd.DataFrame(ROWS, columns=["text", "label"])
RECORDS = FRAME.to_dict("records")
CSV = FRAME.to_csv(index=False, lineterminator="\n")
JSONL = "".join(json.dumps(record) + "\n" for record in RECORDS)


def save(content, name="data.csv", encoding="utf-8"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return name


def rows(source, split="all", **options):
    return [(d.text, d.label) for d in xgame.read_data(source, **options).splits[split].documents]


def lines(template, items=ROWS):
    return "".join(template.format(*item, n=n) + "\n" for n, item in enumerate(items, 100))


SAVED = {
    "plain.csv": CSV,
    "crlf.csv": CSV.replace("\n", "\r\n"),
    "cr.csv": CSV.replace("\n", "\r"),
    "index.csv": FRAME.to_csv(),
    "semicolons.csv": FRAME.to_csv(sep=";", index=False),
    "bars.txt": FRAME.to_csv(sep="|", index=False),
    "told.csv": "sep=;\n" + FRAME.to_csv(sep=";", index=False),
    "escaped.csv": FRAME.to_csv(index=False, doublequote=False, escapechar="\\", quoting=1),
    "single.csv": FRAME.to_csv(index=False, quotechar="'", quoting=1),
    "padded.csv": FRAME.to_csv(index=False, quoting=1).replace('","', '" , "'),
    "title.csv": "Our reviews,\n,\n" + CSV + ",\n,\n",
    "details.csv": "Export of reviews\nDate:,2024-01-05\n\n" + CSV,
    "twice.csv": CSV[: CSV.index("Worth")] + "text,label\n" + CSV[CSV.index("Worth") :],
    "capitals.CSV": CSV.replace("text,label", " TEXT , Label "),
    "fenced.csv": f"```csv\n{CSV}```\n",
    "headerless.csv": FRAME[["label", "text"]].to_csv(index=False, header=False, quoting=1),
    "headerless details.tsv": "Export\nRows: 8\n" + lines("{n}\t2024-01-05\t{0}\t{1}"),
    "headerless.txt": lines("{0}\t{1}"),
    "foreign.tsv": "Nr.\tUrteil\tMeinung des Gastes\n" + lines("{n}\t{1}\t{0}"),
    "foreign title.tsv": "Gäste 2024\n\nUrteil\tMeinung\n" + lines("{1}\t{0}"),
    "spaced.tsv": "sentence \t label\n" + lines("{0} \t {1}"),
    "totals.tsv": "text\tlabel\tprice\n" + lines("{0}\t{1}\t{n}") + "Total\t\t828\n",
    "unnamed.csv": FRAME.to_csv(header=[0, 1]),
    "spaces.txt": FRAME.to_csv(sep=" ", index=False, quoting=1),
    "front.txt": lines("__label__{1} {0}"),
    "back.txt": lines("{0} __label__{1}"),
    "lines.jsonl": JSONL,
    "lines.json": JSONL,
    "lines.txt": "\n" + JSONL.replace("\n", "\r\n\r\n"),
    "array.json": json.dumps(RECORDS, indent=2),
    "array.jsonl": json.dumps(RECORDS),
    "pairs.json": json.dumps(ROWS),
    "nested.json": json.dumps([{"id": 1, "data": record} for record in RECORDS]),
    "wrapped.json": json.dumps({"version": 1, "rows": RECORDS}, indent=1),
    "columns.json": FRAME.to_json(),
    "split.json": FRAME.to_json(orient="split"),
    "lists.json": json.dumps(FRAME.to_dict("list")),
    "by id.json": FRAME.to_json(orient="index"),
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "packed.jsonl.bz2": bz2.compress(JSONL.encode()),
    "secretly packed.jsonl": gzip.compress(JSONL.encode()),
    "unpacked already.csv.gz": CSV,
    "missing values.json": json.dumps([record | {"price": float("nan")} for record in RECORDS]),
    "table.parquet": FRAME.to_parquet(),
    "table.parquet.gz": gzip.compress(FRAME.to_parquet()),
}


@pytest.mark.parametrize("name", SAVED)
def test_one_table_saved_in_many_ways(name):
    assert rows(save(SAVED[name], name)) == ROWS


@pytest.mark.parametrize(
    "encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "mac-roman"]
)
def test_encodings(encoding):
    assert rows(save(CSV, encoding=encoding)) == ROWS


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("We met at a café by the Musée d’Orsay – a naïve plan… It’s £5, déjà vu!", "cp1252"),
        (
            "Velmi dobrý film, skvělá hudba a výborní herci. Určitě se podívám ještě jednou",
            "cp1250",
        ),
        ("Это очень хороший фильм, мне понравилось", "cp1251"),
        ("Ürün çok güzel, hızlı geldi ve fiyatı uygun değil", "cp1254"),
        ("Bardzo dobry film, świetna gra aktorów i piękne zdjęcia", "cp1250"),
        ("送餐很快，味道不错，下次还来", "gb18030"),
        ("とても良い映画でした。また見たいと思います", "cp932"),
    ],
)
def test_code_pages_are_guessed_aloud(text, encoding):
    dataset = xgame.read_data(save(f'text,label\n"{text}",a\n', encoding=encoding))
    assert dataset.splits["all"].first.text == text
    assert "--encoding" in dataset.notes[0]


def test_a_code_page_that_shows_only_late():
    content = "text,label\n" + "plain old words,a\n" * 80_000 + "it’s a café,b\n"
    assert rows(save(content, encoding="cp1252"))[-1] == ("it’s a café", "b")


def test_damaged_utf8_never_passes_unnoticed():
    content = CSV.encode() + b"caf\xe9,pos\n"
    assert "is not valid UTF-8" in xgame.read_data(save(content)).notes[0]
    with pytest.raises(XgameError, match=r"line 10: .* not UTF-8.*--encoding"):
        rows("data.csv", encoding="utf-8")
    with pytest.raises(XgameError, match="line 80002: .* not UTF-8"):
        rows(save(("text,label\n" + "à la carte,a\n" * 80_000).encode() + b"caf\xe9,b\n"))


def test_the_encoding_is_shown_and_can_be_set():
    assert "(UTF-8," in xgame.read_data(save("text,label\nplain words,a\n")).describe()
    dataset = xgame.read_data(save("text\nnaïve\n", encoding="cp850"), encoding="cp850")
    assert (dataset.splits["all"].first.text, dataset.notes) == ("naïve", [])
    assert "(CP850," in dataset.describe()


def test_texts_stay_texts():
    texts = ["NA", "null", "007", "1e5", "None", "nan", "=1+1", "-", "TRUE"]
    frame = pd.DataFrame({"text": texts, "label": ["NA", "b", "b"] * 3})
    frame.to_csv("a.csv", index=False)
    frame.to_parquet("a.parquet")
    book = openpyxl.Workbook()
    for row in [["text", "label"], *frame.values.tolist()]:
        book.active.append(row)
    book.active["A8"].data_type = "s"
    book.save("a.xlsx")
    for name in ("a.csv", "a.parquet", "a.xlsx"):
        assert rows(name) == list(frame.itertuples(index=False))


def test_multi_line_fields_and_odd_line_separators():
    texts = ["one,\ntwo, three", "a\r\n\r\nb", "x\u2028y\x0cz\x85w"]
    pd.DataFrame({"Görüş": texts * 3, "Durum": [*"aab"] * 3}).to_csv(
        "a.csv", index=False, encoding="utf-16"
    )
    assert rows("a.csv") == list(zip(texts, "aab", strict=True)) * 3


@pytest.mark.parametrize("filler", [0, 3000])
def test_stray_quotes_in_an_unquoted_tsv_swallow_no_rows(filler):
    items = [("plain old words", "pos")] * filler
    items += [('"It opens here', "pos"), ("the middle", "neg"), ('and closes here"', "neg"), *ROWS]
    assert rows(save("text\tlabel\n" + lines("{0}\t{1}", items), "a.tsv")) == items


def test_a_whole_quotation_keeps_its_quotes_where_the_file_has_no_quoting():
    items = [('"All of it quoted"', "pos"), *ROWS]
    assert rows(save(lines("{0}\t{1}", items), "a.tsv")) == items


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "\n\n".join(TEXTS)),
        ("a.csv", "\n".join(TEXTS)),
        ("a.csv", "text\n" + "\n".join(TEXTS)),
        ("a.csv", FRAME[["text"]].to_csv(index=False)),
        ("a.csv", FRAME[["text"]].to_csv(index=False, header=["Meinung"])),
        ("a.csv", FRAME[["text"]].to_csv(index=False, header=["Customer feedback"])),
        ("a.csv", FRAME[["text"]].to_csv(index=False, header=[0])),
        ("a.json", json.dumps(TEXTS)),
        ("a.json", json.dumps([{"text": text, "highlights": ["a word"]} for text in TEXTS])),
    ],
)
def test_texts_alone(name, content):
    assert rows(save(content, name)) == [(text, None) for text in TEXTS]


def test_a_class_number_before_each_line_never_enters_the_text():
    items = list(zip(TEXTS, "01" * 4, strict=True))
    assert rows(save(lines("{1} {0}", items), "a.txt")) == items
    assert rows("a.txt", separator="none")[0] == ("0 " + TEXTS[0], None)
    assert rows(save(lines("{n} {0}"), "a.txt"))[0] == ("100 " + TEXTS[0], None)


def test_prose_with_one_comma_a_line_or_a_bracket_first_is_not_a_table():
    texts = [f"[{n}] {text.replace(',', '')}, said guest {n} to us" for n, text in enumerate(TEXTS)]
    assert [text for text, _ in rows(save("\n".join(texts), "a.txt"))] == texts


def test_a_label_that_is_a_usual_column_name_makes_no_header():
    items = list(zip(TEXTS, ["question", "comment"] * 4, strict=True))
    assert rows(save(lines("{0}\t{1}", items), "a.tsv")) == items


@pytest.mark.parametrize(
    ("header", "text", "query", "label"),
    [
        ("label\thypothesis\tpremise\tid", "premise", "hypothesis", "label"),
        ("answer\tquestion\tPassage\tid", "Passage", "question", "answer"),
        ("label\tquestion\tsentence\tindex", "sentence", "question", "label"),
        ("Quality\t#1 String\t#2 String\t#1 ID", "#1 String", "#2 String", "Quality"),
        ("is_duplicate\tquestion2\tquestion1\tqid1", "question1", "question2", "is_duplicate"),
        ("y\ttext_a\ttext_b\tid", "text_a", "text_b", "y"),
        (
            "airline_sentiment\tnotes\treviewText\treview_id",
            "reviewText",
            None,
            "airline_sentiment",
        ),
    ],
)
def test_columns_by_name(header, text, query, label):
    found = xgame.read_data(save(header + "\n" + lines("{1}\t{0}\t{0}!\t{n}"), "a.tsv")).columns
    assert (found.text, found.query, found.label) == ((text,), query, label)


def test_parse_trees_and_lists_are_passed_over():
    records = [
        {"all_labels": [label], "gold_label": label}
        | {f"sentence{n}": text for n in (1, 2)}
        | {f"sentence{n}_parse": f"(ROOT (S (NP {text}) (VP {text})))" for n in (1, 2)}
        for text, label in [*ROWS, ("No one agreed on this", "-")]
    ]
    dataset = xgame.read_data(records)
    assert (dataset.columns.text, dataset.columns.query) == (("sentence1",), "sentence2")
    assert dataset.splits["all"].labels == {"pos": 4, "neg": 4}
    assert xgame.read_data(records, text_column="sentence1").columns.query == "sentence2"
    assert xgame.read_data(records, query_column="none").splits["all"].first.query is None


def test_a_title_and_its_body_are_joined():
    save(lines("{1}\t{0}\t" + "And so the long story goes on. " * 4 + "{n}"), "a.tsv")
    (text, _), *_ = rows("a.tsv")
    assert text.startswith(TEXTS[0] + " And so")
    assert rows("a.tsv", text_column="2,1")[0][0].endswith("100 " + TEXTS[0])
    assert rows("a.tsv", text_column=1) == ROWS


def test_equally_likely_columns_name_the_flag(cli):
    save("left\tright\tfirst\tsecond\n" + lines("{0}\t{0}!\t{1}\t{1}"), "a.tsv")
    error = cli("data", "a.tsv", code=2).stderr
    assert "'left' and 'right' are equally likely" in error
    assert "--text-column" in error
    dataset = xgame.read_data("a.tsv", text_column="LEFT")
    assert dataset.columns.label is None
    assert "--label-column" in dataset.notes[0]
    flags = ["--text-column", "0", "--query-column", "right", "--label-column", "second"]
    first = json.loads(cli("data", "a.tsv", "--json", *flags).stdout)["first"]
    assert first == {"text": TEXTS[0], "query": TEXTS[0] + "!", "label": "pos"}
    assert "0 (left), 1 (right)" in cli("data", "a.tsv", "--text-column", "body", code=2).stderr


def test_unlabelled_rows_empty_texts_and_spellings():
    labels = ["-1", "-", "", "1.0", " 1 ", "Pos", "pos", "pos.", "pos"]
    content = "text,label\n" + "".join(f"word,{label}\n" for label in labels) + " ,pos\n,\n"
    dataset = xgame.read_data(save(content))
    split = dataset.splits["all"]
    assert [each.label for each in split.documents] == [None] * 3 + ["1"] * 2 + ["pos"] * 4
    assert (split.total, split.skipped, split.labels) == (9, 1, {"1": 2, "pos": 4})
    assert dataset.describe().endswith("3 unlabelled; 1 skipped for an empty text.")
    assert rows("data.csv", label_map="-1=negative")[0] == ("word", "negative")


def test_workbooks():
    book = openpyxl.Workbook()
    book.active.append(["See the next sheet"])
    sheet = book.create_sheet("Reviews")
    for row in [["Our reviews"], [], [None, "Text", "Stars"], [None, "one_x000D_\ntwo", 5.0]]:
        sheet.append(row)
    for row in [[], [None, 7, 1], [None, "#NAME?", 1], [None, "the end", None]]:
        sheet.append(row)
    book.save("a.xlsx")
    assert rows("a.xlsx") == [("one\r\ntwo", "5"), ("7", "1"), ("the end", None)]
    book.copy_worksheet(sheet).title = "More"
    book.save("a.xlsx")
    with pytest.raises(UsageError, match="--sheet"):
        rows("a.xlsx")
    assert len(rows("a.xlsx", sheet="more")) == 3
    book["Reviews"].title, book["More"].title = "train", "test"
    book.save("a.xlsx")
    assert list(xgame.read_data("a.xlsx").splits) == ["train", "test"]


@pytest.mark.parametrize("middle", ["dev.tsv", "valid.tsv", "reviews_Validation.tsv"])
def test_a_folder_of_splits(cli, middle):
    save(CSV, "set/train.csv")
    save(lines("{0}\t{1}"), f"set/{middle}")
    save("id,text\n1,a new one\n2,SLOW  service; cold soup\n", "set/test.csv")
    save("id,label\n1,pos\n", "set/test_labels.csv")
    save("# About", "set/README.md")
    splits = json.loads(cli("data", "set", "--json").stdout)["splits"]
    assert {name: (s["documents"], s["also_in_train"]) for name, s in splits.items()} == {
        "train": (8, None),
        "validation": (8, 8),
        "test": (2, 1),
    }
    assert "2 unlabelled; 1 also in train" in cli("data", "set").stdout


def test_shards_and_rival_files():
    for number in range(2):
        save(FRAME.to_parquet(), f"set/data/train-0000{number}-of-00002.parquet")
    assert rows("set", "train") == ROWS * 2
    save(CSV, "set/data/dev_matched.csv")
    save(CSV, "set/data/dev_mismatched.csv")
    with pytest.raises(UsageError, match="several validation files"):
        rows("set")


def test_splits_that_disagree_on_their_columns_are_refused():
    save(CSV, "set/train.csv")
    save("premise\thypothesis\n" + lines("{0}\t{0}"), "set/test.tsv")
    with pytest.raises(UsageError, match="different columns"):
        rows("set")


def test_class_folders():
    for split in ("train", "test"):
        for number, (text, label) in enumerate(ROWS):
            save(text + "\n", f"set/{split}/{label}/{number}.txt", ["utf-8", "utf-16"][number % 2])
    save("no label here", "set/train/unsup/0.txt")
    save("http://example.org", "set/train/urls_pos.txt")
    save(b"\0\1", "set/train/pos/.DS_Store")
    assert sorted(rows("set", "test")) == sorted(rows("set/test")) == sorted(ROWS)
    assert rows("set", "train")[-1] == ("no label here", None)


def test_classes_and_texts_that_are_named_like_metadata_are_read():
    classes = ["desktop", "license", "thumbs-up"]
    for label in classes:
        save("a text", f"set/{label}/{label}-1.txt")
    names = ["desktop.ini", "Thumbs.db", "README.md", "README (1).md", "readme.v2.txt"]
    for name in (*names, "LICENSE", "LICENSE-2.0.txt"):
        save("no text", f"set/desktop/{name}")
    assert rows("set") == [("a text", label) for label in classes]


def test_a_class_that_is_named_like_a_split_gets_a_notice(caplog):
    for label in ("development", "marketing", "sales"):
        save("a text", f"set/{label}/1.txt")
    xgame.read_data("set")
    assert "marketing, sales beside it is not read" in caplog.text


def test_hugging_face_datasets(tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr("datasets.config.HF_UPDATE_DOWNLOAD_COUNTS", False)
    dataset = datasets.Dataset.from_pandas(FRAME).class_encode_column("label")
    assert dataset[0]["label"] == 1
    both = datasets.DatasetDict(train=dataset, test=dataset)
    both.save_to_disk("saved")
    dataset.to_parquet("set/train.parquet")
    assert rows(dataset) == rows(dataset.to_iterable_dataset()) == rows("set/train.parquet") == ROWS
    for source in (both, "saved", "hf:saved", "hf:set"):
        assert rows(source, "train") == ROWS


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(__import__("sys").modules, "datasets", None)
    with pytest.raises(XgameError, match="pip install datasets"):
        rows("hf:anything")


def test_python_values():
    documents = [Document(text, label=label) for text, label in ROWS]
    for source in (FRAME, RECORDS, ROWS, iter(documents), FRAME.to_dict("list"), FRAME.values):
        assert rows(source) == ROWS
    for source in (TEXTS, FRAME["text"], np.array(TEXTS), {"text": TEXTS}):
        assert rows(source) == [(text, None) for text in TEXTS]
    assert rows({"train": FRAME, "dev": save(CSV)}, "validation") == ROWS
    with pytest.raises(UsageError, match="type int"):
        rows(3)


def test_a_column_of_objects_does_not_replace_the_other_columns():
    columns = FRAME.to_dict("list") | {"meta": [{"source": f"the site {n}"} for n in range(8)]}
    assert rows(columns) == rows(save(json.dumps(columns), "a.json")) == ROWS


def test_a_nan_never_reaches_the_users_function():
    def predict(texts):
        assert type(texts) is list
        assert all(type(text) is str and text != "nan" for text in texts)
        return [0.9] * len(texts)

    for column in (pd.Series([np.str_("a b"), np.nan, None]), pd.array(["a b", None], "string")):
        assert [each.text for each in xgame.explain(predict, data=column)] == ["a b"]


def test_a_string_in_a_json_file_is_never_opened_as_a_path():
    save(CSV, "other.csv")
    ((text, _),) = rows(save('{"train": "other.csv", "text": "mine"}', "a.json"))
    assert text == "mine"


def test_a_pipe():
    os.mkfifo("pipe")
    threading.Thread(target=save, args=(CSV, "pipe"), daemon=True).start()
    assert rows("pipe") == ROWS


def test_a_long_json_array_is_read_whole():
    records = [{"text": f"{n} " + "long words " * (n % 300), "label": 1e3} for n in range(2000)]
    assert rows(save(json.dumps(records), "a.json")) == [(r["text"], "1000") for r in records]


def test_short_rows_are_reported():
    dataset = xgame.read_data(save(CSV + "a text that\nwas not quoted,pos\n"))
    assert "first at line 10" in dataset.notes[0]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty|no rows"),
        ("a.csv", "text,label\n", "no rows"),
        ("a.csv", "Nr,Urteil\n" + lines("{n},{1}"), "No column .* looks like text"),
        ("a.csv", "label\n" + lines("{1}"), "No column .* looks like text"),
        ("a.csv", "text,label\n,a\n", "Every text"),
        ("a.csv", CSV + "good, but dear,pos\n", "line 10: the row has 3 fields"),
        ("a.csv", CSV + '"cut off in the', "line 10: a quote is never closed"),
        ("a.jsonl", JSONL + '{"text": "cut', "line 9: this is not valid JSON"),
        ("a.json", json.dumps(RECORDS)[:-20], "line 1: this is not valid JSON"),
        ("a.json", json.dumps(RECORDS) + "[1]", "goes on after"),
        ("a.jsonl", '{"text": ["a", "b"]}\n' * 2, "line 1: 'text' is not text"),
        ("a.jsonl", '{"text": "a", "highlights": [[0, 9]]}\n' * 2, "outside the text"),
        ("a.txt", "__label__a __label__b text\n", "several labels"),
        ("a.csv.gz", gzip.compress(CSV.encode(), mtime=0)[:-30], "cut short"),
        ("a.parquet", FRAME.to_parquet()[:-9], "cannot be read as Parquet"),
        ("a.xlsx", b"PK\x03\x04 broken", "cannot be read as xlsx"),
        ("a.arff", "% Weka\n@RELATION a\n@data\n", "ARFF"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "old or password-protected"),
        ("a.csv", "<!DOCTYPE html><p>Sign in", "web page"),
        ("a.csv", "version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ("a.bin", bytes(range(256)) * 9, "not a text file"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_read_says_why(name, content, message):
    with pytest.raises(XgameError, match=message):
        rows(save(content, name))


def test_terminal_escapes_in_a_file_stay_text(cli):
    content = "text,la\x1bbel\nword \x1b[2J here,\x1b[31m\n" + CSV.partition("\n")[2] * 2
    output = cli("data", save(content, "\x1b.csv")).stdout
    assert "\x1b" not in output
    assert "\\x1b[2J" in output


def test_lines_that_only_look_like_two_columns_are_told_the_way_out():
    lines = [f"All in all and on the whole, the film of week {n} was good." for n in range(20)]
    Path("lines.txt").write_text("\n".join(lines))
    with pytest.raises(xgame.UsageError, match="If each line is one text, set --separator none"):
        xgame.read_data("lines.txt")
    (split,) = xgame.read_data("lines.txt", separator="none").splits.values()
    assert [each.text for each in split.documents] == lines
