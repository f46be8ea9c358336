"""The table of docs/benchmark.md: two models, two datasets and three seeds.

    python examples/benchmark.py SST2 OTHER

Each argument is a folder with train and test splits of English texts labelled by sentiment. The
models are DistilBERT, fine-tuned on SST-2, and a BiLSTM that is trained here on the first folder.
After an interruption, run it again to resume.
"""

import sys
from pathlib import Path

from xgame_benchmark import benchmark
from xgame_models import train

DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
BILSTM = Path("xgame-runs/bilstm-sst2")
OUT = Path("xgame-runs/sentiment")

if __name__ == "__main__":
    if len(sources := sys.argv[1:]) < 2:
        sys.exit(__doc__)
    if not (BILSTM / "xgame-model.json").exists():
        train("bilstm:epochs=3", sources[0], BILSTM)
    found = benchmark(
        {"DistilBERT": DISTILBERT, "BiLSTM": BILSTM},
        sources,
        seeds=[0, 1, 2],
        k=3,
        limit=120,
        metric="csr,fidelity:documents=40",
        name="Sentiment",
        out=OUT,
    )
    print(found, f"\n\nThe report and the table are in {OUT}.")
    sys.exit(bool(found.failures))
