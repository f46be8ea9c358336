"""Fine-tune a small encoder for one epoch, as a model that nothing was developed on.

python benchmarks/finetune.py DATA FOLDER
"""

import sys

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import xgame

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
DOCUMENTS, BATCH = 1600, 16


def main(data: str, folder: str) -> None:
    torch.manual_seed(0)
    splits = xgame.read_data(data, limit=DOCUMENTS).splits
    train, test = splits["train"].documents, splits["validation"].documents[:200]
    labels = sorted({each.label for each in train})
    tokenizer = AutoTokenizer.from_pretrained(ENCODER)
    model = AutoModelForSequenceClassification.from_pretrained(
        ENCODER, id2label=dict(enumerate(labels))
    ).train()
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, DOCUMENTS // BATCH)
    for batch in torch.randperm(len(train)).split(BATCH):
        texts, gold = zip(*((train[i].text, train[i].label) for i in batch), strict=True)
        inputs = tokenizer(texts, padding=True, truncation=True, max_length=48, return_tensors="pt")
        model(**inputs, labels=torch.tensor([*map(labels.index, gold)])).loss.backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    model.eval().save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    predicted = xgame.predict(folder, test).argmax(axis=1)
    right = sum(labels[i] == each.label for i, each in zip(predicted, test, strict=True))
    print(f"Validation accuracy: {right / len(test):.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
