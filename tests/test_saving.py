"""The run folder: nothing that someone may want is replaced."""

from pathlib import Path

import xgame
from toys import figures, play
from xgame._results import store


def test_a_kill_between_the_two_files_of_a_run():
    play(out="run")
    Path("run/.writing-x").mkdir()
    Path("run", store.SUMMARY).rename(Path("run/.writing-x", store.SUMMARY))
    assert figures(play(out="run")) == figures(xgame.load("run"))
