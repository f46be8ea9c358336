"""The attention maps, the BiLSTM, the gates and the vectors, against independent references."""

import gzip
from pathlib import Path

import numpy as np
import pytest
import spacy
import torch
from scipy import integrate, stats
from torch import nn

from xgame import XgameError
from xgame_models._gates import HardKumaraswamy
from xgame_models._layers import MAPS, BiLSTM, attend
from xgame_models._texts import Vocabulary
from xgame_models._vectors import open_vectors

ALL = torch.ones(1, 3, dtype=torch.bool)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("sparsemax", [0.75, 0.25, 0]),
        ("entmax", [0.674, 0.326, 0]),
        ("softmax", [0.574, 0.348, 0.078]),
        ("uniform", [1 / 3] * 3),
    ],
)
def test_check_values_with_and_without_padding(kind, expected):
    assert attend(torch.tensor([[1, 0.5, -1]]), ALL, kind)[0].tolist() == pytest.approx(
        expected, abs=1e-3
    )
    mask = torch.tensor([[True, True, False, True]])
    found = attend(torch.tensor([[1, 0.5, 99, -1]]), mask, kind)[0]
    assert found[2] == 0
    assert found[mask[0]].tolist() == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("kind", MAPS)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_very_negative_scores_and_empty_rows_stay_finite(kind, dtype):
    scores = torch.tensor([[-1000, -1005, -1010.0], [1, 2, 3], [1, 2, 3]], dtype=dtype)
    mask = torch.tensor([[1, 1, 1], [0, 0, 0], [1, 1, 0]]).bool()
    weights = attend(scores.requires_grad_(), mask, kind)
    assert weights.sum(1).tolist() == pytest.approx([1, 0, 1], abs=1e-5)
    (weights * torch.arange(3)).sum().backward()
    assert scores.grad.isfinite().all()


def test_bilstm_equals_torchs_bidirectional_one(glove):
    vocabulary = Vocabulary(open_vectors(glove))
    rows = vocabulary.encode([["a", "good", "film", "end"], ["bad", "plot"], []])
    ours, theirs = BiLSTM(8, 5), nn.LSTM(8, 5, bidirectional=True)
    reverse = {f"{name}_reverse": value for name, value in ours.back.state_dict().items()}
    theirs.load_state_dict(ours.ahead.state_dict() | reverse)
    text = vocabulary.text(rows, torch.device("cpu"))
    states, last = ours(text)
    for i, length in enumerate([4, 2]):
        expected, (ends, _) = theirs(text.vectors[i, :length])
        torch.testing.assert_close(states[i, :length], expected)
        torch.testing.assert_close(last[i], ends.flatten())
    assert not last[2].any()


SHAPES = [(0.5, 0.5), (0.2, 3.0), (2.0, 2.0), (4.0, 0.2)]


@pytest.mark.parametrize(("a", "b"), SHAPES)
def test_hardkuma_samples_follow_its_distribution_function(a, b):
    torch.manual_seed(0)
    samples = HardKumaraswamy(torch.full([40_000], a), torch.full([40_000], b)).sample()
    one = HardKumaraswamy(torch.tensor(a), torch.tensor(b))
    for z in (0, 0.1, 0.5, 0.9, 0.9999):
        # If T is Kumaraswamy(a, b), then T to the power a is Beta(1, b).
        expected = stats.beta(1, b).cdf(((z + 0.1) / 1.2) ** a)
        assert float(one.cdf(z)) == pytest.approx(expected, abs=1e-5)
        assert float((samples <= z).float().mean()) == pytest.approx(expected, abs=0.01)


def test_hardkuma_takes_the_likeliest_case_at_test_time():
    found = HardKumaraswamy(*torch.tensor(SHAPES[1:]).T).likeliest()
    mean = integrate.quad(lambda t: (1 - t**2) ** 2, 0, 1)[0]
    assert found.tolist() == pytest.approx([0, mean, 1], abs=1e-5)


def test_hardkuma_gradients_are_finite_at_its_bounds():
    shapes = torch.cartesian_prod(*[torch.tensor([1e-6, 1e-3, 1, 100])] * 2).repeat(50, 1)
    distribution = HardKumaraswamy(*shapes.requires_grad_().T)
    (distribution.sample() + distribution.cdf(0)).sum().backward()
    assert shapes.grad.isfinite().all()
    assert distribution.likeliest().isfinite().all()


LINES = "good 1 2\nGood 3 4\n. . . 5 6\nbad -1 0.5 \n"


@pytest.mark.parametrize("form", ["glove.txt", "word2vec.vec", "packed.gz", "spacy"])
def test_vector_sources(tmp_path, form):
    path = tmp_path / form
    if form == "spacy":
        pipeline = spacy.blank("xx")
        for word, *vector in (line.strip().rsplit(" ", 2) for line in LINES.splitlines()):
            pipeline.vocab.set_vector(word, np.array(vector, dtype=np.float32))
        pipeline.to_disk(path)
    else:
        content = (("4 2\n" if form == "word2vec.vec" else "") + LINES).encode()
        path.write_bytes(gzip.compress(content) if form == "packed.gz" else content)
    vectors = open_vectors("spacy:" * (form == "spacy") + str(path))
    found = vectors.lookup(["Good", "BAD", ". . .", "unknown"])
    assert found.tolist() == [[3, 4], [-1, 0.5], [5, 6], [0, 0]]


def test_an_encoders_vector_does_not_depend_on_the_other_words(bert_folder):
    vectors = open_vectors(bert_folder)
    found = vectors.lookup(["good", "film", "zzz"])
    assert np.sqrt((found**2).mean(axis=1)).tolist() == pytest.approx([0.35, 0.35, 0])
    np.testing.assert_allclose(vectors.lookup(["film"])[0], found[1], atol=1e-6)


@pytest.mark.parametrize(
    ("source", "message"),
    [("gone.txt", "do not exist"), ("spacy:no_such", "spacy download"), ("bad.txt", "line 2")],
)
def test_bad_vectors(source, message):
    Path("bad.txt").write_text("good 1 2\nbad 1 x\n")
    with pytest.raises(XgameError, match=message):
        open_vectors(source)
