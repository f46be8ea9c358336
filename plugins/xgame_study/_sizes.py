"""The limits of a study's numbers. --help states them, so this imports nothing heavy."""

from numbers import Integral, Real

from xgame import UsageError

RANGES = {
    "items": (1, 10**9),
    "readers": (2, 1_000),
    "per-person": (1, 10**9),
    "practice": (0, 10**9),
    "checks": (0, 1_000),
    "idle": (0, 525_600),
}
"""The run's documents limit the largest of these first."""
MOST_PLACES, MOST_TRIALS = 10_000, 1_000_000


def range_text(name: str) -> str:
    least, most = RANGES[name]
    return f"{least:,} to {most:,}"


def check_range(name: str, value: object) -> None:
    least, most = RANGES[name]
    kind, called = (Real, "minutes") if name == "idle" else (Integral, "a whole number")
    if not (isinstance(value, kind) and least <= value <= most):  # type: ignore[operator]
        raise UsageError(f"--{name} must be {called}, {range_text(name)}, but it is {value!r}.")


def check_size(places: int, trials: int) -> None:
    if places > MOST_PLACES or trials > MOST_TRIALS:
        raise UsageError(
            f"That makes {places:,} places and {trials:,} answers, and a study holds at most "
            f"{MOST_PLACES:,} and {MOST_TRIALS:,}. Take fewer readers, items or explainers."
        )
