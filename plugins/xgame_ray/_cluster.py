"""Joining a Ray cluster, or starting a private one."""

import logging
import os
import site
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from xgame import UsageError, XgameError
from xgame.toolkit import require

HOMES = ("HOME", "USERPROFILE")
"""Ray finds the home folder by `os.path.expanduser`, which on Windows reads the second."""


def private_environment(home: Path) -> dict[str, str]:
    """Variables under which Ray stays on loopback, and contacts nobody.

    Even with usage reporting off, a head node asks the metadata services of three clouds where
    it runs, unless its home folder holds a cluster configuration.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        **dict.fromkeys(HOMES, str(home)),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }


@contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name) if value is None else os.environ.update({name: value})


@contextmanager
def connected(address: str | None, workers: int | None) -> Iterator[Any]:
    """Yield the ray module. A connection that the user has made is used, and left open."""
    with tempfile.TemporaryDirectory() as home:
        with _environment(private_environment(Path(home)) if address is None else {}):
            ray = require("ray", "--workers or --ray")
            own = not ray.is_initialized()
            quiet = {"log_to_driver": False, "logging_level": logging.ERROR}
            try:
                if own and address is None:
                    cpus = max(workers or 1, os.cpu_count() or 1)
                    ray.init("local", num_cpus=cpus, include_dashboard=False, **quiet)
                elif own and address is not None:
                    _check_reachable(address)
                    ray.init(address, **quiet)
            except (OSError, RuntimeError, ValueError) as error:
                raise XgameError(
                    f"Cannot use Ray at {address or 'this machine'}: {str(error)[:200]}. Check "
                    "the address, and that 'ray status' works."
                ) from error
        try:
            yield ray
        finally:
            if own:
                ray.shutdown()


def _check_reachable(address: str) -> None:
    """Fail at once where Ray itself would keep trying for minutes."""
    if address != "auto":
        where = urlsplit(address if "://" in address else f"//{address}")
        if not where.hostname or not where.port:
            raise UsageError(f"--ray takes HOST:PORT or auto, not {address!r}.")
        socket.create_connection((where.hostname, where.port), timeout=10).close()
