"""Time and peak memory of reading 100,000 and 1,000,000 rows, whole and with --limit 1000.

python benchmarks/reading.py [FORMAT ...]
python benchmarks/reading.py libraries    # CleverCSV and ijson, which must be installed
"""

import csv
import io
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import xgame

WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "json": lambda frame, path: frame.to_json(path, orient="records"),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
}
# A process of its own for each measure. Linux counts its peak memory as VmHWM.
MEASURE = """
import re, sys, time, xgame, xgame_readers._reader, pyarrow.parquet, openpyxl
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
before, started = peak(), time.perf_counter()
xgame.read_data(sys.argv[1], limit=int(sys.argv[2]) or None)
print([time.perf_counter() - started, peak() - before])
"""


def measure(path: Path, limit: int) -> str:
    command = [sys.executable, "-c", MEASURE, path, str(limit)]
    seconds, megabytes = json.loads(subprocess.check_output(command))
    return f"{seconds:.1f} s, {megabytes:.0f} MB"


def main(formats: list[str]) -> None:
    reviews = xgame.read_data().splits["all"].documents
    print("| Format | 100,000 | 1,000,000 | 100,000, sampled | 1,000,000, sampled |")
    print("|---|---|---|---|---|")
    for name in formats:
        with tempfile.TemporaryDirectory() as folder:
            paths = {size: Path(folder, f"{size}.{name}") for size in (100_000, 1_000_000)}
            for size, path in paths.items():
                rows = [
                    (f"{reviews[n % 500].text} {n}", reviews[n % 500].label) for n in range(size)
                ]
                WRITERS[name](pd.DataFrame(rows, columns=["text", "label"]), path)
            cells = [measure(path, limit) for limit in (0, 1000) for path in paths.values()]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def tables() -> dict[str, tuple[str, list[list[str]]]]:
    """The bundled reviews saved in usual ways: each file's content, and its true rows."""
    rows = [[d.text, d.label] for d in xgame.read_data().splits["all"].documents]
    quotes = [
        [f'"{text}', label] if n % 40 == 0 else [text, label]
        for n, (text, label) in enumerate(rows)
    ]
    texts = [[text] for text, _ in rows]

    def written(table: list[list[str]], **dialect: object) -> str:
        csv.writer(content := io.StringIO(), **dialect).writerows(table)
        return content.getvalue()

    def joined(table: list[list[str]]) -> str:
        return "".join("\t".join(row) + "\n" for row in table)

    header = [["text", "label"]]
    return {
        "commas.csv": (written(header + rows), rows),
        "semicolons.csv": (written(header + rows, delimiter=";"), rows),
        "titled.csv": (written([["Our reviews"], [], *header, *rows]), rows),
        "single quotes.csv": (written(header + rows, quotechar="'", quoting=csv.QUOTE_ALL), rows),
        "one column.csv": (written([["text"], *texts]), texts),
        "unquoted.tsv": (joined(header + rows), rows),
        "stray quotes.tsv": (joined(header + quotes), quotes),
        "lines.txt": (joined(texts), texts),
        "large.csv": (written(header + rows * 100), rows * 100),
    }


def libraries() -> None:
    import clevercsv
    import ijson

    def ours(path: Path) -> list[list[str]]:
        documents = xgame.read_data(path).splits["all"].documents
        return [[d.text, d.label] if d.label else [d.text] for d in documents]

    print("| File | xgame | CleverCSV |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, (content, rows) in tables().items():
            (path := Path(folder, name)).write_bytes(content.encode())
            cells = []
            for read in (ours, lambda path: clevercsv.read_table(path, encoding="utf-8")):
                started = time.perf_counter()
                try:
                    verdict = "right" if read(path)[-len(rows) :] == rows else "wrong"
                except Exception as error:
                    verdict = type(error).__name__
                cells.append(f"{verdict}, {time.perf_counter() - started:.2f} s")
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
    try:
        list(ijson.items(json.dumps([{"text": "a", "label": float("nan")}]).encode(), "item"))
    except ijson.JSONError as error:
        print(f"ijson refuses an array in which Python wrote NaN: {str(error).splitlines()[0]}")


if __name__ == "__main__":
    if sys.argv[1:] == ["libraries"]:
        libraries()
    else:
        main(sys.argv[1:] or ["csv", "jsonl", "json", "parquet"])
