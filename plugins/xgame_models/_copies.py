"""A copy of local word vectors in the model's folder, so that the folder is self-contained."""

import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import Path

from xgame import XgameError
from xgame.toolkit import digest

_LINKED = 100_000_000
"""A file of at least this many bytes is hard-linked if possible, to save space."""


def _local(source: str | None) -> Path | None:
    """The path of a local source, which `pinned` has made absolute. None for any other."""
    path = Path((source or "").removeprefix("spacy:"))
    return path if path.is_absolute() and path.exists() else None


def _files(path: Path, folder: Path) -> dict[Path, Path]:
    """The files by path relative to ``path``'s parent, except hidden ones and the model's own."""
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
    """Make the copy. It is used only once the card names it, so a partial copy is redone."""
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
            f"Cannot copy the vectors into {folder}: {error.strerror}. Fix that and run the "
            "command again: it resumes from its last epoch."
        ) from error


def nearest(source: str | None, folder: Path, place: str | None) -> str | None:
    """The source of the copy, or the original if there is no copy."""
    if source is None or place is None or not (own := (folder / place).absolute()).exists():
        return source
    if (path := _local(source)) is not None and path.samefile(own):
        return source  # Models that are linked to one large file then share one table in memory.
    return "spacy:" * source.startswith("spacy:") + str(own)
