"""Gets a model and its tokenizer from a name, a folder, an adapter or an object in memory."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from transformers import AutoModel, AutoModelForSequenceClassification, Pipeline
from transformers.utils.hub import cached_file
from transformers.utils.peft_utils import find_adapter_config_file

from xgame import ClassifierOptions, UsageError, XgameError, notice
from xgame.toolkit import require
from xgame_hf._kinds import (
    CLASSIFYING,
    GENERATING,
    MASKED,
    check_object,
    kind_of,
    refuse_other_tasks,
    task_of,
)
from xgame_hf._loading import (
    Unavailable,
    fetching,
    is_quantised,
    load_config,
    load_tokenizer,
    load_weights,
)
from xgame_hf.plugin import unwrapped
from xgame_torch import LOCK, choose_device, device_of, is_offloaded, own_precision, widened

_HEADS = {"classifier", "score", "classification_head", "logits_proj", "qa_outputs"}


def core_of(model: Any) -> Any:
    """The model less any PEFT wrapper."""
    return model.get_base_model() if hasattr(model, "get_base_model") else model


def load_parts(
    name: str, options: ClassifierOptions, kind: Any = AutoModelForSequenceClassification
) -> tuple[Any, Any]:
    """The model and tokenizer of a Hub id or a folder, with no weight left to chance.

    ``kind`` is an auto class, or a function from the configuration to one.
    """
    if options.subfolder and Path(name, options.subfolder).is_dir():
        name, options = str(Path(name, options.subfolder)), replace(options, subfolder=None)
    with fetching(name, options) as place:
        adapter = find_adapter_config_file(name, **place)
    if adapter is not None:
        return _with_adapter(name, Path(adapter).parent, options, kind)
    config = load_config(name, options)
    _check_kind(name, config.architectures or [], kind)
    model, missing = load_weights(_auto_class(kind, config), name, options)
    _check_whole(name, missing, kind, config.architectures or [])
    return model, load_tokenizer(name, options)


def load_encoder(name: str, options: ClassifierOptions) -> tuple[Any, Any]:
    """The model, without any head, and the tokenizer of a text encoder."""
    model, missing = load_weights(AutoModel, name, options)
    if model.config.is_encoder_decoder or any("pooler" not in key for key in missing):
        raise XgameError(f"{name} is not a whole text encoder.")
    return model, load_tokenizer(name, options)


def _auto_class(kind: Any, config: Any) -> Any:
    return kind if isinstance(kind, type) else kind(config)


def _check_kind(name: str, classes: list[str], kind: Any) -> None:
    """Weights that were trained for another task often load without a fault."""
    refuse_other_tasks(name, classes, task_of(kind))
    generates = kind is not AutoModelForSequenceClassification and not task_of(kind)
    if generates and (found := kind_of(classes, MASKED | CLASSIFYING)):
        raise UsageError(f"{name} is {found}. Choose a model that generates text.")


def _check_whole(name: str, missing: list[str], kind: Any, classes: list[str]) -> None:
    if not missing:
        return
    head = "classification head" if kind is AutoModelForSequenceClassification else "head"
    found = kind_of(classes, MASKED | GENERATING)
    fix = "Use a model that was trained, and saved, with its whole head."
    if kind is AutoModelForSequenceClassification and kind_of(classes, GENERATING):
        fix = (
            f"To let it choose among --labels, write llm:{name}. To explain its own answer, "
            f"write generate:{name}."
        )
    raise XgameError(
        f"{name} {f'is {found} and ' if found else ''}has no trained {head} (it lacks "
        f"{missing[0]}), so its predictions would be random. {fix}"
    )


def _with_adapter(
    name: str, folder: Path, options: ClassifierOptions, kind: Any
) -> tuple[Any, Any]:
    """``folder`` is where the adapter's files are, or go when they are downloaded."""
    peft = require("peft", f"The adapter {name}")
    with fetching(name, options) as place:
        settings = peft.PeftConfig.from_pretrained(str(folder))
        task = getattr(settings.task_type, "value", settings.task_type)
        _check_kind(name, [task or ""], kind)
        safe = "adapter_model.safetensors"
        if not cached_file(name, safe, _raise_exceptions_for_missing_entries=False, **place):
            cached_file(name, "adapter_model.bin", **place)  # PEFT reads only tensors from it.
        saved = peft.load_peft_weights(str(folder), device="cpu")
    base = settings.base_model_name_or_path
    revision = None if Path(base).is_dir() else settings.revision
    of_base = replace(options, revision=revision, subfolder=None)
    config, base_config = _attempt(load_config, name, options), load_config(base, of_base)
    more = {} if config is None else {"config": config}
    # An adapter's folder seldom has a config, so the size of its head gives the classes.
    heads = [len(weight) for key, weight in saved.items() if weight.ndim == 2 and _in_head(key)]
    if not heads:
        refuse_other_tasks(name, base_config.architectures or [], task_of(kind))
    elif kind is AutoModelForSequenceClassification or task_of(kind):
        more = (more or {"num_labels": min(heads)}) | {"ignore_mismatched_sizes": True}
    model, missing = load_weights(_auto_class(kind, base_config), base, of_base, **more)
    with fetching(name, options):
        model = peft.PeftModel.from_pretrained(model, str(folder)).eval()
    missing = [key for key in missing if not any(each.endswith(key) for each in saved)]
    _check_whole(name, missing, kind, base_config.architectures or [])
    tokenizer = _attempt(load_tokenizer, name, options)
    return model, load_tokenizer(base, of_base) if tokenizer is None else tokenizer


