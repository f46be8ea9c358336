"""The xgame_readers hook: a format added from outside, and the core with no reader at all."""

import runpy
from types import SimpleNamespace

import pytest

import xgame
from conftest import ROOT
from test_reading import CSV, ROWS, TEXTS, lines, rows, save
from xgame import Columns, Document, Entry, Source, UsageError, XgameError, hookimpl
from xgame._plugins.registry import registry, using_plugins

XML = "<reviews>" + lines('<review polarity="{1}">{0}</review>') + "<review/></reviews>"


def test_the_example_adds_a_format(cli):
    example = ROOT / "examples/reader.py"
    assert len(example.read_text().splitlines()) < 50
    save(XML, "set/train.xml")
    save(CSV, "set/test.csv")
    with using_plugins(SimpleNamespace(xgame_readers=runpy.run_path(example)["xgame_readers"])):
        assert rows("set/train.xml") == rows("set", "train") == rows("set", "test") == ROWS
        assert rows({"dev": "set/train.xml"}, "validation") == ROWS
        assert len(rows("set/train.xml", limit=3)) == 3
        assert "review XML" in cli("plugins", "list").stdout
        shown = cli("data", "set/train.xml").stdout
        assert "review XML" in shown
        assert "8 documents; labels neg (4), pos (4); 1 skipped" in shown
        assert "line 1" in cli("data", save("<reviews>", "cut.xml"), code=1).stderr


def test_a_reader_of_a_name_streams_its_documents():
    def read(name, options):
        split = {"test": lambda: (Document(f"{name} {n}", label="a") for n in range(50))}
        return Source(split, "a database", Columns(("body",), label="kind"))

    class Plugin:
        @hookimpl
        def xgame_readers(self):
            return [Entry("db", read, accepts=lambda source: str(source).startswith("db:"))]

    with using_plugins(Plugin()):
        dataset = xgame.read_data("db:notes", limit=5)
        with pytest.raises(UsageError, match="--text-column has no effect"):
            xgame.read_data("db:notes", text_column="title")
    assert isinstance(dataset, xgame.Dataset)
    assert len(dataset.splits["test"].documents) == 5
    assert dataset.describe().startswith("Read db:notes as a database: test 50 documents")


def test_lists_and_the_sample_need_no_reader(monkeypatch):
    sources = [None, [*TEXTS, " "], [Document(text, "why?", label) for text, label in ROWS]]
    expected = [xgame.read_data(each).splits["all"] for each in sources]
    monkeypatch.setitem(registry()._entries, "readers", [])
    for source, split in zip(sources, expected, strict=True):
        found = xgame.read_data(source).splits["all"]
        assert (found.documents, found.skipped) == (split.documents, split.skipped)
    with pytest.raises(XgameError, match="No installed reader"):
        rows(save(CSV))
