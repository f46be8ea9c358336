"""The run folder on disk. docs/results.md describes its format."""

import gzip
import json
import os
import re
import shutil
import tempfile
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from xgame._base.documents import digest
from xgame._base.errors import XgameError, describe
from xgame._base.protocols import Record

FORMAT = 1
SUMMARY = "run.json"
DOCUMENTS = "documents.jsonl.gz"
_ASIDE = ".writing-"
_ABANDONED = 3600
_IDENTITY = ("settings", "fingerprints")
_PARTS = ("format", "classifier", "data", "results", "comparisons", "conclusion", *_IDENTITY)


def default_folder(identity: Record) -> Path:
    """A folder of this run's own, named after its classifier."""
    name = re.split(r"[/\\]", identity["settings"]["classifier"].rstrip("/\\"))[-1]
    slug = re.sub(r"\W+", "-", name)[:40].strip("-") or "run"
    return Path("xgame-runs", f"{slug}-{digest(identity) >> 32:08x}")


def check_free(folder: Path, identity: Record) -> None:
    """Refuse a folder that cannot be written, or in which writing would destroy something."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.exists(path))
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise XgameError(
            f"Cannot write the run to {folder}: {error.strerror}. Choose another --out."
        ) from error
    for left in folder.glob(f"{_ASIDE}*/{SUMMARY}"):
        # A run was killed after moving its documents into place, and before its summary.
        if not left.with_name(DOCUMENTS).exists() and (folder / DOCUMENTS).exists():
            with suppress(OSError):
                os.replace(left, folder / SUMMARY)
    if not any((folder / name).exists() for name in (SUMMARY, DOCUMENTS)):
        return
    try:
        stored = read_summary(folder)
    except XgameError as error:
        raise XgameError(
            f"{folder} holds a {SUMMARY} or {DOCUMENTS} that this xgame cannot read as a run, "
            "and will not overwrite. Choose another --out."
        ) from error
    changed = dict.fromkeys(
        key
        for part in _IDENTITY
        for key, value in identity[part].items()
        if stored[part].get(key) != value
    )
    if changed:
        raise XgameError(
            f"{folder} holds a different run (it differs in: {', '.join(changed)}). Choose "
            "another --out, or delete that folder."
        )


def write(folder: Path, summary: Record, documents: Iterable[Record]) -> None:
    """Write both files aside, then move them into place, the summary last."""
    check_free(folder, summary)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for left in folder.glob(f"{_ASIDE}*"):
            if time.time() - left.stat().st_mtime > _ABANDONED:
                shutil.rmtree(left, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=_ASIDE, dir=folder) as aside:
            with gzip.open(Path(aside, DOCUMENTS), "wt", 3, encoding="utf-8") as file:
                file.writelines(json.dumps(record, allow_nan=False) + "\n" for record in documents)
            text = json.dumps(summary, indent=2, allow_nan=False) + "\n"
            Path(aside, SUMMARY).write_text(text, encoding="utf-8")
            for name in (DOCUMENTS, SUMMARY):
                with open(Path(aside, name), "rb+") as written:
                    os.fsync(written.fileno())
            for name in (DOCUMENTS, SUMMARY):
                os.replace(Path(aside, name), folder / name)
    except OSError as error:
        raise XgameError(
            f"Cannot write the run to {folder}: {error.strerror}. Free some space, or choose "
            "another --out."
        ) from error


def read_summary(folder: Path) -> Record:
    path = folder / SUMMARY
    if not path.is_file():
        raise XgameError(f"{folder} is not a run folder: it has no {SUMMARY}. Check the path.")
    try:
        summary: Record = json.loads(path.read_text(encoding="utf-8"))
        if summary["format"] > FORMAT:
            raise XgameError(
                f"{path} has format {summary['format']}, and this xgame reads up to {FORMAT}. "
                "Upgrade xgame to open it."
            )
        for part in _PARTS:
            summary[part]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise _damaged(path, error) from error
    return summary


def read_documents(folder: Path) -> Iterator[Record]:
    try:
        with gzip.open(folder / DOCUMENTS, "rt", encoding="utf-8") as file:
            yield from map(json.loads, file)
    except (OSError, ValueError, EOFError, zlib.error) as error:
        raise _damaged(folder / DOCUMENTS, error) from error


def _damaged(path: Path, error: Exception) -> XgameError:
    return XgameError(
        f"{path} is damaged, or is not an xgame run's ({describe(error)}). Run the evaluation "
        "again into a new folder."
    )
