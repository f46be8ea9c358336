"""Keeps a second process out of a folder in which checkpoints are being written."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from xgame import XgameError


@contextmanager
def lock_folder(folder: Path) -> Iterator[None]:
    """Create the folder and lock it. If it is new and stays empty, it is removed afterwards."""
    lock, new = folder / ".in-use.lock", not folder.exists()
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(lock, timeout=0))
        except Timeout:
            raise XgameError(
                f"Another xgame is working in {folder}. Wait for it, or choose another --out."
            ) from None
        except (OSError, NotImplementedError):
            pass  # It can still be read, and a write that fails has its own message.
        try:
            yield
        finally:
            with suppress(OSError):
                lock.unlink()
                if new:
                    folder.rmdir()
