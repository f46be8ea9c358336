"""An NLI model as a classifier of any labels, as in the zero-shot pipeline of transformers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xgame import ClassifierOptions, Document, Tokens, UsageError, XgameError
from xgame_blackbox import required_labels
from xgame_hf._parts import load_parts
from xgame_hf._tokens import tokenize
from xgame_hf._transformer import Transformer
from xgame_torch import Observer, Rows

HYPOTHESIS = "This example is {}."


class ZeroShot(Transformer):
    """A label's logit is how strongly the text entails the hypothesis about that label.

    A document's tokens stop at the end of its text, and each label adds its own ending.
    """

    def __init__(
        self, model: Any, tokenizer: Any, options: ClassifierOptions, pipeline: Any = None
    ) -> None:
        given = getattr(pipeline, "_preprocess_params", {})
        options = replace(options, labels=options.labels or given.get("candidate_labels"))
        self._pipeline = pipeline
        self._alone = bool(getattr(pipeline, "_postprocess_params", {}).get("multi_label"))
        """Whether one label is weighed against its contradiction, and not against other labels."""
        if not self._alone:
            self._candidates = labels = required_labels(options, "zero-shot:")
        elif options.labels and len(options.labels) == 1:
            self._candidates = list(options.labels)
            labels = [f"not {options.labels[0]}", options.labels[0]]
        else:
            raise UsageError(
                "This pipeline has multi_label=True, so it scores each label alone. Name the one "
                "label to explain with --labels."
            )
        super().__init__(model, tokenizer, labels)
        template = options.prompt or given.get("hypothesis_template", HYPOTHESIS)
        self._template = template = template.replace("{label}", "{}")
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
        hypotheses = [template.replace("{}", label) for label in self._candidates]
        pairs = tokenize(tokenizer, [Document("a", each) for each in hypotheses], None)
        self._endings = [p.take(slice(np.flatnonzero(p.spans[:, 1])[-1] + 1, None)) for p in pairs]
        lengths = [len(each.ids) for each in self._endings]
        self._longest, self._room = hypotheses[int(np.argmax(lengths))], max(lengths)
        self.copies, self.details = len(hypotheses), {"prompt": template}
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
        return self._classes(torch.stack([output.logits for output in outputs], dim=1))

    def _classes(self, logits: Tensor) -> Tensor:
        """From ``[documents, hypotheses, NLI classes]``."""
        if self._alone:
            return logits[:, 0, [0 if self._entailment else -1, self._entailment]]
        return logits[..., self._entailment]

    def plain(self, document: Document) -> Sequence[float] | None:
        if self.tokenize([document])[0].seen is not None:
            return None  # The pipeline cuts a long text at another place for each label.
        # A pipeline would give a tokenizer that has no padding token one, for good.
        if self._pipeline is None or self.tokenizer.pad_token is None:
            hypotheses = [self._template.replace("{}", label) for label in self._candidates]
            logits = torch.stack([self.plain_logits(document.text, each) for each in hypotheses])
            return self._classes(logits[None])[0].softmax(0).tolist()
        template = self._template.replace("{", "{{").replace("}", "}}").replace("{{}}", "{}")
        answer = self._pipeline(document.text, self._candidates, hypothesis_template=template)
        scores = [answer["scores"][answer["labels"].index(each)] for each in self._candidates]
        return [1 - scores[0], scores[0]] if self._alone else scores

    def settings(self) -> Any:
        return [super().settings(), self._entailment, self._alone]


def load(name: str, options: ClassifierOptions) -> ZeroShot:
    required_labels(options, "zero-shot:")
    return ZeroShot(*load_parts(name, options), options)
