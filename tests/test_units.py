"""Phrases, sentences and paragraphs; shares as k; targets; and spans that are never hidden."""

import json
import re

import numpy as np
import pytest
from scipy.special import logit

import xgame
from toys import Keywords, additive, by_name, oracle, play, reviews, scores, weight
from xgame import Decision, Document, UsageError


def pieces(text, unit, **more):
    data = [Document(text, **more)]
    (found,) = xgame.explain(Keywords(), data=data, explainers="random", unit=unit)
    return [each["text"] for each in found.units]


@pytest.mark.parametrize(
    ("unit", "parts"),
    [
        ("sentence", "Mr. Smith paid $3.50.| It was dull!|\nA title|\r\nand more"),
        ("sentence", "it was good .| the film is bad !| really ?| yes"),
        ("sentence", "<br>|Great 😀.<br /><br />|The end, café.| Fine."),
        ("sentence", "很好吃。|送得太慢了！|下次不点了"),
        ("paragraph", "One. Two.\nThree.|\n \nFour."),
        ("paragraph", "One. Two.|\nThree.\n\n"),
        ("phrase", "The plot| is not very good,|\t(sadly)| but the cast| is state-of-the-art."),
        ("phrase", "I expected little.<br /><br />|He said:| “wonderful film.”<BR>"),
        ("phrase", "big old red| slow loud bus"),
    ],
)
def test_splitting(unit, parts):
    expected = [re.sub("(?i)<br.*", "", each).strip() for each in parts.split("|")]
    assert pieces(parts.replace("|", ""), unit) == [each for each in expected if each]


def test_a_chinese_phrase_is_made_of_dictionary_words():
    text = "这家餐厅的服务非常好，但是送餐速度太慢了"
    found = pieces(text, "phrase")
    assert 1 < len(found) < 6
    assert [w for each in found for w in xgame.split_words(each)] == xgame.split_words(text)


def test_the_datas_own_spans_are_used_and_the_rest_is_never_hidden():
    document, model = (
        Document("good: bad plot awful end", sentences=((15, 24), (6, 14))),
        Keywords(),
    )
    (found,) = xgame.explain(model, data=[document], explainers="leave-one-out", unit="sentence")
    assert [each["text"] for each in found.units] == ["bad plot", "awful end"]
    asked = {each.text for call in model.calls for each in call}
    assert asked == {document.text, "good: awful end", "good: bad plot"}


TEXT = "a good and great film . the plot was dull . it is long ."


@pytest.mark.parametrize("model", [Keywords, additive])
def test_hiding_takes_a_pass_per_unit_and_words_are_summed(model):
    names = {"hiding": "leave-one-out", "words": lambda words, _: list(map(weight, words))}
    names |= {"gradient": "topk-grad"} if model is additive else {}
    classifier = model()
    for found in xgame.explain(classifier, TEXT, names, unit="sentence"):
        assert [each["score"] for each in found.units] == pytest.approx([4, -2, 0], abs=1e-4)
        assert scores(found)[:6].sum() == pytest.approx(4, abs=1e-4)
        assert found.message == ["a good and great film ."]
        assert [each["picked"] for each in found.words] == [True] * 6 + [False] * 9
    if model is Keywords:
        assert sum(map(len, classifier.calls)) == 1 + 3


def test_every_explainer_runs_on_sentences(bert_folder):
    found = xgame.explain(bert_folder, [TEXT] * 2, "all", unit="sentence", k=2)
    assert len({each.explainer for each in found}) > 10
    for each in found:
        assert len(each.units) == 3
        assert scores(each).sum() == pytest.approx(sum(unit["score"] for unit in each.units))


def test_a_truncated_text_keeps_its_seen_units(bert_folder):
    (found,) = xgame.explain(
        bert_folder, "a good film was long . " * 90, "grad-norm", unit="sentence"
    )
    assert [each["score"] is None for each in found.units] == [False] * 85 + [True] * 5


def stories(count):
    """One sentence of five holds the deciding word. Sentences differ in length."""
    rng, texts = np.random.default_rng(0), []
    for text in reviews(count, length=40):
        parts = np.split(text.split(), np.cumsum(rng.permutation([3, 3, 3, 3, 28]))[:4])
        texts.append("\n".join(map(" ".join, parts)))
    return texts


def longest(words, prediction):
    return np.ones(len(words))


def test_length_alone_does_not_beat_random():
    options = {"unit": "sentence", "k": 1, "metric": "csr,fidelity", "layperson": "bow"}
    run = play(stories(300), [oracle, longest], **options)
    rows = by_name(run)
    assert rows["longest"]["csr"] > rows["random"]["csr"] + 0.15
    assert rows["longest"]["random_csr_at_length"] == pytest.approx(
        rows["longest"]["csr"], abs=0.08
    )
    assert (rows["longest"]["beats_random"], rows["oracle"]["beats_random"]) == (False, True)
    assert 28 <= rows["longest"]["mean_words"] <= 31
    assert rows["oracle"]["metrics"]["fidelity"]["value"] == pytest.approx(1)
    assert rows["random"]["metrics"]["fidelity"]["value"] == pytest.approx(0.2, abs=0.15)
    assert "1 sentence" in run.conclusion["text"]
    first = next(run.documents())
    assert first["explanations"][0]["message"][0] in first["text"].split("\n")


