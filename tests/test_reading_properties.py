"""Random tables, written in random dialects by the standard library, read back as they were."""

import csv
import gzip
import io
import json
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

import xgame

ANY = st.characters(exclude_categories=["Cs", "Cc"], exclude_characters="\ufeff")
AWKWARD = st.sampled_from([*",;|\t\"'\\#{[ \n", "\r\n", "NA", "null", "007", "é", "好"])
TEXTS = st.lists(AWKWARD | st.text(ANY, max_size=8), min_size=1, max_size=8).map("".join)
TEXTS = TEXTS.map(str.strip).filter(bool)
WORDS = st.sampled_from("the film was not good but we liked its très slow end".split())  # noqa: SIM905
MARKS = st.sampled_from([" ", " ", " ", ", ", "; ", ' "', '" ', " '"])
PROSE = st.lists(st.tuples(WORDS, MARKS).map("".join), min_size=5, max_size=12).map("".join)
LABELS = st.sampled_from(["pos", "neg", "so so"])
ENDS = st.sampled_from(["\n", "\r\n", "\r"])
ENCODINGS = st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])


def read_back(content, name, encoding, packed=False):
    with tempfile.TemporaryDirectory() as folder:
        data = content.encode(encoding)
        Path(folder, name).write_bytes(gzip.compress(data) if packed else data)
        documents = xgame.read_data(Path(folder, name)).splits["all"].documents
    return [(each.text, each.label) for each in documents]


def written(table, separator, quoting, end):
    lines = []
    for row in table:
        csv.writer(line := io.StringIO(), delimiter=separator, quoting=quoting).writerow(row)
        lines.append(line.getvalue().removesuffix("\r\n") + end)
    return "".join(lines)


DIALECTS = st.tuples(
    st.sampled_from(",;\t|"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), ENDS
)


@settings(max_examples=150)
@given(
    st.lists(st.tuples(TEXTS, LABELS), min_size=1, max_size=12),
    st.permutations(range(3)),
    DIALECTS,
    ENCODINGS,
    st.sampled_from(["a.csv", "a.tsv", "a.txt"]),
    st.sampled_from([[], [["Our reviews"], []]]),
    st.booleans(),
)
def test_any_text_under_a_header(rows, order, dialect, encoding, name, title, packed):
    table = [("Text", "label", "id"), *((*row, str(n)) for n, row in enumerate(rows))]
    content = written(title + [[row[i] for i in order] for row in table], *dialect)
    assert read_back(content, name, encoding, packed) == rows


@settings(max_examples=100)
@given(
    st.lists(PROSE.map(str.strip), min_size=8, max_size=14, unique=True),
    st.sampled_from([None, ("Meinung", "Urteil"), ("意见", "结果")]),
    st.booleans(),
    DIALECTS,
    st.sampled_from(["a.csv", "a.txt"]),
)
def test_prose_under_no_header_or_a_foreign_one(texts, header, flipped, dialect, name):
    rows = [(text, ("pos", "neg")[n % 2]) for n, text in enumerate(texts)]
    table = [row[::-1] if flipped else row for row in [header] * bool(header) + rows]
    assert read_back(written(table, *dialect), name, "utf-8") == rows


@settings(max_examples=70)
@given(
    st.lists(st.tuples(st.sampled_from(["", '"']), PROSE, LABELS), min_size=8, max_size=14), ENDS
)
def test_tsv_without_quoting(parts, end):
    rows = [('say "hi" now', "pos"), *((q + text.strip(), label) for q, text, label in parts)]
    content = "".join(f"{text}\t{label}{end}" for text, label in [("sentence", "label"), *rows])
    assert read_back(content, "a.tsv", "utf-8") == rows


@settings(max_examples=70)
@given(
    st.lists(st.tuples(st.text(min_size=1).filter(str.strip), LABELS), min_size=1, max_size=8),
    st.sampled_from(["lines", None, 2]),
    st.booleans(),
    ENCODINGS,
    ENDS,
)
def test_any_text_in_json(rows, layout, escaped, encoding, end):
    records = [{"label": label, "text": text} for text, label in rows]
    if layout == "lines":
        content = end.join(json.dumps(record, ensure_ascii=escaped) for record in records)
    else:
        content = json.dumps(records, indent=layout, ensure_ascii=escaped).replace("\n", end)
    assert read_back(content, "a.json", encoding) == rows
