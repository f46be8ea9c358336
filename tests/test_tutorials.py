"""The README, the concepts page and the tutorials print what they show, on the real models."""

import sys

import pytest

import snippets

pytestmark = pytest.mark.download


@pytest.fixture(scope="module")
def one_cache(tmp_path_factory):
    """Several pages explain the same sample, which is then computed once."""
    return tmp_path_factory.mktemp("cache")


@pytest.mark.parametrize("page", snippets.WITH_REAL_MODELS, ids=lambda page: page.name)
def test_a_page_prints_what_it_shows(page, cli, one_cache, tmp_path, monkeypatch):
    monkeypatch.setenv("XGAME_CACHE", str(one_cache))
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    text, names, checked = page.read_text(), {}, 0
    for language, code, shown in snippets.BLOCK.findall(text):
        printed = snippets.run(language, code, cli, names)
        if shown:
            assert snippets.agrees(shown, printed), f"{code}\nprints\n\n{printed}"
            checked += 1
    assert checked == text.count("```text") > 0, "Each output must come right after its code."
