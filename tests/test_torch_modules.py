"""A user's own module and tokenising function."""

import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.special import expit
from torch import nn
from torch.testing._internal.distributed.fake_pg import FakeStore
from transformers import BertConfig, BertForSequenceClassification, BertTokenizer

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
    model, seen, cudnn = BiLSTM(), set(), torch.backends.cudnn
    model.register_forward_pre_hook(lambda *_: seen.add((torch.is_grad_enabled(), cudnn.enabled)))
    for name in ("topk-grad", "random"):
        xgame.explain(TorchClassifier(model, lookup, Keywords.labels), "good", name)
    assert seen == {(True, False), (False, True)}
    assert cudnn.enabled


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


class Ending(nn.Module):
    def __init__(self, inner, end):
        super().__init__()
        self.inner, self.end = inner, end

    def forward(self, ids):
        return self.end(self.inner(ids))


def assert_same(classifier, expected, texts=TEXTS, names=("topk-grad", "leave-one-out")):
    for name in names:
        found, wanted = (xgame.explain(each, texts, name) for each in (classifier, expected))
        for one, other in zip(found, wanted, strict=True):
            assert one.probabilities == pytest.approx(other.probabilities, abs=1e-6)
            np.testing.assert_allclose(scores(one), scores(other), atol=1e-4)


def wrap(model, tokenize=lookup, **options):
    return TorchClassifier(model, tokenize, Keywords.labels, **options)


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
@pytest.mark.parametrize(
    ("inner", "end"),
    [
        (Sum, nn.Sigmoid()),
        (Sum, lambda z: z.sigmoid().clamp(1e-7, 1 - 1e-7)[:, None]),
        (Sum, lambda z: 1 / (1 + torch.exp(-z))),
        (Sum, nn.LogSigmoid()),
        (Sum, lambda z: z.sigmoid().log()),
        (Sum, lambda z: torch.stack([1 - z.sigmoid(), z.sigmoid()], dim=1)),
        (BiLSTM, nn.Softmax(dim=1)),
        (BiLSTM, nn.LogSoftmax(dim=1)),
        (BiLSTM, lambda z: z.softmax(1)[:, 1]),
        (BiLSTM, lambda z: {"loss": None, "hidden": z + 1, "logits": z}),
        (BiLSTM, lambda z: {"loss": z.sum(), "prediction": z.argmax(1), "out": z}),
        (BiLSTM, lambda z: SimpleNamespace(logits=z)),
        (BiLSTM, lambda z: (0, z)),
        (BiLSTM, lambda z: (z.sum(), z)),
        (BiLSTM, lambda z: (z, z + 1)),
    ],
)
def test_forms_of_output(inner, end, mode):
    classifier, expected = wrap(Ending(inner(), end)), wrap(inner())
    with mode():
        assert_same(classifier, expected)


def test_a_logit_between_0_and_1_stays_a_logit():
    for model in (Sum(), Ending(Sum(), lambda z: z + 0 * z.sigmoid())):
        (found,) = xgame.explain(wrap(model), "a film", "random")
        assert found.probabilities["positive"] == pytest.approx(expit(0.1))
    assert_same(wrap(Ending(Sum(), nn.Sigmoid()), probabilities=True), additive())


def test_outputs_that_cannot_be_read_are_refused_with_the_fix():
    with pytest.raises(UsageError, match="multi-label"):
        xgame.explain(wrap(Ending(BiLSTM(), nn.Sigmoid())), TEXTS)
    with pytest.raises(UsageError, match="dict with 'logits'"):
        xgame.explain(wrap(Ending(BiLSTM(), lambda z: {"a": z, "b": -z})), TEXTS)


def black_box(model, tokenize):
    """The oracle: the module itself, on whatever the function makes of each shortened text."""

    def one(*texts):
        given = tokenize(*texts)
        with torch.no_grad():
            output = model(**given) if isinstance(given, Mapping) else model(torch.tensor([given]))
        return getattr(output, "logits", output)[0].double().softmax(0).tolist()

    def predict(texts, queries=None):
        return [one(*each) for each in zip(texts, *[queries] * bool(queries), strict=True)]

    predict.labels = Keywords.labels
    return predict


def assert_agrees(model, tokenize, **options):
    model.eval()
    classifier, oracle = wrap(model, tokenize), black_box(model, tokenize)
    for name, text in [("lime", TEXTS[3]), *(("leave-one-out", text) for text in TEXTS)]:
        found, wanted = (xgame.explain(c, text, name, **options)[0] for c in (classifier, oracle))
        assert found.probabilities == pytest.approx(wanted.probabilities, abs=1e-5)
        np.testing.assert_allclose(scores(found), scores(wanted), atol=1e-4)
    documents = [xgame.Document(text, options.get("query")) for text in TEXTS]
    expected = xgame.predict(oracle, documents)
    np.testing.assert_allclose(classifier.reference(documents), expected, atol=1e-6)
    return classifier


