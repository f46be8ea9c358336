"""Bounds on what is read, far above real use. docs/data.md states them."""

from xgame import XgameError

TEXT = 1_000_000
"""Characters in one text."""
ROW = 16_000_000
"""Characters in one line, field or record of JSON Lines."""
JSON = 2_000_000_000
"""Characters in a JSON array or object, which is read whole."""
UNPACKED = 32 * 2**30
"""Bytes that a compressed file may decompress to."""
RATIO, RATIO_FROM = 200, 2**29
"""Past this many bytes, a file may decompress to at most this many times its size."""


def check_unpacked(name: str, unpacked: int, packed: int) -> None:
    if unpacked > min(UNPACKED, max(RATIO_FROM, RATIO * packed)):
        raise XgameError(
            f"{name} decompresses to over {unpacked // 2**20:,} MiB from {packed // 2**10:,} KiB, "
            f"past the limit ({UNPACKED // 2**30} GiB, or {RATIO} times its size). If the data "
            "is real, save it uncompressed."
        )


def excess(what: str, limit: int) -> str:
    return (
        f"{what} has over {limit:,} characters, which is the limit. Shorten or split it, or check "
        "that this is the right file."
    )


def too_long(place: str, what: str, limit: int) -> XgameError:
    return XgameError(f"{place}: {excess(what, limit)}")
