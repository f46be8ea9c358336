"""The run folder: nothing that someone may want is replaced."""

import gc
import gzip
import json
import os
import shutil
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import Barrier
from pathlib import Path

import pytest

import release
import xgame
from conftest import exit_code, forked
from toys import Keywords, additive, figures, oracle, play, reversed_oracle, reviews
from xgame import XgameError
from xgame._results.run import save_in_or_beside
from xgame.toolkit import write_file

DOCUMENTS = "documents.jsonl.gz"


class Edited(Keywords):
    """Has no fingerprint. ``shift`` moves the probabilities of the 18th text alone."""

    name = "edited"
    details = {"sizes": (1, 2), 3: {"b", "a"}}

    def __init__(self, shift=0.0):
        super().__init__()
        self.shift, self.text = shift, reviews(30)[17]

    def predict(self, documents):
        found = super().predict(documents)
        found[[each.text == self.text for each in documents]] += [self.shift, -self.shift]
        return found


def small(shift=0.0, explainer=oracle, **options):
    return play(reviews(30), {"mine": explainer}, Edited(shift), **options)


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_the_same_run_within_rounding_is_saved_again_and_other_files_stay():
    small(out="run")
    Path("run/notes.txt").write_text("mine")
    again = small(1e-7, out="run")
    assert xgame.load("run").to_dict() == again.to_dict()
    assert sorted(contents("run")) == [DOCUMENTS, "notes.txt", "report.html", "run.json"]
    assert os.listdir() == ["run"]


@pytest.mark.parametrize("edit", [{"shift": 0.01}, {"explainer": reversed_oracle}])
def test_an_edited_function_loses_neither_run(edit):
    small(out="run")
    before = contents("run")
    Path("run-2").mkdir()
    Path("run-2/thesis.tex").touch()
    for _ in range(2):
        with pytest.raises(XgameError, match=r"different run .* saved in run-3\.$") as caught:
            small(out="run", **edit)
    assert contents("run") == before
    assert sorted(os.listdir()) == ["run", "run-2", "run-3"]
    assert list(xgame.load("run-3").documents()) == list(small(**edit).documents())
    with pytest.raises(XgameError, match="Choose another --out"):
        caught.value.run.save("run")


def test_an_audit_may_be_added_but_is_never_dropped(caplog):
    folder = small(out=True).to_dict()["run"]
    assert small(out=True, audit=True).to_dict()["run"] == folder
    assert "left as it is" not in caplog.text
    before = contents(folder)
    assert small(out=True).to_dict()["run"] == f"{folder}-2"
    assert f"this run is saved in {folder}-2" in caplog.text
    with pytest.raises(XgameError, match="with an audit"):
        small(out=folder)
    assert contents(folder) == before
    assert xgame.load(folder).to_dict()["audited"]


def test_processes_that_save_into_one_folder_at_once_lose_nothing():
    """Each waits for the others before it saves, and is slow to move its files."""
    runs, replace, ready = [small(n / 100) for n in range(3)], os.replace, Barrier(3)

    def save(run):
        os.replace = lambda *paths: (time.sleep(0.1), replace(*paths))
        ready.wait(60)
        save_in_or_beside(run, Path("run"))

    assert [*map(exit_code, [forked(save, run) for run in runs])] == [0, 0, 0]
    saved = [list(xgame.load(name).documents()) for name in ("run", "run-2", "run-3")]
    assert all(list(run.documents()) in saved for run in runs)


@pytest.mark.parametrize("name", [DOCUMENTS, "run.json"])
@pytest.mark.parametrize("earlier", [False, True])
def test_the_same_command_recovers_from_an_interrupted_saving(name, earlier, monkeypatch):
    replace = os.replace

    def interrupted(source, target):
        replace(source, target)
        if Path(target).name in (name, "run.json"):
            raise KeyboardInterrupt

    if earlier:
        small(1e-7, out="run")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(os, "replace", interrupted)
        small(out="run")
    assert figures(small(out="run")) == figures(xgame.load("run"))
    assert os.listdir() == ["run"]


def test_a_file_that_only_has_the_name_is_refused_before_any_work():
    write_file(Path("run", DOCUMENTS), mine := gzip.compress(b'{"text": "mine"}\n'))
    with pytest.raises(XgameError, match="will not overwrite"):
        small(out="run")
    assert contents("run") == {DOCUMENTS: mine}


@pytest.mark.parametrize("source", ["new", "run", "translation"])
def test_cut_or_foreign_documents_are_refused_on_loading(source):
    if source == "new":
        small(out="run")
    else:
        shutil.copytree(release.RELEASES / "0.1.1" / source, "run")
    path = Path("run", DOCUMENTS)
    packed = path.read_bytes()
    lines = gzip.decompress(packed).splitlines(keepends=True)
    others = [json.loads(line) for line in lines]
    for each in others:
        each["explanations"][0] |= {"guesses": ["?"]} if "output" in each else {"guess": "?"}
    foreign = "".join(json.dumps(each) + "\n" for each in others).encode()
    for content, cause in [
        (packed[:-20], "ended before"),
        (gzip.compress(b"".join(lines[:-1])), f"it has {len(lines) - 1} documents"),
        (b"", "it has 0 documents"),
        (gzip.compress(foreign), "checksum" if source == "new" else "do not give the run's CSR"),
        (gzip.compress(b"[1]\n"), "is damaged"),
    ]:
        path.write_bytes(content)
        with pytest.raises(XgameError, match=cause):
            xgame.load("run")
    path.write_bytes(gzip.compress(b"".join(lines), 9))
    assert len(list(xgame.load("run").documents())) == len(lines)


def test_a_run_does_not_keep_its_model_alive():
    classifier = additive()
    model = weakref.ref(classifier.model)
    run = play(reviews(30), "topk-grad", classifier)
    del classifier
    gc.collect()
    assert model() is None
    assert len(list(run.documents())) == 30


def test_of_several_writers_that_keep_what_is_there_one_wins():
    def keep(found):
        raise XgameError("kept")

    def write(number):
        try:
            return write_file(Path("file"), str(number), before_replacing=keep) or str(number)
        except XgameError:
            return ""

    with ThreadPoolExecutor(8) as pool:
        winners = "".join(pool.map(write, range(8)))
    assert contents(".") == {"file": winners.encode()}


def test_a_run_of_release_0_1_moves_aside_for_its_repeat():
    first = play(out="run").to_dict()
    del first["checksum"], first["settings"]["metrics"]
    first["fingerprints"]["classifier"] = "in another form"
    Path("run/run.json").write_text(json.dumps(first))
    play(out="run", metric=None)
    assert xgame.load("run").results[0]["metrics"]
    assert xgame.load("run/release-0.1").results == first["results"]
