"""The modules that sentence-transformers puts after an encoder, rebuilt from their files."""

from collections.abc import Mapping
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from xgame import ClassifierOptions, XgameError
from xgame_hf import model_file, model_json

Features = dict[str, Any]
"""What one module hands to the next, under that library's names."""

_MODES = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean_tokens": "weightedmean",
    "lasttoken": "lasttoken",
}
"""By their older names, in the order in which their vectors are joined."""
_VECTOR = "sentence_embedding"


class Pooling(nn.Module):
    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        older = [mode for key, mode in _MODES.items() if config.get(f"pooling_mode_{key}")]
        modes = config.get("pooling_mode") or older or "mean"
        self.modes = [modes] if isinstance(modes, str) else list(modes)
        self.include_prompt = config.get("include_prompt", True)

    def forward(self, features: Features) -> Features:
        states, mask = features["token_embeddings"], features["attention_mask"].float()
        places = torch.arange(1, mask.shape[1] + 1, device=mask.device)
        if not self.include_prompt:
            mask = mask * (places > features.get("prompt_length", 0))
        vectors = [_pooled(mode, states, mask, places) for mode in self.modes]
        return features | {_VECTOR: torch.cat(vectors, dim=1)}


def _pooled(mode: str, states: Tensor, mask: Tensor, places: Tensor) -> Tensor:
    if mode == "max":
        return states.masked_fill(mask[..., None] == 0, -1e9).amax(1)
    if mode in ("cls", "lasttoken"):
        return states[range(len(states)), (mask if mode == "cls" else mask * places).argmax(1)]
    weights = mask * places if mode == "weightedmean" else mask
    total = weights.sum(1, keepdim=True).clamp(min=1e-9)
    total = total.sqrt() if mode == "mean_sqrt_len_tokens" else total
    return (states * weights[..., None]).sum(1) / total


class Dense(nn.Module):
    def __init__(self, weights: Mapping[str, Tensor], activation: nn.Module) -> None:
        super().__init__()
        self.weight, self.activation = nn.Parameter(weights["linear.weight"].float()), activation
        bias = weights.get("linear.bias", torch.zeros(len(self.weight)))
        self.bias = nn.Parameter(bias.float())

    def forward(self, features: Features) -> Features:
        return features | {_VECTOR: self.activation(features[_VECTOR] @ self.weight.T + self.bias)}


class Normalize(nn.Module):
    def forward(self, features: Features) -> Features:
        return features | {_VECTOR: nn.functional.normalize(features[_VECTOR], dim=1)}


def read_module(name: str, entry: Mapping[str, str], options: ClassifierOptions) -> nn.Module:
    """The module that an entry of ``modules.json`` stands for."""
    kind, folder = kind_of(entry), entry["path"]
    config = model_json(name, f"{folder}/config.json", options) or {}
    usual = {config.get(f"module_{end}_name") for end in ("input", "output")} <= {None, _VECTOR}
    if kind == "Normalize" and usual:
        return Normalize()
    if kind == "Pooling" and config and {*(found := Pooling(config)).modes} <= {*_MODES.values()}:
        return found
    if kind == "Dense" and config and usual and not config.get("use_residual"):
        path = config.get("activation_function", "torch.nn.Tanh")
        activation = getattr(nn, path.rpartition(".")[2], None)
        safe = model_file(name, f"{folder}/model.safetensors", options)
        file = safe or model_file(name, f"{folder}/pytorch_model.bin", options)
        if file and activation and path.startswith("torch.nn."):
            weights = load_file(file) if safe else torch.load(file, "cpu", weights_only=True)
            return Dense(weights, activation())
    raise unreadable(name, f"its module {folder} ({entry['type']})")


def kind_of(entry: Mapping[str, str]) -> str | None:
    """The class of a module, if it is one of the library's own."""
    own = entry["type"].startswith("sentence_transformers.")
    return entry["type"].rpartition(".")[2] if own else None


def unreadable(name: str, what: str) -> XgameError:
    return XgameError(
        f"xgame cannot rebuild {what} from the files of {name}. Load it with SentenceTransformer "
        "in a Python file, and pass FILE.py:NAME."
    )
