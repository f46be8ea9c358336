"""``xgame data``."""

from typing import Any

import click

import xgame
from xgame._base.errors import excerpt
from xgame._base.feedback import notice, printable
from xgame.cli import flags
from xgame.cli._output import print_json

_UNITS = ("phrases", "sentences", "paragraphs")


@click.command()
@click.argument("source")
@flags.json_flag
@flags.column_flags
def data(source: str, as_json: bool, **options: Any) -> None:
    """Show how SOURCE is read: its format, columns, splits and labels."""
    dataset = xgame.read_data(source, limit=1, **options)
    summary = _summary(dataset)
    for note in dataset.notes:
        notice(note)
    if as_json:
        print_json(summary)
        return
    columns, first = dataset.columns, summary["first"]
    shown = columns.shown
    lines = {"Source": dataset.name, "Read as": dataset.format}
    lines["Text"] = " + ".join(map(shown, columns.text))
    for role in ("query", "label", "highlights", "group", "target", *_UNITS):
        if (column := getattr(columns, role)) is not None or role == "label":
            lines[role.capitalize()] = "none" if column is None else shown(column)
    lines |= {name.capitalize(): _counts(split) for name, split in summary["splits"].items()}
    lines |= {f"First {key}": excerpt(value, 300) for key, value in first.items() if value}
    for title, line in lines.items():
        click.echo(f"{title:<13}{printable(line)}")


def _summary(dataset: "xgame.Dataset") -> dict[str, Any]:
    columns, splits = dataset.columns, dataset.splits
    first = next(split.first for split in splits.values() if split.first is not None)
    repeated = _also_in_train(splits) if "train" in splits and len(splits) > 1 else {}
    return {
        "splits": {
            name: {
                "documents": split.total,
                "skipped": split.skipped,
                "labels": dict(sorted(split.labels.items(), key=lambda pair: (-pair[1], pair[0]))),
                "unlabelled": split.total - split.labels.total(),
                "also_in_train": repeated.get(name),
            }
            for name, split in splits.items()
        },
        "text_column": columns.text[0] if len(columns.text) == 1 else list(columns.text),
        "query_column": columns.query,
        "label_column": columns.label,
        **{f"{r}_column": getattr(columns, r) for r in ("highlights", "group", "target", *_UNITS)},
        "first": {"text": first.text, "query": first.query, "label": first.label}
        | ({} if first.target is None else {"target": first.target}),
    }


def _also_in_train(splits: dict[str, "xgame.Split"]) -> dict[str, int]:
    import numpy as np

    from xgame._base.documents import duplicate_key

    keys = {
        name: np.fromiter(
            (duplicate_key(r) for r in s._rows() if not isinstance(r, str)), np.uint64
        )
        for name, s in splits.items()
    }
    train = keys.pop("train")
    return {name: int(np.isin(own, train).sum()) for name, own in keys.items()}


def _counts(split: dict[str, Any]) -> str:
    parts = [f"{split['documents']:,} documents"]
    if labels := [f"{excerpt(name, 40)} ({count:,})" for name, count in split["labels"].items()]:
        more = f" and {len(labels) - 12:,} more" if len(labels) > 12 else ""
        parts.append(f"labels {', '.join(labels[:12])}{more}")
    others = {
        "unlabelled": "unlabelled",
        "skipped": "skipped for an empty text",
        "also_in_train": "also in train",
    }
    return "; ".join(parts + [f"{split[k]:,} {said}" for k, said in others.items() if split[k]])
