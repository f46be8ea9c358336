"""Helpers for a plugin that reads data. Unlike the toolkit, this imports nothing heavy."""

from xgame._base.documents import well_formed
from xgame._base.errors import describe, excerpt, require, unknown
from xgame._data.labels import plain_label
from xgame._data.reading import find_reader, open_source

__all__ = [
    "describe",
    "excerpt",
    "find_reader",
    "open_source",
    "plain_label",
    "require",
    "unknown",
    "well_formed",
]
