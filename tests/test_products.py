"""oneDNN's matrix products give what torch's own give, on whatever processor has them."""

import os
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.autograd import functional

import tiny
import xgame
from toys import scores
from xgame_hf import _products
from xgame_hf._products import quick_products

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")

CPU = torch.device("cpu")
TEXTS = ["a good film of the town", "the bad plot", "a very long story with the awful end"]
close = partial(torch.testing.assert_close, atol=1e-5, rtol=1e-4)


@pytest.fixture
def products(monkeypatch):
    """Sends the smallest layers there too, and lists the products that were made."""
    made, plain = [], _products._product

    def counted(rows, weight, bias):
        made.append(weight.shape)
        return plain(rows, weight, bias)

    monkeypatch.setattr(_products, "_pays", lambda: True)
    monkeypatch.setattr(_products, "_LEAST_WEIGHTS", 1)
    monkeypatch.setattr(_products._Linear, "forward", staticmethod(counted))
    return made


def small_model():
    torch.manual_seed(0)
    layers = nn.Linear(5, 7), nn.ELU(inplace=True), nn.Linear(7, 3, bias=False), nn.Tanh()
    return nn.Sequential(*layers).requires_grad_(False)


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_every_family_gets_the_same_scores(family, products, monkeypatch):
    explainers = "topk-grad,topk-attention,leave-one-out,integrated-gradients:steps=3"
    classifier = xgame.load_classifier(tiny.build(family))
    products.clear()
    quick, made = xgame.explain(classifier, TEXTS, explainers), len(products)
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    plain = xgame.explain(xgame.load_classifier(tiny.build(family)), TEXTS, explainers)
    assert len(products) == made > 0
    for a, b in zip(quick, plain, strict=True):
        assert a.probabilities == pytest.approx(b.probabilities, abs=1e-5)
        np.testing.assert_allclose(scores(a), scores(b), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("shape", [(5,), (0, 5), (4, 5), (3, 4, 5), (2, 3, 4, 5)])
def test_any_shape_and_stride(shape, products):
    model, rows = small_model(), torch.randn(shape[::-1]).permute(*reversed(range(len(shape))))
    with quick_products(CPU):
        found = model(rows)
    close(found, model(rows))


@pytest.mark.parametrize(
    "derive",
    [
        functional.jacobian,
        functional.hessian,
        partial(functional.jacobian, vectorize=True),
        lambda function, rows: torch.func.jacrev(function)(rows),
        lambda function, rows: torch.func.hessian(function)(rows),
        lambda function, rows: torch.vmap(torch.func.grad(function), in_dims=1)(rows),
    ],
)
@pytest.mark.filterwarnings("ignore:.torch.jit.script. is deprecated")
def test_a_plugin_may_differentiate_in_any_way(derive, products):
    model, rows = small_model(), torch.randn(2, 3, 5)

    def quick(rows):
        with quick_products(CPU):
            return model(rows).square().sum()

    close(derive(quick, rows), derive(lambda rows: model(rows).square().sum(), rows))
    assert products


def test_weights_that_learn_and_other_precisions_are_left_to_torch(products):
    rows = torch.randn(4, 5)
    with quick_products(CPU):
        small_model().requires_grad_()(rows)
        small_model().double()(rows.double())
        with torch.autocast("cpu"):
            assert small_model()(rows).dtype == torch.bfloat16
    assert not products


def test_an_operator_that_has_changed_is_not_used(monkeypatch):
    assert _products._works()
    monkeypatch.setattr(_products, "_product", lambda rows, weight, bias: rows @ weight.T)
    assert not _products._works()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_does_not_grow_with_the_number_of_shapes():
    script = """
import torch
from xgame_hf._products import _bound_memory, _product, _works
_bound_memory()
megabytes = lambda: int(open("/proc/self/statm").read().split()[1]) / 256
weight, before = torch.ones(256, 256), _works() and megabytes()
for count in range(1, 900):
    _product(torch.ones(count, 256), weight, None)
print(megabytes() - before)
"""
    plain = {name: value for name, value in os.environ.items() if "CACHE_CAPACITY" not in name}
    assert float(subprocess.check_output([sys.executable, "-c", script], env=plain)) < 200
