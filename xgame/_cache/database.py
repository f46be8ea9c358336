"""The cache on disk: bytes by key, in SQLite. Losing it loses only time."""

import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from xgame._base.feedback import remark
from xgame._cache import size

KEPT = "values"
"""The namespace of a few small values that tell which entries are stale. It is never trimmed."""
_TRIMMED = 0.8
"""The share of the limit to trim down to, so that not every run has to."""
_TIMEOUT = 60
_AT_ONCE = 500
_DAMAGED = ("SQLITE_CORRUPT", "SQLITE_NOTADB")


class Cache:
    """A damaged file is rebuilt. After any other error it is left alone, and the run goes on.

    Entries stand in namespaces, which can be cleared. Without a path the cache is in memory.
    """

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._connection: sqlite3.Connection | None = None
        self._rebuilt = self._given_up = False
        self._started, self._used = time.time(), set[str]()

    def get(self, namespace: str, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """The entries that are there, and whole."""
        found = {}
        self._mark_used({namespace})
        for start in range(0, len(keys), _AT_ONCE):
            some = keys[start : start + _AT_ONCE]
            marks = ",".join("?" * len(some))
            query = f"SELECT key, value, crc FROM entries WHERE shelf = ? AND key IN ({marks})"
            for key, value, crc in self._do(query, [[namespace, *some]]):
                if isinstance(value, bytes) and zlib.crc32(key + value) == crc:
                    found[key] = value
        return found

    def put(self, entries: Mapping[tuple[str, bytes], bytes]) -> None:
        """Store all of these, by namespace and key, or none."""
        rows = [(*place, value, zlib.crc32(place[1] + value)) for place, value in entries.items()]
        self._mark_used({namespace for namespace, _ in entries})
        self._do("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)", rows)

    def clear(self, namespaces: Iterable[str]) -> None:
        self._do("DELETE FROM entries WHERE shelf = ?", [[name] for name in namespaces])

    def trim(self, limit: int) -> None:
        """If the file is over this many bytes, drop what the least recent runs used.

        What one run used goes together, so scores never outlast the predictions that check them.
        """
        if self._path is None or self._connection is None:
            return
        self._do("PRAGMA wal_checkpoint(TRUNCATE)", [()])
        if size.on_disk(self._path) <= limit:
            return
        # The file also holds the space of what was deleted, which costs no result to free.
        in_use = self._do(
            "SELECT (page_count - freelist_count) * page_size "
            "FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
            [()],
        )
        whole = in_use[0][0] if in_use else 0
        parts = self._do(
            "SELECT coalesce(time, 0) AS last, sum(length(value) + 120) FROM entries "
            "LEFT JOIN used USING (shelf) WHERE shelf != ? GROUP BY last ORDER BY last",
            [[KEPT]],
        )
        left, total, until = 1.0, sum(part for _, part in parts), -1.0
        for last, part in parts:
            if left * whole > limit * (1 if last == parts[-1][0] else _TRIMMED):
                left, until = left - part / total, last
        older = "shelf != ? AND shelf NOT IN (SELECT shelf FROM used WHERE time > ?)"
        self._do(f"DELETE FROM entries WHERE {older}", [[KEPT, until]])
        self._do("DELETE FROM used WHERE time <= ?", [[until]])
        self._do("VACUUM", [()])
        if until >= self._started:
            remark(
                f"This run's results do not fit into the cache's {size.in_words(limit)}, so they "
                "are not kept there. To keep them, raise XGAME_CACHE_LIMIT."
            )

    def _mark_used(self, namespaces: set[str]) -> None:
        self._do(
            "INSERT INTO used VALUES (?, ?) "
            "ON CONFLICT (shelf) DO UPDATE SET time = max(time, excluded.time)",
            [[name, self._started] for name in namespaces - self._used],
        )
        self._used |= namespaces

    def close(self) -> None:
        if self._connection is not None:
            with suppress(sqlite3.Error):
                self._connection.close()
        self._connection = None

    def _do(self, query: str, rows: Sequence[Sequence[Any]]) -> list[Any]:
        def transaction() -> list[Any]:
            with self._connect() as connection:
                return [found for row in rows for found in connection.execute(query, row)]

        while rows and not self._given_up:
            try:
                return _retry_while_busy(transaction)
            except (sqlite3.Error, OSError) as error:
                self._recover(error)
        return []

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            if self._path is not None:
                self._path.parent.mkdir(parents=True, exist_ok=True)
            connection = sqlite3.connect(self._path or ":memory:", timeout=_TIMEOUT)
            connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS entries "
                "(shelf TEXT, key BLOB, value BLOB, crc INTEGER, UNIQUE (shelf, key));"
                "CREATE TABLE IF NOT EXISTS used (shelf TEXT PRIMARY KEY, time REAL);"
            )
            self._connection = connection
        return self._connection

    def _recover(self, error: Exception) -> None:
        self.close()
        if getattr(error, "sqlite_errorname", "").startswith(_DAMAGED) and not self._rebuilt:
            remark(f"The cache {self._path} is damaged, and is started afresh.")
            self._rebuilt = True
            for each in size.files(self._path) if self._path else ():
                with suppress(OSError):
                    each.unlink()
        else:
            remark(
                f"Cannot use the cache {self._path} ({error}), so what is computed from here on "
                "is not kept. Free some space, delete that file, or move it with XGAME_CACHE."
            )
            self._given_up = True


def _retry_while_busy(transaction: Callable[[], list[Any]]) -> list[Any]:
    """SQLite's own timeout does not cover two runs that create the file at once."""
    deadline = time.monotonic() + _TIMEOUT
    while True:
        try:
            return transaction()
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.05)
