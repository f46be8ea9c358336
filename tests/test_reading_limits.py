import gzip
import json
import tracemalloc
import zipfile
from collections import Counter

import pandas as pd
import pytest

import xgame
from test_reading import rows, save
from xgame import XgameError
from xgame_readers import _limits as limits

LONG = "a " * (limits.TEXT // 2) + "b"
DEEP = "[" * 200_000


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", f"text,label\nfine,a\n{LONG},b\n", "line 3: a text has over 1,000,000"),
        ("a.txt", "x" * (limits.ROW + 1), "line 1: the line has over"),
        ("set/pos/a.txt", LONG, "the text has over"),
        ("a.json", DEEP, "nested too deeply"),
        ("a.json", f"[\n{DEEP}", "nested too deeply"),
        ("a.json", '{\n"a": ' + DEEP, "nested too deeply"),
        ("a.jsonl", '{"text": "a"}\n{"text": ' + DEEP, "line 2: .* nested"),
    ],
    ids=range(7),
)
def test_past_a_limit(name, content, message):
    with pytest.raises(XgameError, match=message):
        rows(save(content, name).partition("/")[0])


def test_just_under_the_limits():
    text = LONG[2:] + "["
    assert rows(save(f"text,label\n{text},b\n")) == [(text, "b")]
    assert rows(save(json.dumps([{"text": "[" * 500}]), "a.json")) == [("[" * 500, None)]


def test_files_that_unpack_to_far_too_much(monkeypatch):
    monkeypatch.setattr(limits, "RATIO_FROM", 2**21)
    with zipfile.ZipFile("a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 2**23)
    save(gzip.compress(b"\n" * 2**23), "a.csv.gz")
    texts = [f"{n}" + " " * 2**19 for n in range(16)]
    pd.DataFrame({"text": texts}).to_parquet("a.parquet", compression="zstd")
    for name in ("a.xlsx", "a.csv.gz", "a.parquet"):
        with pytest.raises(XgameError, match="decompresses to over"):
            rows(name)


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet"])
def test_a_sample_needs_no_memory_for_the_rest(name):
    # The words are long because tracemalloc is slow for each allocation.
    frame = pd.DataFrame({"text": [f"{n} " + f"{'w' * 439} " * 10 for n in range(6_000)]})
    frame["label"] = "a"
    if name.endswith("csv"):
        frame.to_csv(name, index=False)
    elif name.endswith("parquet"):
        frame.to_parquet(name)
    else:
        frame.to_json(name, orient="records", lines=True)
    xgame.read_data()  # Imports the reader.
    tracemalloc.start()
    try:
        split = xgame.read_data(name, limit=10).splits["all"]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (split.total, len(split.documents)) == (6_000, 10)
    assert peak < 20e6  # The texts come to 26 MB.


def test_a_sample_is_even_over_positions_and_over_repeated_rows():
    texts = [f"text number {n % 50} of half {n // 5000}" for n in range(10_000)]
    sampled = Counter(text for text, _ in rows(texts, limit=1000))
    assert len(sampled) == 100
    assert 440 < sum(count for text, count in sampled.items() if text.endswith("0")) < 560
