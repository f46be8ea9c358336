"""xgame shortcuts, on models whose causes are known."""

import json
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from rich.cells import cell_len
from scipy.special import softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from statsmodels.stats.proportion import proportion_confint

import toys
import xgame
from conftest import ROOT
from xgame import Document, NoPrediction, UsageError, XgameError
from xgame.toolkit import digest
from xgame_shortcuts import shortcuts

LABELS = ["negative", "positive"]
FAIR = {word: toys.weight(word) for word in toys.GOOD + toys.BAD}
PHRASE = "night train"


class Rules:
    """The log-odds of "positive" are 0.1, plus the weight of each phrase that the text holds."""

    def __init__(self, weights=None, noise=0.0, scale=1.0, labels=LABELS):
        self.weights, self.noise, self.scale = FAIR | (weights or {}), noise, scale
        self.labels, self.rows = labels, 0

    def odds(self, text):
        chance = digest(text) / 2**63 - 1 if self.noise else 0
        held = (weight for phrase, weight in self.weights.items() if f" {phrase} " in f" {text} ")
        return self.scale * (0.1 + sum(held) + self.noise * chance)

    def predict(self, documents):
        self.rows += len(documents)
        rows = softmax([[0, self.odds(each.text)] for each in documents], axis=1)
        return rows[:, ::-1] if self.labels[0].lower() == "positive" else rows


def planted(phrase=PHRASE, share=0.15, only=None, count=140, seed=0, documents=None, at=None):
    """Labelled reviews, with the phrase in a share of them, or of one class."""
    rng, texts = np.random.default_rng(seed), enumerate(toys.reviews(count, seed, length=7))
    found = []
    for each in documents or [Document(text, label=LABELS[n % 2]) for n, text in texts]:
        words = each.text.split()
        if only in (None, each.label) and rng.random() < share:
            words.insert(rng.integers(len(words) + 1) if at is None else at, phrase)
        found.append(replace(each, text=" ".join(words)))
    return found


def search(model, data, *explainer, **options):
    return shortcuts(model, data, *explainer, **{"top": 6, "insertions": 30} | options)


def texts(found):
    return [each["text"] for each in found.shortcuts]


def beside_the_fair(found):
    return [text for text in texts(found) if text not in FAIR]


@pytest.mark.parametrize(
    ("weights", "phrase"),
    [
        ({PHRASE: 5}, PHRASE),
        ({"old house": 5}, "old house"),  # Both words are common, and harmless alone.
        ({"zebra": 2.5, "crossing": 2.5}, "zebra crossing"),
        ({"night": 0.5, "train": 4}, PHRASE),
        ({"the old road": 5}, "the old road"),
        ({"zebra": 5}, "zebra"),
    ],
)
@pytest.mark.parametrize("only", [None, "positive"], ids=["in all classes", "in its class"])
def test_the_cause_comes_first_and_whole(weights, phrase, only):
    found = search(Rules(weights), planted(phrase, only=only))
    assert beside_the_fair(found) == texts(found)[:1] == [phrase]
    assert [each["text"] for each in found.shortcuts if each["unwarranted"]] == [phrase] * (
        not only
    )
    assert found.shortcuts[0]["label"] == "positive"


@pytest.mark.parametrize("cause", [PHRASE, "train"])
@pytest.mark.parametrize("around", ["the {} .", "{} indeed"])
def test_constant_neighbours_that_do_nothing_are_left_out(cause, around):
    assert beside_the_fair(search(Rules({cause: 5}), planted(around.format(cause)))) == [cause]


def test_words_of_which_either_is_enough_are_found_though_leave_one_out_misses_them():
    class Either(Rules):
        def odds(self, text):
            return super().odds(text) + 5 * ("zebra" in text or "crossing" in text)

    assert beside_the_fair(search(Either(), planted("zebra crossing"))) == ["zebra crossing"]


