"""What the terminal and the page both say."""

from collections.abc import Sequence

from xgame.readers import excerpt
from xgame_shortcuts._corpus import Record

CAVEAT = (
    "The experiments show that the model relies on these phrases. You must judge whether each is a "
    "shortcut or a legitimate cue for your task."
)


def share(value: float | None) -> str:
    """In whole percent, without the sign. Only all and none are shown as 100 and 0."""
    if value is None:
        return "-"
    return "<1" if 0 < value < 0.005 else ">99" if 0.995 <= value < 1 else f"{100 * value:.0f}"


def interval(ends: Sequence[float] | None) -> str:
    return "" if ends is None else "-".join(f"{100 * end:.0f}" for end in ends)


def quoted(record: Record) -> str:
    return f'"{excerpt(record["text"])}"'


def headline(summary: Record) -> str:
    found = summary["shortcuts"]
    if not found:
        return "No word or phrase was shown to flip more decisions than ordinary words do."
    if flagged := [each for each in found if each["unwarranted"]]:
        more = f" and {len(flagged) - 3} more" if flagged[3:] else ""
        names = ", ".join(map(quoted, flagged[:3])) + more
        return f"{names} move{'s' * (len(flagged) == 1)} the model more than the labels warrant."
    if summary["data"]["labelled"]:
        return "No phrase was shown to move the model more than the labels warrant."
    return "There are no gold labels, so the phrases that move the model most come first."


def notes(summary: Record) -> list[str]:
    """What goes with the headline."""
    if not summary["shortcuts"]:
        return [
            f"{summary['tested']} were tested. More documents may show some. The search misses "
            "what is not a run of up to four words, such as the length of a text."
        ]
    first, sentences = summary["shortcuts"][0], []
    if first["flip_rate"] is not None:
        sentences.append(
            f"Inserting {quoted(first)} turns {share(first['flip_rate'])}% of other decisions "
            f"to {first['label']}."
        )
        if (other := first["against"]) and other["flip_rate"] is not None:
            verdict = {"gone": ": it is gone", None: ", which is not a significant change"}
            sentences[0] += (
                f" Under the second model it turns {share(other['flip_rate'])}%"
                f"{verdict.get(other['change'], '')}."
            )
    if summary["data"]["labelled"] and not first["unwarranted"]:
        sentences.append(
            "A shortcut that is still correlated with its class in this data looks like a "
            "legitimate cue, so read the list."
        )
    return [*sentences, CAVEAT]


def changes(summary: Record) -> str:
    """The decisions that changed under the second model."""
    other = summary["against"]
    changed = other["changed"]
    text = f"{changed['count']:,} of {changed['documents']:,} decisions changed"
    if changed["interval"]:
        text += f" ({share(changed['share'])}%, interval {interval(changed['interval'])})"
    if changed["now_right"] is None:
        return f"{text}."
    return (
        f"{text}: {changed['now_right']:,} became right, and {changed['now_wrong']:,} wrong. "
        f"Accuracy went from {summary['classifier']['accuracy']:.1%} to {other['accuracy']:.1%}."
    )
