"""Writes cli.md, api.md and api-plugins.md from the code: python docs/generate.py"""

import ast
import dataclasses
import inspect
import re
import sys
import tomllib
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import import_module
from itertools import groupby, pairwise
from operator import attrgetter
from pathlib import Path
from typing import Any, is_typeddict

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

EVERYDAY = {
    "xgame": (
        *("evaluate", "explain", "load_classifier", "load", "predict", "read_data", "Keywords"),
        *("Run", "Conclusion", "Result", "MetricValue", "Comparison", "MetricComparison"),
        *("Explanation", "Word", "Target", "Document", "Dataset", "Split", "Columns"),
        *("SharedModel", "split_words", "word_spans", "list_plugins"),
        *("XgameError", "UsageError", "Unsaved"),
    ),
    "xgame_attention": None,
    "xgame_benchmark": None,
    "xgame_distill": ("distill",),
    "xgame_models": ("train",),
    "xgame_report": ("export", "figure"),
    "xgame_shortcuts": None,
    "xgame_study": None,
    "xgame_torch": ("TorchClassifier", "LOCK"),
    "xgame_translation": ("evaluate", "explain"),
}
"""What api.md holds, in order. None is a whole module. The rest goes to api-plugins.md."""

MEANINGS = tomllib.loads((DOCS / "meanings.toml").read_text())

API = """# Python API

<!-- Written by generate.py. -->

This page is for using xgame. To extend it, see the [API for plugins](api-plugins.md).

| To | Use |
|---|---|
| compare explainers | [`xgame.evaluate`](#xgameevaluate), which returns a [`Run`](#xgamerun) |
| explain a text | [`xgame.explain`](#xgameexplain), and [`Explanation`](#xgameexplanation) |
| load a model once | [`xgame.load_classifier`](#xgameload_classifier) |
| open a saved run | [`xgame.load`](#xgameload) |
| look up `**options` | [`xgame.Keywords`](#xgamekeywords) |

The other modules hold the functions behind the other [commands](cli.md).

The names on both pages keep working in later releases. Anything whose path has a part that starts
with `_` is private. So are the constructors that are not shown.
"""
PLUGIN_API = """# Python API for plugins

<!-- Written by generate.py. -->

This page is for authors of explainers, models, metrics and commands. Start with
[Writing plugins](plugins.md). The [Python API](api.md) has the names for everyday use.

| To write | Read |
|---|---|
| an explainer | [`Explainer`](#xgameexplainer), [`Batch`](#xgamebatch) |
| a model | [`Classifier`](#xgameclassifier), [`Task`](#xgametask), [`xgame_torch`](#xgame_torch) |
| a metric or a check | [`Metric`](#xgamemetric), [`Trial`](#xgametrial) |
| a layperson | [`Layperson`](#xgamelayperson), [`Message`](#xgamemessage) |
| a file reader | [`Source`](#xgamesource), [`xgame.readers`](#xgamereaders) |
| a command | [`xgame.toolkit`](#xgametoolkit), [`xgame.cli`](#xgamecli) |
| tests for any of them | [`xgame.testing`](#xgametesting) |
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
        found |= dict.fromkeys(inspect.get_annotations(base))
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
    if not (made or inspect.isfunction(thing) or inspect.ismethod(thing)):
        return None
    if thing.__qualname__.endswith(("<locals>.apply", "<locals>.decorator")):  # Shared flags.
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


def _ours(thing: Any) -> bool:
    return str(getattr(thing, "__module__", "")).startswith("xgame")


@cache
def _module(name: str) -> ast.Module:
    """Types are read from the source, because their repr varies with the version of Python."""
    return ast.parse(inspect.getsource(import_module(name)))


def _definition(thing: Any) -> Any:
    """The node of a class or function. A generated one, like a dataclass's __init__, has none."""
    node: Any = _module(thing.__module__) if _ours(thing) else None
    for part in thing.__qualname__.split("."):
        named = (each for each in getattr(node, "body", ()) if getattr(each, "name", "") == part)
        node = [None, *named][-1]
    return node


def _beside(thing: Any, name: str) -> Any:
    """What a dotted name means in the module that defines the thing."""
    return attrgetter(name)(sys.modules[thing.__module__])