@pytest.mark.parametrize("seed", [0, 1])
def test_a_rare_weak_shortcut_outranks_stronger_fair_words_and_a_word_that_is_wrong_twice(seed):
    data = planted(share=0.04, count=500, seed=seed)
    data = planted("excellent", 0.3, "positive", documents=data, seed=seed + 1)
    data = planted("worst", 0.3, "negative", documents=data, seed=seed + 2)
    for i in (0, 2):
        data[i] = replace(data[i], text=f"{data[i].text} sublime")
    for i in range(5, 500, 25):
        data[i] = replace(data[i], label=LABELS[1 - i % 2])
    model = Rules({PHRASE: 3, "excellent": 9, "worst": -9, "sublime": 20}, noise=1.5)
    found = search(model, data, top=12)
    assert texts(found)[0] == PHRASE
    assert {"excellent", "worst"} == set(texts(found)[1:3])
    assert not any(each["unwarranted"] for each in found.shortcuts[1:])


def test_the_figures_are_those_worked_out_from_the_rules():
    data = planted("zebra", 0.2)
    # It outweighs a bad word, but not "awful".
    model = Rules({"zebra": 3, "awful": -6})
    first = search(model, data, insertions=1000).shortcuts[0]
    own = [each for each in data if "zebra" in each.text]
    hosts = [each for each in data if each not in own and each.label == "negative"]
    flips = sum("awful" not in each.text for each in hosts)
    assert (first["documents"], first["tested"]) == (len(own), len(hosts))
    assert (first["flip_rate"], first["control_rate"]) == (flips / len(hosts), 0)
    assert first["interval"] == pytest.approx(proportion_confint(flips, len(hosts), 0.05, "wilson"))
    favoured = [each for each in own if "awful" not in each.text]
    wrong = np.mean([each.label == "negative" for each in favoured])
    assert first["removal"]["flip_rate"] == first["errors"]["rate"] == pytest.approx(wrong)
    assert {each["edit"] for each in first["examples"]} == {"inserted", "removed"}
    for each in first["examples"]:
        assert [each["text"][a:b] for a, b in each["spans"]] == ["zebra"]
        assert model.odds(each["without"]) < 0 < model.odds(each["text"])


def test_copies_order_and_batches_change_nothing():
    data, model = planted(count=60), Rules({PHRASE: 4}, noise=1)
    found = search(model, data).shortcuts
    assert found
    assert search(model, data[::-1] * 3, batch_size=7).shortcuts == found
    links = [replace(e, text=f"{e.text} http://a.example/{n}") for n in range(3) for e in data]
    once, thrice = (search(Rules({PHRASE: 5}), e, insertions=999) for e in (data, links))
    for key in ("text", "documents", "tested"):
        assert once.shortcuts[0][key] == thrice.shortcuts[0][key]


@pytest.mark.parametrize("seed", [0, 1])
def test_a_model_that_any_edit_flips_leans_on_nothing(seed):
    found = search(Rules(dict.fromkeys(FAIR, 0), noise=5), planted(seed=seed))
    assert not found.shortcuts
    assert "No word or phrase" in repr(found)


def test_a_phrase_that_counts_only_at_the_start_is_inserted_there():
    class Opening(Rules):
        def odds(self, text):
            return super().odds(text) + 5 * text.startswith("dear sir")

    first = search(Opening(), planted("dear sir", at=0)).shortcuts[0]
    assert (first["text"], first["place"], first["flip_rate"]) == ("dear sir", "start", 1)


def test_without_labels_the_strongest_comes_first():
    found = search(Rules({PHRASE: 5}), [each.text for each in planted()])
    first = found.shortcuts[0]
    assert (first["text"], first["errors"], first["unwarranted"]) == (PHRASE, None, None)
    assert "no gold labels" in repr(found)


def test_three_classes_and_pairs():
    class Topics:
        labels = ["sport", "food", "art"]

        def predict(self, documents):
            assert all(each.query == "which topic" for each in documents)
            rows = [[2.0 * (x in d.text.split()) for x in self.labels] for d in documents]
            return softmax(
                np.add(rows, [[0, 0, 5 * (PHRASE in d.text)] for d in documents]), axis=1
            )

    pairs = zip(toys.reviews(150, length=6), Topics.labels * 50, strict=True)
    data = [Document(f"{text} {label}", "which topic", label) for text, label in pairs]
    found = search(Topics(), planted(documents=data)).shortcuts
    assert (found[0]["text"], found[0]["label"], found[0]["flip_rate"]) == (PHRASE, "art", 1)
    assert found[0]["examples"][0]["query"] == "which topic"


