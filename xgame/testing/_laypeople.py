"""The contract of a layperson."""

from xgame._base.protocols import Layperson, Message
from xgame._engine.csr import trained
from xgame.testing._material import fail_unless

_WORDS = {"negative": ["awful", "bad", "dull"], "positive": ["good", "great", "lovely"]}
_LESSONS = [
    (Message(tuple(sorted([word, other]))), label)
    for other in ("a", "film", "the", "was", "with")
    for label, words in _WORDS.items()
    for word in words
]
_MESSAGES = [message for message, _ in _LESSONS]
_ODD = [Message(()), Message(("good", "good")), Message(("bad", "good")), Message(("!",), "why?")]
_ODD += [Message(("bad", "dull")), *(Message((f"unseen{number}",)) for number in range(20))]


def _trained(layperson: Layperson) -> Layperson:
    targets = [] if getattr(layperson, "untrained", False) else [label for _, label in _LESSONS]
    return trained(layperson, _MESSAGES, targets, range(30), 0, list(_WORDS))


def a_label_per_message(layperson: Layperson) -> None:
    guesses = list(_trained(layperson).predict(_ODD))
    fail_unless(
        len(guesses) == len(_ODD) and set(guesses) <= _WORDS.keys(),
        f"it answered {guesses[:3]}... to {len(_ODD)} messages. Give a label that it was taught "
        "for each, also for an empty message and for unseen words.",
    )


def learns_an_easy_task(layperson: Layperson) -> None:
    guesses = _trained(layperson).predict(_MESSAGES)
    right = sum(guess == label for guess, (_, label) in zip(guesses, _LESSONS, strict=True))
    fail_unless(right >= 27, f"it got {right} of 30 right where one word gives the label away.")


def same_in_any_batch(layperson: Layperson) -> None:
    fitted = _trained(layperson)
    fail_unless(
        list(fitted.predict(_ODD)) == [fitted.predict([each])[0] for each in _ODD],
        "a guess changes when its message is read alone. Use nothing from the other messages.",
    )


def same_for_a_seed(layperson: Layperson) -> None:
    first, second = (list(_trained(layperson).predict(_ODD)) for _ in range(2))
    fail_unless(first == second, "two fits guess differently. Take the seed argument of fit.")


CLAUSES = [a_label_per_message, learns_an_easy_task, same_in_any_batch, same_for_a_seed]
