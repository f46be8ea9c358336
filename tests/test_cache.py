"""The cache, and going on after a fault."""

import json
import os
import signal
import sqlite3
import sys
from contextlib import closing, suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
import torch

import tiny
import xgame
from conftest import exit_code, forked
from toys import Keywords, additive, by_name, figures, oracle, play, reviews
from xgame import Document, XgameError
from xgame._cache import database as cache
from xgame._cache import fingerprints, size
from xgame._plugins.registry import using_plugins


class Known(Keywords):
    def __init__(self, version="1"):
        super().__init__()
        self.version = version

    def fingerprint(self):
        return self.version

    @property
    def rows(self):
        return sum(map(len, self.calls))


CHECKS = 3 * 16
"""The rows that any run on a filled cache takes: a sample twice, and once against the cache."""


def rows_for(*arguments, **options):
    classifier = options.pop("classifier", None) or Known()
    play(*arguments, classifier=classifier, **options)
    return classifier.rows


def test_another_k_layperson_or_report_costs_only_the_checks():
    names = "leave-one-out,input-reduction,cheat:kind=length"
    first = play(reviews(20), names, Known())
    assert (
        rows_for(reviews(20), names, k=[1, 4], layperson="paper:epochs=1", out="run") == CHECKS + 20
    )  # The cheat is watched.
    assert rows_for(reviews(20)[::-1], "leave-one-out:rank=signed") == CHECKS
    again = play(reviews(20), names, Known())
    assert figures(again) == figures(first)
    assert again.results[0]["seconds"] == pytest.approx(first.results[0]["seconds"])
    assert list(again.documents()) == list(first.documents())


def test_one_more_explainer_or_document_costs_only_itself():
    alone = rows_for(reviews(20), "lime:samples=9", cache=False)
    rows_for(reviews(20), "leave-one-out")
    # Less the predictions, for the game and for the check.
    assert rows_for(reviews(20), "leave-one-out,lime:samples=9") == alone - 2 * 20 + 16
    classifier = Known()
    play([*reviews(20), "a novel good film"], "leave-one-out", classifier)
    copies = {d.text for call in classifier.calls for d in call} - set(reviews(20))
    assert max(map(len, copies)) == len("a novel good film")


def test_a_fitted_explainer_is_not_fitted_again_unless_its_lessons_change():
    fits = []

    class Learning:
        def fingerprint(self):
            return "1"

        def fit(self, batch):
            fits.append(batch.log_odds)
            return Learning()

        def explain(self, batch):
            return [oracle(words, None) for words in batch.words]

    for _ in range(2):
        assert play(None, Learning, Known()).results[0]["checks"]["ignores-model"] == "passed"
    assert len(fits) == 5
    play(reviews(101), Learning, Known())
    assert len(fits) > 5


@pytest.mark.parametrize(
    "change",
    [
        {"classifier": Known("2")},
        {"seed": 1},
        {"explainers": "lime:samples=10"},
        {"data": [Document(text, "a query") for text in reviews(20)]},
    ],
)
def test_a_change_is_never_answered_from_the_cache(change):
    usual = {"data": reviews(20), "explainers": "lime:samples=9"}
    rows_for(**usual)
    assert rows_for(**usual | change) > 100


def test_changed_weights_precision_and_files(bert_folder):
    def scores(classifier, names="topk-grad", **options):
        run = play(reviews(20), names, classifier, **options)
        return [x for each in run.documents() for x in each["explanations"][0]["scores"]]

    classifier = xgame.load_classifier(bert_folder)
    before = scores(classifier)
    assert scores(classifier, precision="bf16") != before
    with torch.no_grad():
        for weight in classifier.model.classifier.parameters():
            weight *= 1.01
    assert scores(classifier) == pytest.approx([1.01 * each for each in before], abs=1e-5)
    for name in ("topk-grad", "grad-norm"):
        found = xgame.explain(classifier, reviews(20), name)
        Path("s.jsonl").write_text("\n".join(json.dumps(each.to_dict()) for each in found))
        assert scores(classifier, "saved:file=s.jsonl") == [
            w["score"] for e in found for w in e.words
        ]


def test_what_has_no_fingerprint_is_not_kept():
    assert rows_for(None, oracle) > 0
    for _ in range(2):
        classifier = Keywords()
        play(None, "leave-one-out", classifier, out="run")
        assert sum(map(len, classifier.calls)) > 1000
    with sqlite3.connect(size.default_path()) as connection:
        assert connection.execute("SELECT count(*) FROM entries").fetchone()[0] < 300


