"""What a run says on stderr while it works: notices and progress bars."""

import logging
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

logger = logging.getLogger("xgame")
_collected: ContextVar[tuple[list[str], bool] | None] = ContextVar("notices", default=None)

# Control characters, lone surrogates, and the overrides that reorder what a terminal shows.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with everything that a terminal would obey spelled out, like ``\\x1b``."""
    return _UNPRINTABLE.sub(lambda found: ascii(found.group())[1:-1], text)


def notice(text: str) -> None:
    """Tell the user something that bears on the result. A run says it once, and records it."""
    collected, quiet = _collected.get() or ([], False)
    if text not in collected:
        collected.append(text)
        if not quiet:
            remark(text)


def remark(text: str) -> None:
    """Tell the user something that does not bear on the result."""
    logger.warning("%s", printable(text))


@contextmanager
def collecting_notices(quiet: bool = False) -> Iterator[list[str]]:
    """Yield a list that fills with the notices given inside the block; if quiet, unsaid."""
    collected: list[str] = []
    token = _collected.set((collected, quiet))
    try:
        yield collected
    finally:
        _collected.reset(token)


@contextmanager
def progress(title: str | None, total: float) -> Iterator[Callable[[float], object]]:
    """Show a bar with the time left, and yield the function that advances it.

    Quick work shows nothing, nor does work without a title, and a log file gets an update only
    twice a minute.
    """
    if title is None:
        yield lambda amount: None
        return
    from tqdm import tqdm

    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    with tqdm(
        desc=printable(title),
        total=total,
        bar_format="{desc} {percentage:3.0f}% |{bar:30}| {elapsed} spent, {remaining} left",
        delay=1 if watched else 10,
        mininterval=0.2 if watched else 30,
        maxinterval=30,
        miniters=0,
        smoothing=0.05,
        leave=not watched,
    ) as bar:
        # Fractions may add up to a hair over the total, of which tqdm would warn.
        yield lambda amount: bar.update(min(amount, total - bar.n))
