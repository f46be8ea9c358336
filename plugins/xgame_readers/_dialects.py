"""One way of splitting a text file into rows and cells."""

import csv
import importlib.util
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from xgame_readers import _limits as limits
from xgame_readers._files import TextFile
from xgame_readers._grids import Numbered
from xgame_readers._tables import SAMPLE_ROWS


def _own_csv_module() -> Any:
    """A second instance of csv's parser. The limit on a field's size belongs to the instance, so
    raising it here leaves that of the user's process alone."""
    spec: Any = importlib.util.find_spec("_csv")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(limits.ROW)
    return module


_CSV = _own_csv_module()


class DialectError(Exception):
    """A dialect does not fit the file."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str | None = '"'
    escape: str | None = None
    padded: bool = False
    """Whether spaces may follow a closing quote."""

    def rows(self, file: TextFile) -> Iterator[Numbered]:
        lines = file.lines()
        if self.padded:
            padding = re.compile(f'(?<=") +(?=[{re.escape(self.separator)}\r\n]|$)')
            lines = (padding.sub("", line) for line in lines)
        reader = _CSV.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar=self.escape,
            skipinitialspace=self.separator != " ",
            strict=True,
        )
        start = 1
        try:
            for row in reader:
                cells = [cell.strip() for cell in row]
                if any(cells):
                    yield start, cells
                start = reader.line_num + 1
        except _CSV.Error as error:
            raise DialectError(start, "a quote is never closed, or has text after it") from error

    def sample(self, file: TextFile) -> list[Numbered]:
        return list(islice(self.rows(file), SAMPLE_ROWS))
