"""Looks inside one pass of a model: its gradients and its attention."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from itertools import count
from time import perf_counter
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from xgame import XgameError
from xgame.toolkit import BatchedModel, Input, Trace
from xgame_torch._devices import one_pass, to_device, to_host
from xgame_torch._log_odds import log_odds
from xgame_torch._recording import Recorder, Tap
from xgame_torch._tf32 import without_tf32

Casting = Callable[[], AbstractContextManager[Any]]
"""Gives the context in which a forward pass has the model's precision."""
_BACKWARD = {"gradients", "layer-gradients", "layer-attributions"}
_BACKWARD |= {"attention-gradients", "attention-knockouts", "attention-statistics"}


def _tokens(inputs: Sequence[Input]) -> list[Any]:
    return [each.tokens for each in inputs]


def _forward(
    model: BatchedModel, casting: Casting, inputs: Sequence[Input], *more: Any
) -> tuple[Tensor, NDArray[np.float64]]:
    """``[rows, classes]`` logits, on the device and checked here. A task's f becomes (0, f)."""
    with one_pass():
        with casting():
            output: Tensor = model.forward(inputs, *more)
        if inputs[0].decision is not None:
            output = torch.stack([torch.zeros_like(output), output], dim=1)
        return output, model.checked(to_host([output])[0].astype(float), inputs)


@contextmanager
def _gradients(enabled: bool = True) -> Iterator[None]:
    """Set the gradient mode, whatever mode the caller is in."""
    with torch.inference_mode(False), torch.set_grad_enabled(enabled), without_tf32():
        yield


def _gradient(model: BatchedModel, odds: Tensor, embeddings: Tensor) -> Tensor:
    """Rows are independent, so the gradient of their sum holds each row's own."""
    if odds.requires_grad:
        (gradient,) = torch.autograd.grad(odds.sum(), embeddings, allow_unused=True)
        if gradient is not None:
            return gradient
    raise XgameError(
        f"The output of {model.name} has no gradient at its word embeddings. Remove no_grad and "
        "detach from its forward, or use an explainer without gradients, such as leave-one-out."
    )


def trace(
    model: BatchedModel,
    casting: Casting,
    inputs: Sequence[Input],
    needs: Collection[str],
    classes: NDArray[np.intp] | None,
) -> Trace:
    """Run one batch, and record what is needed. Attention is reduced layer by layer."""
    if not needs:
        with model.blaming(), torch.no_grad():
            return Trace(_forward(model, casting, inputs)[1], {})
    tokens = _tokens(inputs)
    recorder = Recorder(needs, model.abilities.depth, tokens)
    more: dict[str, Tensor] = {}
    backward = any(need.partition(":")[0] in _BACKWARD for need in needs)
    with model.blaming(), _gradients(backward):
        embeddings = model.source.embed(tokens).detach().requires_grad_() if backward else None
        with _tapping(model, recorder.tap):
            output, logits = _forward(model, casting, inputs, embeddings, recorder.observer)
        started = perf_counter()
        if embeddings is not None:
            if classes is None:
                likeliest = zip(inputs, logits.argmax(axis=1), strict=True)
                classes = np.array(
                    [c if e.decided_class is None else e.decided_class for e, c in likeliest]
                )
            gradient = _gradient(model, log_odds(output, classes), embeddings)
            more = {"embeddings": embeddings, "gradients": gradient}
        for name in recorder.missing():
            raise XgameError(f"{model.name} offers {name!r} but gave none.")
        records = recorder.records(**more)
    return Trace(logits, records, (perf_counter() - started) * backward)


def _tapping(model: BatchedModel, tap: Tap | None) -> AbstractContextManager[Any]:
    return model.abilities.tapping(tap) if tap and model.abilities.tapping else nullcontext()