@pytest.mark.parametrize("query", [None, "the long road"])
@pytest.mark.parametrize(("side", "offsets"), [("left", False), ("right", False), ("right", True)])
def test_what_a_library_tokenizer_returns_is_kept(query, side, offsets):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *VOCABULARY]
    tokenizer = BertTokenizer(vocab={w: i for i, w in enumerate(words)}, padding_side=side)
    torch.manual_seed(0)
    size = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    config = BertConfig(vocab_size=len(words), num_hidden_layers=1, initializer_range=0.5, **size)
    options = {"padding": "max_length", "max_length": 20, "return_offsets_mapping": offsets}
    encode = partial(tokenizer, return_tensors="pt", **options)
    assert_agrees(BertForSequenceClassification(config), encode, query=query)


class Window(nn.Module):
    """A convolution of width 3, or with ``width=12`` a layer over a fixed length."""

    def __init__(self, width=3):
        super().__init__()
        torch.manual_seed(0)
        self.embedding, self.convolution = nn.Embedding(len(VOCABULARY), 4), nn.Conv1d(4, 2, width)

    def forward(self, ids):
        return self.convolution(self.embedding(ids).transpose(1, 2)).mean(-1)


def padded(length, pad=0, left=False, encode=lookup):
    def tokenize(text):
        ids = encode(text)
        more = [pad] * (length - len(ids))
        return more + ids if left else ids + more

    return tokenize


def unknown_as_padding(text):
    return [0 if word in ("plot", "long") else lookup(word)[0] for word in text.split()]


@pytest.mark.parametrize(
    ("width", "tokenize"),
    [
        (3, padded(3)),
        (3, padded(6, pad=1, left=True)),
        (12, padded(12, pad=7)),
        (12, padded(12, left=True)),
        (12, padded(12, encode=unknown_as_padding)),
        (12, padded(12, encode=lambda text: [2, *lookup(text), 3])),
    ],
)
def test_a_least_or_fixed_length_holds_once_words_are_hidden(width, tokenize):
    model = Window(width)
    classifier = assert_agrees(model, tokenize)
    (tokens,) = classifier.tokenize([xgame.Document("a good film")])
    shorter = [tokens.take(tokens.spans[:, 0] != 2)]
    embeddings = classifier.embed(shorter).requires_grad_()
    logits = classifier.forward(shorter, embeddings)
    torch.testing.assert_close(logits, model(torch.tensor([tokenize("a film")])))
    assert torch.autograd.grad(logits[0, 0], embeddings)[0].all()


def test_a_module_that_needs_more_tokens_than_the_function_gives():
    assert_same(wrap(Window()), wrap(Window(), padded(3)), names=["topk-grad", "lime"])


def test_padding_is_cut_before_the_text_is():
    assert_same(wrap(Window(), padded(30), max_length=12), wrap(Window(), padded(12)))


class Masked(Sum):
    def forward(self, ids, masks, lengths):
        assert masks.sum(1).clamp(min=1).tolist() == lengths.tolist()
        return (self.embedding(ids).sum(2) * masks).sum(1) + 0.1


def with_mask(text):
    ids = padded(12, pad=2)(text)  # The id of "good", so reading it would show.
    return ids, np.arange(12) < len(text.split())


def test_masks_and_lengths_go_to_the_parameters_that_take_them():
    texts = TEXTS[1:]
    assert_same(wrap(Masked()), additive(), texts[:1])
    assert_same(wrap(Masked(), with_mask), additive(), texts)
    as_dict = wrap(Masked(), lambda t: dict(zip(["ids", "masks"], with_mask(t), strict=True)))
    assert_same(as_dict, additive(), texts)


def test_inputs_that_cannot_be_given_are_refused_with_the_fix():
    class Featured(Sum):
        def forward(self, ids, features):
            raise NotImplementedError

    with pytest.raises(UsageError, match="needs 'features'"):
        xgame.explain(wrap(Featured()), "good")
    with pytest.raises(UsageError, match="not a whole number per token"):
        xgame.explain(wrap(Featured(), lambda t: {"ids": lookup(t), "features": [0.5]}), "good")
    with pytest.raises(XgameError, match="n-grams"):
        xgame.explain(wrap(Sum(), lambda t: lookup(t) + [i + 1 for i in lookup(t)][:-1]), TEXTS[1])


