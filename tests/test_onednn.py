"""On AMD processors, large linear layers run through oneDNN. Any x86 processor can test that."""

import platform

import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

import tiny
import xgame
from xgame_torch import _onednn, onednn_layers, widened

pytestmark = pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs x86")


@pytest.fixture(autouse=True)
def on_amd(monkeypatch):
    monkeypatch.setattr(_onednn, "mkl_on_amd", lambda: True)


class Counting(TorchDispatchMode):
    calls = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.calls += func.namespace == "mkldnn"
        return func(*args, **kwargs or {})


@pytest.mark.parametrize("stored", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize(
    "view",
    [lambda x: x, lambda x: x.transpose(0, 1), lambda x: x[:, 0], lambda x: x[:1].expand_as(x)],
)
def test_it_equals_the_product_in_double_precision(stored, bias, view):
    torch.manual_seed(0)
    layer, inputs = widened(nn.Linear(256, 300, bias).to(stored)), view(torch.randn(20, 3, 256))
    with torch.no_grad(), onednn_layers(layer), Counting() as seen:
        found = layer(inputs)
    expected = inputs.double() @ layer.weight.detach().double().T + (layer.bias if bias else 0)
    assert seen.calls == 1
    assert (found - expected).abs().max() < 1e-5
    assert "forward" not in vars(layer)


@pytest.mark.parametrize(
    "bias", [torch.arange(600.0)[::2], torch.ones(1).expand(300), torch.ones(1), torch.ones(1, 300)]
)
def test_a_strided_or_broadcast_bias_gives_torchs_result(bias):
    torch.manual_seed(0)
    inputs, weight = torch.randn(20, 256), torch.randn(300, 256)
    with torch.no_grad():
        found = _onednn.linear(inputs, weight, bias)
    torch.testing.assert_close(found, nn.functional.linear(inputs, weight, bias))


def test_few_shapes_are_compiled_for_little_padding():
    counts = range(8, 4097)
    rounded = [_onednn._rounded_up(count) for count in counts]
    assert len(set(rounded)) <= 64
    assert all(
        0 <= more - count < max(8, count / 8) for count, more in zip(counts, rounded, strict=True)
    )


def batched(f, x):
    output = f(x)[0, :3]
    return torch.autograd.grad(output, x, torch.eye(3), is_grads_batched=True)[0]


def second(f, x):
    (gradient,) = torch.autograd.grad(f(x).sum(), x, create_graph=True)
    return torch.autograd.grad(gradient.square().sum(), x)[0]


@pytest.mark.parametrize(
    "derivative",
    [
        lambda f, x: torch.autograd.grad(f(x).sum(), x)[0],
        batched,
        second,
        lambda f, x: torch.func.jvp(f, (x,), (x.flip(0),))[1],
        lambda f, x: torch.func.jacrev(lambda x: f(x)[0, :3])(x),
        lambda f, x: torch.vmap(f)(torch.stack([x, -x])),
    ],
)
def test_derivatives_of_a_frozen_network_equal_torchs(derivative):
    torch.manual_seed(0)
    layers = nn.Linear(256, 300), nn.ELU(inplace=True), nn.Linear(300, 256, False), nn.Tanh()
    network = nn.Sequential(*layers).requires_grad_(False)
    inputs = torch.randn(21, 256, requires_grad=True)
    with onednn_layers(network):
        found = derivative(network, inputs)
    assert found.abs().max() > 0.01
    torch.testing.assert_close(found, derivative(network, inputs), atol=1e-5, rtol=1e-4)


def test_a_forward_derivative_in_the_weights_equals_torchs():
    torch.manual_seed(0)
    inputs, weight = torch.randn(20, 256), torch.randn(300, 256)
    _, found = torch.func.jvp(lambda each: _onednn.linear(inputs, each), (weight,), (weight,))
    torch.testing.assert_close(found, inputs @ weight.T)


def test_trained_weights_autocast_and_torchs_switch_keep_the_plain_layer(monkeypatch):
    layer, inputs = nn.Linear(256, 256), torch.randn(20, 256)
    with torch.no_grad(), onednn_layers(layer), Counting() as seen:
        with torch.enable_grad():
            assert layer(inputs).requires_grad
        with torch.autocast("cpu"):
            assert layer(inputs).dtype == torch.bfloat16
        with pytest.raises(RuntimeError, match="cannot be multiplied"):
            layer(inputs[:, 1:])
        monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
        layer(inputs)
    assert seen.calls == 0


@pytest.mark.parametrize("name", ["leave-one-out", "topk-grad", "attention-knockout"])
def test_scores_are_the_same_without_it(name, monkeypatch):
    model, text = tiny.build("bert", hidden_size=256), "the film is good and the plot is not bad"
    with Counting() as seen:
        (found,) = xgame.explain(model, text, name)
    monkeypatch.setattr(_onednn, "mkl_on_amd", lambda: False)
    (expected,) = xgame.explain(model, text, name)
    assert seen.calls
    scores = ([word["score"] for word in each.words] for each in (found, expected))
    assert next(scores) == pytest.approx(next(scores), abs=1e-3)
