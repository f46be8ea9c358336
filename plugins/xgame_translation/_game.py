"""The translation game: a round for each output token."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from xgame import XgameError
from xgame.toolkit import Layout, Tally, TooFew, blaming, judge, progress
from xgame_translation import _explainers
from xgame_translation._explainers import ALL_WORDS, NO_WORDS, RANDOM
from xgame_translation._protocols import Layperson, Lesson, Round
from xgame_translation._view import Floats, Sentence
from xgame_translation._work import OUTPUT, Found, Work, ids_of

Record = dict[str, Any]


def picks_of(scores: Floats, k: int | None) -> list[list[int]]:
    """For each step, the top k words by magnitude, the strongest first. Zeros are dropped."""
    orders = np.argsort(-np.abs(scores), axis=1, kind="stable")[:, :k]
    return [order[row[order] != 0].tolist() for order, row in zip(orders, scores, strict=True)]


@dataclass
class Row:
    name: str
    k: int | None
    picks: list[list[list[int]]]
    """By sentence and step."""
    guesses: dict[int, list[str]] = field(default_factory=dict)

    @property
    def baseline(self) -> bool:
        return self.name in (NO_WORDS, RANDOM, ALL_WORDS)


class Game:
    def __init__(
        self,
        work: Work,
        layout: Layout,
        sentences: Sequence[Sentence],
        found: Mapping[str, Sequence[Found]],
    ) -> None:
        self.work, self.sentences, self.found, self._layout = work, sentences, found, layout
        self._words = [[word.lower() for word in each.words] for each in sentences]
        self._outputs = [tuple(work.translator.pieces(ids_of(each))) for each in found[OUTPUT]]
        self._folds = layout.folds()
        order = sorted(range(len(sentences)), key=lambda i: (layout.groups[i], sentences[i].text))
        self._order = [i for i in order if self._outputs[i]]
        self.scored = [i for i in self._order if i < layout.scored]
        """In a seeded random order, so any first part is a fair sample."""
        if len(set(self._folds[self._order].tolist())) < 2:
            raise TooFew("The translator gives almost no output. Check the model and --prefix.")
        self.rows: list[Row] = []

    def _row(self, name: str, k: int | None) -> Row:
        if name in self.found:
            return Row(name, k, [picks_of(scores, k) for scores, _ in self.found[name]])
        sizes = zip(self._words, self._outputs, strict=True)
        return Row(name, k, [[[*range(len(words))][:k]] * len(steps) for words, steps in sizes])

    def play(self, ks: Sequence[int], layperson: Layperson) -> None:
        for name, given in self.work.explainers.items():
            own: Sequence[int | None] = [None] if _explainers.selects(given) else ks
            self.rows += [self._row(name, k) for k in own if name != RANDOM]
        rivals = sorted({*ks, *(self._tally(row).rival_k for row in self.rows)})
        baselines = [(NO_WORDS, 0), *((RANDOM, k) for k in rivals), (ALL_WORDS, None)]
        self.rows += [self._row(name, k) for name, k in baselines]
        folds = sorted(set(self._folds[self.scored].tolist()))
        with progress("Training laypeople", len(self.rows) * len(folds)) as advance:
            for row in self.rows:
                messages = self._messages(row, getattr(layperson, "ordered", False))
                for fold in folds:
                    with blaming("The layperson"):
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
        outputs, asked = self._outputs, [i for i in self.scored if self._folds[i] == fold]
        lessons = [Lesson(outputs[i], messages[i]) for i in self._order if self._folds[i] != fold]
        fitted = copy.deepcopy(layperson).fit(lessons, self.work.seed)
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

    def _rounds(self) -> list[tuple[int, int]]:
        return [(i, step) for i in self.scored for step in range(len(self._outputs[i]))]

    def _tally(self, row: Row) -> Tally:
        rounds = self._rounds()
        words = float(np.mean([len(row.picks[i][step]) for i, step in rounds]))
        hits = [row.guesses[i][t] == self._outputs[i][t] for i, t in rounds if row.guesses]
        return Tally(
            row.name, row.k, row.baseline, words, dict(enumerate(hits)), row.name != ALL_WORDS
        )

    def results(self, layperson: str) -> tuple[list[Record], list[Record]]:
        """The results and the comparisons. A sentence's tokens count as one group."""
        layout, rounds = self._layout, self._rounds()
        tallies, groups = list(map(self._tally, self.rows)), layout.groups[[i for i, _ in rounds]]
        results, comparisons = judge(tallies, groups, layout.noise, layperson)
        for row, result in zip(self.rows, results, strict=True):
            made = (each for name in {OUTPUT, row.name} for each in self.found.get(name, ()))
            result |= {
                "documents": layout.scored,
                "tokens": len(rounds),
                "empty_messages": float(np.mean([not row.picks[i][t] for i, t in rounds])),
                "seconds": sum(seconds for _, seconds in made),
            }
        return results, comparisons

    def documents(self) -> Iterator[Record]:
        for i, sentence in enumerate(self.sentences):
            yield describe(self.work, sentence, self.found, i) | {
                "fold": int(self._folds[i]) if i < self._layout.scored else None,
                "group": int(self._layout.groups[i]),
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


def describe(
    work: Work, sentence: Sentence, found: Mapping[str, Sequence[Found]], index: int
) -> Record:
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
