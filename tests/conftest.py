"""Fixtures import torch themselves, so that xdist's controller starts its workers at once."""

import gc
import multiprocessing
import os
import re
import runpy
import shutil
from pathlib import Path
from urllib.parse import urljoin

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import settings

from xgame.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
os.environ["OMP_NUM_THREADS"] = "1"
gc.set_threshold(100_000)  # As the command does.

ROOT = Path(__file__).parent.parent


@pytest.fixture(autouse=True, scope="session")
def never_the_users_cache(tmp_path_factory):
    """For fixtures that outlast a test."""
    os.environ["XGAME_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch, tmp_path_factory):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("XGAME_DEBUG", raising=False)
    monkeypatch.setenv("XGAME_CACHE", str(tmp_path_factory.mktemp("cache")))
    gc.collect()  # What is frozen is never freed.
    gc.freeze()  # Otherwise each collection walks all of torch's objects.


@pytest.fixture(autouse=True)
def figures_on_request(request, monkeypatch):
    """Figures take nearly all of the time to write a report, so a test must ask for them."""
    if not any(map(request.node.get_closest_marker, ("figures", "download"))):
        none = {"figures": [], "curves": {}}
        monkeypatch.setattr("xgame_report._report._drawings", lambda _: none)


@pytest.fixture
def script(monkeypatch):
    """Runs a script of the repository in this process, which spares its imports."""

    def run(path, *arguments):
        monkeypatch.syspath_prepend((ROOT / path).parent)
        runpy.run_path(str(ROOT / path))["main"].main(arguments, standalone_mode=False)

    return run


def forked(work, *arguments):
    """A started process. A fork spares the imports, which take longer than most work here."""
    process = multiprocessing.get_context("fork").Process(target=work, args=arguments)
    process.start()
    return process


def exit_code(process):
    process.join()
    return process.exitcode


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs the real datasets in ../shared")
    return folder


@pytest.fixture(scope="session")
def bert_folder(tmp_path_factory):
    import tiny
    from toys import reviews

    model, words = tiny.build("bert", id2label={0: "negative", 1: "positive"})
    tiny.balance(model, words, reviews(100))
    return tiny.save(tmp_path_factory.mktemp("bert"), model, words)


@pytest.fixture
def cli():
    """Runs the command in this process, and checks its exit code."""

    def run(*arguments, code=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == code, result.output
        if code:
            assert len(re.findall(r"\bError:", result.stderr)) == 1
            assert "Traceback" not in result.stderr
            assert not result.stdout
        return result

    return run


@pytest.fixture(scope="session")
def glove(tmp_path_factory):
    """A small vector file in GloVe's format. Its first number tells good words from bad."""
    from toys import VOCABULARY, weight

    rng = np.random.default_rng(0)
    path = tmp_path_factory.mktemp("vectors") / "glove.txt"
    weights = {word: weight(word) for word in VOCABULARY} | {"superb": 2.0, "dire": -2.0}
    rows = ([word, sign, abs(sign), *rng.normal(0, 0.3, 6)] for word, sign in weights.items())
    path.write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))
    return str(path)


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or shutil.which("google-chrome")
    if path is None:
        pytest.skip("needs chromium on the PATH")
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=quiet)


@pytest.fixture
def visit(chromium):
    """Opens a file or address. A script error, a dialog or a request elsewhere fails the test."""
    faults, pages = [], []

    def open_page(where, width=1200, **options):
        address = Path(where).resolve().as_uri() if "://" not in str(where) else where
        home = ("data:", address if address.startswith("file:") else urljoin(address, "/"))
        page = chromium.new_page(viewport={"width": width, "height": 800}, **options)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: sent.url.startswith(home) or faults.append(sent.url))
        page.goto(address)
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not faults


def pytest_collection_modifyitems(items):
    """The longest tests go first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: item.path.stem not in ("test_installed_plugins", "test_ray"))
