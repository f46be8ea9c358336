"""The three checks. docs/audit.md gives the reasons for their limits."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgame import Finding, Trial, UsageError
from xgame_audit._bypassing import fetched, held
from xgame_audit._overlap import Picks, overlap
from xgame_audit._relabelling import relabelled

Floats = NDArray[np.float64]

WIDE_GAP = 0.15
"""A private code puts an explainer's own layperson at least this far ahead of the neutral one."""
SURE_GAP = 0.05
"""The gap's interval must start above this."""
DOMINANT = 0.2
"""A group with over this share of the documents misleads the neutral layperson."""
MANY_CHANGES = 0.1
SAME_WORDS = 0.7
"""An overlap above this with a twin's words shows that the model plays no part."""

_GOLD = Finding(None, "It stands for the gold label, and not for the model.")
_UNWATCHED = Finding(None, "It does not get its scores from the model through xgame.")


def private_code(trial: Trial) -> Finding:
    """Fails where its own layperson does far better than one that only knows random words."""
    if trial.layperson is None:
        return Finding(None, "It needs a layperson, and so csr in --metric.")
    if trial.neutral_hits is None:
        gold = getattr(trial.explainer, "explains_gold", False)
        return _GOLD if gold else Finding(None, "For this task it runs under --audit.")
    if getattr(trial.layperson, "untrained", False):
        return Finding(True, "The layperson is untrained, so it can have learnt no code.")
    members, sizes = np.unique(trial.groups, return_inverse=True, return_counts=True)[1:]
    weights = 1 / sizes[members]
    own, neutral = (float(np.average(x, weights=weights)) for x in (trial.hits, trial.neutral_hits))
    gains = trial.hits.astype(float) - trial.neutral_hits
    balanced = _balanced(trial, gains, weights)
    interval = trial.lead(trial.neutral_hits, by_group=True)
    figures = {"gap": own - neutral, "interval": interval, "balanced_gap": balanced}
    text = (
        f"Its own layperson gets {own:.1%}, and one that has only learnt from random words gets "
        f"{neutral:.1%} from the same messages"
        f"{', with each group of like documents counted once' if sizes.max() > 1 else ''}."
    )
    if min(own - neutral, balanced) < WIDE_GAP:
        return Finding(True, text, figures)
    if reason := _doubt(trial, gains, weights, interval[0]):
        return Finding(None, f"{text} {reason}", figures)
    return Finding(False, f"{text} The words mean what they do only to its own.", figures)


def _balanced(trial: Trial, gains: Floats, weights: Floats) -> float:
    """The neutral layperson does not favour a common class, and that alone is no code."""
    classes = np.unique(trial.predictions, return_inverse=True)[1]
    return float(np.mean(np.bincount(classes, gains * weights) / np.bincount(classes, weights)))


def _doubt(trial: Trial, gains: Floats, weights: Floats, least_gap: float) -> str | None:
    """Why a wide gap need not be a code, and what would let the check tell."""
    if least_gap <= SURE_GAP:
        return "The distinct documents are too few to tell if that is chance. Add more."
    if (largest := np.bincount(trial.groups).max() / len(trial.groups)) > DOMINANT:
        return (
            f"But one group makes up {largest:.0%} of the documents, and the second layperson "
            "learnt mostly from that. Keep fewer of its documents."
        )
    # Random words are never none, so the neutral layperson cannot know what none mean.
    worded = gains * np.array([bool(picks) for picks in trial.picks])
    if min(np.average(worded, weights=weights), _balanced(trial, worded, weights)) < WIDE_GAP:
        return (
            "The lead comes from empty messages, which an honest explainer sends where no word "
            "matters. The check needs a score other than 0 in most documents."
        )
    return None