def test_a_share_is_rounded_up_for_each_document(cli, tmp_path):
    texts = reviews(15, length=20) + reviews(15, length=150)
    (tmp_path / "texts.txt").write_text("\n".join(texts))
    flags = ["--classifier", "toys:Keywords", "--data", "texts.txt", "--layperson", "toys:Votes"]
    flags += ["--explainer", "lime:samples=20", "-k", "10%", "--out", "run"]
    summary = json.loads(cli("evaluate", *flags, "--json").stdout)
    assert summary["results"][0]["k"] == summary["conclusion"]["k"] == 0.1
    for document in xgame.load("run").documents():
        sent = next(each for each in document["explanations"] if each["explainer"] == "random")
        assert len(sent["picks"]) == -(-len(document["words"]) // 10)
    assert "10% of the words" in repr(xgame.load("run"))


@pytest.mark.parametrize("k", ["0%", "100%", "5,10%", "ten", 1.5, -1, []])
def test_a_bad_k_is_refused(k):
    with pytest.raises(UsageError, match="k "):
        play(k=k)


def test_long_texts_suggest_sentences(caplog):
    play(reviews(30, length=120))
    assert "--unit sentence" in caplog.text


@pytest.mark.parametrize("model", [Keywords, additive])
def test_any_class_can_be_explained(model):
    (found,) = xgame.explain(model(), TEXT, "leave-one-out", target="Negative", k=2)
    assert (found.prediction, found.target["label"]) == ("positive", "negative")
    assert found.score == pytest.approx(logit(found.probabilities["negative"]))
    assert scores(found) == pytest.approx([-weight(w) for w in TEXT.split()], abs=1e-4)
    (own,) = xgame.explain(model(), data=[Document(TEXT, target="negative")], explainers="random")
    assert (own.prediction, own.target["label"]) == ("positive", "negative")
    with pytest.raises(UsageError, match="Unknown target 'sad'"):
        xgame.explain(model(), TEXT, target="sad")


def test_words_are_listed_by_weight_and_reliable_signs_come_first(bert_folder, cli):
    first, *_ = xgame.explain(bert_folder, TEXT)
    assert first.explainer == "layer-grad"
    assert [abs(each["score"]) for each in first.top] == sorted(abs(scores(first)))[:-6:-1]
    listed = " ".join(each["text"] for each in first.top)
    assert f"message: {listed}" in cli("explain", TEXT, "--classifier", bert_folder).stdout
    assert xgame.explain(additive(), TEXT)[0].explainer == "leave-one-out"


class Names:
    """Each capitalised word is a decision. Its f is the weight of all words, its own length too."""

    def __init__(self, hides_span=False):
        self.hides_span = hides_span

    def decisions(self, documents):
        return [
            [
                Decision("name", text=each.text[a:b], span=(a, b), hides_span=self.hides_span)
                for a, b in xgame.word_spans(each.text).tolist()
                if each.text[a].isupper()
            ]
            for each in documents
        ]

    def score(self, documents, decisions):
        found = []
        for document, decision in zip(documents, decisions, strict=True):
            own = document.text[slice(*decision.span)]
            assert own == decision.text or (self.hides_span and not own)
            found.append(len(own) + sum(map(weight, xgame.split_words(document.text))))
        return found


def test_a_decisions_own_span_is_never_hidden_unless_asked():
    text = " good, Ann was dull\nand Ann is great"
    first, _ = xgame.explain(Names(), text, "leave-one-out")
    assert first.target == {"label": "name", "text": "Ann", "start": 7, "end": 10}
    assert scores(first).tolist() == [2, 0, 0, 0, -2, 0, 0, 0, 2]
    for each in xgame.explain(Names(), text, "random,lime", k=20):
        assert not any(w["picked"] for w in each.words if w["start"] == each.target["start"])
    first, second = xgame.explain(Names(), text, "leave-one-out", unit="sentence")
    assert [each["score"] for each in second.units] == [0, 2]
    assert scores(xgame.explain(Names(True), text, "leave-one-out")[0])[2] == 3


def test_plausibility_leaves_out_marks_that_can_never_be_picked():
    class Answers(Names):
        has_answers = False

    data = [Document(f"Ann {text}\nthe end", highlights=((0, 3),)) for text in reviews(20)]
    by_word = xgame.evaluate(Answers(), data, "leave-one-out", metric="plausibility")
    assert not by_word.results[0]["metrics"]
    assert "use --unit sentence" in " ".join(by_word.to_dict()["notices"])
    run = xgame.evaluate(Answers(), data, "leave-one-out", metric="plausibility", unit="sentence")
    assert run.results[0]["metrics"]["plausibility"]["value"] == 1
