"""Showing things to people, in a terminal or a notebook.

Users' text only ever enters a `Text`, after `printable`, so it is never read as markup.
"""

import io

from rich.console import Console, RenderableType
from rich.text import Text

from xgame._base.feedback import printable

_HTML = '<pre style="white-space:pre-wrap;line-height:1.4">{code}</pre>'


def plain(text: object, style: str = "") -> Text:
    return Text(printable(str(text)), style)


def as_text(renderable: RenderableType) -> str:
    output = io.StringIO()
    Console(file=output, width=100, color_system=None, force_jupyter=False).print(renderable)
    return "\n".join(line.rstrip() for line in output.getvalue().splitlines())


def as_html(renderable: RenderableType) -> str:
    console = Console(file=io.StringIO(), width=100, record=True, force_jupyter=False)
    console.print(renderable)
    return console.export_html(inline_styles=True, code_format=_HTML)
