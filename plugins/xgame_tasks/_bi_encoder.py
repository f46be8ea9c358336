"""Regression with a bi-encoder of sentence-transformers. f is the similarity of two vectors."""

import base64
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AutoModel, PreTrainedModel

from xgame import ClassifierOptions, Decision, Document, Tokens, notice
from xgame_hf import Transformer, in_memory, load_encoder, model_json, tokenize
from xgame_tasks._function_tasks import FunctionRegression
from xgame_tasks._kinds import Regression, require_queries
from xgame_tasks._networks import NetworkTask
from xgame_tasks._pooling import kind_of, read_module, unreadable
from xgame_torch import Observer, Rows, device_of, fingerprint_of, frozen, to_device

_SIMILARITIES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "cosine": torch.cosine_similarity,
    "dot": lambda a, b: (a * b).sum(1),
    "euclidean": lambda a, b: -(a - b).norm(dim=1),
    "manhattan": lambda a, b: -(a - b).abs().sum(1),
}
_PROMPT_NAMES = {"query": ("query",), "text": ("document", "passage", "corpus")}
_SHAPING = ("processing_kwargs", "query_length", "document_length", "query_expansion")
"""Settings of the encoder's module that change its input."""


def _prompts(files: Mapping[str, Any]) -> dict[str, str]:
    """For each side: the model's prompt for it, or else its default one."""
    prompts, usual = files.get("prompts") or {}, files.get("default_prompt_name")
    return {
        side: next(filter(None, map(prompts.get, (*names, usual))), "")
        for side, names in _PROMPT_NAMES.items()
    }


class Encoder(Transformer):
    """A text's vector stands as its logits. ``files`` are the settings in the library's files."""

    def __init__(
        self, model: Any, tokenizer: Any, after: Sequence[nn.Module], files: Mapping[str, Any]
    ) -> None:
        super().__init__(model, tokenizer, [])
        self._after, self._lower = nn.ModuleList(after), bool(files.get("do_lower_case"))
        if wanted := files.get("max_seq_length"):
            self.limit_to(wanted)
        self.prompts = _prompts(files)
        self.similarity = files.get("similarity_fn_name") or "cosine"
        self._width = files.get("truncate_dim")
        self._prompt_lengths = {}
        for side, prompt in self.prompts.items():
            spans = tokenize(tokenizer, [Document(prompt)], None)[0].spans
            self._prompt_lengths[side] = int(np.flatnonzero(spans[:, 1]).max(initial=-1)) + 1
        self.probe()

    def tokenize(self, documents: Sequence[Document], side: str = "text") -> list[Tokens]:
        """The text alone, after the prompt of that side."""
        prompt, found = self.prompts[side], []
        texts = [Document(self._cased(prompt + each.text)) for each in documents]
        for each in tokenize(self.tokenizer, texts, self.limit):
            seen = each.seen and (max(0, each.seen[0] - len(prompt)), each.seen[1] - len(prompt))
            found.append(replace(each, spans=(each.spans - len(prompt)).clip(min=0), seen=seen))
        return found

    def _cased(self, text: str) -> str:
        return "".join(each.lower()[0] for each in text) if self._lower else text

    def plain(self, document: Document) -> None:
        return None

    def run(self, rows: Rows, observe: Observer | None, side: str = "text") -> Tensor:
        states = self.watched(rows, observe).last_hidden_state[:, : rows.ids.shape[1]]
        features = {"token_embeddings": states.to(self.core.dtype), "attention_mask": rows.mask}
        features |= {"prompt_length": self._prompt_lengths[side]} if self.prompts[side] else {}
        with frozen(self._after), torch.autocast(self.device.type, enabled=False):
            for module in self._after:
                features = module(features)
        vectors: Tensor = features["sentence_embedding"]
        return vectors[:, : self._width].float()

    def vectors(
        self,
        tokens: Sequence[Tokens],
        side: str,
        embeddings: Tensor | None = None,
        observe: Observer | None = None,
    ) -> Tensor:
        rows = self.rows(tokens)
        with self.prepared(tokens, rows, embeddings):
            return self.run(rows, observe, side)

    def fingerprint(self) -> str | None:
        more = [super().fingerprint(), self.prompts, self.similarity, self._width, self._lower]
        return None if more[0] is None else fingerprint_of(self._after, more)


