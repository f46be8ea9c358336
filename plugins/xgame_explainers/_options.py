"""Checks of the explainers' options."""

from xgame import UsageError


def at_least(least: int, **options: int | None) -> None:
    for name, value in options.items():
        if value is not None and value < least:
            raise UsageError(f"The option {name} must be {least} or more, but it is {value}.")
