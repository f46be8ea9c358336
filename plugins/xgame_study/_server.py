"""`serve`: runs the web app until it is stopped."""

import ipaddress
import socket
from contextlib import suppress

import click
import uvicorn

from xgame import XgameError, notice
from xgame_study._app import app
from xgame_study._store import Place, Study

_LISTED = 20


def serve(folder: Place, host: str = "127.0.0.1", port: int = 8000) -> None:
    """Print the study's links, and serve it until the process is stopped."""
    study = Study(folder)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=512)
    except (OSError, UnicodeError) as error:
        raise XgameError(
            f"Cannot listen on {host}, port {port} ({error}). Choose another --port or --host."
        ) from error
    address, port = listener.getsockname()[:2]
    if not ipaddress.ip_address(address).is_loopback:
        notice(
            "Other machines can reach this server, without encryption. Put HTTPS in front of it."
        )
    name = socket.gethostname() if ipaddress.ip_address(address).is_unspecified else host
    base = f"http://{f'[{name}]' if ':' in name else name}:{port}"
    click.echo(f"Organiser: {base}/organiser/{study.plan['organiser']}")
    click.echo(f"Crowd: {base}/join/{study.plan['crowd']}")
    for number, person in list(study.people.items())[:_LISTED]:
        click.echo(f"Participant {number}: {base}/p/{person['token']}")
    notice("The organiser's page has every link, and the progress. Stop with Ctrl-C.")
    # An access log would hold the links.
    options = {"access_log": False, "server_header": False, "log_level": "warning"}
    config = uvicorn.Config(app(study), limit_concurrency=1000, ws="none", **options)  # type: ignore[arg-type]
    with listener, suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
