"""Writing a file so that no half of it is ever left."""

import os
import tempfile
from pathlib import Path

from xgame._base.errors import XgameError


def write_file(path: Path, content: str | bytes) -> None:
    """Write aside and then move into place. A kill or a full disk leaves the file as it was."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=path.parent) as folder:
            with open(aside := Path(folder, path.name), "wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            os.replace(aside, path)
    except OSError as error:
        raise XgameError(
            f"Cannot write {path}: {error.strerror}. Mend that and run the command again, or "
            "choose another --out."
        ) from error
