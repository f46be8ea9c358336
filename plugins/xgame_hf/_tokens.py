"""Tokenises texts and pairs as a model's own pipeline would, keeping character offsets."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from torch import nn

from xgame import Document, Tokens
from xgame_hf._state import using_tokenizer
from xgame_torch import recover_tokens

_UNSET = 10**9
_SETTINGS = (
    "chat_template",
    "model_input_names",
    "padding_side",
    "special_tokens_map",
    "split_special_tokens",
    "truncation_side",
)
_SAMPLE = " It's  NOT a café, 東京 <s> [SEP] 3.5!\n"


def length_limit(model: Any, tokenizer: Any) -> int | None:
    """The most tokens that the model takes, also where its tokenizer does not know."""
    return limit_within(model, tokenizer.model_max_length)


def limit_within(model: Any, wanted: int | None) -> int | None:
    """The wanted number of tokens, or the model's positions if they are fewer."""
    positions = getattr(model.config, "max_position_embeddings", None) or -1
    for name, table in model.named_modules():
        # Some families number their positions from just after the padding index.
        if "position" in name and isinstance(table, nn.Embedding) and table.padding_idx is not None:
            positions = min(positions, table.num_embeddings - table.padding_idx - 1)
    return min((n for n in (positions, wanted or -1) if 0 < n < _UNSET), default=None)


def identity(tokenizer: Any) -> Any:
    """JSON values that tell one tokenizer from another."""
    with using_tokenizer(tokenizer):
        if getattr(tokenizer, "is_fast", False):
            rules = json.loads(tokenizer.backend_tokenizer.to_str())
            rules |= {"truncation": 0, "padding": 0}
        else:
            rules = [type(tokenizer).__name__, tokenizer.get_vocab()]
        settings = [getattr(tokenizer, name, None) for name in _SETTINGS]
        return [rules, settings, tokenizer(_SAMPLE, _SAMPLE)["input_ids"]]


def tokenize(
    tokenizer: Any,
    documents: Sequence[Document],
    limit: int | None,
    query_first: bool = False,
    truncation: Any = True,
    **options: Any,
) -> list[Tokens]:
    """Each document's tokens. Only the text's own get a span: never the query's."""
    one = _with_offsets if getattr(tokenizer, "is_fast", False) else _without_offsets
    bound = partial(tokenizer, **options)
    with using_tokenizer(tokenizer):
        return [one(bound, each, limit, query_first, truncation) for each in documents]


def segments_of(text: str, query: str | None, query_first: bool) -> tuple[str, ...]:
    return (text,) if query is None else (query, text) if query_first else (text, query)


def _extras(encoded: Any) -> dict[str, Any]:
    return {name: np.array(encoded[name], np.int64) for name in {"token_type_ids"} & set(encoded)}


def _with_offsets(
    tokenizer: Any, document: Document, limit: int | None, first: bool, truncation: Any
) -> Tokens:
    # Lists of one, because a lone empty second segment would be taken for no segment.
    segments = [[each] for each in segments_of(document.text, document.query, first)]
    side = int(first and document.query is not None)

    def encode(**options: Any) -> tuple[Tokens, int]:
        batch = tokenizer(*segments, return_offsets_mapping=True, **options)
        encoded = {name: values[0] for name, values in batch.items()}
        own = np.array([each == side for each in batch.sequence_ids(0)], dtype=bool)
        spans = np.array(encoded["offset_mapping"], np.int64).reshape(-1, 2) * own[:, None]
        return Tokens(np.array(encoded["input_ids"], np.int64), spans, _extras(encoded)), own.sum()

    tokens, count = encode(verbose=False)
    if limit is None or len(tokens.ids) <= limit:
        return tokens
    tokens, kept = encode(truncation=truncation, max_length=limit)
    start, end = 0, len(document.text)
    if kept < count and tokenizer.func.truncation_side == "left":
        start = int(tokens.spans[tokens.spans[:, 1] > 0, 0].min(initial=end))
    elif kept < count:
        end = int(tokens.spans[:, 1].max(initial=0))
    return replace(tokens, seen=(start, end))


def _without_offsets(
    tokenizer: Any, document: Document, limit: int | None, first: bool, truncation: Any
) -> Tokens:
    def encode(text: str, limit: int | None) -> Any:
        segments = segments_of(text, document.query, first)
        return tokenizer(*segments, truncation=limit is not None and truncation, max_length=limit)

    def recovered(limit: int | None) -> Tokens:
        tokens = recover_tokens(lambda text: list(encode(text, limit)["input_ids"]), document.text)
        return replace(tokens, extras=_extras(encode(document.text, limit)), seen=None)

    whole = recovered(None)
    if limit is None or len(whole.ids) <= limit:
        return whole
    tokens = recovered(limit)
    lost = np.count_nonzero(whole.spans[:, 1]) - np.count_nonzero(tokens.spans[:, 1])
    return replace(
        tokens, seen=whole.cut_to(len(whole.ids) - int(lost)).seen or (0, len(document.text))
    )
