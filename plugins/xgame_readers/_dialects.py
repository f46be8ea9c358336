"""One way of splitting a text file into rows and cells."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from xgame_readers import _limits as limits
from xgame_readers._files import TextFile
from xgame_readers._grids import Numbered
from xgame_readers._tables import SAMPLE_ROWS


class Misfit(Exception):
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
        csv.field_size_limit(max(csv.field_size_limit(), limits.ROW))
        lines = file.lines()
        if self.padded:
            padding = re.compile(f'(?<=") +(?=[{re.escape(self.separator)}\r\n]|$)')
            lines = (padding.sub("", line) for line in lines)
        reader = csv.reader(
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
        except csv.Error as error:
            raise Misfit(start, "a quote is never closed, or has text after it") from error

    def sample(self, file: TextFile) -> list[Numbered]:
        return list(islice(self.rows(file), SAMPLE_ROWS))
