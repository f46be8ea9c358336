"""What a repeated run reuses, and the cache's size."""

import json
from contextlib import closing
from functools import partial

import numpy as np
import pytest

import tiny
from test_cache import CHECKS, Known, rows_for
from toys import figures, oracle, play, reviews
from xgame import Message, notice
from xgame._cache import size, values
from xgame._cache.database import Cache
from xgame._engine.csr import trained
from xgame._engine.stored_guesses import Guesser
from xgame_laypeople import BagOfWords, _embedding, _regression

with_bow = partial(play, data=reviews(30), layperson="bow")


@pytest.fixture
def fits(monkeypatch):
    """An item for each logistic regression that is fitted."""
    made, fit = [], _regression.fit
    monkeypatch.setattr(_regression, "fit", lambda *given: made.append(1) or fit(*given))
    return made


def test_the_same_run_trains_no_layperson_and_gives_the_same(fits):
    first = with_bow()
    assert fits
    fits.clear()
    again = with_bow()
    assert not fits
    assert figures(again) == figures(first) == figures(with_bow(cache=False))
    assert list(again.documents()) == list(first.documents())


@pytest.mark.parametrize("change", [{"k": 3}, {"seed": 1}, {"data": reviews(31)}])
def test_other_messages_get_other_guesses(change):
    with_bow()
    assert figures(with_bow(**change)) == figures(with_bow(**change, cache=False))


class Always:
    def __init__(self, answer):
        self.answer = answer

    def fingerprint(self):
        return self.answer

    def fit(self, messages, predictions):
        notice(f"It says {self.answer}.")
        return self

    def predict(self, messages):
        return [self.answer] * len(messages)


def test_a_laypersons_settings_and_notices_are_kept_with_its_guesses():
    for answer, csr in (("positive", 0.25), ("negative", 0.75), ("positive", 0.25)):
        texts = reviews(100)[::2] + reviews(100, seed=1)[:50]
        run = play(texts, layperson=Always(answer))
        assert run.results[0]["csr"] == csr
        assert f"It says {answer}." in run.to_dict()["notices"]


def test_an_empty_fingerprint_serves_no_guesses_of_another_training():
    class Majority(Always):
        def fingerprint(self):
            return ""

        def fit(self, messages, predictions):
            self.answer = max(predictions, key=predictions.count)

    with values.using(Cache(None)):
        for answer in "ab":
            messages, layperson = [Message(("film",))], Majority(None)
            train = partial(trained, layperson, messages, [answer], [0], 0, "ab")
            assert Guesser(layperson, train, messages, [answer]).predict(messages) == [answer]


def test_the_guesses_of_earlier_runs_do_not_crowd_out_the_last(tmp_path):
    def guess(number, train):
        with closing(Cache(tmp_path / "cache")) as database, values.using(database):
            Guesser(Always("a"), train, [], number).predict([Message(())] * 8000)
            database.trim(150_000)

    for number in range(8):
        guess(number, partial(Always, "a"))
        guess(number, partial(pytest.fail, "It was not kept."))


def test_the_space_of_deleted_entries_costs_no_result(tmp_path, caplog):
    with closing(Cache(tmp_path / "cache")) as database:
        database.put({("kept", b"a"): b"1", ("temporary", b"a"): bytes(500_000)})
        database.clear(["temporary"])
        database.trim(100_000)
        assert database.get("kept", [b"a"])
    assert size.on_disk(tmp_path / "cache") <= 100_000
    assert not caplog.text


def test_a_twin_that_two_models_share_explains_the_predictions_of_each():
    handed = []

    class Flipped(Known):
        def predict(self, documents):
            return super().predict(documents)[:, :: 1 if self.version == "1" else -1]

        def twin(self, seed):
            return Known("twin")

    class Watcher:
        def fingerprint(self):
            return "watcher"

        def explain(self, batch):
            handed.append(batch.classifier.version)
            return [np.arange(len(words)) for words in batch.words]

    for version in "12":
        handed.clear()
        play(reviews(20), Watcher(), Flipped(version), audit=True)
        assert "twin" in handed


