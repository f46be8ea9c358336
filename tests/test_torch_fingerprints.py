"""A module's fingerprint changes with its behaviour, or there is none."""

import copy

import pytest
import torch
from peft import LoraConfig, get_peft_model
from torch import nn
from transformers import BertConfig, BertForSequenceClassification

from xgame_torch._fingerprint import fingerprint_of


def bert():
    torch.manual_seed(0)
    size = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    config = BertConfig(vocab_size=9, num_hidden_layers=1, attn_implementation="eager", **size)
    return BertForSequenceClassification(config)


def of(model):
    return fingerprint_of(model, None)


def test_it_outlasts_use_copies_and_wrappers():
    model = bert()
    before = of(model)
    model.eval()(torch.tensor([[1, 2]]), output_attentions=True)
    model.requires_grad_(False)
    assert before is not None
    assert {of(each) for each in (model, copy.deepcopy(model), nn.DataParallel(model))} == {before}


@pytest.mark.parametrize(
    "change",
    [
        lambda m: m.bert.embeddings.position_ids.zero_(),
        lambda m: setattr(m.bert.embeddings.LayerNorm, "eps", 1.0),
        lambda m: setattr(m.bert.pooler, "activation", nn.ReLU()),
        lambda m: setattr(m.classifier, "pruned", {1, 2}),
        lambda m: setattr(m.classifier, "steering", torch.ones(2)),
    ],
)
def test_it_covers_what_is_not_saved(change):
    model = bert()
    before = of(model)
    change(model)
    assert of(model) not in (before, None)


def test_it_covers_the_state_of_adapters():
    config = LoraConfig(target_modules=["query"], init_lora_weights=False)
    model = get_peft_model(bert(), config)
    model.add_adapter("other", copy.deepcopy(config))
    seen = [of(model)]
    with model.disable_adapter():
        seen.append(of(model))
    assert of(model) == seen[0]
    for change in (lambda: model.set_adapter("other"), model.merge_adapter):
        change()
        seen.append(of(model))
    assert len(set(seen) - {None}) == 4


@pytest.mark.filterwarnings("ignore")
def test_it_covers_quantised_weights():
    def quantised(weight):
        layer = nn.Linear(2, 2, bias=False)
        nn.init.constant_(layer.weight, weight)
        return of(torch.ao.quantization.quantize_dynamic(nn.Sequential(layer)))

    assert None is not quantised(1) == quantised(1) != quantised(2)


@pytest.mark.parametrize(
    "change",
    [
        lambda m: m.classifier.to("meta"),
        lambda m: m.classifier.register_forward_hook(lambda *_: None),
        lambda m: m.classifier.register_forward_pre_hook(lambda *_: None),
        lambda m: m.classifier.register_full_backward_hook(lambda *_: None),
        lambda m: setattr(m.classifier, "forward", lambda x: x),
        lambda m: setattr(m.bert, "get_head_mask", lambda *_: None),
    ],
)
def test_there_is_none_where_it_cannot_be_trusted(change):
    model = bert()
    change(model)
    assert of(model) is None


def test_there_is_none_under_a_global_hook():
    with nn.modules.module.register_module_forward_hook(lambda *_: None):
        assert of(bert()) is None