class Bag(nn.Module):
    def __init__(self, mode):
        super().__init__()
        table = Window().embedding.weight[:, :2].detach()
        self.bag = nn.EmbeddingBag.from_pretrained(table, mode=mode)

    def forward(self, ids):
        return self.bag(ids)


class FlatBag(Bag):
    def forward(self, ids, offsets):
        return self.bag(ids, offsets)


@pytest.mark.parametrize("kind", [Bag, FlatBag])
@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_an_embedding_bag_is_a_pooled_embedding(kind, mode):
    model, pool = (
        kind(mode),
        {"sum": torch.sum, "mean": torch.mean, "max": lambda e, d: e.max(d)[0]}[mode],
    )
    plain = Ending(nn.Embedding.from_pretrained(model.bag.weight), lambda e: pool(e, 1))
    texts = ["a good film", "a long night", "bad"]
    assert_same(wrap(model), wrap(plain), texts, ["topk-grad", "integrated-gradients", "lime"])


def test_a_bag_of_other_ids_offers_no_gradients():
    model = nn.Sequential(Ending(nn.Identity(), lambda ids: (ids + 1) % 9), Bag("sum"))
    assert not wrap(model).offers


def test_wrapped_and_compiled_modules_work_as_the_bare_ones():
    compiled = partial(torch.compile, backend="eager")
    inside = Ending(compiled(nn.DataParallel(BiLSTM())), nn.Identity())
    inside(torch.tensor([lookup(TEXTS[0])]))
    torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=1)
    try:
        for each in (compiled, nn.DataParallel, nn.parallel.DistributedDataParallel):
            assert_same(wrap(each(Masked().requires_grad_())), wrap(Masked()))
    finally:
        torch.distributed.destroy_process_group()
    assert_same(wrap(inside), wrap(BiLSTM()))


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize("name", ["topk-grad", "lime", "captum:method=GradientShap"])
def test_the_module_and_the_process_are_left_as_found(name, fails):
    def end(logits):
        torch.rand(1)
        return logits[9] if fails else logits

    model = Ending(BiLSTM(), end)
    model.inner.lstm.eval()
    model.inner.output.bias.requires_grad_(False)
    model.inner.output.weight.grad = torch.ones(2, 16)

    def state():
        return (
            [(m.training, len(m._forward_hooks), sorted(vars(m))) for m in model.modules()],
            [(w.requires_grad, str(w.grad), w.tolist()) for w in model.parameters()],
            [torch.get_rng_state().tolist(), np.random.get_state()[1].tolist()],
            [torch.is_grad_enabled(), torch.backends.cudnn.enabled],
        )

    before = state()
    with pytest.raises(XgameError) if fails else nullcontext():
        xgame.explain(wrap(model), TEXTS[0], name)
    assert state() == before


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


class Stepwise(torch.nn.Module):
    def __init__(self, finish):
        super().__init__()
        torch.manual_seed(0)
        self.table, self.finish = torch.nn.Embedding(50, 2), finish

    def forward(self, input_ids, seq_lens=None):
        return self.finish(self.table(input_ids).cumsum(1), seq_lens)


@pytest.mark.parametrize("words", [1, 2, 30])
@pytest.mark.parametrize(
    "finish",
    [
        lambda states, _: states[..., 0].sigmoid()[:, -1],
        lambda states, _: states[..., 0].sigmoid().max(1).values,
        lambda states, _: (states[..., 0].softmax(1), states[:, -1].softmax(1)),
    ],
)
def test_scores_are_found_whatever_the_length(finish, words):
    model, ids = Stepwise(finish), [*range(words)]
    found = xgame.predict(
        TorchClassifier(model, lambda t: [*map(int, t.split())], "ab"), [" ".join(map(str, ids))]
    )
    own = model(torch.tensor([ids]))
    assert found[0, 1] == pytest.approx(
        (own[1][0, 1] if isinstance(own, tuple) else own).item(), abs=1e-5
    )


def test_an_optional_length_reaches_the_module():
    model = Stepwise(lambda states, lengths: states[:, -1 if lengths is None else lengths[0] - 1])

    def tokenize(text):
        ids = [*map(int, text.split())]
        return {"input_ids": (ids + [0] * 9)[:9], "seq_lens": len(ids)}

    own = model(**{name: torch.tensor([value]) for name, value in tokenize("3 4 5").items()})
    found = xgame.predict(TorchClassifier(model, tokenize, "ab"), ["3 4 5"])
    np.testing.assert_allclose(found, own.softmax(1).detach(), atol=1e-6)
