"""A user's own module and tokenising function."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn

import xgame
from toys import VOCABULARY, Keywords, Sum, additive, lookup, scores
from xgame import UsageError, XgameError
from xgame_torch import TorchClassifier
from xgame_torch._offsets import recover_tokens

TEXTS = ["a good film", "the plot was awful and the music was very dull", "bad", "a long night"]


class BiLSTM(nn.Module):
    """It takes ids alone, has no mask, and works on the embeddings in place."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.embedding, self.dropout = nn.Embedding(len(VOCABULARY), 8), nn.Dropout(0.5)
        self.lstm, self.output = nn.LSTM(8, 8, bidirectional=True), nn.Linear(16, 2)

    def forward(self, ids):
        return self.output(self.lstm(self.dropout(self.embedding(ids.T).mul_(2)))[0].mean(0))


CUDA = pytest.param("cuda", marks=pytest.mark.skipif("not torch.cuda.is_available()"))


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_gradients_of_an_unedited_module(device, frozen, mode):
    model = BiLSTM().to(device)
    model.embedding.requires_grad_(not frozen)
    classifier = TorchClassifier(model, lookup, Keywords.labels)
    with mode():
        found = xgame.explain(classifier, TEXTS, "topk-grad")
        assert xgame.explain(classifier, TEXTS, "topk-grad") == found
        for name in ("integrated-gradients", "captum:method=GradientShap"):
            assert scores(xgame.explain(classifier, TEXTS, name)[0]).all()
    assert model.training
    assert all(weight.grad is None for weight in model.parameters())
    model.cpu().eval()
    for text, explanation in zip(TEXTS, found, strict=True):
        e = model.embedding(torch.tensor(lookup(text))).detach().requires_grad_()
        logits = model.output(model.lstm(2 * e)[0].mean(0))
        (g,) = torch.autograd.grad(logits.max() - logits.min(), e)
        np.testing.assert_allclose(scores(explanation), (e * g).sum(1).detach(), atol=1e-5)


def test_cudnn_is_off_only_while_an_rnn_is_differentiated():
    model, seen = BiLSTM(), []
    model.register_forward_pre_hook(lambda *_: seen.append(torch.backends.cudnn.enabled))
    for name in ("topk-grad", "random"):
        xgame.explain(TorchClassifier(model, lookup, Keywords.labels), "good", name)
    assert [*seen, torch.backends.cudnn.enabled] == [False, True, True]


def test_hooks_and_mode_are_restored_after_a_failure():
    model = BiLSTM()
    model.output = nn.Linear(3, 2)
    with pytest.raises(XgameError, match="The classifier BiLSTM failed with RuntimeError"):
        xgame.explain(TorchClassifier(model, lookup, Keywords.labels), "good", "topk-grad")
    assert model.training
    assert not model.embedding._forward_hooks
    assert all(weight.requires_grad for weight in model.parameters())


@pytest.mark.parametrize("name", ["topk-grad", "captum:method=GradientShap"])
def test_threads_get_the_results_of_one_thread(name):
    model = BiLSTM()
    classifier = TorchClassifier(model, lookup, Keywords.labels)

    def explain(text):
        return xgame.explain(classifier, text, name)

    expected = [explain(text) for text in TEXTS]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(explain, TEXTS * 5)) == expected * 5
    assert model.dropout.training
    assert all(weight.requires_grad for weight in model.parameters())


def test_a_saturated_prediction_still_gives_a_ranking():
    (found,) = xgame.explain(additive(scale=30), "a good film", "topk-grad", k=1)
    assert found.probabilities["positive"] == 1
    assert scores(found).tolist() == pytest.approx([0, 60, 0])


def test_the_wrong_embedding_is_reported_and_not_scored_as_zero():
    model = Sum()
    model.spare = nn.Embedding(999, 2)
    with pytest.raises(XgameError, match="embedding="):
        xgame.explain(TorchClassifier(model, lookup, Keywords.labels), "good", "topk-grad")
    right = TorchClassifier(model, lookup, Keywords.labels, embedding=model.embedding)
    assert xgame.explain(right, "a good film", "topk-grad")[0].message == ["good"]


