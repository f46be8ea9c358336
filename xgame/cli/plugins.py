"""``xgame plugins``."""

import click

from xgame.cli import flags
from xgame.errors import XgameError
from xgame.feedback import printable
from xgame.registry import KINDS, registry


@click.group()
def plugins() -> None:
    """List the installed plugins."""


@plugins.command("list")
@flags.json_flag
def list_plugins(as_json: bool) -> None:
    """List the classifiers, explainers and laypeople that are installed."""
    listing = {
        kind: [
            {"name": found.entry.name, "package": found.package, "help": found.entry.help}
            for found in registry().entries(kind)
        ]
        for kind in KINDS
    }
    if as_json:
        flags.print_json(listing)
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


def _line(entry: dict[str, str]) -> str:
    own = entry["package"] == "explanation-game"
    return entry["help"] if own else f"{entry['help']} [{entry['package']}]"