def test_a_subclass_is_trained_each_time(fits):
    class Mine(BagOfWords):
        pass

    play(layperson=Mine())
    once = len(fits)
    play(layperson=Mine())
    assert len(fits) == 2 * once


def test_word_vectors_are_kept_by_their_weights(tmp_path, monkeypatch):
    encoded, encode = [], _embedding.WordVectors._encode
    monkeypatch.setattr(
        _embedding.WordVectors, "_encode", lambda *given: encoded.append(1) or encode(*given)
    )
    model, words = tiny.build("bert")

    def vectors(k, **options):
        _embedding.word_vectors.cache_clear()
        encoded.clear()
        play(reviews(30), layperson=f"vectors:model={tmp_path / 'e'}", k=k, **options)
        return _embedding.word_vectors(str(tmp_path / "e")).table(["good", "film"])[0]

    tiny.save(tmp_path / "e", model, words)
    first = vectors(2)
    assert encoded
    np.testing.assert_array_equal(vectors(3), first)
    assert not encoded
    vectors(3, cache=False)
    assert encoded
    model.get_input_embeddings().weight.data.neg_()
    tiny.save(tmp_path / "e", model, words)
    assert not np.allclose(vectors(3), first)


def test_a_new_seed_repeats_only_the_explainers_that_draw_random_numbers():
    names = "leave-one-out,lime:samples=9"
    rows_for(reviews(20), names)
    assert rows_for(reviews(20), "leave-one-out", seed=1) == CHECKS
    assert rows_for(reviews(20), names, seed=1) > CHECKS + 100
    cached, fresh = (play(reviews(20), names, Known(), seed=1, cache=c) for c in (True, False))
    assert list(cached.documents()) == list(fresh.documents())


def test_the_least_recently_used_run_goes_first(monkeypatch, caplog):
    def rows(version):
        return rows_for(reviews(200), "leave-one-out", classifier=Known(version))

    rows("a")
    one = size.on_disk(size.default_path())
    rows("b")
    two = size.on_disk(size.default_path())
    monkeypatch.setenv("XGAME_CACHE_LIMIT", f"{(two + 0.8 * (two - one)) / 1000:.0f}KB")
    assert rows("a") == CHECKS
    rows("c")
    assert size.on_disk(size.default_path()) <= size.limit()
    assert rows("c") == CHECKS
    assert rows("b") > 1000
    assert "XGAME_CACHE_LIMIT" not in caplog.text


def test_a_run_larger_than_the_limit_is_not_kept_and_says_so(monkeypatch, caplog):
    monkeypatch.setenv("XGAME_CACHE_LIMIT", "0.05 mb")
    assert rows_for(reviews(200), "leave-one-out") == rows_for(reviews(200), "leave-one-out")
    assert size.on_disk(size.default_path()) <= 50_000
    assert "raise XGAME_CACHE_LIMIT" in caplog.text


def test_the_command_shows_and_clears_it(cli):
    assert "0.0 MB of at most 2.0 GB" in cli("cache").stdout
    play(None, oracle, Known())
    shown = json.loads(cli("cache", "--json").stdout)
    assert shown["bytes"] == size.default_path().stat().st_size > 0
    assert json.loads(cli("cache", "--clear", "--json").stdout)["freed"] == shown["bytes"]
    assert not list(size.default_path().parent.iterdir())


@pytest.mark.parametrize("limit", ["lots", "100", "-1GB", "1e9"])
def test_a_limit_that_is_no_size_is_refused(limit, cli, monkeypatch):
    monkeypatch.setenv("XGAME_CACHE_LIMIT", limit)
    for command in ("cache", "evaluate"):
        assert "such as 500MB" in cli(command, code=2).stderr
