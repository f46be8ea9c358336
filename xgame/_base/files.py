"""Writing a file so that no half of it is ever left, and nothing is replaced by accident."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from xgame._base.errors import XgameError

_ASIDE, _LOCK = ".writing-", ".xgame.lock"
_ABANDONED = 3600


def write_file(
    path: Path,
    content: str | bytes,
    *,
    before_replacing: Callable[[bytes], object] | None = None,
    private: bool = False,
) -> None:
    """Write aside and then move into place. A kill or a full disk leaves the file as it was.

    ``before_replacing`` gets the content of a file that is there and differs, and raises to keep
    it. Other such calls wait meanwhile. Only its owner may read a ``private`` file.
    """
    data = content.encode() if isinstance(content, str) else content
    with writing(path), ExitStack() as stack:
        path.parent.mkdir(parents=True, exist_ok=True)
        if before_replacing is not None:
            stack.enter_context(locked(path.parent))
            if path.exists() and (found := path.read_bytes()) != data:
                before_replacing(found)
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix=_ASIDE, dir=path.parent))
        (aside := Path(folder, path.name)).touch(0o600 if private else 0o666)
        with open(aside, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(aside, path)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure of the file system into a message about this path."""
    try:
        yield
    except OSError as error:
        raise XgameError(
            f"Cannot write {path}: {error.strerror}. Fix that and run the command again, or "
            "choose another --out."
        ) from error


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Let one process or thread at a time look into the folder and then write there."""
    from filelock import FileLock

    path = folder / _LOCK
    while True:
        with open(path, "ab") as opened, ExitStack() as stack:
            with suppress(NotImplementedError):  # Some network file systems have no locks.
                stack.enter_context(FileLock(path))
            # Each holder deletes the file, and a lock on a deleted file keeps nobody out.
            if _still_at(path, opened.fileno()):
                try:
                    yield
                finally:
                    with suppress(OSError):
                        path.unlink()
                return


def _still_at(path: Path, descriptor: int) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False


def remove_leftovers(folder: Path) -> None:
    """Delete what a process that was killed long ago was writing aside."""
    for left in folder.glob(f"{_ASIDE}*"):
        with suppress(OSError):
            if time.time() - left.stat().st_mtime > _ABANDONED:
                shutil.rmtree(left)
