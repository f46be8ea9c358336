"""``xgame study``."""

from collections.abc import Callable
from typing import Any

import click

from xgame import UsageError
from xgame.cli import flags, print_json, print_text
from xgame_study._sizes import MOST_PLACES, MOST_TRIALS, range_text

_folder = click.argument("folder", metavar="DIR")


def _size(name: str, default: int, text: str) -> Callable[[Any], Any]:
    return click.option(
        f"--{name}", default=default, show_default=True, help=f"{text}: {range_text(name)}."
    )


def _settings(command: Any) -> Any:
    """The flags that `create` and `configure` share."""
    texts = {
        "--wording": (
            "FILE",
            "The texts shown to participants, as 'xgame study wording' prints it.",
        ),
        "--idle": (
            "MINUTES",
            "Give a place to a new participant after this long without an answer: "
            f"{range_text('idle')}. A new study has 0, which is never.",
        ),
        "--completion-code": ("CODE", "Shown at the end, in place of one for each person."),
        "--completion-url": ("URL", "Where people are sent at the end, as Prolific gives it."),
        "--failed-url": ("URL", "Used instead for people who failed an attention check."),
        "--declined-url": ("URL", "Where people are sent if they do not consent."),
    }
    for name, (metavar, text) in reversed(texts.items()):
        kind = float if name == "--idle" else str
        command = click.option(name, type=kind, metavar=metavar, help=text)(command)
    return command


def _print_places(added: list[dict[str, Any]], otherwise: str) -> None:
    lines = [
        f"Place {e['place']} is open, as participant {e['participant']}: {e['link']}" for e in added
    ]
    print_text("\n".join(lines) or otherwise)


@click.group()
def study() -> None:
    """Run a study with human participants: create it from a run, serve it, and score it."""


@study.command(epilog=f"A study holds at most {MOST_PLACES:,} places and {MOST_TRIALS:,} answers.")
@click.argument("run")
@click.option("--out", metavar="DIR", required=True, help="The folder for the study.")
@_size("items", 200, "How many documents to sample")
@click.option(
    "--explainer",
    "explainers",
    metavar="NAME[,NAME]",
    multiple=True,
    help="Rows of the run. [default: all that were requested, and random]",
)
@click.option(
    "-k", metavar="N", help="One k of a sweep, such as 5 or 10%. [default: that of the conclusion]"
)
@_size("readers", 2, "People per item and explainer")
@_size("per-person", 200, "The most items for one person")
@_size("practice", 3, "Items that come first, unscored")
@_size("checks", 0, "Attention checks for each person")
@click.option(
    "--skip-label",
    metavar="LABEL",
    multiple=True,
    help="Do not offer this label, and leave out documents with it as gold label or prediction.",
)
@click.option("--question", metavar="TEXT", help="What people are asked under each message.")
@_settings
@click.option("--preview", is_flag=True, help="Write only DIR/preview.html, with every screen.")
@click.option("--seed", default=0, show_default=True, help="Seeds the sample and the orders.")
@flags.json_flag
def create(as_json: bool, idle: float | None, **options: Any) -> None:
    """Sample items from RUN, and plan who sees what."""
    from xgame_study import _plan

    made = _plan.create(idle=idle or 0, **options)
    if as_json:
        print_json(made)
        return
    following = (
        f"Open {made['preview']} to see the screens. Without --preview, the study is written."
        if "preview" in made
        else f"Next: xgame study serve {made['out']}"
    )
    print_text(
        f"Planned {made['items']:,} items under {', '.join(made['explainers'])}, for "
        f"{made['places']:,} people.\n{following}"
    )


@study.command()
@click.argument("folder", metavar="RUN|DIR")
def wording(folder: str) -> None:
    """Print the texts shown to participants, as a file to edit and give to --wording."""
    from xgame_study import _plan

    click.echo(_plan.wording_file(folder).encode())  # TOML is UTF-8 on any system.


@study.command()
@_folder
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="0 takes a free one.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--url", metavar="URL", help="The public address, for the links that are printed.")
@click.option(
    "--proxy",
    "proxies",
    metavar="IP",
    multiple=True,
    help="A proxy on another host, whose X-Forwarded headers are trusted.",
)
def serve(folder: str, **options: Any) -> None:
    """Serve the study, and print its links."""
    from xgame_study import _server

    _server.serve(folder, **options)


@study.command()
@_folder
@flags.json_flag
def status(folder: str, as_json: bool) -> None:
    """Show the study's progress, and who is working, inactive or has failed a check."""
    from xgame_study import _status

    found = _status.status(folder)
    print_json(found) if as_json else print_text(_status.as_text(found))


@study.command()
@_folder
@click.argument("participants", metavar="PARTICIPANT...", type=int, nargs=-1, required=True)
def free(folder: str, participants: tuple[int, ...]) -> None:
    """Free the places of these participants, by number. Their answers are kept."""
    from xgame_study import _organising

    _print_places(_organising.free(folder, participants), "They hold no place any more.")


@study.command()
@_folder
@click.option(
    "--readers",
    type=int,
    required=True,
    help=f"People per item and explainer, in all: {range_text('readers')}.",
)
def add(folder: str, readers: int) -> None:
    """Add places for more readers."""
    from xgame_study import _organising

    _print_places(
        _organising.add_readers(folder, readers), f"The study has {readers} readers already."
    )


@study.command()
@_folder
@click.option("--now", is_flag=True, help="Also stop those who have begun.")
def close(folder: str, now: bool) -> None:
    """Close the study to new participants."""
    from xgame_study import _organising, _status

    _organising.close(folder, now)
    print_text("\n".join(_status.summary(_status.status(folder))))


@study.command()
@_folder
def reopen(folder: str) -> None:
    """Open a closed study again."""
    from xgame_study import _organising, _status

    _organising.reopen(folder)
    print_text("\n".join(_status.summary(_status.status(folder))))


@study.command()
@_folder
@_settings
def configure(folder: str, **options: Any) -> None:
    """Change a study's wording, idle time, completion code or URLs. An empty value clears one."""
    from xgame_study import _organising

    if all(value is None for value in options.values()):
        raise UsageError("Name what to change, such as --idle 30 or --wording FILE.")
    _organising.configure(folder, **options)
    print_text("Changed. A running server uses the new settings immediately.")


@study.command()
@_folder
@click.option("--keep-failed", is_flag=True, help="Count people who failed an attention check.")
@flags.json_flag
def score(folder: str, keep_failed: bool, as_json: bool) -> None:
    """Score the answers so far, and add them to the run's report."""
    from xgame_study import _scores

    found = _scores.score(folder, keep_failed)
    print_json(found) if as_json else print_text(_scores.as_text(found))


@study.command()
@_folder
@click.option("--out", metavar="FOLDER", required=True, help="Where the sheets go.")
@click.option("--xlsx", is_flag=True, help="Write workbooks, whose cells wrap, in place of CSV.")
def export(folder: str, out: str, xlsx: bool) -> None:
    """Write a sheet for each person to fill in, in place of a server."""
    from xgame_study import _export

    print_text("\n".join(map(str, _export.export_sheets(folder, out, xlsx))))


@study.command("import")
@_folder
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--allow-missing", is_flag=True, help="Accept sheets from which rows were deleted.")
def import_(folder: str, files: tuple[str, ...], allow_missing: bool) -> None:
    """Import the answers from completed sheets."""
    from xgame_study import _import

    found = _import.import_all(folder, files, allow_missing)
    count = sum(each.new for each in found)
    print_text("\n".join([*map(str, found), f"Imported {count:,} new answer{'s' * (count != 1)}."]))