def _in_head(key: str) -> bool:
    """Whether it is a weight of the head itself, and not of an adapter."""
    return key.endswith(".weight") and "lora_" not in key and bool(_HEADS & set(key.split(".")))


def _attempt(
    load: Callable[[str, ClassifierOptions], Any], name: str, options: ClassifierOptions
) -> Any:
    """What an adapter may or may not have saved beside its weights."""
    try:
        return load(name, options)
    except Unavailable:
        raise
    except XgameError:
        return None


def in_memory(source: Any, options: ClassifierOptions, kind: Any = None) -> tuple[Any, Any]:
    """The parts of a pipeline, of a ``(model, tokenizer)`` pair, or of a model alone.

    ``kind`` is the auto class that it must be of. By default it must classify or generate.
    """
    parts = (source.model, source.tokenizer) if isinstance(source, Pipeline) else source
    model, tokenizer = parts if isinstance(parts, tuple) else (parts, None)
    model = unwrapped(model)
    if kind is not AutoModel:
        check_object(core_of(model), task_of(kind))
    if tokenizer is None and model.config.name_or_path:
        tokenizer = load_tokenizer(model.config.name_or_path, options)
    elif tokenizer is None:
        raise UsageError("This model does not name its tokenizer. Pass (model, tokenizer).")
    elif options.revision or options.subfolder:
        raise UsageError("This model is loaded already. Drop --revision and --subfolder.")
    device = device_of(model)
    if options.device not in (None, "", "auto") and choose_device(options.device) != device:
        raise UsageError(
            f"The model is on {device}, and xgame does not move a model that it is handed. "
            f"Call model.to({options.device!r}) first."
        )
    if is_offloaded(model):
        notice("The model has offloaded weights, so the cache serves only to resume a run.")
    if own_precision(model) is None:
        return model, tokenizer
    # A pipeline is checked against its own answers, which are those of 16 bits.
    fixed = isinstance(source, Pipeline) or is_quantised(model) or is_offloaded(model)
    if options.precision != "fp32" and not fixed:
        with LOCK:
            return widened(model), tokenizer
    fix = "Load it in fp32" if fixed else 'Pass precision="bf16", or call model.float(),'
    notice(
        f"The model is in {model.dtype}, so its scores are coarse and may vary with the batch. "
        f"{fix} for finer ones."
    )
    return model, tokenizer
