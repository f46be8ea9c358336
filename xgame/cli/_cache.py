"""``xgame cache``."""

import click

from xgame._base.errors import XgameError
from xgame._cache import size
from xgame.cli import flags
from xgame.cli._output import print_json, print_text


@click.command()
@click.option("--clear", is_flag=True, help="Delete all that it holds. Run folders stay.")
@flags.json_flag
def cache(clear: bool, as_json: bool) -> None:
    """Show where the cache is and how large, or clear it.

    The variable XGAME_CACHE names its folder, and XGAME_CACHE_LIMIT its largest size (2GB).
    """
    path, limit = size.default_path(), size.limit()
    before = size.on_disk(path)
    try:
        for each in size.files(path) if clear else ():
            each.unlink(missing_ok=True)
    except OSError as error:
        raise XgameError(
            f"Cannot delete {error.filename} ({error.strerror}). Check that it is yours, and "
            "that no run is using it."
        ) from error
    now = size.on_disk(path)
    if as_json:
        print_json({"path": str(path), "bytes": now, "limit": limit, "freed": before - now})
    elif clear:
        print_text(f"Cleared {path}, which frees {size.in_words(before - now)}.")
    else:
        print_text(f"{path}\n{size.in_words(now)} of at most {size.in_words(limit)}")
