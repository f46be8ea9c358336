"""`serve`: runs the web app until it is stopped."""

import ipaddress
import socket
import time
from collections.abc import Sequence
from contextlib import suppress

import click
import uvicorn

from xgame import UsageError, XgameError, notice
from xgame.toolkit import limited
from xgame_study._app import app
from xgame_study._options import check_url
from xgame_study._store import Folder, Study

_LISTED = 20


@limited
def serve(
    folder: Folder,
    host: str = "127.0.0.1",
    port: int = 8000,
    url: str | None = None,
    proxies: Sequence[str] = (),
) -> None:
    """Print the study's links, and serve it until the process is stopped."""
    if url:
        check_url("--url", url)
    try:
        trusted = [str(ipaddress.ip_address(each)) for each in proxies]
    except ValueError as error:
        raise UsageError(f"--proxy takes the proxy's IP address, but {error}.") from error
    study = Study(folder)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=512)
    except (OSError, OverflowError, UnicodeError) as error:
        raise XgameError(
            f"Cannot listen on {host}, port {port} ({error}). Choose another --port or --host."
        ) from error
    # Otherwise each page's body waits for the browser to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with study.opened(writing=True) as stored:
        stored.configure(idle_from=time.time())
        holders = [each for each in stored.people().values() if not each.freed]
    address, port = listener.getsockname()[:2]
    if not ipaddress.ip_address(address).is_loopback and not proxies:
        notice(
            "Other machines can reach this server, without encryption. Put HTTPS in front of it, "
            "and name that proxy with --proxy, or all its visitors share one rate limit."
        )
    name = socket.gethostname() if ipaddress.ip_address(address).is_unspecified else host
    local = f"http://{f'[{name}]' if ':' in name else name}:{port}"
    base = url.rstrip("/") if url else local
    click.echo(f"Organiser: {base}/organiser/{study.plan['organiser']}")
    click.echo(f"Crowd: {base}/join/{study.plan['crowd']}")
    for person in holders[:_LISTED]:
        click.echo(f"Participant {person.number}: {base}/p/{person.token}")
    notice(f"Listening on {local}. The organiser's page has every link. Stop with Ctrl-C.")
    # An access log would hold the links.
    config = uvicorn.Config(
        app(study),
        access_log=False,
        server_header=False,
        log_level="warning",
        limit_concurrency=1000,
        ws="none",
        forwarded_allow_ips=["127.0.0.1", "::1", *trusted] if trusted else None,
    )
    with listener, suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
