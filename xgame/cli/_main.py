"""The group of all commands, the plugins' too."""

import gc
import io
import os
import sys
from typing import Any

import click

from xgame import __version__
from xgame._base.errors import XgameError, blame
from xgame._base.feedback import printable
from xgame._plugins.registry import registry
from xgame.cli._cache import cache
from xgame.cli._data import data
from xgame.cli._game import evaluate, explain
from xgame.cli._plugins import plugins


class _Failure(click.ClickException):
    def __init__(self, error: XgameError) -> None:
        super().__init__(printable(str(error)))
        self.exit_code = error.exit_code  # type: ignore[misc]


class _Commands(click.Group):
    """The core's commands and the plugins', with every failure shown as one message."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.commands or cmd_name not in registry().names("commands"):
            return super().get_command(ctx, cmd_name)
        command: click.Command = registry().find("commands", cmd_name).load()
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        lines = {found.entry.name: found.entry.help for found in registry().entries("commands")}
        lines |= {name: command.get_short_help_str(70) for name, command in self.commands.items()}
        with formatter.section("Commands"):
            formatter.write_dl(sorted(lines.items()))

    def invoke(self, ctx: click.Context) -> Any:
        gc.set_threshold(100_000)  # At the usual 700, collections slow the import of torch down.
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception as error:
            if os.environ.get("XGAME_DEBUG"):
                raise
            raise _Failure(blame("xgame", error)) from error


@click.group(
    cls=_Commands,
    commands=[cache, data, evaluate, explain, plugins],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="xgame")
def main() -> None:
    """Find out which explanation method best conveys your text model's decisions."""