class Similarity(NetworkTask[Encoder], Regression):
    """A decision's target is the other text's vector, so a pass runs only the text to explain."""

    def __init__(self, network: Encoder, side: str) -> None:
        details = {"side": side, "similarity": network.similarity, "prompts": network.prompts}
        super().__init__(network, details)
        self.explains_query = side == "query"
        self._side, self._other = side, "text" if self.explains_query else "query"

    def tokenize(self, documents: Sequence[Document]) -> list[Tokens]:
        require_queries(documents, f"{self.name} gives the similarity of a text and a query.")
        if any(each.seen is not None for each in self._others(documents)):
            notice(f"A long {self._other} is truncated to {self.network.limit:,} tokens.")
        return self.network.tokenize(documents, self._side)

    def _others(self, documents: Sequence[Document]) -> list[Tokens]:
        return self.network.tokenize([Document(e.query or "") for e in documents], self._other)

    def decisions(self, documents: Sequence[Document]) -> list[list[Decision]]:
        self._refuse_targets(documents)
        found: dict[str | None, str] = {}
        for document, tokens in zip(documents, self._others(documents), strict=True):
            if document.query not in found:
                # Alone, or the batch would change the last digits, and so the cache's key.
                with torch.no_grad():
                    vector = self.network.vectors([tokens], self._other).cpu().numpy()
                found[document.query] = base64.b64encode(vector.astype("<f4").tobytes()).decode()
        return [[Decision(target=found[each.query])] for each in documents]

    def forward(
        self,
        tokens: Sequence[Tokens],
        decisions: Sequence[Decision],
        embeddings: Tensor | None = None,
        observe: Observer | None = None,
    ) -> Tensor:
        own = self.network.vectors(tokens, self._side, embeddings, observe)
        others = np.array([np.frombuffer(base64.b64decode(e.target), "<f4") for e in decisions])
        with torch.autocast(self.device.type, enabled=False):
            return _SIMILARITIES[self.network.similarity](own, to_device(others, own.device))


def from_files(name: str, options: ClassifierOptions, side: str) -> Similarity:
    first, *others = model_json(name, "modules.json", options)
    inside = PurePosixPath(options.subfolder or "", first["path"])
    of_encoder = replace(options, subfolder=str(inside) if inside.parts else None)
    files = model_json(name, "sentence_bert_config.json", of_encoder) or {}
    files |= model_json(name, "config_sentence_transformers.json", options) or {}
    if kind_of(first) != "Transformer" or any(files.get(key) for key in _SHAPING):
        raise unreadable(name, f"its first module ({first['type']})")
    if (files.get("similarity_fn_name") or "cosine") not in _SIMILARITIES:
        raise unreadable(name, f"the similarity {files['similarity_fn_name']!r}")
    after = [read_module(name, each, options) for each in others]
    model, tokenizer = load_encoder(name, of_encoder)
    after = [each.to(device_of(model)) for each in after]
    return Similarity(Encoder(model, tokenizer, after, files), side)


def from_object(source: Any, options: ClassifierOptions, side: str) -> Any:
    """A white box where xgame gets the object's own vectors, and else a black box."""
    keys = ("max_seq_length", "prompts", "default_prompt_name", "similarity_fn_name")
    files = {key: getattr(source, key, None) for key in (*keys, "truncate_dim")}

    def encode(texts: Sequence[str], which: str) -> Tensor:
        method = getattr(source, f"encode_{'query' if which == 'query' else 'document'}", None)
        prompt = _prompts(files)[which] or None
        with frozen(source):
            found = (method or source.encode)(list(texts), prompt=prompt, show_progress_bar=False)
        return torch.tensor(np.array(found)).float()

    def similarity(texts: list[str], queries: list[str]) -> Any:
        return source.similarity_pairwise(encode(texts, "text"), encode(queries, "query"))

    first, *after = source
    if isinstance(model := getattr(first, "auto_model", None), PreTrainedModel):
        files["do_lower_case"] = getattr(first, "do_lower_case", False)
        parts = in_memory((model, first.tokenizer), options, AutoModel)
        shaped = any(getattr(first, key, None) for key in _SHAPING)
        network = None if shaped else Encoder(*parts, after, files)
        if network and network.similarity in _SIMILARITIES and _agrees(network, encode):
            return Similarity(network, side)
    notice("xgame cannot look into this SentenceTransformer, so it is explained as a black box.")
    similarity.__name__ = type(source).__name__
    return FunctionRegression(similarity, options, side)


def _agrees(network: Encoder, encode: Callable[[Sequence[str], str], Tensor]) -> bool:
    text = "It's NOT a good film, is it?"
    for side in _PROMPT_NAMES:
        with torch.no_grad():
            ours = network.vectors(network.tokenize([Document(text)], side), side).cpu()
        own = encode([text], side)
        rounding = max(1e-3, 4 * torch.finfo(network.core.dtype).eps)
        if ours.shape != own.shape or (ours - own).norm() > rounding * own.norm():
            return False
    return True
