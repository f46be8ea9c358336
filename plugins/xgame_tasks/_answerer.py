"""Answering with a model that points at a span. f is the log-odds of p(start) * p(end)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import AutoModelForQuestionAnswering

from xgame import ClassifierOptions, Decision, Document, Tokens, UsageError, XgameError, notice
from xgame_hf import in_memory, load_parts, tokenize
from xgame_tasks._kinds import Answering, Span, check_targets, places_of, require_queries, trimmed
from xgame_tasks._networks import NetworkTask, TokenHead, log_shares
from xgame_torch import Observer, to_device

_OVERLAP = 128
"""How many tokens neighbouring windows of a long text share, as in BERT's code for SQuAD."""


class Answerer(Answering, NetworkTask[TokenHead]):
    """A decision's target is its first and last token, counted among those that touch its span."""

    def __init__(self, network: TokenHead, max_tokens: int, query_first: bool) -> None:
        super().__init__(network, {"max_tokens": max_tokens, "query_first": query_first})
        self._max_tokens, self._query_first = max_tokens, query_first
        self._no_answer_id = network.tokenizer.cls_token_id

    def tokenize(self, documents: Sequence[Document]) -> list[Tokens]:
        """Of a text beyond the limit, the window that holds the likeliest answer of them all."""
        check_targets(documents)
        found = self._tokenize(documents)
        if any(each.seen is not None for each in found):
            notice(
                f"{self.name} reads {self.network.limit:,} tokens at a time. A longer text is "
                "searched in overlapping windows, and the one with the best answer is explained."
            )
        return found

    def _tokenize(self, documents: Sequence[Document]) -> list[Tokens]:
        require_queries(documents, f"{self.name} answers a question about the text.")
        found = tokenize(self.network.tokenizer, documents, None, self._query_first)
        for index, (document, tokens) in enumerate(zip(documents, found, strict=True)):
            if self.network.limit and len(tokens.ids) > self.network.limit:
                windows = self._windows(document, tokens, self.network.limit)
                best = [self._best([document], [each])[0][0] for each in windows]
                found[index] = windows[int(np.argmax(best))]
        return found

    def _windows(self, document: Document, tokens: Tokens, limit: int) -> list[Tokens]:
        own = tokens.spans[:, 1] > 0
        places, room = np.flatnonzero(own), limit - int((~own).sum())
        if room < limit // 8 + 2:
            raise XgameError(
                f"The question {(document.query or '')[:60]!r} leaves no room for the text in the "
                f"{limit:,} tokens of {self.name}. Shorten it, or check --query-column."
            )
        overlap, windows = min(_OVERLAP, room // 2), []
        for start in range(0, len(places) - overlap, room - overlap):
            kept = ~own
            kept[inside := places[start : start + room]] = True
            seen = int(tokens.spans[inside[0], 0]), int(tokens.spans[inside[-1], 1])
            windows.append(replace(tokens.take(kept), seen=seen))
        return windows

    def decisions(self, documents: Sequence[Document]) -> list[list[Decision]]:
        found = self._best(documents, self._tokenize(documents))
        return [[] if each is None else [each] for _, each in found]

    def _best(
        self, documents: Sequence[Document], tokens: Sequence[Tokens]
    ) -> list[tuple[float, Decision | None]]:
        """For each document, the answer to explain and its log-probability."""
        with torch.no_grad():
            rows = self._among_candidates(self.network.logits(tokens), tokens).log_softmax(2)
        found: list[tuple[float, Decision | None]] = []
        for document, own, (starts, ends) in zip(
            documents, tokens, rows.cpu().numpy(), strict=True
        ):
            firsts, lasts = self._spans(document, own)
            if not len(firsts):
                found.append((-np.inf, None))
                continue
            best = int((scores := starts[firsts] + ends[lasts]).argmax())
            first, last = int(firsts[best]), int(lasts[best])
            span = trimmed(document.text, own.spans[first, 0], own.spans[last, 1])
            target = np.searchsorted(_touching(own, span), [first, last]).tolist()
            text = document.text[slice(*span)]
            found.append((float(scores[best]), Decision(target=target, text=text, span=span)))
        return found

    def _spans(self, document: Document, tokens: Tokens) -> tuple[NDArray[Any], NDArray[Any]]:
        """The first and last tokens of all possible answers. Neither is mere white space."""
        if document.target is not None:
            start, end = tokens.seen or (0, len(document.text))
            places = (
                each
                for each in places_of(document.target, document.text)
                if start <= each[0] < each[1] <= end
            )
            pairs = [own[[0, -1]] for each in places if len(own := _touching(tokens, each))]
            firsts, lasts = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
            return firsts, lasts
        worded = np.flatnonzero(
            [document.text[a:b].strip() != "" for a, b in tokens.spans.tolist()]
        )
        gaps = worded - worded[:, None]
        firsts, lasts = np.nonzero((gaps >= 0) & (gaps < self._max_tokens))
        return worded[firsts], worded[lasts]

    def _among_candidates(self, logits: Tensor, tokens: Sequence[Tokens]) -> Tensor:
        """``[rows, 2, tokens]``: the logits of the text's tokens and of the one for "no answer"."""
        allowed = np.zeros(logits.shape[:2], dtype=bool)
        for row, each in zip(allowed, tokens, strict=True):
            row[: len(each.ids)] = each.spans[:, 1] > 0
            row[np.flatnonzero(each.erased) if each.erased is not None else []] = False
            row[np.argmax(np.append(each.ids == self._no_answer_id, False))] = True
        return logits.mT.masked_fill(~to_device(allowed, logits.device)[:, None], -1e4)

    def forward(
        self,
        tokens: Sequence[Tokens],
        decisions: Sequence[Decision],
        embeddings: Tensor | None = None,
        observe: Observer | None = None,
    ) -> Tensor:
        pairs = zip(tokens, decisions, strict=True)
        places = [_touching(own, each.span or (0, 0))[each.target] for own, each in pairs]
        ends = to_device(places, self.device)
        width = max(len(each.ids) for each in tokens)
        readers = torch.nn.functional.one_hot(ends, width).float().mean(1)
        logits = self.network.logits(tokens, embeddings, observe, readers)
        own, others = log_shares(self._among_candidates(logits, tokens), ends)
        # Another span has another start, or this start and another end.
        return own.sum(1) - torch.logaddexp(others[:, 0], own[:, 0] + others[:, 1])


def _touching(tokens: Tokens, span: Span) -> NDArray[np.intp]:
    return np.flatnonzero((tokens.spans[:, 0] < span[1]) & (span[0] < tokens.spans[:, 1]))


def load(source: Any, options: ClassifierOptions, max_tokens: int) -> Answerer:
    if max_tokens < 1:
        raise UsageError(f"The max_tokens of answering must be 1 or more, but it is {max_tokens}.")
    parts = load_parts if isinstance(source, str) else in_memory
    model, tokenizer = parts(source, options, AutoModelForQuestionAnswering)
    network = TokenHead(model, tokenizer, ["start", "end"], ["start_logits", "end_logits"])
    return Answerer(network, max_tokens, not options.text_first)
