"""Tokens, words and offsets: the faults that other tools have had."""

import numpy as np
import pytest
import torch
import transformers
from tokenizers.processors import TemplateProcessing

import tiny
import xgame
from toys import play, reviews, scores
from xgame import Document
from xgame_torch._testing import TinyClassifier

AWKWARD = ["good", "", "   ", "!!!", "\u200b", "...a\tb\nc\u200bd\xa0e!", "a\ud800b"]


def spy(model):
    """The rows of ids that the model is given, without padding."""
    rows = []

    def hook(module, args, kwargs):
        pairs = zip(kwargs["input_ids"], kwargs["attention_mask"], strict=True)
        rows.extend(ids[mask > 0].tolist() for ids, mask in pairs)

    model.register_forward_pre_hook(hook, with_kwargs=True)
    return rows


@pytest.mark.parametrize("family", ["bert", "roberta", "gpt2", "llama", "bart"])
def test_awkward_texts_under_every_explainer(family):
    found = xgame.explain(tiny.build(family), AWKWARD, "all", k=5)
    assert len({each.explainer for each in found}) >= 10
    for each in found:
        assert [word["text"] for word in each.words] == xgame.split_words(each.text)
        assert np.isfinite(scores(each)).all()
        assert len(each.message) <= len(each.words)


@pytest.mark.parametrize("stated", [None, 512])
def test_a_text_over_the_limit_is_truncated_like_the_pipelines(stated):
    model, words = tiny.build("roberta")
    words.model_max_length = stated or words.model_max_length
    text = " ".join(["good", "film"] * 300)
    (found,) = xgame.explain((model, words), text, "random", k=600)
    encoded = words(text, truncation=True, max_length=512, return_tensors="pt")
    expected = model(**encoded).logits.softmax(1)[0].tolist()
    assert list(found.probabilities.values()) == pytest.approx(expected, abs=1e-5)
    read = words.decode(encoded["input_ids"][0, 1:-1]).split()
    whole = [word for word in read if word in ("good", "film")]
    assert found.message == sorted(whole)
    assert [w["score"] is not None for w in found.words] == [i < len(whole) for i in range(600)]


def test_truncation_is_counted_and_hidden_from_all_words(bert_folder):
    classifier = xgame.load_classifier(bert_folder)
    run = play([*reviews(40), "good " * 510 + "unseen"], "topk-grad", classifier)
    assert run.to_dict()["data"]["truncated"] == 1
    assert any("Truncated 1 " in notice for notice in run.to_dict()["notices"])
    assert list(run.documents())[-1]["explanations"][-1]["message"] == ["good"] * 510


def test_left_truncation_and_a_truncated_pair():
    model, words = tiny.build("bert", max_position_embeddings=16)
    (found,) = xgame.explain((model, words), "good " * 20, "random", query="bad end", k=20)
    assert len(found.message) == 11
    words.truncation_side = "left"
    (found,) = xgame.explain((model, words), "good " * 20 + "end", "grad-norm", k=20)
    assert [word["score"] is not None for word in found.words] == [False] * 7 + [True] * 14
    assert found.message[0] == "end"


def test_hiding_a_word_moves_no_other_id():
    model, words = tiny.build("bert")
    classifier = xgame.load_classifier((model, words))
    rows, classifier.reference = spy(model), None
    xgame.explain(classifier, "unbelievably good", "leave-one-out:hide=mask,leave-one-out")
    assert [" ".join(words.convert_ids_to_tokens(row)[1:-1]) for row in rows] == [
        "un ##believ ##ably good",
        "[MASK] [MASK] [MASK] good",
        "un ##believ ##ably [MASK]",
        "un ##believ ##ably",
        "good",
    ]


@pytest.mark.parametrize("explainer", ["leave-one-out", "lime:hide=mask", "kernel-shap"])
def test_the_separator_and_the_query_are_never_hidden(explainer):
    model, words = tiny.build("bert")
    classifier = xgame.load_classifier((model, words))
    rows, classifier.reference = spy(model), None
    (found,) = xgame.explain(classifier, "a good film", explainer, query="bad")
    assert len(found.words) == 3
    assert 3 < len(rows) <= 8
    for row in map(words.convert_ids_to_tokens, rows):
        assert [row[0], *row[-3:]] == ["[CLS]", "[SEP]", "bad", "[SEP]"]


def test_the_padding_baseline_is_the_pad_token_and_not_the_word_or_id_zero():
    model, words = tiny.build("roberta")
    words.backend_tokenizer.post_processor = TemplateProcessing("$A", "$A $B")

    class Baseline:
        needs = ("differentiable",)

        def explain(self, batch):
            start = batch.differentiable().baseline()[0]
            assert (start == model.get_input_embeddings().weight[1]).all()
            return batch.to_words([start.norm(dim=1) + 1])

    assert words.pad_token_id == 1
    assert len(xgame.explain((model, words), "pad", Baseline())[0].message) == 1
    (found,) = xgame.explain((model, words), "a pad of paper", "integrated-gradients")
    assert scores(found).all()


@pytest.mark.parametrize(
    ("family", "text", "count"),
    [
        ("llama", "not bad at all", 4),
        ("llama", "这部电影很好", 4),
        ("roberta", "这部电影很好 좋은 영화 👍🏽", 7),
        ("bert", "unbelievably good", 2),
    ],
)
def test_every_explainer_gives_one_number_per_word(family, text, count):
    for found in xgame.explain(tiny.build(family), text, "all", k=count):
        assert len(found.words) == count
        assert "".join(word["text"] for word in found.words) == text.replace(" ", "")
        if found.explainer == "grad-norm":
            assert scores(found).all()


def test_attention_on_the_first_token_leaves_k_real_words():
    class Staring(TinyClassifier):
        def forward(self, tokens, embeddings=None, observe=None):
            observe(torch.tensor([[[[0.9, 0.01, 0.04, 0.02, 0.03]]]]), torch.ones(1, 1))
            return torch.zeros(1, 3)

    assert xgame.explain(Staring(), "a b c d", "topk-attention", k=3)[0].message == ["b", "c", "d"]


def test_a_pure_python_tokenizer_works():
    model, _ = tiny.build("t5", vocab_size=384, pad_token_id=0, eos_token_id=1)
    words = transformers.ByT5Tokenizer(model_max_length=12)
    assert not words.is_fast
    classifier = xgame.load_classifier((model, words))
    (tokens,) = classifier.tokenize([Document("so bad", "q")])
    assert tokens.ids.tolist() == words("so bad", "q")["input_ids"]
    assert tokens.spans.tolist() == [[0, 2]] * 2 + [[3, 6]] * 4 + [[0, 0]] * 3
    (found,) = xgame.explain(classifier, "so bad and very long", "grad-norm")
    assert found.message == ["and", "bad", "so"]
