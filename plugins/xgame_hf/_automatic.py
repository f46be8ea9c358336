"""Chooses the right classifier for a Hub id, a folder, a pipeline or a model in memory."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from transformers import Pipeline, TextClassificationPipeline, ZeroShotClassificationPipeline

from xgame import Classifier, ClassifierOptions, UsageError, XgameError, notice
from xgame.toolkit import OtherTask
from xgame_hf._files import is_bi_encoder, model_json
from xgame_hf._kinds import CLASSIFIERS_ONLY, OtherHead, is_cross_encoder
from xgame_hf._llm import LanguageModel
from xgame_hf._loading import Unavailable
from xgame_hf._parts import core_of, in_memory, load_parts
from xgame_hf._sequence import SequenceClassifier
from xgame_hf._zero_shot import ZeroShot
from xgame_hf.plugin import is_sentence_transformer

_BI_ENCODER = "is a bi-encoder, which gives the similarity of two texts. Use --task regression."


def load(source: Any, options: ClassifierOptions) -> Classifier:
    """A model for another task raises `OtherTask`."""
    if is_sentence_transformer(source):
        raise OtherTask(f"This model {_BI_ENCODER}", "regression")
    try:
        if isinstance(source, str | Path):
            found: Classifier = SequenceClassifier(*_named(str(source), options), options)
        else:
            found = _loaded(source, options)
    except OtherHead as other:
        raise OtherTask(str(other), other.task) from None
    if isinstance(found, SequenceClassifier) and _is_ranker(source, found.config, options):
        notice(
            f"{found.name} is a ranker, and is read as a classifier of whether its score is above "
            "0. To explain the score, add --task regression."
        )
    return found


def _is_ranker(source: Any, config: Any, options: ClassifierOptions) -> bool:
    if len(config.id2label) != 1:
        return False
    saved = None
    if isinstance(source, str | Path) and not is_cross_encoder(config):
        with suppress(XgameError):
            saved = model_json(str(source), "config_sentence_transformers.json", options)
    return is_cross_encoder(config) or (saved or {}).get("model_type") == "CrossEncoder"


def _named(name: str, options: ClassifierOptions) -> tuple[Any, Any]:
    try:
        return load_parts(name, options)
    except (Unavailable, UsageError):
        raise
    except XgameError:
        found = False
        with suppress(XgameError):
            found = is_bi_encoder(name, options)
        if found:
            raise OtherTask(f"{name} {_BI_ENCODER}", "regression") from None
        raise


def _loaded(source: Any, options: ClassifierOptions) -> Classifier:
    model, tokenizer = in_memory(source, options)
    if isinstance(source, ZeroShotClassificationPipeline):
        return ZeroShot(model, tokenizer, options, source)
    if core_of(model).can_generate():
        return LanguageModel(model, tokenizer, options)
    if not isinstance(source, Pipeline):
        return SequenceClassifier(model, tokenizer, options)
    own = not type(source).__module__.startswith("transformers.")
    if not (own or isinstance(source, TextClassificationPipeline)):
        raise UsageError(f"This is a {source.task} pipeline. {CLASSIFIERS_ONLY}")
    return SequenceClassifier(model, tokenizer, options, source)
