"""The translation game: a round for each output token."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from xgame import XgameError, progress, toolkit
from xgame.toolkit import TRAIN, Judge, Layout, Tally, TooFew
from xgame_translation import explainers
from xgame_translation.explaining import OUTPUT, Found, Work, ids_of
from xgame_translation.protocols import Layperson, Lesson, Round
from xgame_translation.view import Floats, Sentence

Record = dict[str, Any]


def picks_of(scores: Floats, k: int | None) -> list[list[int]]:
    """For each step, the top k words by magnitude, the strongest first. Zeros are dropped."""
    orders = np.argsort(-np.abs(scores), axis=1, kind="stable")[:, :k]
    return [order[row[order] != 0].tolist() for order, row in zip(orders, scores, strict=True)]


@dataclass
class Row:
    name: str
    k: int | None
    baseline: bool
    picks: list[list[list[int]]]
    """By sentence and step."""
    guesses: dict[int, list[str]] = field(default_factory=dict)


class Game:
    def __init__(
        self,
        work: Work,
        layout: Layout,
        sentences: Sequence[Sentence],
        found: dict[str, list[Found]],
    ) -> None:
        self._work, self._layout, self._sentences, self._found = work, layout, sentences, found
        self._words = [[word.lower() for word in each.words] for each in sentences]
        self._outputs = [tuple(work.translator.pieces(ids_of(each))) for each in found[OUTPUT]]
        self._groups = toolkit.group_numbers(layout.documents, work.seed)
        self._folds = layout.folds(self._groups, np.zeros(len(sentences), dtype=np.intp))
        order = sorted(range(len(sentences)), key=lambda i: (self._groups[i], sentences[i].text))
        self._order = [i for i in order if self._outputs[i]]
        self._scored = [i for i in self._order if self._folds[i] != TRAIN]
        if len(set(self._folds[self._order].tolist())) < 2:
            raise TooFew("The translator gives almost no output. Check the model and --prefix.")
        self.rows: list[Row] = []

    def _row(self, name: str, k: int | None, baseline: bool = False) -> Row:
        return Row(name, k, baseline, [picks_of(scores, k) for scores, _ in self._found[name]])

    def play(self, ks: Sequence[int], layperson: Layperson) -> None:
        for name, given in self._work.explainers.items():
            own: Sequence[int | None] = (
                [None] if getattr(explainers.build(given), "selects", False) else ks
            )
            self.rows += [self._row(name, k) for k in own if name != explainers.RANDOM]
        rivals = {*ks, *(max(1, round(self._mean_words(r))) for r in self.rows if r.k is None)}
        fixed = [
            Row(
                name,
                k,
                True,
                [
                    [[*range(len(w))][:k]] * len(o)
                    for w, o in zip(self._words, self._outputs, strict=True)
                ],
            )
            for name, k in (("no-words", 0), ("all-words", None))
        ]
        self.rows += [
            fixed[0],
            *(self._row(explainers.RANDOM, k, True) for k in sorted(rivals)),
            fixed[1],
        ]
        folds = sorted(set(self._folds[self._scored].tolist()))
        with progress("Training laypeople", len(self.rows) * len(folds)) as advance:
            for row in self.rows:
                messages = self._messages(row, getattr(layperson, "ordered", False))
                for fold in folds:
                    with toolkit.blaming("The layperson"):
                        row.guesses |= self._fold(layperson, messages, fold)
                    advance(1)

    def _messages(self, row: Row, ordered: bool) -> list[tuple[tuple[str, ...], ...]]:
        arrange: Any = list if ordered else sorted
        pairs = zip(self._words, row.picks, strict=True)
        return [
            tuple(tuple(arrange(words[p] for p in step)) for step in steps)
            for words, steps in pairs
        ]

    def _fold(
        self, layperson: Layperson, messages: Sequence[Any], fold: int
    ) -> dict[int, list[str]]:
        """Each step has a call of its own, so no call holds a token that is to be guessed."""
        outputs, asked = self._outputs, [i for i in self._scored if self._folds[i] == fold]
        lessons = [Lesson(outputs[i], messages[i]) for i in self._order if self._folds[i] != fold]
        fitted = copy.deepcopy(layperson).fit(lessons, self._work.seed)
        guesses: dict[int, list[str]] = {i: [] for i in asked}
        for step in range(max(len(outputs[i]) for i in asked)):
            going = [i for i in asked if step < len(outputs[i])]
            answers = fitted.predict([Round(outputs[i][:step], messages[i][step]) for i in going])
            if len(answers) != len(going):
                raise XgameError(
                    f"The layperson gave {len(answers)} answers to {len(going)} rounds."
                )
            for i, answer in zip(going, answers, strict=True):
                guesses[i].append(str(answer))
        return guesses

    def _mean_words(self, row: Row) -> float:
        return float(np.mean([len(step) for i in self._scored for step in row.picks[i]]))

    def results(self, layperson: str) -> tuple[list[Record], list[Record]]:
        """The results and the comparisons. A sentence's tokens count as one group."""
        rounds = [(i, step) for i in self._scored for step in range(len(self._outputs[i]))]
        noise = toolkit.training_noise(self._layout.scored, self._layout.training)
        judge, tallies = Judge(self._groups[[i for i, _ in rounds]], noise), []
        for row in self.rows:
            hits = {n: row.guesses[i][t] == self._outputs[i][t] for n, (i, t) in enumerate(rounds)}
            tallies.append(Tally(row.name, row.k, row.baseline, self._mean_words(row), hits))
        players = [each for each in tallies if each.name in self._work.explainers]
        silent = next(each for each in tallies if each.name == "no-words")
        comparisons = judge.compare(
            [*players, *(replace(silent, k=k) for k in {p.rival_k for p in players})]
        )
        results = []
        for row, tally in zip(self.rows, tallies, strict=True):
            spent = (
                seconds
                for name in {OUTPUT, row.name} & self._found.keys()
                for _, seconds in self._found[name]
            )
            results.append(
                judge.result(tally, layperson, comparisons)
                | {
                    "documents": self._layout.scored,
                    "tokens": len(rounds),
                    "empty_messages": float(np.mean([not row.picks[i][t] for i, t in rounds])),
                    "beats_no_words": toolkit.beats(
                        comparisons, row.name, "no-words", tally.rival_k
                    )
                    if row.name in self._work.explainers
                    else None,
                    "seconds": sum(spent),
                }
            )
        return results, comparisons

    def documents(self) -> Iterator[Record]:
        for i, sentence in enumerate(self._sentences):
            yield describe(self._work, sentence, self._found, i) | {
                "fold": None if self._folds[i] == TRAIN else int(self._folds[i]),
                "group": int(self._groups[i]),
                "explanations": [
                    {
                        "explainer": row.name,
                        "k": row.k,
                        "picks": row.picks[i],
                        "guesses": row.guesses.get(i),
                    }
                    for row in self.rows
                ],
            }


def describe(work: Work, sentence: Sentence, found: dict[str, list[Found]], index: int) -> Record:
    """A sentence, its translation, and each explainer's ``[steps, words]`` scores."""
    ids = ids_of(found[OUTPUT][index])
    return {
        "text": sentence.text,
        "translation": work.translator.text(ids),
        "output": work.translator.pieces(ids),
        "truncated": sentence.tokens.seen is not None,
        "words": sentence.spans.tolist(),
        "scores": {name: found[name][index][0].tolist() for name in found if name != OUTPUT},
    }
