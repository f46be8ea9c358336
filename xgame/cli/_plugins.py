"""``xgame plugins``."""

import click

from xgame._base.errors import XgameError
from xgame._base.feedback import printable
from xgame._plugins import scaffold
from xgame._plugins.registry import KINDS, list_plugins, registry
from xgame.cli import flags
from xgame.cli._output import print_json


@click.group()
def plugins() -> None:
    """List, write and check plugins."""


@plugins.command("list")
@flags.json_flag
def show_list(as_json: bool) -> None:
    """List the classifiers, explainers and laypeople that are installed."""
    listing = list_plugins()
    if as_json:
        print_json(listing)
    else:
        formatter = click.HelpFormatter(max_width=100)
        for kind, entries in listing.items():
            if entries:
                with formatter.section(kind.capitalize()):
                    formatter.write_dl([(each["name"], _line(each)) for each in entries])
        click.echo(printable(formatter.getvalue()), nl=False)
    clashes = []
    for kind in KINDS:
        for name in registry().names(kind):
            try:
                registry().find(kind, name)
            except XgameError as error:
                clashes.append(str(error))
    if clashes:
        raise XgameError(" ".join(clashes))


@plugins.command()
@click.argument("name")
@click.option(
    "--kind",
    type=click.Choice(list(scaffold.HOOKS)),
    default="explainer",
    show_default=True,
    help="What the plugin offers.",
)
def new(name: str, kind: str) -> None:
    """Write a working plugin package into a new folder NAME."""
    module = scaffold.write(name, kind)
    click.echo(
        f"Wrote the {kind} in {module}. Next:\n\n"
        f"  pip install -e ./{name}\n"
        f"  xgame plugins check {name}\n"
        f"  xgame evaluate --{kind} {name}"
    )


@plugins.command()
@click.argument("name")
@click.option(
    "--classifier", metavar="SPEC", help="Check an explainer on this model, not the tiny built-in."
)
def check(name: str, classifier: str | None) -> None:
    """Run the contract checks on an explainer, classifier, layperson, metric or package."""
    from xgame.testing._suite import checks_named

    failed = 0
    for each in checks_named(name, classifier):
        try:
            each.run()
            click.echo(printable(f"passed  {each}"))
        except AssertionError as error:
            failed += 1
            click.echo(printable(f"FAILED  {error}"))
    if failed:
        raise XgameError(f"{name} failed {failed} of its checks. Fix the faults listed above.")


def _line(entry: dict[str, str]) -> str:
    own = entry["package"] == "explanation-game"
    return entry["help"] if own else f"{entry['help']} [{entry['package']}]"
