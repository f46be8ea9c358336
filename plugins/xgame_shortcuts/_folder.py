"""The folder of results. No file in it is ever replaced by one that differs."""

import json
import os
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path

from xgame import XgameError, notice
from xgame.toolkit import digest, write_file
from xgame_shortcuts._corpus import Record
from xgame_shortcuts._page import page

SUMMARY, REPORT = "shortcuts.json", "report.html"


def claim(out: str | os.PathLike[str] | bool | None, identity: Record) -> Path | None:
    """The folder to write. One that is taken, or cannot be written, is refused before any work."""
    if out is None or out is False:
        return None
    default = Path("xgame-runs", f"shortcuts-{digest(identity) >> 32:08x}")
    folder = default if out is True else Path(out)
    if out is not True and not _holds(folder, identity):
        for name in (SUMMARY, REPORT, "run.json"):
            if os.path.lexists(folder / name):
                raise XgameError(
                    f"{folder / name} is from a different run. Choose another --out, or delete it."
                )
    try:
        nearest = next(
            each for each in (folder, *folder.resolve().parents) if os.path.lexists(each)
        )
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise XgameError(
            f"Cannot write {folder}: {error.strerror}. Choose another --out."
        ) from None
    return folder


def _holds(folder: Path, identity: Record) -> bool:
    with suppress(OSError, ValueError, KeyError, TypeError):
        stored = json.loads((folder / SUMMARY).read_bytes())
        return all(stored[part] == value for part, value in identity.items())
    return False


def save(folder: Path, summary: Record) -> Record:
    """Write into the folder, or beside it if its files differ. Returns the summary, with "run"."""

    def refuse(_: bytes) -> None:
        raise XgameError(f"Another xgame is writing in {place}. Choose another --out.")

    named = folder.resolve() if folder.name in ("", "..") else folder
    try:
        for number in count(1):
            place = folder if number == 1 else named.with_name(f"{named.name}-{number}")
            saved = summary | {"run": str(place)}
            texts = {SUMMARY: json.dumps(saved, indent=1, allow_nan=False), REPORT: page(saved)}
            files = {place / name: text.encode() for name, text in texts.items()}
            own = number == 1 or not os.path.lexists(place) or (place / SUMMARY).exists()
            if own and all(not os.path.lexists(p) or p.read_bytes() == files[p] for p in files):
                break
        for path, content in files.items():
            write_file(path, content, before_replacing=refuse)
    except (XgameError, OSError) as error:
        notice(f"The results could not be saved. {error}")
        return summary
    if place != folder:
        notice(f"{folder} holds other results or was edited, and is left as it is.")
    return saved
