"""The ``xgame`` command: a thin layer over the Python API. Its help imports no torch."""

from xgame.cli._main import main
from xgame.cli._output import play, print_json, print_text

__all__ = ["main", "play", "print_json", "print_text"]
