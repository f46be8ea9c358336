"""Runs a page's code blocks in order, and compares what they print with what the page shows.

- A ``text`` block right after a ``bash`` or ``python`` block is its standard output.
- A line of ``...`` there stands for any lines. Spacing is ignored, and figures may differ a little.
- A ``python`` block whose first line is ``# NAME.py`` is saved as that file. The others share
  their variables, as in a notebook.
"""

import io
import re
import shlex
from contextlib import redirect_stdout
from glob import glob
from pathlib import Path

from conftest import ROOT

WITH_REAL_MODELS = [
    ROOT / "README.md",
    ROOT / "docs/concepts.md",
    *sorted(ROOT.glob("docs/tutorials/*.md")),
]
BLOCK = re.compile(r"```(bash|python)\n(.*?)```(?:\s*```text\n(.*?)```)?", re.DOTALL)
_FIGURE = re.compile(r"[-+]?\d+(?:\.\d+%?|%)")
_TOKEN = re.compile(rf"{_FIGURE.pattern}|\w+|[^\s─]")


def run(language, code, cli, names):
    """What the block prints. Its commands run in this process, which spares their imports."""
    if language == "bash":
        return "".join(_command(line, cli) for line in code.replace("\\\n", "").splitlines())
    with redirect_stdout(io.StringIO()) as printed:
        if file := re.match(r"# (\w+\.py)\n", code):
            Path(file[1]).write_text(code)
        else:
            exec(code, names)
    return printed.getvalue()


def _command(line, cli):
    program, *words = shlex.split(line, comments=True)
    if program == "python3":
        return ""  # Installing and testing, which .ci/run does, or an example's script.
    if program == "cat":
        return "".join(Path(word).read_text() for word in words)
    assert program == "xgame", line
    words += ["--port", "0"] * ("serve" in words)
    words, target = (words[:-2], words[-1]) if ">" in words else (words, None)
    printed = cli(*(each for word in words for each in (glob(word) if "*" in word else [word])))
    if target is None:
        return printed.stdout
    Path(target).write_text(printed.stdout)
    return ""


def agrees(shown, printed):
    """Whether the page's output is what was printed."""
    tokens, starts = _TOKEN.findall(printed), {0}
    for number, part in enumerate(re.split(r"(?m)^\.\.\.$", shown)):
        wanted = _TOKEN.findall(part)
        starts = {
            start + len(wanted)
            for start in (range(min(starts), len(tokens) + 1) if number else starts)
            if start + len(wanted) <= len(tokens) and all(map(_same, wanted, tokens[start:]))
        }
        if not starts:
            return False
    return len(tokens) in starts


def _same(shown, printed):
    """A figure may be off by 4%, or by 2 in its last digit: processors round differently."""
    if not (_FIGURE.fullmatch(shown) and _FIGURE.fullmatch(printed)):
        return shown == printed
    a, b = shown.removesuffix("%"), printed.removesuffix("%")
    last_digit = 10.0 ** -len(a.partition(".")[2])
    return abs(float(a) - float(b)) <= max(0.04 * abs(float(a)), 2.001 * last_digit)
