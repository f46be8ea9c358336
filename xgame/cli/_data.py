"""``xgame data``."""

from typing import Any

import click

import xgame
from xgame._base.errors import excerpt
from xgame._base.feedback import notice, printable
from xgame.cli import flags
from xgame.cli._output import print_json


@click.command()
@click.argument("source")
@flags.json_flag
@flags.column_flags
def data(source: str, as_json: bool, **options: Any) -> None:
    """Show how SOURCE is read: its format, columns, splits and labels."""
    from xgame._data.columns import shown
    from xgame._data.summary import summarise

    dataset = xgame.read_data(source, limit=1, **options)
    summary = summarise(dataset)
    for note in dataset.notes:
        notice(note)
    if as_json:
        print_json(summary)
        return
    columns, first = dataset.columns, summary["first"]
    lines = {"Source": dataset.name, "Read as": dataset.format}
    lines["Text"] = " + ".join(map(shown, columns.text))
    for role in ("query", "label", "highlights", "group"):
        if (column := getattr(columns, role)) is not None or role == "label":
            lines[role.capitalize()] = "none" if column is None else shown(column)
    lines |= {name.capitalize(): _counts(split) for name, split in summary["splits"].items()}
    lines |= {f"First {key}": excerpt(value, 300) for key, value in first.items() if value}
    for title, line in lines.items():
        click.echo(f"{title:<13}{printable(line)}")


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