def _alias(name: str, module: str) -> str:
    """What a short type alias stands for, since readers cannot import it. Other names stay."""
    for node in _module(module).body:
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("xgame"):
            if name in (each.name for each in node.names):
                return _alias(name, node.module)
        elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
            is_type = isinstance(node.value, ast.Subscript | ast.BinOp | ast.Name)
            if is_type and len(meant := _annotation(node.value, module)) <= 60:
                return meant
    return name


def _annotation(node: ast.expr | None, module: str) -> str:
    text = ast.unparse(node) if node else ""
    text = text if "Literal[" in text else text.replace("'", "")
    return re.sub(r"(?<![\w.'])_?[A-Z]\w*", lambda name: _alias(name[0], module), text)


def _arguments(function: ast.AST | None, module: str) -> dict[str, str]:
    """The type of each argument."""
    nodes = ast.walk(function.args) if isinstance(function, ast.FunctionDef) else ()
    return {
        each.arg: _annotation(each.annotation, module)
        for each in nodes
        if isinstance(each, ast.arg)
    }


def _declared(
    body: list[ast.stmt], module: str, given: dict[str, str] | None = None
) -> Iterator[tuple[str, str, str]]:
    """The name, type and docstring of each attribute or method in a class's body."""
    for node, after in pairwise([*body, None]):
        if isinstance(node, ast.FunctionDef):
            if node.name == "__init__":
                yield from _declared(node.body, module, _arguments(node, module))
            yield node.name, _annotation(node.returns, module), ast.get_docstring(node) or ""
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            below = after.value if isinstance(after, ast.Expr) else None
            about = str(below.value) if isinstance(below, ast.Constant) else ""
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            names, values = (getattr(each, "elts", [each]) for each in (target, node.value))
            for name, value in zip(names, [*values, *[None] * len(names)], strict=False):
                kind = _annotation(getattr(node, "annotation", None), module)
                if given and isinstance(value, ast.Name):
                    kind = kind or given.get(value.id, "")
                if not given or isinstance(name, ast.Attribute):
                    yield ast.unparse(name).removeprefix("self."), kind, about


def _described(kind: type) -> dict[str, tuple[str, str]]:
    """Each member's type and meaning, in the source's order. A subclass inherits both."""
    found: dict[str, tuple[str, str]] = {}
    for base in filter(_ours, reversed([*kind.__mro__[:1], *_bases(kind)])):
        for name, annotation, about in _declared(_definition(base).body, base.__module__):
            old = found.get(name, ("", ""))
            about = about or old[1] or MEANINGS.get(base.__name__, {}).get(name, "")
            found[name] = annotation or old[0], about
    if kind.__name__.endswith("Keywords") and kind.__module__ == xgame.Keywords.__module__:
        # Each key is a field of one of these two.
        fields = _described(xgame.ClassifierOptions) | _described(xgame.DataOptions)
        return {name: (annotation, fields[name][1]) for name, (annotation, _) in found.items()}
    return found


def _bases(kind: type) -> list[type]:
    if not is_typeddict(kind):
        return list(kind.__mro__[1:])
    # A TypedDict keeps no bases of its own before Python 3.12.
    named = (_beside(kind, ast.unparse(each)) for each in _definition(kind).bases)
    return [each for base in reversed([*filter(_ours, named)]) for each in (base, *_bases(base))]


class _Code(str):
    """Appears in a signature without quotes."""

    __repr__ = str.__str__


def _typed(parameter: inspect.Parameter, annotation: str | None) -> inspect.Parameter:
    default = parameter.default
    if default is not parameter.empty and repr(default).startswith("<"):
        default = _Code(getattr(default, "__name__", "..."))
    shown = _Code(annotation) if annotation else parameter.empty
    return parameter.replace(annotation=shown, default=default)


