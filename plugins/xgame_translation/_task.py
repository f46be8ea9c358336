"""Translation as a task: each output token is a decision, made after the earlier ones."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

from xgame import ClassifierOptions, Decision, Document, Tokens, UsageError
from xgame.toolkit import digest
from xgame_torch import log_odds, padded, to_device
from xgame_translation import _translators
from xgame_translation._guesser import TokenGuesser
from xgame_translation._protocols import most_tokens

_FOR_CLASSIFIERS = (
    "labels",
    "query_first",
    "text_first",
    "prompt",
    "base_url",
    "max_tokens",
    "request_fields",
)
_NEEDS = {
    "topk-attention": {"attention"},
    "selective-attention": {"attention", "sparse-attention"},
    "topk-grad": {"gradients"},
    "leave-one-out": {"forward"},
}
"""What "all" stands for. The other explainers cost many passes for each output token."""


class _Embedded(Exception):
    """Ends a forward pass at the source's embeddings."""


class TranslationTask:
    """It implements `xgame.TokenTask`."""

    kind = "translation"
    model_noun = "translator"
    decision_noun = "output token"
    count_key = "tokens"
    shares_pass = True
    layperson = TokenGuesser("paper")
    legend = (
        "For each output token, an explainer picks k source words. CSR is how often the layperson "
        "guesses that token from them and from the earlier output. It measures communication, and "
        "not faithfulness.",
        "Beats random: the lead over as many random words is too large to be chance.",
        "Baselines: the same score with no words, with random words and with all words.",
    )

    def __init__(self, translator: Any) -> None:
        self.translator = translator
        self.name = getattr(translator, "name", None) or type(translator).__name__
        self.details, self.device, self.pad_id, self.mask_id = (
            getattr(translator, name, None) for name in ("details", "device", "pad_id", "mask_id")
        )
        self.has_scores = hasattr(translator, "forward")
        """Whether it can score a translation, and not only make one."""
        self.offers = set(getattr(translator, "offers", ()))
        if self.has_scores:
            self.offers.add("forward")
        if "gradients" in self.offers:
            self.offers.add("differentiable")
        self.all_explainers = [name for name, needs in _NEEDS.items() if needs <= self.offers]
        usual = [name for name in self.all_explainers if name != "leave-one-out"]
        self.default_explainers = usual or self.all_explainers or ["random"]
        remembered = getattr(translator, "dataset", {})
        self.dataset, self.dataset_options = remembered.get("source"), remembered.get("options")

    def fingerprint(self) -> str | None:
        own = getattr(self.translator, "fingerprint", lambda: None)()
        return None if own is None else f"{digest(own):016x}"

    def tokenize(self, documents: Sequence[Document]) -> list[Tokens]:
        return list(self.translator.tokenize([each.text for each in documents]))

    def decisions(self, documents: Sequence[Document]) -> list[list[Decision]]:
        tokens, found = self.tokenize(documents), []
        outputs = self.translator.translate(tokens, [most_tokens(len(each.ids)) for each in tokens])
        for source, output in zip(tokens, outputs, strict=True):
            pieces = tuple(self.translator.pieces(output))
            target = {"output": [*map(int, output)], "source_tokens": len(source.ids)}
            found.append(
                [Decision(piece, pieces[:step], target) for step, piece in enumerate(pieces)]
            )
        return found

    def describe(self, decisions: Sequence[Decision]) -> dict[str, str]:
        return {
            "translation": self.translator.text(decisions[0].target["output"] if decisions else [])
        }

    def embed(self, tokens: Sequence[Tokens]) -> Tensor:
        found: list[Tensor] = []

        def stop(embeddings: Tensor) -> Tensor:
            found.append(embeddings)
            raise _Embedded

        with suppress(_Embedded):
            self.translator.forward(tokens, [[0]] * len(tokens), stop)
        return found[0]

    def forward(
        self,
        tokens: Sequence[Tokens],
        decisions: Sequence[Decision],
        embeddings: Tensor | None = None,
        observe: Callable[[Tensor, Tensor], None] | None = None,
    ) -> Tensor:
        """The log-odds of each token. Without gradients, one row serves all steps of a sentence."""
        if not self.has_scores:
            if any(
                len(t.ids) != d.target["source_tokens"]
                for t, d in zip(tokens, decisions, strict=True)
            ):
                raise UsageError(
                    "This translator cannot score a translation, so no word can be hidden from it. "
                    "Give it a forward method, or choose an explainer that hides no words."
                )
            return torch.zeros(len(tokens))
        steps = [len(each.context) for each in decisions]
        keys = [
            (source.ids.tobytes(), *decision.target["output"]) if embeddings is None else i
            for i, (source, decision) in enumerate(zip(tokens, decisions, strict=True))
        ]
        last = {keys[i]: i for i in sorted(range(len(keys)), key=steps.__getitem__)}
        last = {key: last[key] for key in keys}  # In the order of the rows.
        outputs = [decisions[i].target["output"][: steps[i] + 1] for i in last.values()]
        swap = None if embeddings is None else lambda _: embeddings
        sources = [tokens[i] for i in last.values()]
        logits, weights = self.translator.forward(sources, outputs, swap, observe is not None)
        places = {key: row for row, key in enumerate(last)}
        rows, at = (to_device(e, logits.device) for e in ([places[key] for key in keys], steps))
        if observe is not None:
            for layer in range(weights.shape[1]):
                observe(weights[rows, layer, :, at][:, :, None], weights.new_ones(len(rows), 1))
        if embeddings is None:
            return log_odds(logits, padded(outputs, logits.device))[rows, at]
        return log_odds(logits[rows, at], [each[-1] for each in outputs])


def load(source: Any, options: ClassifierOptions, prefix: str | None = None) -> TranslationTask:
    """The task for whatever ``xgame translation`` takes as its model."""
    for name in (name for name in _FOR_CLASSIFIERS if getattr(options, name)):
        raise UsageError(f"The option {name} does not apply to a translator. Drop it.")
    task = TranslationTask(_translators.load(source, options, prefix))
    if not task.has_scores and options.precision not in ("fp32", "auto"):
        raise UsageError("This translator has no forward method. Drop --precision.")
    return task
