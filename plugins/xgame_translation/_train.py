"""Trains a recurrent translator into a folder, and loads it from there."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sacrebleu.metrics.bleu import BLEU
from torch import Tensor
from torch.nn.functional import cross_entropy

import xgame
from xgame import Document, UsageError, XgameError, notice, split_words, word_spans
from xgame.toolkit import digest, limited, parse_name
from xgame_models.training import (
    DEFAULT_VECTORS,
    AttentionRecipe,
    Examples,
    Schedule,
    Trainer,
    TrainingJob,
    Vocabulary,
    hold_out,
    read_card,
    restore,
    seeded,
)
from xgame_torch import padded
from xgame_translation._protocols import most_tokens
from xgame_translation._recurrent import (
    END,
    PAD,
    SPECIALS,
    START,
    UNKNOWN,
    RecurrentTranslator,
    Seq2Seq,
)

_FEWEST, _LONGEST = 10, 100


@limited
@dataclass
class TranslatorRecipe(AttentionRecipe):
    """``xgame train --model translator``."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tune:
            raise UsageError("A translator always trains its own word vectors. Drop :tune=.")
        if (self.hidden, self.scaled) != (AttentionRecipe.hidden, AttentionRecipe.scaled):
            raise UsageError("A translator's network is fixed. Drop :hidden= and :scaled=.")

    def usual(self, pairs: bool) -> Schedule:
        return Schedule(epochs=10, patience=3, batch=32, lr=3e-3, decay=1e-4, clip=5)

    def train(self, job: TrainingJob) -> dict[str, Any]:
        if job.vectors != DEFAULT_VECTORS:
            raise UsageError("A translator trains its own word vectors. Drop --vectors.")
        return _train(self, job)


def _train(recipe: TranslatorRecipe, job: TrainingJob) -> dict[str, Any]:
    folder, seed, device = job.folder, job.seed, job.device
    given: dict[str, Any] = {k: v for k, v in job.options.items() if v not in (None, ())}
    if given.get("label_column", "none") != "none" or "label_map" in given:
        raise UsageError("A translator learns from no labels. Drop --label-column and label_map.")
    columns: Any = {"text_column": "source", "query_column": "target", "label_column": "none"}
    columns |= given
    dataset = xgame.read_data(job.data, seed=seed, **columns)
    dataset.announce()
    splits = _splits(dataset)
    content = {name: [[d.text, d.query] for d in own] for name, own in splits.items()}
    card = job.new_card(chain(*splits.values()), data=f"{digest(content):016x}")
    if (finished := job.claim(card)) is not None:
        if "joined" not in finished:
            notice("Its BLEU counts words with a hyphen as wrong. Retrain it to correct that.")
        return _result(folder, finished)
    run, pairs = json.dumps(card), splits["train"] + splits["validation"]
    n_train, encoded = len(splits["train"]), []
    for key, texts in (("words", [d.text for d in pairs]), ("targets", [d.query for d in pairs])):
        words = [[word.lower() for word in split_words(text or "")] for text in texts]
        card[key] = _common(words[:n_train])
        numbers = {word: number for number, word in enumerate(card[key])}
        encoded.append(
            [np.array([numbers.get(w, UNKNOWN) for w in own], np.int64) for own in words]
        )
    examples = Examples(Vocabulary(None), encoded[0], encoded[1], np.zeros(0, np.int64), device)
    with seeded(seed):
        network = Seq2Seq(len(card["words"]), len(card["targets"]), recipe.attention).to(device)

    def losses(batch: Sequence[int]) -> Tensor:
        whole = padded([[START, *encoded[1][i], END] for i in batch], device)
        memory = network.encode(padded([encoded[0][i] for i in batch], device))
        mixed, real = network.decode(whole[:, :-1], *memory)[0], whole[:, 1:] != PAD
        return cross_entropy(network.output(mixed[real]), whole[:, 1:][real], reduction="none")

    def validate() -> dict[str, float]:
        each = [losses(batch) for batch in examples.in_order(range(n_train, len(pairs)))]
        return {"score": -float(torch.cat(each).mean())}

    card["history"] = Trainer(
        network,
        recipe.schedule(True),
        lambda batch, _: losses(batch).mean(),
        validate,
        f"Training {job.model}",
        (job.checkpoint, run),
    ).run(examples, range(n_train), seed)
    card["dataset"] = job.dataset(columns | {"query_column": None})
    card["joined"] = _joined(each.query or "" for each in splits["train"])
    metric, translator = BLEU(lowercase=True, force=True), RecurrentTranslator(network, card)
    card["bleu"] = {
        name: _bleu(metric, translator, splits[name]) if name in splits else None
        for name in ("validation", "test")
    }
    return _result(folder, job.save(network, card | {"signature": str(metric.get_signature())}))


