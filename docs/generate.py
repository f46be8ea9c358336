"""Writes cli.md and api.md from the code: python docs/generate.py"""

import dataclasses
import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from itertools import groupby
from pathlib import Path
from typing import Any

import click

import xgame
from xgame._base.limits import LIMITS
from xgame.cli import main

DOCS = Path(__file__).parent
MODULES = [
    *("xgame", "xgame.testing", "xgame.readers", "xgame.toolkit", "xgame.cli", "xgame.cli.flags"),
    *sorted(
        f"{path.parent.name}.{path.stem}".removesuffix(".__init__")
        for path in DOCS.parent.glob("plugins/*/*.py")
        if path.stem == "__init__" or not (path.stem.startswith("_") or path.stem == "plugin")
    ),
]
HANDED_OUT = {
    "Shortcuts",
    "Batch",
    "BatchedModel",
    "Benchmark",
    "Differentiable",
    "Diagnosis",
    "Explanation",
    "Layout",
    "Rows",
    "Run",
    "TrainingJob",
    "Trial",
    "Unsaved",
    "View",
}
"""Classes that xgame makes. Their constructors are private."""

API = """# Python API

<!-- Written by generate.py. -->

These names are public, with their members, and keep working in later releases. Anything whose path
has a part that starts with `_` is private, as are the constructors that are not shown here.
`help()` gives each one's full description. `**options` are the [flags](cli.md) of the matching
command, with `_` for `-`.
"""
CLI = """# Commands

<!-- Written by generate.py. `--help` shows the same. -->

Results go to stdout; progress and notices go to stderr, through the `xgame` logger.

| Exit code | Meaning |
|---|---|
| 0 | Success. |
| 1 | A failure. `XGAME_DEBUG=1` shows its traceback. |
| 2 | Bad usage. |
| 3 | A CSR is below `--fail-under`. |
"""


def public() -> Iterator[tuple[str, dict[str, Any]]]:
    """Each module with its public objects by name."""
    for name in MODULES:
        module = import_module(name)
        if names := getattr(module, "__all__", ()):
            yield name, {each: getattr(module, each) for each in names}


def members(kind: type) -> dict[str, Any]:
    """A class's public methods, properties and attributes by name, those of our bases too."""
    found = {}
    for base in reversed([each for each in kind.__mro__ if each.__module__.startswith("xgame")]):
        found |= dict.fromkeys(vars(base).get("__annotations__", ()))
        if "__init__" in vars(base) and vars(base)["__init__"].__module__ == base.__module__:
            source = "" if dataclasses.is_dataclass(base) else inspect.getsource(base.__init__)
            targets = re.findall(r"(?m)^ +(self\.[\w., ]+)(?:: [^=]+)? = ", source)
            found |= dict.fromkeys(re.findall(r"self\.(\w+)", " ".join(targets)))
        found |= {name: getattr(kind, name) for name in vars(base)}
    return {name: found[name] for name in sorted(found) if not name.startswith("_")}


def parameters(thing: Any) -> list[inspect.Parameter] | None:
    """Those of a function or a public constructor; None for anything else."""
    made = inspect.isclass(thing) and thing.__module__.startswith("xgame")
    if made and (thing.__name__ in HANDED_OUT or getattr(thing, "_is_protocol", False)):
        return None
    if made and issubclass(thing, Exception | dict):
        return None
    if not (made or inspect.isfunction(thing) or inspect.ismethod(thing)) or thing.__name__ in (
        "apply",
        "decorator",
    ):
        return None
    return [p for p in inspect.signature(thing).parameters.values() if p.name != "self"]


def commands(
    command: click.Command = main, path: str = "xgame"
) -> Iterator[tuple[str, click.Command]]:
    """Each command that does something, by the words that call it."""
    if not isinstance(command, click.Group):
        yield path, command
        return
    added = [
        each["name"]
        for each in xgame.list_plugins()["commands"]
        if each["package"] == "explanation-game"
    ]
    for name in sorted([*command.commands, *(added if command is main else ())]):
        yield from commands(command.get_command(click.Context(command), name), f"{path} {name}")


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|").replace("``", "`")


def _api() -> Iterator[str]:
    yield API
    for module, things in public():
        yield f"## `{module}`\n"
        if module == "xgame.cli.flags":
            yield f"Decorators for a click command: {', '.join(f'`{n}`' for n in things)}.\n"
            continue
        yield "| Name | What it is |\n|---|---|"
        for name, thing in things.items():
            ours = str(getattr(thing, "__module__", "")).startswith("xgame")
            about = (thing.__doc__ or "").strip().split("\n\n")[0] if ours else _OTHERS[name]
            if ours and inspect.isclass(thing) and (names := members(thing)):
                about += f" Members: {', '.join(f'`{each}`' for each in names)}."
            if (listed := parameters(thing)) is not None:
                name += str(inspect.Signature([p.replace(annotation=p.empty) for p in listed]))
            yield f"| `{_cell(name)}` | {_cell(about)} |"
        yield ""


_OTHERS = {
    "DEFAULT_VECTORS": "The default of ``--vectors``.",
    "LOCK": "Held while a module or a global setting of torch is changed, or a module is run.",
    "SPARSE_MAPS": "The kinds of attention that can give a word no weight at all.",
    "GREY": "The colour of baselines and grid lines.",
    "INK": "The colour of text and axes. A page replaces it with that of its own text.",
    "hookimpl": "The decorator that marks a function as a hook.",
    "Observer": "The type of ``observe`` in `TokenClassifier.forward`.",
}


def _limits() -> Iterator[str]:
    yield (
        "## Limits\n\nA number past its limit is refused before any work. A name has the same "
        "limit as a flag, as a\nPython argument and as a `:key=value` option. `budget` is in "
        "seconds. `seeds` is the number of\n`--retrain`'s seeds. The flags of `xgame study` "
        "state their own ranges below.\n"
    )
    yield "| At most | Options |\n|---|---|"
    for most, names in groupby(LIMITS, LIMITS.get):
        yield f"| {most:,} | {', '.join(f'`{name}`' for name in names)} |"
    yield ""


def _cli() -> Iterator[str]:
    yield CLI
    yield from _limits()
    first = {}
    for path, command in sorted(commands(), key=lambda pair: pair[0] != "xgame evaluate"):
        context = click.Context(command, info_name=path)
        usage = " ".join([path, *command.collect_usage_pieces(context)])
        yield f"## `{path}`\n\n`{usage}`\n\n{inspect.cleandoc(command.help)}\n"
        lines, repeated = [], {}
        for option in (each for each in command.params if isinstance(each, click.Option)):
            flag, about = option.get_help_record(context)
            if (home := first.setdefault((flag, about), path)) == path:
                lines.append(f"| `{_cell(flag)}` | {_cell(about)} |")
            else:
                repeated.setdefault(home, []).append(f"`{option.opts[0]}`")
        if lines:
            yield "\n".join(["| Flag | Meaning |\n|---|---|", *lines, ""])
        for home, flags in repeated.items():
            yield f"As in [`{home}`](#{home.replace(' ', '-')}): {', '.join(flags)}.\n"


def pages() -> dict[Path, str]:
    return {DOCS / "api.md": "\n".join(_api()), DOCS / "cli.md": "\n".join(_cli())}


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text)