def test_changed_plugin_code_is_never_stale(monkeypatch):
    Path("helper.py").write_text("SCALE = 1")
    Path("mine.py").write_text(
        "import helper, xgame\n"
        "def explainer(words, prediction): return [helper.SCALE] * len(words)\n"
        "@xgame.hookimpl\n"
        "def xgame_explainers(): return [xgame.Entry('mine', explainer)]\n"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def scores_are(scale):
        with using_plugins(import_module("mine")):
            first = next(play(reviews(20), "mine", Known()).documents())
        assert first["explanations"][0]["scores"][0] == scale

    assert exit_code(forked(scores_are, 1)) == 0
    Path("helper.py").write_text("SCALE = 2")
    assert exit_code(forked(scores_are, 2)) == 0


@pytest.mark.parametrize(
    ("folder", "recorded", "library"),
    [
        ("user/site-packages", "", True),
        ("debian/dist-packages", "", True),
        ("target", "large", True),
        ("target", "another", False),
    ],
)
def test_a_library_counts_by_its_installation_wherever_it_is(
    folder, recorded, library, monkeypatch
):
    """Reading the sources of torch and of all that it imports takes half a minute."""
    package = Path(folder, "large")
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    if recorded:
        Path(folder, "x-1.dist-info").mkdir()
        Path(folder, "x-1.dist-info/RECORD").write_text(f"{recorded}/__init__.py,sha256=0,0\n")
    Path("mine.py").write_text("def explainer():\n    import large")
    monkeypatch.syspath_prepend(Path(folder).resolve())
    mine = ModuleType("mine")
    mine.__file__ = str(Path("mine.py").resolve())
    monkeypatch.setitem(sys.modules, "mine", mine)

    def fingerprint():
        return fingerprints._of_package.__wrapped__("mine")

    first = fingerprint()
    (package / "part.py").write_text("SCALE = 2")
    second = fingerprint()
    assert (second == first) == library
    (package / "__init__.py").write_text("VERSION = 2")
    assert fingerprint() != second


@pytest.mark.parametrize(
    ("source", "edited"),
    [
        ("import os, helper as other", "helper.py"),
        ("if True: import helper", "helper.py"),
        ("def late():\n    from between import x", "helper.py"),
        ("from folder.part import SCALE", "folder/part.py"),
    ],
)
def test_an_edit_to_any_local_import_changes_the_fingerprint(source, edited, monkeypatch):
    Path("folder").mkdir()
    for name, text in {"own.py": source, "between.py": "import helper", edited: "A = 1"}.items():
        Path(name).write_text(text)
    monkeypatch.syspath_prepend(Path.cwd())
    before = fingerprints._of_package.__wrapped__("own")
    Path("unrelated.py").touch()
    assert fingerprints._of_package.__wrapped__("own") == before
    Path(edited).write_text("A = 2")
    assert fingerprints._of_package.__wrapped__("own") != before


def test_an_error_that_is_no_damage_deletes_nothing(caplog):
    path = Path("cache.sqlite")
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("CREATE TABLE entries (other); INSERT INTO entries VALUES (7);")
    assert cache.Cache(path).get("name", [b"key"]) == {}
    assert "no such column" in caplog.text
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("SELECT * FROM entries").fetchall() == [(7,)]


class Stopping(Keywords):
    name = "stopping"

    def __init__(self, after=None, stop=None, turned=False):
        super().__init__()
        self.after, self.stop, self.turned = after, stop, turned

    def predict(self, documents):
        if len(self.calls) == self.after:
            self.stop()
        return super().predict(documents)[:, :: -1 if self.turned else 1]


def interrupt():
    raise KeyboardInterrupt


STOPPED = {"explainers": "leave-one-out", "batch_size": 20, "out": "run"}


@pytest.mark.parametrize("how", ["interrupt", "kill"])
def test_the_same_command_goes_on_where_it_stopped(how):
    whole, resumed = Stopping(), Stopping()
    expected = play(classifier=whole, **STOPPED | {"out": None})
    if how == "kill":
        killed = Stopping(50, lambda: os.kill(os.getpid(), signal.SIGKILL))
        assert exit_code(forked(lambda: play(classifier=killed, **STOPPED))) == -signal.SIGKILL
    else:
        with pytest.raises(KeyboardInterrupt):
            play(classifier=Stopping(50, interrupt), **STOPPED)
    found = play(classifier=resumed, **STOPPED)
    assert figures(found) == figures(expected)
    assert list(found.documents()) == list(expected.documents())
    assert len(resumed.calls) < len(whole.calls) - 20


def test_a_function_that_changed_meanwhile_starts_afresh(caplog):
    with pytest.raises(KeyboardInterrupt):
        play(classifier=Stopping(50, interrupt), **STOPPED)
    found = play(classifier=Stopping(turned=True), **STOPPED)
    assert "has changed" in caplog.text
    expected = play(classifier=Stopping(turned=True), **STOPPED | {"out": None})
    assert list(found.documents()) == list(expected.documents())


def test_a_function_that_changed_on_one_text_starts_afresh():
    class Edited(Stopping):
        def predict(self, documents):
            rows = super().predict(documents)
            return [
                row[::-1] if d.text == odd else row for d, row in zip(documents, rows, strict=True)
            ]

    stopped = Stopping(50, interrupt)
    with pytest.raises(KeyboardInterrupt):
        play(classifier=stopped, **STOPPED)
    odd = next(call for call in stopped.calls if len(call) == 20)[11].text
    found = play(classifier=Edited(), **STOPPED)
    expected = play(classifier=Edited(), **STOPPED | {"out": None})
    assert list(found.documents()) == list(expected.documents())


class Switched(Known):
    """Its fingerprint misses the switch, as a hash of weights misses the choice of an adapter."""

    turned = False

    def predict(self, documents):
        return super().predict(documents)[:, :: -1 if self.turned else 1]


def test_a_change_that_the_fingerprint_misses_is_found_by_behaviour(caplog):
    classifier, texts = Switched(), reviews(100, length=5)
    play(texts[:50], "leave-one-out", classifier)
    classifier.turned = True
    play(texts[50:], "leave-one-out", classifier)  # Nothing of these is stored to compare with.
    for classifier.turned in (True, False):
        found = play(texts, "leave-one-out", classifier)
        expected = play(texts, "leave-one-out", classifier, cache=False)
        assert list(found.documents()) == list(expected.documents())
    assert caplog.text.count("has changed") == 2


def test_other_tokens_or_another_threshold_are_never_answered_from_the_cache():
    classifier = additive()
    classifier.fingerprint, classifier.reference = lambda: "1", None
    texts = [*reviews(99), "good film with a bad end"]
    play(texts, "leave-one-out", classifier)
    tokenize = classifier.tokenize
    classifier.tokenize = lambda documents: [
        each.cut_to(3) if len(each.ids) == 6 else each for each in tokenize(documents)
    ]
    assert len(list(play(texts, "leave-one-out", classifier).documents())[-1]["words"]) == 3
    classifier.decide = lambda documents: (classifier.predict(documents)[:, 1] < 0.5) * 1
    found = play(texts, "leave-one-out", classifier)
    expected = play(texts, "leave-one-out", classifier, cache=False)
    assert list(found.documents()) == list(expected.documents())


@pytest.mark.parametrize("damage", ["start", "middle", "value"])
def test_a_corrupt_cache_is_rebuilt(damage):
    texts = reviews(50)
    expected, path = figures(play(texts, "leave-one-out", Known())), size.default_path()
    content = path.read_bytes()
    if damage == "value":
        path.write_bytes(content.replace(b'["classifier"]', b'["classifiex"]'))
    else:
        at = 0 if damage == "start" else 8192
        path.write_bytes(content[:at] + b"\xff" * 30000 + content[at + 30000 :])
    assert figures(play(texts, "leave-one-out", Known())) == expected
    assert rows_for(texts, "leave-one-out") == CHECKS


def test_a_full_disk_costs_only_the_cache(monkeypatch, caplog):
    expected, connect = figures(play(None, "leave-one-out", cache=False)), sqlite3.connect

    def small(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA max_page_count = 12")
        return connection

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", small)
        assert figures(play(None, "leave-one-out", Known(), batch_size=10)) == expected
    assert caplog.text.count("disk is full") == 1
    assert 0 < rows_for(None, "leave-one-out") < rows_for(None, "leave-one-out", cache=False)


def test_two_runs_share_a_cache(caplog):
    def run(name):
        found = play(reviews(150), "leave-one-out", Known(), batch_size=8)
        Path(name).write_text(repr(figures(found)))
        assert "cache" not in caplog.text

    assert [*map(exit_code, [forked(run, "one"), forked(run, "other")])] == [0, 0]
    assert Path("one").read_text() == Path("other").read_text()
    assert rows_for(reviews(150), "leave-one-out") == CHECKS


def test_notices_come_back_with_cached_results(bert_folder):
    runs = [play(reviews(20), "integrated-gradients:steps=1", bert_folder) for _ in range(2)]
    assert any("Raise :steps=" in text for text in runs[1].to_dict()["notices"])
    assert figures(runs[0]) == figures(runs[1])


@pytest.mark.parametrize("error", [torch.OutOfMemoryError("CUDA out of memory"), MemoryError()])
def test_out_of_memory_halves_the_batch(error):
    names = "topk-grad,leave-one-out,integrated-gradients"

    def limited(most):
        def hook(_, arguments):
            if len(arguments[0]) > most:
                raise error

        classifier = additive()
        classifier.model.register_forward_pre_hook(hook)
        return classifier

    found, expected = (by_name(play(reviews(20), names, each)) for each in (limited(5), additive()))
    assert [row["csr"] for row in found.values()] == [row["csr"] for row in expected.values()]
    with pytest.raises(XgameError, match="single text"):
        play(reviews(40), names, limited(0))


def test_explain_touches_no_cache():
    xgame.explain(tiny.build("bert"), "a good film")
    assert not size.default_path().exists()


@pytest.mark.parametrize("change", ["inverted", "refusing"])
def test_neither_noise_nor_refusals_pass_for_agreement(change, caplog):
    class Flipping(Known):
        changed, generator = False, np.random.default_rng(0)

        def predict(self, documents):
            if self.changed and change == "refusing":
                return [xgame.NoPrediction("it is down")] * len(documents)
            flips = (self.generator.random(len(documents)) < 0.2) ^ self.changed
            return np.eye(2)[super().predict(documents).argmax(axis=1) ^ flips]

    classifier = Flipping()
    play(None, "pmi", classifier)
    classifier.changed = True
    with suppress(XgameError):
        play(None, "pmi", classifier)
    assert "has changed" in caplog.text