def test_probabilities_are_never_read_as_logits():
    plain = TorchClassifier(BiLSTM(), lookup, Keywords.labels)
    softened = nn.Sequential(BiLSTM(), nn.Softmax(dim=1))
    with pytest.raises(UsageError, match="probabilities=True"):
        xgame.explain(TorchClassifier(softened, lookup, Keywords.labels), TEXTS)
    for model, same in ((softened, plain), (nn.Sequential(Sum(), nn.Sigmoid()), additive())):
        wrapped = TorchClassifier(model, lookup, Keywords.labels, probabilities=True)
        found, expected = (
            xgame.explain(each, TEXTS[0], "topk-grad")[0] for each in (wrapped, same)
        )
        assert found.probabilities == pytest.approx(expected.probabilities, abs=1e-6)
        np.testing.assert_allclose(scores(found), scores(expected), atol=1e-5)


def test_a_bare_module_is_told_what_to_do():
    with pytest.raises(XgameError, match="TorchClassifier"):
        xgame.explain(Sum(), "good")


def test_pairs_need_a_function_of_both():
    with pytest.raises(UsageError, match="text, query"):
        xgame.explain(additive(), "good", query="bad")
    paired = TorchClassifier(Sum(), lambda t, q: [*lookup(t), 1, *lookup(q)], Keywords.labels)
    (found,) = xgame.explain(paired, "a good end", "topk-grad", query="bad bad")
    assert (found.prediction, scores(found).tolist()) == ("negative", [0, -2, 0])


@pytest.mark.parametrize(
    "options",
    [{"tokenize": lookup, "max_length": 3}, {"tokenize": lambda text: lookup(text)[:3]}],
)
def test_truncation_is_noticed(options):
    classifier = TorchClassifier(Sum(), labels=Keywords.labels, **options)
    (found,) = xgame.explain(classifier, "a good film bad bad", "random", k=5)
    assert (found.prediction, found.message) == ("positive", ["a", "film", "good"])
    assert [word["score"] for word in found.words][3:] == [None, None]


def numbered(pieces):
    return [int.from_bytes(piece.encode()) % 2**60 for piece in pieces]


@pytest.mark.parametrize(
    ("encode", "expected"),
    [
        (lambda t: numbered(t.split()), ["Not", "bad,", "unreal!"]),
        (lambda t: numbered(re.findall(r"\w+", t)), ["Not", "bad", "unreal"]),
        (
            lambda t: [1, *numbered(re.findall(r"\w{1,3}|\S", t)), 2],
            ["", "Not", "bad", ",", "unreal", "unreal", "!", ""],
        ),
        (lambda t: numbered(re.findall(r" ?\w+|\S", t)), ["Not", "bad", ",", "unreal", "!"]),
        (lambda t: [*numbered(t.split()), 0, 0, 0, 0, 0][:5], ["Not", "bad,", "unreal!", "", ""]),
    ],
    ids=["split", "drops marks", "pieces and specials", "leading spaces", "pads"],
)
def test_offsets_are_recovered_from_ids(encode, expected):
    text = "Not bad, unreal!"
    tokens = recover_tokens(encode, text)
    assert [text[start:end] for start, end in tokens.spans] == expected
    assert tokens.seen is None


def test_left_padding_is_refused_and_given_offsets_are_used():
    with pytest.raises(XgameError, match="offsets"):
        recover_tokens(lambda t: ([0] * 9 + lookup(t))[-9:], "the plot was awful and very dull")

    def with_offsets(text):
        return [0, *lookup(text)], [(0, 0), *(each.span() for each in re.finditer(r"\S+", text))]

    classifier = TorchClassifier(Sum(), with_offsets, Keywords.labels)
    assert scores(xgame.explain(classifier, "a good film", "topk-grad")[0]).tolist() == [0, 2, 0]
