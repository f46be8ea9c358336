"""Gets a model and its tokenizer from a name, a folder, an adapter or an object in memory."""

from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForSequenceClassification
from transformers.utils import find_adapter_config_file  # type: ignore[attr-defined]

from xgame import ClassifierOptions, UsageError, XgameError, notice
from xgame.toolkit import require
from xgame_hf._loading import fetching, load_tokenizer, load_weights
from xgame_torch._base import choose_device


def load_parts(
    name: str, options: ClassifierOptions, kind: Any = AutoModelForSequenceClassification
) -> tuple[Any, Any]:
    """The model and tokenizer of a Hub id or a folder, with no weight left to chance."""
    with fetching(name):
        adapted = find_adapter_config_file(name) is not None
    if adapted:
        model, missing, tokenizer = _with_adapter(name, options, kind)
    else:
        (model, missing), tokenizer = load_weights(kind, name, options), None
    if missing:
        head = "classification head" if kind is AutoModelForSequenceClassification else "head"
        raise XgameError(
            f"{name} has no trained {head} (it lacks {missing[0]}), so its predictions would be "
            "random. Use a model that was trained, and saved, with its whole head."
        )
    return model, load_tokenizer(name, options) if tokenizer is None else tokenizer


def _with_adapter(name: str, options: ClassifierOptions, kind: Any) -> tuple[Any, list[str], Any]:
    peft = require("peft", f"The adapter {name}")
    with fetching(name):
        folder = Path(name)
        pickled = folder.is_dir() and not (folder / "adapter_model.safetensors").exists()
        if pickled and not options.trust_remote_code:
            raise OSError("no adapter_model.safetensors")
        base = peft.PeftConfig.from_pretrained(name).base_model_name_or_path
        saved = peft.load_peft_weights(name, device="cpu")
    config = _attempt(AutoConfig.from_pretrained, name, trust_remote_code=options.trust_remote_code)
    more = {} if config is None else {"config": config}
    # An adapter's folder seldom has a config, so the size of its head gives the classes.
    heads = [len(w) for key, w in saved.items() if w.ndim == 2 and "lora_" not in key]
    if config is None and heads and kind is AutoModelForSequenceClassification:
        more = {"num_labels": min(heads), "ignore_mismatched_sizes": True}
    model, missing = load_weights(kind, base, options, **more)
    with fetching(name):
        model = peft.PeftModel.from_pretrained(model, name).eval()
    missing = [key for key in missing if not any(each.endswith(key) for each in saved)]
    return model, missing, _attempt(load_tokenizer, name, options) or load_tokenizer(base, options)


def _attempt(load: Any, name: str, *arguments: Any, **keywords: Any) -> Any:
    """What an adapter may or may not have saved beside its weights."""
    try:
        with fetching(name):
            return load(name, *arguments, **keywords)
    except XgameError:
        return None


def in_memory(source: Any, options: ClassifierOptions) -> tuple[Any, Any]:
    """The parts of a pipeline, of a ``(model, tokenizer)`` pair, or of a model alone."""
    if isinstance(source, tuple):
        model, tokenizer = source
    elif hasattr(source, "task"):
        model, tokenizer = source.model, source.tokenizer
    elif source.config.name_or_path:
        model, tokenizer = source, load_tokenizer(source.config.name_or_path, options)
    else:
        raise UsageError("This model does not name its tokenizer. Pass (model, tokenizer).")
    if options.device and choose_device(options.device) != model.device:
        raise UsageError(
            f"The model is on {model.device}, and xgame does not move a model that it is handed. "
            f"Call model.to({options.device!r}) first."
        )
    if model.dtype in (torch.float16, torch.bfloat16):
        notice(
            f"The model is in {model.dtype}, so its scores are coarse and may vary with the "
            "batch. Call model.float() for exact ones."
        )
    return model, tokenizer
