"""Loads models and tokenizers quietly, and says plainly why one cannot be used."""

import errno
import os
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import constants
from huggingface_hub.errors import GatedRepoError, RevisionNotFoundError
from transformers import AutoConfig, AutoTokenizer
from transformers.utils.hub import cached_file
from transformers.utils.import_utils import is_protobuf_available, is_sentencepiece_available

from xgame import ClassifierOptions, UsageError, XgameError, notice
from xgame.toolkit import out_of_memory
from xgame_hf._hub import hub_or_cache
from xgame_hf._state import quietly
from xgame_torch import choose_device, own_precision, widened

_NO_CONVERSION = "DISABLE_SAFETENSORS_CONVERSION"


class Unavailable(XgameError):
    """A file cannot be had for a known cause, which trying other files would only hide."""


@contextmanager
def fetching(name: str, options: ClassifierOptions, lacking: str = "") -> Iterator[dict[str, Any]]:
    """Turn the library's many ways to fail into one message. Yields the keywords for the place.

    ``lacking`` names packages that are not installed, and that the files may need.
    """
    if options.revision and Path(name).is_dir():
        raise UsageError(f"{name} is a folder, which has no revisions. Drop --revision.")
    place = {"revision": options.revision, "subfolder": options.subfolder}
    with quietly(), _no_conversion(), hub_or_cache(name) as cut_off:
        try:
            yield {key: value for key, value in place.items() if value}
        except XgameError:
            raise
        except Exception as error:
            start = f"Cannot load the model {name!r}: "
            if why := _known_cause(name, options, error, lacking):
                raise Unavailable(start + why) from error
            raise XgameError(start + _likely_cause(name, options, error, cut_off)) from error


@contextmanager
def _no_conversion() -> Iterator[None]:
    """Or else transformers asks a service to open a pull request on the model's repository."""
    before = os.environ.get(_NO_CONVERSION)
    os.environ[_NO_CONVERSION] = "1"
    try:
        yield
    finally:
        if before is None:
            del os.environ[_NO_CONVERSION]
        else:
            os.environ[_NO_CONVERSION] = before


def _known_cause(
    name: str, options: ClassifierOptions, error: BaseException | None, lacking: str
) -> str | None:
    if lacking and not isinstance(error, OSError) and _has_pieces(name, options):
        return f"its tokenizer needs packages that are not installed. Run: pip install {lacking}"
    if out_of_memory(error):
        return (
            "it does not fit in memory. --precision bf16 keeps a 16-bit checkpoint at half the "
            "size, and --device auto spreads a model over all devices and the disk."
        )
    while error is not None:
        full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        if full or "No space left on device" in str(error):
            return (
                f"the disk that holds {constants.HF_HUB_CACHE} is full. Free some space, or set "
                "HF_HOME to a folder on another disk."
            )
        if isinstance(error, PermissionError):
            return (
                f"there is no permission to use {error.filename}. Change that, or set HF_HOME to "
                "a folder of your own."
            )
        if isinstance(error, GatedRepoError):
            return (
                f"it is gated. Ask for access at https://huggingface.co/{name}, and then run "
                "'hf auth login'."
            )
        if isinstance(error, RevisionNotFoundError):
            return f"it has no branch, tag or commit {options.revision!r}. Check --revision."
        if isinstance(error, pickle.UnpicklingError):
            return (
                "its weights file is damaged or holds more than tensors, and xgame unpickles "
                "nothing else. If you trust it, load it yourself and use save_pretrained."
            )
        error = error.__cause__ or error.__context__
    return None


def _has_pieces(name: str, options: ClassifierOptions) -> bool:
    """Whether the model's files describe a tokenizer, or hold a SentencePiece model."""
    quiet = {"_raise_exceptions_for_missing_entries": False, "local_files_only": True}
    place: dict[str, Any] = {"revision": options.revision, "subfolder": options.subfolder or ""}
    if cached_file(name, "tokenizer_config.json", **quiet, **place):
        return True
    files = Path(name).glob("*") if Path(name).is_dir() else ()
    return any(file.suffix in (".model", ".spm") for file in files)


def _likely_cause(name: str, options: ClassifierOptions, error: Exception, cut_off: bool) -> str:
    said = " ".join(str(error).split())
    if "trust_remote_code" in said:
        return "it runs code of its own. If you trust that code, add --trust-remote-code."
    absent = isinstance(error, OSError) or "model_type" in said
    if cut_off and (absent or not isinstance(error, ValueError)):
        return (
            "it has not been downloaded, and the Hugging Face Hub cannot be reached. Check the "
            "spelling, your connection and HF_HUB_OFFLINE, or name a folder that holds the model."
        )
    if "file named" in said and "safetensors" in said:
        return "it has no PyTorch weights: neither model.safetensors nor pytorch_model.bin."
    if absent and options.subfolder:
        return f"no model was found in its subfolder {options.subfolder!r}. Check both names."
    if absent and not Path(name).is_dir():
        return (
            "it is not a folder, a plugin's name (see 'xgame plugins list') or a model that the "
            "Hugging Face Hub gives out. Check the spelling; for a private "
            "model, run 'hf auth login'."
        )
    return f"{said[:240].rstrip('.')}. Check that it is a whole model of the right kind."


def load_config(name: str, options: ClassifierOptions) -> Any:
    with fetching(name, options) as place:
        trust = options.trust_remote_code
        return AutoConfig.from_pretrained(name, trust_remote_code=trust, **place)


def is_quantised(model: Any) -> bool:
    """Such a model's kernels may take only the precision that it was loaded in."""
    return getattr(model, "hf_quantizer", None) is not None


def load_weights(kind: Any, name: str, options: ClassifierOptions, **more: Any) -> tuple[Any, Any]:
    """The model on the chosen device, and the names of the weights that it lacks.

    Under bf16 or fp16, the weights of a 16-bit checkpoint stay as they are stored.
    """
    device, lower = choose_device(options.device), options.precision in ("bf16", "fp16")
    where = "auto" if options.device == "auto" else {"": device}
    with fetching(name, options) as place:
        model, report = kind.from_pretrained(
            name,
            dtype="auto" if lower else torch.float32,
            device_map=where,
            use_kernels=False,  # They are code from the Hub, and need have no backward pass.
            trust_remote_code=options.trust_remote_code,
            weights_only=True,
            output_loading_info=True,
            **place,
            **more,
        )
        if lower and own_precision(model) and not is_quantised(model):
            widened(model, in_place=True)
    if (own := own_precision(model)) is not None:
        notice(f"{name} computes in {own}, so its scores are coarse.")
    if away := {"cpu", "disk"} & {*getattr(model, "hf_device_map", {}).values()} - {device.type}:
        notice(f"{name} does not fit, so some weights stay on the {max(away)}. That is slow.")
    return model.eval(), sorted(report["missing_keys"])


def load_tokenizer(name: str, options: ClassifierOptions) -> Any:
    found = {"sentencepiece": is_sentencepiece_available(), "protobuf": is_protobuf_available()}
    lacking = " ".join(package for package, present in found.items() if not present)
    with fetching(name, options, lacking) as place:
        trust = options.trust_remote_code
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=trust, **place)
    # Without its files the library makes an empty tokenizer, which reads every word as unknown.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 2:
        raise XgameError(
            f"The model {name!r} has no tokenizer files. Add them with "
            f"tokenizer.save_pretrained({name!r})."
        )
    return tokenizer