class Differentiable:
    """The log-odds of the predicted class as a function of the word embeddings, for Captum.

    Call it with embeddings and the matching entries of `rows`. Any number of copies may be
    stacked: they run within the batch limit, and no graph outlives its pass.
    """

    def __init__(
        self,
        model: BatchedModel,
        casting: Casting,
        inputs: Sequence[Input],
        classes: NDArray[np.intp],
    ) -> None:
        self._model, self._classifier = model, model.source
        self._inputs, self._classes, self._casting = inputs, classes, casting
        self.embeddings = self._embed(_tokens(inputs))
        """``[documents, tokens, width]``, padded on the right."""
        self.rows = torch.arange(len(inputs))
        """Pass this as Captum's ``additional_forward_args``."""

    def _embed(self, tokens: Any) -> Tensor:
        with self._model.blaming(), _gradients(False):
            embeddings: Tensor = self._classifier.embed(tokens)
        return embeddings.detach()

    def baseline(self, kind: str = "pad") -> Tensor:
        """The embeddings with every word replaced; special and query tokens stay as they are.

        ``kind`` is "pad", "mask" or "zero". A model without that token gets zeros.
        """
        filler = getattr(self._classifier, f"{kind}_id", None)
        is_word = torch.zeros(self.embeddings.shape[:2], dtype=torch.bool)
        replaced = []
        for row, (each, tokens) in enumerate(zip(self._inputs, _tokens(self._inputs), strict=True)):
            words = each.alignment().sum(axis=1) > 0
            is_word[row, : len(words)] = torch.from_numpy(words)
            replaced.append(replace(tokens, ids=np.where(words, filler or 0, tokens.ids)))
        if filler is not None:
            return self._embed(replaced)
        return self.embeddings.masked_fill(to_device(is_word[..., None], self.embeddings.device), 0)

    def through(self, layer: int) -> tuple[Callable[[Tensor, Tensor], Tensor], nn.Module]:
        """For Captum's layer methods: a function like this one, and the module to give them.

        The output of that layer goes through the module. The function keeps its graph, so call it
        with no more than `batch_size` rows, all of one document. Needs "layer-gradients".
        """
        module, model = nn.Identity(), self._model

        def forward(embeddings: Tensor, rows: Tensor) -> Tensor:
            inputs, calls = [self._inputs[row] for row in rows.tolist()], count()
            wanted = layer % model.abilities.depth
            tap = Tap(lambda states: module(states) if next(calls) == wanted else states)
            with model.blaming(), _tapping(model, tap):
                output, _ = _forward(model, self._casting, inputs, embeddings)
            return log_odds(output, self._classes[rows.tolist()])

        return forward, module

    @property
    def batch_size(self) -> int:
        """How many copies of its longest document are within the batch limit."""
        rows, tokens = self._model.limits()
        return max(1, min(rows, tokens // self.embeddings.shape[1]))

    def __call__(self, embeddings: Tensor, rows: Tensor) -> Tensor:
        """``[copies]`` log-odds from ``[copies, tokens, width]`` embeddings."""
        wanted = embeddings.requires_grad and torch.is_grad_enabled()
        inputs = [self._inputs[row] for row in rows.tolist()]
        classes = self._classes[rows.tolist()]
        odds = torch.empty(len(inputs), device=embeddings.device)
        gradients = torch.zeros_like(embeddings) if wanted else None
        for batch in self._model.plan(inputs):
            some = [inputs[i] for i in batch]
            length, places = some[0].length, to_device(batch, embeddings.device)
            with self._model.blaming(), _gradients(wanted):
                leaf = embeddings.detach()[places, :length].to(self.embeddings.dtype)
                output, _ = _forward(self._model, self._casting, some, leaf.requires_grad_(wanted))
                values = log_odds(output, classes[batch])
                if gradients is not None:
                    gradients[places, :length] = _gradient(self._model, values, leaf).to(gradients)
            odds[places] = to_device(values.detach(), odds.device)
        if gradients is None:
            return odds
        # Zero in value, this term gives the result the gradients that were just computed.
        return odds + ((embeddings - embeddings.detach()) * gradients).sum(dim=(1, 2))
