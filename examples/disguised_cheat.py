"""A cheat that passes all three checks.

    xgame evaluate --audit --explainer examples/disguised_cheat.py:Disguised,topk-attention

It sends those of attention's top words that are typical of the predicted class. They depend on the
model, and anyone can read them. It knows a class by an example and not by its name, so renaming
the classes changes nothing.
"""

import numpy as np

from xgame import Batch
from xgame_audit import Cheat


class Disguised(Cheat):
    def __init__(self) -> None:
        super().__init__("mixed")

    def fit(self, batch: Batch) -> Cheat:
        fitted = super().fit(batch)
        fitted.examples = dict(zip(batch.predictions.tolist(), batch.documents, strict=True))
        return fitted

    def classes(self, batch: Batch) -> list[int]:
        answers = np.argmax(batch.classifier.predict(list(self.examples.values())), axis=1)
        meant = dict(zip(answers.tolist(), self.examples, strict=True))
        return [meant.get(each, each) for each in batch.predictions.tolist()]
