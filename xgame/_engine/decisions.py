"""The decisions of a run, each with its answer, its fold and its group."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from xgame._base.abilities import TaskAbilities
from xgame._base.documents import content_hash
from xgame._base.errors import TooFew, XgameError
from xgame._base.feedback import notice
from xgame._data.folds import TRAIN, Indexes, Layout, refuse_one_class
from xgame._explain.outputs import Explained
from xgame._explain.refusals import answered
from xgame._explain.runtime import Runtime
from xgame._model.inputs import Input, decisions_of, predicted


class Decisions:
    """Lists and arrays have an item per decision, unless they say otherwise.

    The decisions of one document follow each other, and share its fold and its group. A document
    that got no prediction is left out.
    """

    def __init__(
        self,
        runtime: Runtime,
        layout: Layout,
        sources: Sequence[Input],
        by_document: Sequence[Sequence[Input]],
        explained: Explained,
        gold_labels: Mapping[str, str | None],
    ) -> None:
        model, inputs = runtime.model, [each for own in by_document for each in own]
        self.task = model.abilities if isinstance(model.abilities, TaskAbilities) else None
        """None for classification."""
        self.unanswered = len(explained.refusals)
        if self.unanswered:  # Only a classifier can refuse, so these are indexes of documents too.
            kept, inputs, explained = answered(model.name, inputs, explained)
            layout, sources, by_document = layout.keeping(kept), inputs, [[e] for e in inputs]
        self.layout, self.inputs, self.explained = layout, inputs, explained
        self.unit = sources[0].unit
        self.sources = sources
        """An input per document."""
        self.owners = np.repeat(np.arange(len(sources)), [len(own) for own in by_document])
        """The index of its document."""
        self.logits = explained.logits
        self.made = decisions_of(inputs, self.logits, model.labels)
        self.answers = [each.answer for each in self.made]
        self.labels = None if self.task else model.labels
        """All possible answers, where they are known."""
        self.gold = [gold_labels.get(layout.documents[i].label or "") for i in self.owners]
        self.document_folds = layout.folds(None if self.task else predicted(inputs, self.logits))
        self.folds, self.groups = self.document_folds[self.owners], layout.groups[self.owners]
        self._name = model.name
        if (self.folds == TRAIN).all():
            noun = self.task.decision_noun if self.task else "decision"
            raise TooFew(f"{model.name} gives no {noun} to explain. Check the model and the data.")
        # Training and sampling follow this order, so the order of the file changes nothing.
        hashes = np.array([content_hash(each, runtime.seed) for each in layout.documents], "uint64")
        self.order = np.argsort(hashes[self.owners], kind="stable")

    def of_documents(self, documents: Sequence[int]) -> list[int]:
        """The decisions of these documents."""
        return list(np.flatnonzero(np.isin(self.owners, documents)).tolist())

    def splits(self) -> Iterator[tuple[int, Indexes, Indexes]]:
        """Each fold, with the decisions to train on and the decisions to score."""
        folds = self.folds[self.order]
        for fold in np.unique(folds[folds != TRAIN]).tolist():
            yield fold, self.order[folds != fold], self.order[folds == fold]

    def check_answers(self) -> None:
        """Refuse decisions that give a layperson nothing to learn or to guess."""
        name = self._name
        if None in self.answers:
            raise XgameError(
                f"{name} gives no answer to guess. Its task needs has_answers = False."
            )
        if len(np.unique(self.folds)) < 2:
            raise TooFew(f"{name} gives almost no output. Check the model and the data.")
        if self.task is not None:
            return
        scored, answers = self.layout.scored, list(map(str, self.answers))
        refuse_one_class(name, answers[:scored], "scored")
        refuse_one_class(name, answers[scored:], "training")
        best = np.sort(self.logits[:scored], axis=1)[:, -2:]
        if self.inputs[0].decided_class is None and (ties := int((best[:, 0] == best[:, 1]).sum())):
            notice(
                f"On {ties:,} scored documents the classifier's likeliest classes tie exactly. "
                "The first of them counts as its prediction."
            )
