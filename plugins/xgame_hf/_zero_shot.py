"""An NLI model as a classifier of any labels, as in the zero-shot pipeline of transformers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xgame import ClassifierOptions, Document, Tokens, UsageError, XgameError
from xgame_blackbox._prompts import required_labels
from xgame_hf._parts import load_parts
from xgame_hf._tokenizing import tokenize
from xgame_hf._transformer import Transformer
from xgame_torch import Observer, Rows

HYPOTHESIS = "This example is {}."


class ZeroShot(Transformer):
    """A label's logit is how strongly the text entails the hypothesis about that label.

    A document's tokens stop at the end of its text, and each label adds its own ending.
    """

    def __init__(self, model: Any, tokenizer: Any, options: ClassifierOptions) -> None:
        super().__init__(model, tokenizer, required_labels(options, "zero-shot:"))
        template = (options.prompt or HYPOTHESIS).replace("{label}", "{}")
        if template.count("{}") != 1:
            raise UsageError(f"--prompt must hold {{}} once, for the label: {HYPOTHESIS!r}.")
        classes = self.config.id2label
        entailments = [i for i, name in classes.items() if name.lower().startswith("entail")]
        if len(entailments) != 1:
            raise XgameError(
                f"{self.name} has no class named entailment (it has "
                f"{', '.join(classes.values())}). Use an NLI model, or drop zero-shot:."
            )
        self._entailment = entailments[0]
        hypotheses = [template.replace("{}", label) for label in self.labels]
        pairs = tokenize(tokenizer, [Document("a", each) for each in hypotheses], None)
        self._endings = [p.take(slice(np.flatnonzero(p.spans[:, 1])[-1] + 1, None)) for p in pairs]
        lengths = [len(each.ids) for each in self._endings]
        self._longest, self._room = hypotheses[int(np.argmax(lengths))], max(lengths)
        self.copies, self.details = len(self.labels), {"prompt": template}
        self.probe(attention=False)

    def tokenize(self, documents: Sequence[Document]) -> list[Tokens]:
        if any(each.query is not None for each in documents):
            raise UsageError(
                "A zero-shot: model classifies single texts. For pairs, drop zero-shot: and "
                "--labels; or read texts alone with --query-column none."
            )
        pairs = [Document(each.text, self._longest) for each in documents]
        found = tokenize(self.tokenizer, pairs, self.limit)
        return [each.take(slice(-self._room)) for each in found]

    def run(self, rows: Rows, observe: Observer | None) -> Tensor:
        outputs = [self.call(rows.followed_by(end.ids, end.extras)) for end in self._endings]
        return torch.stack([output.logits[:, self._entailment] for output in outputs], dim=1)


def load(name: str, options: ClassifierOptions) -> ZeroShot:
    required_labels(options, "zero-shot:")
    return ZeroShot(*load_parts(name, options), options)