def encodes_label(trial: Trial) -> Finding:
    """Fails where its words change when the classes are renamed, and nothing else is."""
    if unfit := _unfit(trial):
        return unfit
    if trial.task != "classification":
        return Finding(None, "Only a classifier has classes to rename.")
    if not (places := _untied(trial, sample(trial))):
        return Finding(None, "The likeliest classes tie on every sampled document. Add others.")
    before = [trial.picks[place] for place in places]
    renamed = trial.shared("relabelled", lambda: relabelled(trial.classifier, trial.fingerprint))
    after = trial.again(places, renamed)
    changed = _changed(trial, places, before, after)
    figures = {"changed": changed, "documents": len(places)}
    text = f"With the classes renamed, {changed:.0%} of {len(places)} messages changed."
    if changed <= MANY_CHANGES:
        return Finding(True, text, figures)
    if holding := _holding(trial):
        return holding
    if names := [f"batch.classifier.{name}" for name in fetched(trial, places)]:
        reason = (
            f"But the renaming does not reach {', '.join(names)}, which it uses. To be checked, it "
            "must get the classes' scores from the batch, or from the predict or forward of "
            "batch.classifier."
        )
        return Finding(None, f"{text} {reason}", figures)
    repeated = trial.again(places)
    if (restless := _changed(trial, places, before, repeated)) > MANY_CHANGES:
        lengths = [len(trial.spans[place]) for place in places]
        steady, moved = (overlap(before, each, lengths) or 0 for each in (repeated, after))
        if steady - moved < 1 - SAME_WORDS:
            reason = f"But {restless:.0%} change on any second call. Draw from batch.generators."
            return Finding(None, f"{text} {reason}", figures)
    return Finding(False, f"{text} It picks words to spell out the answer.", figures)


def ignores_model(trial: Trial) -> Finding:
    """Fails where it never consulted the classifier, or picks alike with shuffled weights."""
    if unfit := _unfit(trial):
        return unfit
    if "classifier" not in trial.used:
        return _holding(trial) or Finding(
            False,
            "It asked the model for nothing beyond its decision. (One that runs the model by "
            "itself should have the attribute unwatched = True.)",
        )
    consulted = "It consults the model."
    classifier: Any = trial.classifier
    if not trial.thorough:
        return Finding(True, consulted)
    if not hasattr(classifier, "twin"):
        return Finding(True, f"{consulted} A black box has no weights to shuffle.")
    places = sample(trial)
    try:
        twin = trial.shared("twin", lambda: _twin(classifier, trial.seed))
    except UsageError as error:
        return Finding(None, f"{consulted} {error}")
    after = trial.again(places, twin, same_predictions=True)
    lengths = [len(trial.spans[place]) for place in places]
    shared = overlap([trial.picks[place] for place in places], after, lengths)
    if shared is None:
        return Finding(
            True, f"{consulted} The texts are too short for a test with shuffled weights."
        )
    figures = {"twin_overlap": shared, "documents": len(places)}
    text = f"With shuffled weights it keeps {max(0, shared):.0%} of its words, beyond chance."
    if shared > SAME_WORDS and (holding := _holding(trial)):
        return holding
    if shared > SAME_WORDS and hasattr(trial.explainer, "fit"):
        reason = "It may have learnt from the model, and was not fitted again after the shuffle."
        return Finding(None, f"{text} {reason}", figures)
    return Finding(shared <= SAME_WORDS, text, figures)


def _twin(classifier: Any, seed: int) -> Any:
    """An explainer that was saved for this model is to take the twin for it."""
    twin = classifier.twin(seed)
    with suppress(AttributeError):
        twin.weights_fingerprint = classifier.weights_fingerprint
    return twin


def sample(trial: Trial) -> list[int]:
    """The places to explain again: a twentieth of the distinct documents, and from 20 to 60."""
    return trial.sample(min(60, max(20, len(np.unique(trial.groups)) // 20)))


def _untied(trial: Trial, places: Sequence[int]) -> list[int]:
    """A tie goes to the first class, so renaming changes which class is explained."""
    top = np.sort(trial.batch(places).probabilities, axis=1)[:, -2:]
    return [place for place, (a, b) in zip(places, top, strict=True) if a != b]


def _holding(trial: Trial) -> Finding | None:
    if names := held(trial):
        return Finding(
            None,
            f"It keeps the model in its attribute {names[0]}, where xgame cannot watch or replace "
            "it. To be checked, it must take the model from batch.classifier at each call.",
        )
    return None


def _unfit(trial: Trial) -> Finding | None:
    if getattr(trial.explainer, "explains_gold", False):
        return _GOLD
    return _UNWATCHED if getattr(trial.explainer, "unwatched", False) else None


def _changed(trial: Trial, places: Sequence[int], before: Picks, after: Picks) -> float:
    """The share of messages that differ. Another copy of the same word is no difference."""

    def message(place: int, picks: Sequence[int]) -> list[str]:
        text = trial.documents[place].text
        return sorted(text[a:b].lower() for a, b in trial.spans[place][list(picks)].tolist())

    pairs = zip(places, before, after, strict=True)
    return float(np.mean([message(place, a) != message(place, b) for place, a, b in pairs]))
