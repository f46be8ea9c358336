"""The entry module. It imports nothing heavy."""

from pathlib import Path

from xgame import Entry, hookimpl

_READ = "xgame_readers._reader:read"


@hookimpl(trylast=True)  # These take any source, so a reader of one format must be asked first.
def xgame_readers() -> list[Entry]:
    files = "CSV, TSV, JSON, JSON Lines, Parquet, xlsx, SQuAD, CoNLL, fastText, text, and folders."
    values = "Lists, dicts, DataFrames and Hugging Face datasets in Python."
    return [
        Entry("files", _READ, files, accepts=lambda source: isinstance(source, Path)),
        Entry("values", _READ, values, accepts=lambda source: not isinstance(source, str | Path)),
        Entry(
            "hf:",
            _READ,
            "A dataset on the Hugging Face Hub, as hf:NAME[:CONFIG[:SPLIT,SPLIT]].",
            accepts=lambda source: isinstance(source, str) and source.startswith("hf:"),
        ),
    ]