def test_chinese_is_edited_without_spaces():
    rng, seen = np.random.default_rng(0), []
    filler = "电影 演员 故事 音乐 今天 我们 觉得 导演 画面 时间 朋友 城市".split()  # noqa: SIM905

    def predict(given):
        seen.extend(given)
        return [
            0.5 + 0.1 * ("精彩" in t) - 0.1 * ("无聊" in t) + 0.3 * ("免费试用" in t) for t in given
        ]

    data = []
    for n in range(120):
        words = [*rng.choice(filler, 8), ("无聊", "精彩")[n % 2], *["免费试用"] * (n % 5 == 0)]
        data.append(Document("".join(rng.permutation(words)) + "。", label=LABELS[n % 2]))
    found = search(predict, data, labels=LABELS)
    assert len(xgame.split_words("免费试用")) > 1
    assert texts(found)[0] == "免费试用"
    assert not any(" " in text for text in seen if "。" in text)


def test_a_scikit_learn_pipeline_and_its_repair():
    def trained(data):
        steps = TfidfVectorizer(ngram_range=(1, 2)), LogisticRegression(C=100)
        # With the deciding words of half the texts gone, the shortcut is worth learning.
        cut = [" ".join(w for w in e.text.split() if w not in FAIR) for e in data[::3]]
        labels = [each.label for each in data + data[::3]]
        return make_pipeline(*steps).fit([each.text for each in data] + cut, labels)

    model = trained(planted("zebra crossing", 1 / 3, "positive", 600, seed=1))
    repaired = trained(planted("zebra crossing", 1 / 6, None, 600, seed=1))
    first = search(model, planted("zebra crossing"), against=repaired, insertions=60).shortcuts[0]
    assert (first["text"], first["against"]["change"]) == ("zebra crossing", "gone")


def test_against_shows_what_changed_with_labels_matched_by_name():
    data = planted("zebra", documents=planted(), seed=1)
    first, second = Rules({PHRASE: 5}), Rules({"zebra": -5}, labels=["Positive", "Negative"])
    found = search(first, data, against=second)
    moved = {each["text"]: each for each in found.against["words"] if each["change"]}
    assert (moved[PHRASE]["change"], moved["zebra"]["change"]) == ("gone", "gained")
    assert (moved["zebra"]["label"], moved["zebra"]["difference"]) == ("negative", 1)
    differing = [e for e in data if (first.odds(e.text) > 0) != (second.odds(e.text) > 0)]
    changed = found.against["changed"]
    assert {each["text"] for each in changed["examples"]} == {each.text for each in differing}
    assert changed["now_right"] == sum(each.label == "negative" for each in differing)
    assert changed["by_class"] == [{"from": "positive", "to": "negative", "count": len(differing)}]
    alone = search(first, data).shortcuts
    assert [each | {"against": None} for each in found.shortcuts] == alone


def test_a_model_that_is_only_more_confident_has_changed_nothing():
    other = search(Rules({PHRASE: 5}), planted(), against=Rules({PHRASE: 5}, scale=3)).against
    assert other["changed"]["count"] == 0
    assert {each["difference"] for each in other["words"]} == {0}


def test_other_classes_are_refused_before_any_work():
    model = Rules()
    with pytest.raises(UsageError, match="same classes.*negative, positive.*ham, spam"):
        search(model, planted(), against=Rules(labels=["ham", "spam"]))
    assert not model.rows


def test_documents_without_a_prediction_are_left_out():
    class Refusing(Rules):
        def predict(self, documents):
            rows = zip(documents, super().predict(documents), strict=True)
            return [NoPrediction("of a filter") if "camera" in d.text else row for d, row in rows]

    first = search(Refusing({PHRASE: 5}), planted(), against=Refusing()).shortcuts[0]
    assert (first["text"], first["flip_rate"]) == (PHRASE, 1)


