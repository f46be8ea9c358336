"""``xgame study``."""

from typing import Any

import click

from xgame.cli import flags, print_json, print_text

_folder = click.argument("folder", metavar="DIR")


@click.group()
def study() -> None:
    """Play the game with people: create a study from a run, serve it, and score it."""


@study.command()
@click.argument("run")
@click.option("--out", metavar="DIR", required=True, help="The folder for the study.")
@click.option("--items", default=200, show_default=True, help="How many documents to sample.")
@click.option(
    "--explainer",
    "explainers",
    metavar="NAME[,NAME]",
    multiple=True,
    help="Rows of the run. [default: all that were requested, and random]",
)
@click.option("-k", type=int, help="In a sweep. [default: that of the conclusion]")
@click.option("--readers", default=2, show_default=True, help="People per item and explainer.")
@click.option("--per-person", default=200, show_default=True, help="The most items for one person.")
@click.option("--practice", default=3, show_default=True, help="Items that come first, unscored.")
@click.option("--checks", default=0, show_default=True, help="Attention checks for each person.")
@click.option("--skip-label", metavar="LABEL", multiple=True, help="Leave out this gold label.")
@click.option("--question", metavar="TEXT", help="What people are asked under each message.")
@click.option(
    "--completion-code", metavar="CODE", help="Shown at the end. [default: one for each person]"
)
@click.option("--seed", default=0, show_default=True, help="Seeds the sample and the orders.")
@flags.json_flag
def create(as_json: bool, **options: Any) -> None:
    """Sample items from RUN, and plan who sees what."""
    from xgame_study import _plan

    made = _plan.create(**options)
    if as_json:
        print_json(made)
        return
    print_text(
        f"Planned {made['items']:,} items under {', '.join(made['explainers'])}, for "
        f"{len(made['participants']):,} people.\nNext: xgame study serve {made['out']}"
    )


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
def serve(folder: str, port: int, host: str) -> None:
    """Serve the study, and print its links."""
    from xgame_study import _server

    _server.serve(folder, host, port)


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
def export(folder: str, out: str) -> None:
    """Write a CSV sheet for each person to fill in, in place of a server."""
    from xgame_study import _sheets

    print_text("\n".join(map(str, _sheets.export_sheets(folder, out))))


@study.command("import")
@_folder
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
def import_(folder: str, files: tuple[str, ...]) -> None:
    """Take in the answers of sheets that were filled in."""
    from xgame_study import _sheets

    count = _sheets.import_sheets(folder, files)
    print_text(f"Took in {count:,} new answer{'s' * (count != 1)}.")
