"""xgame beside Captum by hand, ferret and interpreto, on DistilBERT.

    python benchmarks/speed.py DATA [--limit 24] [--ferret PYTHON] [--interpreto PYTHON]

The last two need environments of their own, each with the same torch:

    pip install ferret-xai 'transformers<5' 'numpy<2' 'pyarrow<21'
    pip install --no-deps interpreto    # then what it imports, less its CUDA packages
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import click

import xgame

ROWS = {
    "gradient": "input x gradient",
    "one-pass": "predictions and all one-pass explainers",
    "leave-one-out": "leave-one-out",
    "integrated": "integrated gradients, 20 steps",
    "memory": "peak memory above the model",
}


def cell(row: str, found: dict[str, float]) -> str:
    if row not in found:
        return "-"
    return f"{found[row]:,.0f} MB" if row == "memory" else f"{found[row]:.1f} F"


@click.command(help=__doc__)
@click.argument("data")
@click.option("--limit", default=24)
@click.option("--longest", default=512, help="Leave out texts with more words.")
@click.option("--ferret", metavar="PYTHON")
@click.option("--interpreto", metavar="PYTHON")
@click.option("--bf16", is_flag=True, help="Add xgame in bf16.")
def main(
    data: str, limit: int, longest: int, ferret: str | None, interpreto: str | None, bf16: bool
) -> None:
    *_, split = xgame.read_data(data, limit=20 * limit).splits.values()
    texts = [d.text for d in split.documents if len(xgame.split_words(d.text)) <= longest][:limit]
    pythons = {"captum": sys.executable, "ferret": ferret, "interpreto": interpreto}
    pythons |= {"xgame": sys.executable, "xgame-bf16": bf16 and sys.executable}
    columns = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "texts.json")
        path.write_text(json.dumps(texts))
        for tool, python in pythons.items():
            if python:
                command = [python, Path(__file__).with_name("peers.py"), tool, path]
                printed = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
                columns[tool] = json.loads(printed.splitlines()[-1])
    print(f"| | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for row, title in ROWS.items():
        print(f"| {title} | {' | '.join(cell(row, found) for found in columns.values())} |")


if __name__ == "__main__":
    main()
