"""The run folder on disk. docs/results.md describes its format."""

import json
import os
import re
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from typing import Any

from xgame._base.documents import digest
from xgame._base.errors import XgameError, describe
from xgame._base.feedback import remark
from xgame._base.files import locked, remove_leftovers, write_file, writing
from xgame._base.protocols import Record
from xgame._results.documents import Documents

FORMAT = 1
SUMMARY = "run.json"
DOCUMENTS = "documents.jsonl.gz"
_IDENTITY = ("settings", "fingerprints")
_PARTS = ("format", "classifier", "data", "results", "comparisons", "conclusion", *_IDENTITY)
_SINCE_0_1 = {("settings", "metrics"), ("fingerprints", "classifier")}
"""What a run of release 0.1 lacks, or has in another form."""
_EARLY = "release-0.1"


class Taken(XgameError):
    """The folder holds something that this run may not replace."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause} Choose another --out, or delete that folder.")
        self.cause = cause

    def __reduce__(self) -> Any:
        return Taken, (self.cause,)


def as_stored(value: Record) -> Record:
    """The record as it comes back from JSON: a tuple as a list, any key as a text."""

    def plain(other: Any) -> Any:
        if isinstance(other, set | frozenset):
            return sorted(other, key=str)
        return other.tolist() if hasattr(other, "tolist") else str(other)

    stored: Record = json.loads(json.dumps(value, default=plain), parse_constant=str)
    return stored


def default_folder(identity: Record) -> Path:
    """A folder of this run's own, named after its classifier."""
    name = re.split(r"[/\\]", identity["settings"]["classifier"].rstrip("/\\"))[-1]
    slug = re.sub(r"\W+", "-", name)[:40].strip("-") or "run"
    return Path("xgame-runs", f"{slug}-{digest(identity) >> 32:08x}")


def siblings(folder: Path) -> Iterator[Path]:
    """DIR-2, DIR-3 and so on, less those that are in use for something else than a run."""
    named = folder.resolve() if folder.name in ("", "..") else folder
    for number in count(2):
        path = named.with_name(f"{named.name}-{number}")
        others = os.path.lexists(path) and (not path.is_dir() or any(path.glob("[!.]*")))
        if not others or (path / DOCUMENTS).exists():
            yield path


def check_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.exists(path))
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise XgameError(
            f"Cannot write the run to {folder}: {error.strerror}. Choose another --out."
        ) from error


def check_free(folder: Path, identity: Record) -> tuple[Record | None, Documents | None]:
    """Refuse what can be told from the run's settings. Returns what the folder holds.

    Documents without a summary are what an interrupted saving leaves.
    """
    try:
        stored = read_summary(folder) if os.path.lexists(folder / SUMMARY) else None
        present = stored is not None or os.path.lexists(folder / DOCUMENTS)
        documents = _documents(folder, stored) if present else None
    except XgameError as error:
        raise Taken(
            f"{folder} holds a {SUMMARY} or {DOCUMENTS} that this xgame cannot read as a run, "
            "and will not overwrite."
        ) from error
    changed = dict.fromkeys(
        key
        for part in _IDENTITY
        for key, value in as_stored(identity[part]).items()
        if stored is not None and stored[part].get(key) != value
        if "checksum" in stored or (part, key) not in _SINCE_0_1
    )
    if changed:
        raise Taken(f"{folder} holds a different run (it differs in: {', '.join(changed)}).")
    return stored, documents


def write(folder: Path, summary: Record, documents: Documents) -> Record:
    """Write a run, unless that would lose another, and return its summary as written.

    The documents come first, and are never replaced: a run that repeats them writes only its
    summary. So wherever this is interrupted, the same call can finish it.
    """
    check_writable(folder)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            stored, kept = check_free(folder, summary)
            early = stored is not None and "checksum" not in stored
            if (
                kept
                and not early
                and not (kept.repeated_by(documents) and documents.repeated_by(kept))
            ):
                raise Taken(f"{folder} holds a different run (its predictions or messages differ).")
            if stored is not None and stored.get("audited") and not summary.get("audited"):
                raise Taken(f"{folder} holds this run with an audit, which this one lacks.")
            if early:
                _move_aside(folder)
                kept = None
            summary = summary | {"run": str(folder), "checksum": (kept or documents).checksum()}
            text = json.dumps(summary, indent=2, allow_nan=False) + "\n"
            remove_leftovers(folder)
            if kept is None:
                write_file(folder / DOCUMENTS, documents.packed)
            write_file(folder / SUMMARY, text)
    return summary


def _move_aside(folder: Path) -> None:
    """Keep a run of release 0.1 in a subfolder. Its repeat stores more, and may correct it."""
    aside = folder / _EARLY
    aside = next(p for p in chain([aside], siblings(aside)) if not (p / SUMMARY).exists())
    aside.mkdir(exist_ok=True)
    for name in (DOCUMENTS, SUMMARY):
        write_file(aside / name, (folder / name).read_bytes())
    for name in (SUMMARY, DOCUMENTS):
        (folder / name).unlink()
    remark(f"The run that an earlier xgame left in {folder} is now in {aside}.")


def read_summary(folder: Path) -> Record:
    path = folder / SUMMARY
    if not path.is_file():
        raise XgameError(f"{folder} is not a run folder: it has no {SUMMARY}. Check the path.")
    with _reading(path):
        summary: Record = json.loads(path.read_text(encoding="utf-8"))
        if summary["format"] > FORMAT:
            raise XgameError(
                f"{path} has format {summary['format']}, and this xgame reads up to {FORMAT}. "
                "Upgrade xgame to open it."
            )
        for part in _PARTS:
            summary[part]
    return summary


def read_documents(folder: Path, summary: Record) -> Callable[[], Iterator[Record]]:
    """The run's documents. Without their file, the results alone can still be looked at."""
    if (folder / DOCUMENTS).exists():
        return _documents(folder, summary)
    place = folder.resolve()
    return lambda: _documents(place, summary)()


def _documents(folder: Path, summary: Record | None) -> Documents:
    with _reading(path := folder / DOCUMENTS):
        documents = Documents(path.read_bytes())
        if summary is None:
            for record in documents():
                record["explanations"]
        elif cause := documents.mismatch(summary):
            raise _damaged(path, cause)
    return documents


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, EOFError, zlib.error) as error:
        raise _damaged(path, describe(error)) from error


def _damaged(path: Path, cause: str) -> XgameError:
    return XgameError(
        f"{path} is damaged, or is not this run's ({cause}). Copy it again, or run the "
        "evaluation again into a new folder."
    )
