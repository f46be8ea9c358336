"""Time and peak memory of reading 100,000 and 1,000,000 rows, whole and with --limit 1000.

python benchmarks/reading.py [FORMAT ...]
"""

import json
import subprocess
import sys
import tempfile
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
import re, sys, time, xgame_readers._reader, pyarrow.parquet, openpyxl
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


if __name__ == "__main__":
    main(sys.argv[1:] or ["csv", "jsonl", "json", "parquet"])
