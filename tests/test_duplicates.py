import random
import re

import numpy as np
import pytest

import xgame
from toys import FILLER, by_name, play, reviews
from xgame import Document
from xgame._data.duplicates import originals
from xgame.toolkit import Layout

SENTENCES = reviews(20, length=8)


def layout(data):
    return Layout.of(xgame.read_data(data), 0)


def copies(pattern, sentences=SENTENCES):
    rng = random.Random(0)
    return [
        pattern.format(text=text, n=rng.randrange(10**9), name="".join(rng.sample("abcdefghij", 7)))
        for _ in range(15)
        for text in sentences
    ]


@pytest.mark.parametrize(
    "pattern",
    [
        "{text} https://example.org/{name}",
        "RT @{name}: {text} www.example.org/{n}",
        "[#{n}] {text} (2024-01-03 {n})",
        "{text} {name}",
    ],
)
def test_near_duplicates_are_grouped_as_exact_copies_are(pattern, caplog):
    found = layout(copies(pattern))
    for numbers in (found.groups, found.folds()):
        assert (numbers.reshape(15, 20) == numbers[:20]).all()
    assert len(set(found.groups)) == 20
    assert "300 of 300 documents (100.0%) are near-duplicates, in 20 groups" in caplog.text


def test_near_duplicates_in_a_script_without_spaces():
    text = "这家餐厅的菜非常好吃服务员也很热情下次还会再来"
    assert set(originals([text, f"{text}哦", f"{text}http://t.cn/a1"]).values()) == {text}


def test_near_duplicates_give_the_verdict_of_exact_copies():
    rng = random.Random(1)
    texts = [("good ", "bad ")[i % 2] + " ".join(rng.sample(FILLER, 8)) for i in range(20)]

    def last(words, prediction):
        """Names the sentence, and says nothing of the decision."""
        return [float(word in FILLER and i > 4) for i, word in enumerate(words)]

    for pattern in ("{text}", "{text} https://example.org/{name}"):
        run = play(copies(pattern, texts), last, k=4)
        row = by_name(run)["last"]
        assert row["csr"] < 0.75
        assert np.ptp(row["csr_interval"]) > 0.35
        assert not row["beats_random"]
    assert any("near-duplicates" in text for text in run.to_dict()["notices"])


def test_the_order_of_the_documents_changes_no_group():
    texts = copies("{text} {name}") + reviews(50, seed=3)
    assert (layout(texts).groups == layout(texts[::-1]).groups[::-1]).all()


def test_ordinary_data_and_exact_copies_get_no_notice(caplog):
    assert len(set(layout(None).groups)) == 500
    assert len(set(layout(SENTENCES * 3).groups)) == 20
    assert len(set(layout([f"see https://example.org/{word}" for word in FILLER]).groups)) == 30
    assert "near-duplicate" not in caplog.text
    assert "share most" not in caplog.text


def test_no_chain_joins_unlike_texts():
    """Each text is the one before, moved on by a word."""
    words = [a + b for a in FILLER for b in FILLER]
    found = originals(" ".join(words[i : i + 20]) for i in range(200))
    assert 28 < len(set(found.values())) < 200
    assert all(len(set(a.split()) & set(b.split())) >= 17 for a, b in found.items())


def test_one_template_around_every_text_is_named_and_not_merged(caplog):
    found = layout([f"{' '.join(FILLER)} {word}" for word in FILLER])
    assert len(set(found.groups)) == 30
    assert "(100.0%) are near-duplicates, in 1 group;" in caplog.text
    assert "they count as distinct documents" in caplog.text


def test_too_few_texts_are_refused_whatever_their_links():
    with pytest.raises(xgame.XgameError, match="only 5 of them"):
        layout(copies("{text} https://example.org/{name}", SENTENCES[:5]))


def test_near_duplicates_of_scored_documents_do_not_train(caplog):
    kept = [Document(text, "how?") for text in [*reviews(30, seed=5), SENTENCES[9]]]
    leaked = [Document(f"{text} indeed", "why?") for text in SENTENCES[:5]]
    found = layout({"train": kept + leaked, "test": [Document(t, "why?") for t in SENTENCES]})
    assert found.documents[found.scored :] == kept
    assert "5 more (25.0%) have a near-duplicate there" in caplog.text


@pytest.mark.parametrize("pattern", ["Hi {name}, {text} {name}x", "{name} so {text} #a{name}"])
def test_looser_variants_get_a_warning_with_their_share(pattern, caplog):
    rng = random.Random(0)
    layout(copies(pattern, [" ".join(rng.sample(FILLER, 9)) for _ in range(20)]))
    assert re.search(r"(9\d|100)% of the distinct texts share most", caplog.text)
