"""Gives a transformer attention of our choosing, through the library's attention interface."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from itertools import repeat
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.masking_utils import eager_mask

from xgame import Tokens, UsageError
from xgame_hf._attention import STEERED, implementation
from xgame_hf._probes import fault
from xgame_hf._stack import find_stack, starting_at, watching_input
from xgame_torch import Steering

Edit = Callable[[nn.Module, Tensor, Tensor, Tensor], Tensor]
"""From a module, its ``[rows, tokens, heads, width]`` output, its weights and its
``[rows, heads, tokens, width]`` values, to the output that is to stand."""

_edits: ContextVar[Iterator[Edit | None]] = ContextVar("edits")


def _attend(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, *args: Any, **kwargs: Any
) -> Any:
    """The model's own plain attention, and then this layer's edit if it has one."""
    plain = sys.modules[type(module).__module__].eager_attention_forward
    output, weights = plain(module, query, key, value, *args, **kwargs)
    if (edit := next(_edits.get(iter(())), None)) is not None:
        values = value.repeat_interleave(query.shape[1] // value.shape[1], dim=1)
        output = edit(module, output, weights, values)
    return output, weights


AttentionInterface.register(STEERED, _attend)
AttentionMaskInterface.register(STEERED, eager_mask)


@contextmanager
def _editing(model: Any, edits: Iterable[Edit | None]) -> Iterator[None]:
    token = _edits.set(iter(edits))
    try:
        with implementation(model, STEERED):
            yield
    finally:
        _edits.reset(token)


def showing_values(model: Any, show: Callable[[Tensor], None]) -> AbstractContextManager[None]:
    """Inside this, ``show`` gets the values of each attention in turn."""

    def edit(_: nn.Module, output: Tensor, __: Tensor, values: Tensor) -> Tensor:
        show(values)
        return output

    return _editing(model, repeat(edit))


def attention_modules(classifier: Any, tokens: Tokens) -> list[nn.Module]:
    """The modules that go through the interface, in the order of their calls."""
    found: list[nn.Module] = []

    def note(module: nn.Module, output: Tensor, *_: Tensor) -> Tensor:
        found.append(module)
        return output

    def watch() -> None:
        found.clear()
        with torch.no_grad(), _editing(classifier.core, [note] * 1000):
            classifier.forward([tokens])

    return [] if fault(watch) else found


class Steerer:
    """Some documents, and one layer's attention from the token that is read in each."""

    def __init__(
        self,
        classifier: Any,
        tokens: Sequence[Tokens],
        modules: Sequence[nn.Module],
        readers: Sequence[int],
        site: tuple[int, Sequence[int] | None],
    ) -> None:
        layer, heads = site
        self._classifier, self._tokens, self._readers = classifier, tokens, list(readers)
        self._layer = _index("layer", layer, len(modules))
        self._last = self._layer == len(modules) - 1
        self._stack = find_stack(classifier.core, modules)

        def keep(_: nn.Module, output: Tensor, weights: Tensor, values: Tensor) -> Tensor:
            count, rows = weights.shape[1], range(len(tokens))
            self._heads = sorted({_index("head", head, count) for head in heads or range(count)})
            self._weights = weights[rows, :, self._readers][:, self._heads]
            self._values, self._output = values[:, self._heads], output[rows, self._readers]
            return output

        watch: Any = (
            nullcontext([]) if self._stack is None else watching_input(self._stack[self._layer])
        )
        with torch.no_grad(), watch as self._states:
            self._run(tokens, [None] * self._layer + [keep])

    def steering(self) -> Steering:
        """With the quickest replay that agrees with the whole model, on attention that is moved."""
        moved = (self._weights.square() + self._weights.mean(1, keepdim=True) * 0.5)[:, None]
        ways = [self._read_token_only] * self._last + [self._from_layer]

        def agrees(way: Callable[[Tensor], Tensor]) -> bool:
            return torch.allclose(way(moved), expected, rtol=1e-4, atol=1e-4)

        with torch.no_grad():
            expected = self._whole(moved)
            for way in ways if self._stack is not None else ():
                if fault(partial(agrees, way)) is None:
                    return Steering(self._weights, way, self.rerun)
        return Steering(self._weights, self._whole, self.rerun)

    def _run(
        self, tokens: Sequence[Tokens], edits: list[Edit | None], embeddings: Any = None
    ) -> Tensor:
        with _editing(self._classifier.core, edits):
            logits: Tensor = self._classifier.forward(tokens, embeddings)
        return logits

    def _replace(
        self, given: Tensor, _: nn.Module, output: Tensor, weights: Tensor, values: Tensor
    ) -> Tensor:
        """Adds the difference that the weights make, which is exactly 0 for the model's own."""
        rows = torch.arange(len(given), device=given.device)
        own = weights[rows, :, self._readers][:, self._heads]
        change = torch.einsum("dht,dhtw->dhw", given - own, values[:, self._heads])
        readers, heads = rows.new_tensor(self._readers), rows.new_tensor(self._heads)
        return output.index_put((rows[:, None], readers[:, None], heads), change, accumulate=True)

    def rerun(self, weights: Tensor, embeddings: Tensor | None) -> Tensor:
        edits: list[Edit | None] = [*[None] * self._layer, partial(self._replace, weights)]
        return self._run(self._tokens, edits, embeddings)

    def _whole(self, weights: Tensor) -> Tensor:
        return torch.stack([self.rerun(each, None) for each in weights.unbind(1)], dim=1)

    def _from_layer(self, weights: Tensor) -> Tensor:
        assert self._stack is not None
        with starting_at(self._stack, self._layer, self._states[0]):
            edits = (partial(self._replace, each) for each in weights.unbind(1))
            return torch.stack([self._run(self._tokens, [edit]) for edit in edits], dim=1)

    def _read_token_only(self, weights: Tensor) -> Tensor:
        """After the last attention no other token matters, so each copy is a text of one token."""
        assert self._stack is not None
        documents, copies = weights.shape[:2]
        change = torch.einsum("dcht,dhtw->dchw", weights - self._weights[:, None], self._values)
        output = self._output[:, None].expand(-1, copies, -1, -1)
        output = output.index_add(2, torch.tensor(self._heads, device=output.device), change)
        states = self._states[0][range(documents), self._readers].repeat_interleave(copies, dim=0)
        pairs = zip(self._tokens, self._readers, strict=True)
        lone = [one for each, at in pairs for one in [each.take(slice(at, at + 1))] * copies]
        with starting_at(self._stack, self._layer, states[:, None]):
            logits = self._run(lone, [lambda *_: output.flatten(0, 1)[:, None]])
        return logits.view(documents, copies, -1)


def _index(name: str, index: int, count: int) -> int:
    if not -count <= index < count:
        raise UsageError(f"There is no {name} {index}. Choose from 0 to {count - 1}.")
    return index % count
