"""Names as users type them: ``name:key=value`` and ``file.py:name``."""

import importlib.util
import inspect
import pkgutil
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import Any

from xgame._base.documents import digest
from xgame._base.errors import UsageError, XgameError, blaming, unknown
from xgame._plugins.registry import KINDS, registry

_REFERENCE = re.compile(r"(.+\.py|[A-Za-z_][\w.]*):[A-Za-z_][\w.]*")
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_COLLECTIONS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("list", "List", "Sequence", "Iterable", "Collection"), list),
    **{"tuple": tuple, "Tuple": tuple, "set": set, "frozenset": frozenset},
}


def split_options(typed: str) -> tuple[str, dict[str, str]]:
    """``"lime:samples=99"`` as ``("lime", {"samples": "99"})``. A value may hold colons."""
    name, *pairs = re.split(r":(?=[\w-]+=)", typed.strip())
    options = {key.replace("-", "_"): value for key, _, value in (p.partition("=") for p in pairs)}
    if len(options) < len(pairs):
        raise UsageError(f"{typed!r} sets one option twice. Keep one of the two.")
    return name, options


def split_items(given: Any) -> list[Any]:
    """From None, one thing or several, where a text may join names by commas."""
    several = isinstance(given, Iterable) and not isinstance(given, str)
    items = list(given) if several else [] if given is None else [given]
    parts = ([*map(str.strip, e.split(","))] if isinstance(e, str) else [e] for e in items)
    return [part for each in parts for part in each]


def is_reference(name: str) -> bool:
    """Whether the name has the form ``file.py:name`` or ``module:name``."""
    return _REFERENCE.fullmatch(name) is not None


def import_reference(reference: str) -> Any:
    """The object that ``file.py:name`` or ``module:name`` stands for."""
    source, _, attribute = reference.rpartition(":")
    with blaming(f"Importing {source}"):
        module = _run_file(Path(source)) if source.endswith(".py") else _import_module(source)
    try:
        return reduce(getattr, attribute.split("."), module)
    except AttributeError:
        public = [name for name in vars(module) if not name.startswith("_")]
        raise unknown(f"name in {source}:", attribute, public) from None


def referenced(spec: str) -> Any:
    """What ``file.py:name`` or ``module:name`` stands for; None for a spec of another form."""
    return import_reference(spec) if is_reference(spec) else None


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))


def _import_module(name: str) -> Any:
    try:
        with _importing_from(Path.cwd()):
            return pkgutil.resolve_name(f"{name}:")
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise UsageError(
            f"There is no Python module {name!r}. Check its spelling, or write FILE.py:NAME."
        ) from None


def _run_file(path: Path) -> Any:
    path = path.expanduser()
    if not path.is_file():
        raise XgameError(f"The file {path} does not exist. Check the path.")
    # A file that holds both a model and an explainer runs once, and again after an edit.
    name = f"_xgame_file_{digest(path.resolve(), path.read_bytes()):x}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            with _importing_from(path.resolve().parent):
                exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def lookup(kind: str, name: str) -> Any:
    """What a plugin registered under this name, or what it refers to."""
    known = registry().names(kind)
    if name not in known and is_reference(name):
        head, _, rest = name.partition(":")
        if head in known:
            raise UsageError(f"The option {rest!r} of {head} has no value. Write {name}=VALUE.")
        return import_reference(name)
    return registry().find(kind, name).load()


def build(kind: str, given: Any) -> Any:
    """A layperson or an executor from ``name:key=value``; an object is passed through."""
    name, options = split_options(given) if isinstance(given, str) else (repr(given), {})
    prefix, _, model = name.partition(":")
    if isinstance(given, str) and f"{prefix}:" in registry().names(kind):
        if not model:
            raise UsageError(f"{given!r} names no model. Write {prefix}:MODEL.")
        name, options = f"{prefix}:", options | {"model": model}
    target = lookup(kind, name) if isinstance(given, str) else given
    if not inspect.isclass(target) and not options:
        return target
    with blaming(f"The {KINDS[kind]} {name}"):
        return target(**typed_options(target, name, options))


def parse_name(
    typed: str, choices: Mapping[str, Callable[..., Any]], kind: str, references: bool = False
) -> Any:
    """Call the choice that ``name:key=value`` names, with its options as arguments.

    With ``references``, the name may also be ``file.py:name``.
    """
    name, options = split_options(typed)
    if name not in choices and not (references and is_reference(name)):
        raise unknown(kind, name, choices)
    target = choices[name] if name in choices else import_reference(name)
    if name not in choices and not inspect.isclass(target) and not options:
        return target
    return target(**typed_options(target, name, options))


def typed_options(
    function: Callable[..., Any],
    name: str,
    options: Mapping[str, str],
    skip: int = 0,
    also: Collection[str] = (),
) -> dict[str, Any]:
    """The options as arguments of a function, converted by its annotations or defaults.

    The first ``skip`` parameters are not options; ``also`` are options taken elsewhere.
    """
    listed = list(inspect.signature(function).parameters.values())[skip:]
    parameters = {p.name: p for p in listed if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    for key in options.keys() - parameters.keys():
        raise unknown(f"option of {name}:", key, [*parameters, *also])
    for key, parameter in parameters.items():
        if parameter.default is parameter.empty and key not in options:
            raise UsageError(f"{name} needs the option {key}. Write {name}:{key}=VALUE.")
    return {key: _convert(name, parameters[key], value) for key, value in options.items()}


def _convert(name: str, parameter: inspect.Parameter, value: str) -> Any:
    declared = f"{parameter.annotation} {type(parameter.default).__name__}"
    kinds = re.findall(r"\w+", declared)
    converters: dict[str, tuple[Callable[[str], Any], str]] = {
        "str": (str, "a text"),
        "bool": (lambda text: _TRUTH[text.lower()], "true or false"),
        "float": (float, "a number"),
        "int": (int, "a whole number"),
    }
    convert, wanted = next((c for kind, c in converters.items() if kind in kinds), (str, ""))
    several = next((kind for kind in kinds if kind in _COLLECTIONS), None)
    try:
        # An option that may be a text gets it as it is. Commas part explainers, so + parts items.
        if several and "str" not in re.findall(r"\w+", re.sub(r"\[.*\]", "", declared)):
            wanted += ", or several joined by +"
            return _COLLECTIONS[several](convert(item) for item in value.split("+"))
        return convert(value)
    except (KeyError, ValueError):
        raise UsageError(
            f"The option {parameter.name} of {name} must be {wanted}, but it is {value!r}."
        ) from None
