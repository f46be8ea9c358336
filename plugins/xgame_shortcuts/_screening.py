"""A small experiment on each candidate: which class it favours, and where it begins and ends."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from xgame.toolkit import least_lead
from xgame_shortcuts._corpus import Corpus, Floats, Phrase, has_letters, inside
from xgame_shortcuts._edits import Edit, copies, insertion, usual_place
from xgame_shortcuts._model import Model

_FOR_CLASS, _FOR_EFFECT = 8, 12
"""How many documents each step takes."""
_CLIP = 1e-9


@dataclass(frozen=True)
class Cue:
    """A phrase that favours a class."""

    phrase: Phrase
    label: int
    place: str
    """Where it is inserted."""
    effect: float
    """Roughly what it adds to the probability of that class."""


def screen(model: Model, phrases: Sequence[Phrase]) -> list[Cue]:
    """The phrases that have an effect. One whose effect comes from a part is replaced by it."""
    cues, done = list[Cue](), set[Phrase]()
    while phrases:
        done.update(phrases)
        found, parts = _screened(model, phrases)
        cues += found
        phrases = [each for each in dict.fromkeys(parts) if each not in done]
    counts = model.corpus.counts
    return [
        cue
        for cue in cues
        if not any(
            inside(cue.phrase, other.phrase)
            and cue.label == other.label
            and 4 * counts[other.phrase] >= counts[cue.phrase]
            for other in cues
        )
    ]


def _screened(model: Model, phrases: Sequence[Phrase]) -> tuple[list[Cue], list[Phrase]]:
    places = {phrase: usual_place(model, phrase) for phrase in phrases}
    # Screening uses the last documents, since the reported flip rates come from the first.
    recipients = {
        phrase: model.corpus.independent(model.documents_without(phrase)[::-1])
        for phrase in phrases
    }

    def edits(part: Phrase, phrase: Phrase, documents: Sequence[int]) -> list[Edit]:
        return [insertion(model, part, i, places[phrase], "screening") for i in documents]

    first = {each: edits(each, each, _balanced_sample(model, recipients[each])) for each in phrases}
    model.ask((x for own in first.values() for x in copies(own)), "Screening phrases")
    labels, second = {}, {}
    for phrase in (each for each in phrases if first[each]):
        probabilities, odds = _shifts(model, first[phrase])
        labels[phrase] = label = int((probabilities + odds / 100).mean(axis=0).argmax())
        of_other_classes = [i for i in recipients[phrase] if model.decisions[i] != label]
        if documents := of_other_classes[:_FOR_EFFECT]:
            parts = [phrase, *(part for split in _splits(phrase) for part in split)]
            second[phrase] = {part: edits(part, phrase, documents) for part in parts}
    every = (own for by_part in second.values() for own in by_part.values())
    model.ask((x for own in every for x in copies(own)), "Screening their parts")
    cues, instead = [], []
    for phrase, by_part in second.items():
        label = labels[phrase]
        effects = {part: _shifts(model, own)[1][:, label] for part, own in by_part.items()}
        if not all(_form_one_cue(model.corpus, *split, effects) for split in _splits(phrase)):
            instead.append(max(phrase[1:], phrase[:-1], key=lambda part: effects[part].mean()))
        elif effects[phrase].mean() > 1e-6:
            effect = float(_shifts(model, by_part[phrase])[0][:, label].mean())
            cues.append(Cue(phrase, label, places[phrase], effect))
    return cues, instead


def _balanced_sample(model: Model, documents: Sequence[int]) -> list[int]:
    """A few of them, from each predicted class in turn."""
    seen, turns = Counter[int](), {}
    for document in documents:
        turns[document] = seen[model.decisions[document]]
        seen[model.decisions[document]] += 1
    return sorted(documents, key=turns.__getitem__)[:_FOR_CLASS]


def _shifts(model: Model, edits: Sequence[Edit]) -> tuple[Floats, Floats]:
    """``[edits, classes]``: the probabilities and the log-odds, less those of the controls."""
    probabilities = model.answers(list(copies(edits)))[1]
    odds = logit(probabilities.clip(_CLIP, 1 - _CLIP))
    shifts = probabilities[::2] - probabilities[1::2]
    return np.nan_to_num(shifts), np.nan_to_num(odds[::2] - odds[1::2])


def _splits(phrase: Phrase) -> list[tuple[Phrase, Phrase]]:
    return [(phrase[:i], phrase[i:]) for i in range(1, len(phrase))]


def _form_one_cue(
    corpus: Corpus, left: Phrase, right: Phrase, effects: dict[Phrase, Floats]
) -> bool:
    """Whether two parts make one cue.

    They do if together they move the log-odds by more than their sum. They also do if the stronger
    part mostly occurs in this phrase, and the other contributes to the effect.
    """
    phrase = left + right
    whole, size = effects[phrase], float(effects[phrase].mean())
    weak, strong = sorted((left, right), key=lambda part: effects[part].mean())

    def exceeds(other: Floats, share: float) -> bool:
        significant = least_lead(whole, other, np.arange(len(whole)), 0.05) > 0
        return significant and size - float(other.mean()) > share * size

    def mostly_in_phrase(part: Phrase) -> bool:
        return 2 * corpus.counts[phrase] >= corpus.counts[part] + 3

    if size <= 0:
        return False
    summed = np.sum([effects[part] * (effects[part].mean() > 0) for part in (weak, strong)], axis=0)
    if exceeds(summed, 0.25):
        return True
    if not mostly_in_phrase(strong):
        return False
    if effects[weak].mean() > 0.2 * size or exceeds(effects[strong], 0.25):
        return True
    if not has_letters(weak):
        return False
    if mostly_in_phrase(weak):
        return not np.allclose(whole, effects[strong], atol=1e-4)
    return len(phrase) == 2 and exceeds(effects[strong], 0.05)