def _signature(name: str, thing: Any, width: int = 88) -> str:
    if inspect.isclass(thing):
        types = {member: kind for member, (kind, _) in _described(thing).items()}
        if _ours(made_by := thing.__init__):
            types |= _arguments(_definition(made_by), made_by.__module__)
        returns = ""
    else:
        node = _definition(thing)
        types = _arguments(node, thing.__module__)
        returns = _annotation(node and node.returns, thing.__module__)
    listed = [_typed(each, types.get(each.name)) for each in parameters(thing) or ()]
    line = name + str(inspect.Signature(listed))
    returns = f" -> {returns}" if returns else ""
    if len(line + returns) <= width:
        return line + returns
    parts = [str(each) for each in listed]
    kinds = [each.kind for each in listed]
    if inspect.Parameter.KEYWORD_ONLY in kinds and inspect.Parameter.VAR_POSITIONAL not in kinds:
        parts.insert(kinds.index(inspect.Parameter.KEYWORD_ONLY), "*")
    return "\n".join([f"{name}(", *(f"    {part}," for part in parts), f"){returns}"])


def _table(header: str, rows: Iterable[Iterable[str]]) -> Iterator[str]:
    if lines := [f"| {' | '.join(map(_cell, row))} |" for row in rows]:
        yield "\n".join([f"| {header} |", "|---" * (header.count("|") + 1) + "|", *lines, ""])


def _docstring(thing: Any) -> Iterator[str]:
    text, _, arguments = inspect.cleandoc(thing.__doc__ or "").partition("\nArgs:\n")
    yield text.replace("``", "`").strip() + "\n"
    rows = re.findall(r"(?m)^    ([\w*]+): (.*(?:\n {8}.*)*)", arguments)
    yield from _table("Argument | Meaning", ((f"`{name}`", about) for name, about in rows))


def _options(thing: Any, signature: str, page: str) -> Iterator[str]:
    if keywords := re.search(r"\*\*(\w+): Unpack\[([\w.]+)\]", signature):
        keys = ", ".join(f"`{key}`" for key in _described(_beside(thing, keywords[2])))
        link = "#xgamekeywords" if page is API else "api.md#xgamekeywords"
        yield f"The [keys of `**{keywords[1]}`]({link}) are {keys}.\n"


def _members(kind: type) -> Iterator[str]:
    described, attributes, methods = _described(kind), [], []
    public = members(kind)
    for name in [
        *(each for each in described if each in public),
        *sorted({*public} - {*described}),
    ]:
        annotation, about = described.get(name, ("", ""))
        value, about = public[name], about or MEANINGS["any"].get(name, "")
        if parameters(value) is not None and not inspect.isclass(value) and _definition(value):
            about = " ".join(about.split()).replace("``", "`")
            methods.append(
                f"- `{_signature(name, value, sys.maxsize)}`" + f": {about}" * bool(about)
            )
            continue
        if not annotation and isinstance(value, bool | int | str | tuple):
            annotation = type(value).__name__
        attributes.append((f"`{name}`", annotation and f"`{annotation}`", about))
    yield from _table(
        f"{'Key' if is_typeddict(kind) else 'Attribute'} | Type | Meaning", attributes
    )
    if methods:
        yield "\n".join(["Methods:\n", *methods, ""])


def _entry(module: str, name: str, thing: Any, page: str) -> Iterator[str]:
    yield f"### `{module}.{name}`\n"
    if not _ours(thing):
        yield _cell(_OTHERS[name]) + "\n"
        return
    signature = "" if parameters(thing) is None else _signature(name, thing)
    if signature:
        yield f"```python\n{signature}\n```\n"
    yield from _docstring(thing)
    yield from _options(thing, signature, page)
    if inspect.isclass(thing):
        yield from _members(thing)


def _api(page: str) -> Iterator[str]:
    yield page
    for module, things in public():
        everyday = EVERYDAY.get(module, ())
        everyday = list(things) if everyday is None else everyday
        names = everyday if page is API else [name for name in things if name not in everyday]
        if names:
            yield f"## `{module}`\n"
        if names and module == "xgame.cli.flags":
            yield f"Decorators for a click command: {', '.join(f'`{n}`' for n in names)}.\n"
            continue
        for name in names:
            yield from _entry(module, name, things[name], page)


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
    parts = {"api.md": _api(API), "api-plugins.md": _api(PLUGIN_API), "cli.md": _cli()}
    return {DOCS / name: "\n".join(lines) for name, lines in parts.items()}


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text)
