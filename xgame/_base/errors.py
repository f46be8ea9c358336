"""Errors that are meant for users: each names its cause and the fix."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType


class XgameError(Exception):
    """A failure that the user can fix. The command prints it and exits with 1."""

    exit_code = 1


class UsageError(XgameError):
    """A wrong name, option or value. The command prints it and exits with 2."""

    exit_code = 2


class OtherTask(UsageError):
    """A classifier's loader found a model of this ``task``. Without --task, it is loaded as one."""

    def __init__(self, message: str, task: str = "") -> None:
        super().__init__(message)
        self.task = task
        """The name of the model's task, as ``--task`` takes it."""


class TooFew(XgameError):
    """The documents are too few, or too alike, to score. More might do."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UsageError:
    """The error for a name that is not among the known ones."""
    names = sorted(known)
    close = difflib.get_close_matches(name, names, n=1)
    guess = f" Did you mean {close[0]!r}?" if close else ""
    return UsageError(f"Unknown {kind} {name!r}.{guess} Choose from: {', '.join(names) or 'none'}.")


def describe(error: BaseException) -> str:
    """Someone else's exception, on one line."""
    return f"{type(error).__name__}: {excerpt(str(error), 300)}".rstrip(".: ")


def excerpt(text: str, length: int = 60) -> str:
    """The start of a text, on one line."""
    line = " ".join(text[: 4 * length].split())
    return line if len(line) <= length else line[: length - 3] + "..."


def blame(who: str, error: Exception) -> XgameError:
    """The error as one for users: a crash in someone's code names the culprit."""
    if isinstance(error, XgameError):
        return error
    return XgameError(f"{who} failed with {describe(error)}. Set XGAME_DEBUG=1 to see where.")


@contextmanager
def blaming(who: str) -> Iterator[None]:
    """Turn whatever the block raises into an XgameError that names the culprit."""
    try:
        yield
    except XgameError:
        raise
    except Exception as error:
        raise blame(who, error) from error


def require(module: str, purpose: str, package: str | None = None) -> ModuleType:
    """Import an optional dependency, or say which package to install."""
    try:
        return import_module(module)
    except ImportError as error:
        package = package or module.partition(".")[0]
        raise XgameError(
            f"{purpose} needs the {package} package, which cannot be imported "
            f"({describe(error)}). Run: pip install {package}"
        ) from error


_OUT_OF_MEMORY = ("out of memory", "allocate memory", "not enough memory", "paging file is too")
"""In the words of torch's allocators, and of Linux and Windows."""


def out_of_memory(error: BaseException | None) -> bool:
    """Whether this error, or one that caused it, says that memory has run out."""
    while error is not None:
        said = str(error).lower() if isinstance(error, RuntimeError | OSError) else ""
        if isinstance(error, MemoryError) or any(words in said for words in _OUT_OF_MEMORY):
            return True
        error = error.__cause__
    return False
