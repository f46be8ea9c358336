"""Tiny random Hugging Face models, with tokenizers of each common kind."""

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers
from tokenizers.processors import TemplateProcessing

from toys import BAD, FILLER, GOOD

CORPUS = [" ".join(FILLER + GOOD + BAD), "not at all , it is one pad of paper . $ 3 ' ! un ably"]
BERT = ("[CLS] $A [SEP]", "[CLS] $A [SEP] $B:1 [SEP]:1")
ROBERTA = ("<s> $A </s>", "<s> $A </s> </s> $B </s>")


def tokenizer(kind):
    inputs = ["input_ids", "attention_mask"]
    if kind == "wordpiece":
        roles = {"pad": "[PAD]", "unk": "[UNK]", "cls": "[CLS]", "sep": "[SEP]", "mask": "[MASK]"}
        words = sorted(set(" ".join(CORPUS).split()))
        vocabulary = [*roles.values(), *words, "##believ", "##ably", "##s"]
        model = models.WordPiece({w: i for i, w in enumerate(vocabulary)}, unk_token="[UNK]")
        backend = Tokenizer(model)
        backend.normalizer = normalizers.BertNormalizer()
        backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        template, inputs = BERT, [*inputs, "token_type_ids"]
    else:
        roles = {"bos": "<s>", "pad": "<pad>", "eos": "</s>", "unk": "<unk>", "mask": "<mask>"}
        backend = Tokenizer(models.BPE(unk_token="<unk>"))
        alphabet = []
        if kind in ("bytes", "gpt2"):
            backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
            backend.decoder = decoders.ByteLevel()
            alphabet = pre_tokenizers.ByteLevel.alphabet()
        elif kind == "llama":  # No pre-tokenizer, so tokens may span words.
            steps = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
            backend.normalizer = normalizers.Sequence(steps)
        else:
            backend.pre_tokenizer = pre_tokenizers.Metaspace()
        trainer = trainers.BpeTrainer(
            vocab_size=len(alphabet) + 130,
            special_tokens=list(roles.values()),
            initial_alphabet=alphabet,
            show_progress=False,
        )
        backend.train_from_iterator(CORPUS + ["not bad at all"] * 5, trainer)
        template = {
            "gpt2": ("$A", "$A $B"),
            "llama": ("<s> $A", "<s> $A <s> $B"),
            "t5": ("$A </s>", "$A </s> $B </s>"),
            "xlnet": ("$A </s> <s>", "$A </s> $B </s> <s>"),
        }.get(kind, ROBERTA)
    specials = [(token, backend.token_to_id(token)) for token in roles.values()]
    backend.post_processor = TemplateProcessing(*template, special_tokens=specials)
    if kind in ("gpt2", "llama"):
        del roles["pad"], roles["mask"]
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend,
        model_input_names=inputs,
        **{f"{role}_token": token for role, token in roles.items()},
    )


SIZES = {
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 24,
    "initializer_range": 0.3,
}
ROBERTA_SIZES = SIZES | {"max_position_embeddings": 514, "pad_token_id": 1}
ENDS = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
HALVES = {"layers": 2, "attention_heads": 2, "ffn_dim": 24}
FAMILIES = {
    "bert": ("wordpiece", SIZES),
    "distilbert": (
        "wordpiece",
        {"dim": 16, "n_layers": 2, "n_heads": 2, "hidden_dim": 24, "initializer_range": 0.3},
    ),
    "albert": ("wordpiece", SIZES | {"embedding_size": 8}),
    "roberta": ("bytes", ROBERTA_SIZES),
    "xlm-roberta": ("pieces", ROBERTA_SIZES),
    "camembert": ("pieces", ROBERTA_SIZES),
    "deberta-v2": ("wordpiece", SIZES | {"pooler_hidden_size": 16, "relative_attention": True}),
    "modernbert": (
        "bytes",
        SIZES | ENDS | {"cls_token_id": 0, "sep_token_id": 2, "local_attention": 8},
    ),
    "xlnet": (
        "xlnet",
        ENDS | {"d_model": 16, "n_layer": 2, "n_head": 2, "d_inner": 24, "initializer_range": 0.3},
    ),
    "bart": (
        "bytes",
        {"d_model": 16, "init_std": 0.3, "scale_embedding": True}
        | {f"{half}_{key}": n for half in ("encoder", "decoder") for key, n in HALVES.items()},
    ),
    "t5": (
        "t5",
        {"d_model": 16, "d_kv": 8, "d_ff": 24, "num_layers": 2, "num_heads": 2}
        | {"pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 1},
    ),
    "gpt2": (
        "gpt2",
        {"n_embd": 16, "n_layer": 2, "n_head": 2, "initializer_range": 0.3}
        | {"bos_token_id": 0, "eos_token_id": 2},
    ),
    "llama": (
        "llama",
        SIZES | {"pad_token_id": None, "bos_token_id": 0, "eos_token_id": [2, 3]},
    ),
}


def build(family="bert", head=transformers.AutoModelForSequenceClassification, **changes):
    """A seeded model in evaluation mode, and its tokenizer."""
    kind, sizes = FAMILIES[family]
    words = tokenizer(kind)
    if family == "distilbert":
        words.model_input_names = ["input_ids", "attention_mask"]
    settings = {"vocab_size": len(words)} | sizes | changes
    torch.manual_seed(0)
    model = head.from_config(transformers.AutoConfig.for_model(family, **settings))
    return model.eval(), words


def save(folder, model, words):
    model.save_pretrained(folder)
    words.save_pretrained(folder)
    return str(folder)


def balance(model, words, texts):
    """Shift a BERT's bias so that it predicts each of its two classes for half of the texts."""
    with torch.no_grad():
        logits = model(**words(texts, padding=True, return_tensors="pt")).logits
        model.classifier.bias[1] -= (logits[:, 1] - logits[:, 0]).quantile(0.5)