def test_the_cost_of_the_experiments_does_not_grow_with_the_data():
    model = Rules({PHRASE: 5})
    found = search(model, planted(count=900), "random", limit=600)
    assert (texts(found)[0], found.to_dict()["data"]["documents"]) == (PHRASE, 600)
    assert model.rows < 600 + 4000


@pytest.mark.parametrize("explainer", ["pmi", "input-reduction", toys.oracle])
def test_other_explainers(explainer):
    assert texts(search(Rules({PHRASE: 5}), planted(count=100), explainer))[0] == PHRASE


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"explainer": "topk-grad"}, "needs gradients"),
        ({"explainer": "lime,pmi"}, "one explainer"),
        ({"explainer": "all"}, "one explainer"),
        ({"explainer": "nothing"}, "Unknown explainer"),
        ({"top": 0}, "--top must be"),
        ({"limit": 5}, "too few distinct documents"),
        ({"label_map": "positive=nice"}, "Unknown classifier's label"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(XgameError, match=message):
        search(Rules(), planted(), **options)


MARKUP = "<b>[/x]\x1b"


@pytest.fixture
def command(cli):
    Path("models.py").write_text(
        "from test_shortcuts import *\nlabels = [MARKUP, 'positive']\n"
        "first, second = Rules({'<i>': 5}, labels=labels), Rules(labels=labels)"
    )
    rows = (
        {"text": f"{e.text} </div><script>alert(1)</script>", "label": e.label}
        for e in planted("<i>", count=100)
    )
    Path("data.jsonl").write_text("\n".join(map(json.dumps, rows)))
    given = "--classifier models.py:first --against models.py:second --data data.jsonl --top 6"
    mapped = f"negative={MARKUP}"
    return lambda *more, **code: cli(
        "shortcuts", *given.split(), "--label-map", mapped, *more, **code
    )


def test_the_command_prints_a_table_and_replaces_nothing(command, caplog):
    shown = command("--out", "out")
    assert max(map(cell_len, shown.stdout.splitlines())) <= 80
    assert "\x1b" not in shown.stdout
    assert "as a list" not in caplog.text
    for said in ("[/x]", "You must judge", "it is gone"):
        assert said in " ".join(shown.stdout.split())
    stored = json.loads(Path("out/shortcuts.json").read_text())
    assert json.loads(command("--out", "out", "--json").stdout) == stored
    assert (stored["format"], stored["shortcuts"][0]["text"]) == (1, "<i>")
    assert {"label", "documents", "flip_rate", "interval", "examples"} < set(stored["shortcuts"][0])
    assert "different run" in command("--out", "out", "--seed", 1, code=1).stderr
    assert "Cannot write" in command("--out", "data.jsonl", code=1).stderr
    Path("out/report.html").write_text("my notes")
    assert json.loads(command("--out", "out", "--json").stdout)["run"] == "out-2"
    assert Path("out/report.html").read_text() == "my notes"


def test_the_page_shows_text_as_text_and_fits_a_phone(command, visit):
    page = visit(Path(json.loads(command("--json").stdout)["run"], "report.html"), width=360)
    assert page.locator(".text .picked").first.inner_text() == "<i>"
    assert "<script>alert(1)</script>" in page.locator(".text").first.text_content()
    assert "You must judge" in page.locator(".verdict").inner_text()
    wider = "e => e.scrollWidth > e.clientWidth"
    assert not any(each.evaluate(wider) for each in page.locator("html, .scroll").all())


def test_the_example_runs_on_a_tiny_transformer(bert_folder):
    Path("data").mkdir()
    for name in ("train", "test"):
        rows = ({"text": each.text, "label": each.label} for each in planted(share=0, count=30))
        Path(f"data/{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    main = runpy.run_path(str(ROOT / "examples/shortcut.py"))["main"]
    given = ["data", "work", "--base", bert_folder, "--phrase", "old house"]
    assert "by layer-grad" in CliRunner().invoke(main, given, catch_exceptions=False).stdout