def _splits(dataset: Any) -> dict[str, list[Document]]:
    names = {"all": "train"}
    splits = {
        names.get(n, n): [d for d in s.documents if d.query] for n, s in dataset.splits.items()
    }
    whole = splits.get("train", [])
    own = [
        d for d in whole if max(len(split_words(t or "")) for t in (d.text, d.query)) <= _LONGEST
    ]
    if len(own) < _FEWEST:
        raise XgameError(
            f"A translator needs at least {_FEWEST} training pairs, and {dataset.name} has "
            f"{len(own)}. Name the source with --text-column, and the target with --query-column."
        )
    if len(own) < len(whole):
        notice(
            f"Left out the training pairs with over {_LONGEST} words: {len(whole) - len(own):,}."
        )
    if not splits.get("validation"):
        notice("There is no validation split, so a tenth of the training data is held out.")
        keys = [digest(each.group or each.text.casefold()) for each in own]
        kept, held = hold_out(np.array(keys, np.uint64))
        own, splits["validation"] = [own[i] for i in kept], [own[i] for i in held]
    return {name: pairs for name, pairs in (splits | {"train": own}).items() if pairs}


def _common(sentences: Iterable[Sequence[str]]) -> list[str]:
    """The vocabulary: the words that occur at least twice."""
    counts = Counter(word for words in sentences for word in words)
    return SPECIALS + sorted(word for word, count in counts.items() if count > 1)


def _joined(texts: Iterable[str]) -> dict[str, list[str]]:
    """The punctuation marks that mostly have no space to their "left", and to their "right"."""
    votes: dict[str, Counter[str]] = {"left": Counter(), "right": Counter()}
    for text in texts:
        for (start, end), (after, past) in pairwise(word_spans(text).tolist()):
            for side, word in (("right", text[start:end]), ("left", text[after:past])):
                if not any(map(str.isalnum, word)):
                    votes[side][word] += 1 if end == after else -1
    return {side: sorted(+own) for side, own in votes.items()}


def _bleu(metric: BLEU, translator: RecurrentTranslator, pairs: Sequence[Document]) -> float:
    texts: list[str] = []
    for start in range(0, len(pairs), 64):
        tokens = translator.tokenize([each.text for each in pairs[start : start + 64]])
        outputs = translator.translate(tokens, [most_tokens(len(each.ids)) for each in tokens])
        texts += map(translator.text, outputs)
    return float(metric.corpus_score(texts, [[each.query or "" for each in pairs]]).score)


def _result(folder: Path, card: dict[str, Any]) -> dict[str, Any]:
    found = {"out": str(folder), "accuracy": {"validation": None, "test": None}}
    return (
        found | {key: card[key] for key in ("bleu", "signature")} | {"epochs": len(card["history"])}
    )


def load_translator(folder: Path, device: str | None) -> RecurrentTranslator:
    card = read_card(folder)
    if "targets" not in card:
        raise UsageError(f"{folder} holds a classifier. Give it to 'xgame evaluate'.")
    recipe = parse_name(card["model"], {"translator": TranslatorRecipe}, "model")
    network = Seq2Seq(len(card["words"]), len(card["targets"]), recipe.attention)
    restore(network, folder, card, device)
    return RecurrentTranslator(network, card)
