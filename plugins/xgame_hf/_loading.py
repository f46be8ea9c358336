"""Loads models and tokenizers quietly, and says plainly why one cannot be used."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from transformers import AutoTokenizer
from transformers.utils import logging

from xgame import ClassifierOptions, XgameError
from xgame.toolkit import hub_or_cache
from xgame_torch._base import choose_device


@contextmanager
def quietly() -> Iterator[None]:
    """Without the library's load reports and advice. Download progress still shows."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging._tqdm_active = False
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        logging._tqdm_active = bars


@contextmanager
def fetching(name: str) -> Iterator[None]:
    """Turn the library's many ways to fail into one message."""
    with hub_or_cache(name) as cut_off:
        try:
            with quietly():
                yield
        except XgameError:
            raise
        except Exception as error:
            why = _why(name, error, cut_off)
            raise XgameError(f"Cannot load the model {name!r}: {why}") from error


def _why(name: str, error: Exception, cut_off: bool) -> str:
    said = " ".join(str(error).split())
    local = Path(name).is_dir()
    if cut_off and not isinstance(error, ValueError):
        return (
            "it has not been downloaded, and the Hugging Face Hub cannot be reached. Check the "
            "spelling, your connection and HF_HUB_OFFLINE, or name a folder that holds the model."
        )
    if "trust_remote_code" in said:
        return "it runs code of its own. If you trust that code, add --trust-remote-code."
    if "safetensors" in said and isinstance(error, OSError):
        return (
            "it has no safetensors weights, and xgame unpickles nothing by default. Save it "
            "again with save_pretrained, or add --trust-remote-code if you trust its files."
        )
    if not local and (isinstance(error, OSError) or "model_type" in said):
        return (
            "it is not a folder, a plugin's name (see 'xgame plugins list') or a model that the "
            "Hugging Face Hub gives out. Check the spelling; for a private "
            "model, run 'hf auth login'."
        )
    return f"{said[:240].rstrip('.')}. Check that it is a whole model of the right kind."


def load_weights(kind: Any, name: str, options: ClassifierOptions, **more: Any) -> tuple[Any, Any]:
    """The model in fp32 on the chosen device, and the names of the weights that it lacks."""
    device = choose_device(options.device)
    with fetching(name):
        model, report = kind.from_pretrained(
            name,
            dtype=torch.float32,
            trust_remote_code=options.trust_remote_code,
            use_safetensors=None if options.trust_remote_code else True,
            output_loading_info=True,
            **more,
        )
    return model.to(device).eval(), sorted(report["missing_keys"])


def load_tokenizer(name: str, options: ClassifierOptions) -> Any:
    with fetching(name):
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=options.trust_remote_code)
    # Without its files the library makes an empty tokenizer, which reads every word as unknown.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 2:
        raise XgameError(
            f"The model {name!r} has no tokenizer files. Add them with "
            f"tokenizer.save_pretrained({name!r})."
        )
    return tokenizer
