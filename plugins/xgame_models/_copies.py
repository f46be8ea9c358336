"""A copy of local word vectors in the model's folder, so that the folder is all that it needs."""

import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import Path

from xgame import XgameError
from xgame.toolkit import digest

_LINKED = 100_000_000
"""From this many bytes, a file is hard-linked where it can be, and takes no more space."""


def _local(source: str | None) -> Path | None:
    """`pinned` has made a source that is on this machine absolute."""
    path = Path((source or "").removeprefix("spacy:"))
    return path if path.is_absolute() and path.exists() else None


def _files(path: Path, folder: Path) -> dict[Path, Path]:
    """By their names from ``path`` on. Hidden files and the model's own folder are left out."""
    own = folder.resolve()
    inner = [each for each in path.rglob("*") if each.is_file()] if path.is_dir() else [path]
    return {
        each.relative_to(path.parent): each
        for each in sorted(inner)
        if not any(part.startswith(".") for part in each.relative_to(path).parts)
        and (path.resolve().is_relative_to(own) or not each.resolve().is_relative_to(own))
    }


def place_for(source: str | None, folder: Path) -> str | None:
    """Where in the folder the copy goes, which depends on its content. None for a public name."""
    if (path := _local(source)) is None:
        return None
    hashes = []
    try:
        for each in _files(path, folder).values():
            with each.open("rb") as file:
                hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
    except OSError as error:
        raise XgameError(f"Cannot read the vectors {path}: {error.strerror}.") from error
    return f"vectors-{digest(hashes) >> 32:08x}/{path.name}"


def copy(source: str | None, folder: Path, place: str | None) -> None:
    """Make the copy. It counts once the card names it, so an unfinished one is made again."""
    if (path := _local(source)) is None or place is None:
        return
    try:
        for name, file in _files(path, folder).items():
            target = (folder / place).parent / name
            target.parent.mkdir(parents=True, exist_ok=True)
            if file.stat().st_size >= _LINKED:
                with suppress(OSError):
                    os.link(file.resolve(), target)
            with suppress(shutil.SameFileError):
                shutil.copyfile(file, target)
    except OSError as error:
        raise XgameError(
            f"Cannot copy the vectors into {folder}: {error.strerror}. Mend that and run the "
            "command again: it goes on from its last epoch."
        ) from error


def nearest(source: str | None, folder: Path, place: str | None) -> str | None:
    """The source of the copy, or the original if there is no copy."""
    if source is None or place is None or not (own := (folder / place).absolute()).exists():
        return source
    if (path := _local(source)) is not None and path.samefile(own):
        return source  # Models that are linked to one large file then share one table in memory.
    return "spacy:" * source.startswith("spacy:") + str(own)
