"""Every numeric option, found by walking the flags, the plugins and the Python API, has a limit."""

import inspect
import re
from functools import partial

import click
import pytest

import generate
import xgame
from toys import play
from xgame import UsageError
from xgame._base.limits import LIMITS
from xgame._plugins.registry import registry
from xgame_explainers import Lime
from xgame_models._recipes import recipes
from xgame_models.training import RetrainOptions
from xgame_translation._layperson import Paper

HUGE = 10**30
REFUSED = r"must be at most [\d,]+, but it is|, [\d,]+ to [\d,]+, but it is|not in the range"
KINDS = ("tasks", "explainers", "laypeople", "metrics", "executors")
COMMANDS = {
    "xgame": ("evaluate", "explain", "ClassifierOptions", "DataOptions"),
    "xgame_attention": ("diagnose",),
    "xgame_benchmark": ("benchmark",),
    "xgame_distill": ("distill",),
    "xgame_models": ("train",),
    "xgame_shortcuts": ("shortcuts",),
    "xgame_study": ("add_readers", "configure", "create", "free", "serve"),
    "xgame_translation": ("evaluate", "explain"),
}
NEEDED = {"classifiers": "absent", "model": "absent", "sentence": "a", "method": "Saliency"}


def numeric_arguments():
    public = dict(generate.public())
    targets = [found.load() for kind in KINDS for found in registry().entries(kind)]
    targets += [*recipes().values(), RetrainOptions, Paper]
    targets += [public[module][name] for module, names in COMMANDS.items() for name in names]
    for target in dict.fromkeys(filter(callable, targets)):
        for name, each in inspect.signature(target).parameters.items():
            numeric = re.search(r"\b(int|float)\b", f"{each.annotation} {type(each.default)}")
            if numeric and not name.endswith("_column"):
                yield pytest.param(target, name, id=f"{target.__name__}-{name}")


def numeric_flags():
    for path, command in generate.commands():
        for flag in command.params:
            typed = isinstance(flag.type, click.types.IntParamType | click.types.FloatParamType)
            if isinstance(flag, click.Option) and (typed or flag.name in LIMITS):
                yield pytest.param(path, command, flag, id=f"{path} {flag.opts[0]}")


@pytest.mark.parametrize(("target", "name"), [*numeric_arguments()])
def test_each_argument_and_option_is_refused_past_its_limit(target, name):
    listed = inspect.signature(target).parameters.values()
    needed = (p for p in listed if p.default is p.empty and p.kind is not p.VAR_KEYWORD)
    with pytest.raises(UsageError, match=REFUSED):
        target(**{p.name: NEEDED.get(p.name, "absent") for p in needed} | {name: HUGE})


@pytest.mark.parametrize(("path", "command", "flag"), [*numeric_flags()])
def test_each_flag_is_refused_past_its_limit_before_any_file_is_read(cli, path, command, flag):
    words, named = path.split()[1:], ("classifier", "data", *["model"] * (path != "xgame explain"))
    for each in command.params:
        if each is not flag and (each.required or each.name in named):
            words += [*each.opts[: isinstance(each, click.Option)], "./absent"]
    assert re.search(REFUSED, cli(*words, flag.opts[0], HUGE, code=2).stderr)


def test_the_limit_itself_passes_and_the_message_names_it():
    Lime(LIMITS["samples"])
    explain = partial(xgame.explain, "./absent", "a")
    for call, message in [
        (partial(Lime, 10**9), "samples must be at most 10,000,000, but it is 1,000,000,000"),
        (partial(explain, "random:draws=1000000000"), "draws must be at most 10,000,"),
        (partial(explain, "topk-attention:heads=0+99999"), "heads must be at most"),
        (partial(explain, "pmi:smoothing=nan"), "smoothing must be at most"),
        (partial(play, metric="fidelity:copies=1000000000"), "copies must be at most"),
    ]:
        with pytest.raises(UsageError, match=message):
            call()
