"""One self-contained HTML file from a template. Every value is escaped, unless it is Markup."""

import base64
import hashlib
import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from xgame.toolkit import k_text, printable
from xgame_report import wording


def percent(share: float | None) -> str:
    """A share as a percentage with one decimal and no "%"; "" for None."""
    return "" if share is None else f"{100 * share:.1f}"


def _shown(value: Any) -> Any:
    """Control characters and reordering marks are spelled out, as in the terminal."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _name(text: str) -> Markup:
    """A name that keeps its own direction, and may break at punctuation but not inside a word."""
    pieces = re.split(r"(?<=[:=/_.])", printable(text))
    return Markup('<bdi class="name">{}</bdi>').format(Markup("<wbr>").join(pieces))


@cache
def _templates(package: str) -> jinja2.Environment:
    loaders = [jinja2.PackageLoader(each, "assets") for each in (package, "xgame_report")]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": percent, "count": "{:,}".format, "name": _name, "k": k_text}
    environment.globals["wording"] = wording
    return environment


def render(template: str, package: str, scripts: Sequence[str] = (), **values: Any) -> str:
    """Fill a template from the ``assets`` folder of a package. It may extend ``base.html``.

    The page may load nothing, and may run only the named scripts of that folder.
    """
    code = "".join((files(package) / "assets" / name).read_text("utf-8") for name in scripts)
    digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    return (
        _templates(package)
        .get_template(template)
        .render(script=Markup(code), digest=digest, **values)
    )
