"""What the engine hands to the run folder."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from xgame._base.protocols import Record


@dataclass(frozen=True)
class Evaluation:
    """The results for some documents."""

    summary: Record
    """The run's JSON, less the format, the settings and what is known of the data beforehand."""
    documents: Callable[[], Iterator[Record]]
    """Gives a record for each document."""
    seconds: float
    """The part of its time that went into work which the cache keeps."""
    bounded: tuple[float, int] = (0.0, 0)
    """Further such time that stops growing with the data, and after how many more documents."""
