"""A table for a paper, in LaTeX and Markdown. A user's text is escaped in both."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from xgame.toolkit import printable

__all__ = ["Cell", "Table", "latex_file"]

_TEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    **{"★": r"$\star$", "◇": r"$\diamond$", "†": r"\dag{}", "‡": r"\ddag{}", "§": r"\S{}"},
}
_WIDTH, _LINES = 340, 42
"""What fits the page of a plain article: points across, and lines of a table."""
_CAPTION = 55
"""In 12 pt type, so many characters of the caption take the room of one such line."""
_LETTER, _GAP = 4.3, 6
"""About how many points a character takes, and the space between columns."""
_LONGEST, _LONGEST_HEADING = 26, 60
"""A name or heading with more characters takes several lines."""


@dataclass(frozen=True)
class Cell:
    """A text or a formatted number, with its confidence interval and footnote marks."""

    text: str = ""
    """The content. It is escaped when the table is written."""
    interval: Sequence[str] = ()
    """The formatted lower and upper bounds; empty for no interval."""
    marks: str = ""
    """Footnote marks, such as "†", that follow the content."""
    bold: bool = False
    """Whether the content is set in bold."""


_Row = Sequence[Cell] | str | None


@dataclass(frozen=True)
class Table:
    """Columns are ``(group, title)``, where the group may be empty. A row is a list of Cells, a
    text that heads the rows below it, or None for a rule. The first ``keys`` columns name a row."""

    columns: Sequence[tuple[str, str]]
    rows: Sequence[_Row]
    caption: str
    label: str
    keys: int = 1

    def markdown(self) -> str:
        """The caption, and then the table."""

        def shown(cell: Cell) -> str:
            text = ("**%s**" if cell.bold else "%s") % _markdown(cell.text)
            ends = f"({' to '.join(cell.interval)})" * bool(cell.interval)
            return " ".join(filter(None, [text, ends, cell.marks]))

        count = len(self.columns)
        lines = [[_markdown(", ".join(filter(None, column))) for column in self.columns]]
        lines.append(["---", *["---:"] * (count - 1)])
        for row in self.rows:
            if isinstance(row, str):
                lines.append([f"***{_markdown(row)}***", *[""] * (count - 1)])
            elif row is not None:
                lines.append([*map(shown, row)])
        table = "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
        return f"{_markdown(self.caption)}\n\n{table}"

    def latex(self) -> str:
        """A float that fits a page of one column or of two; several, if it is too long for one."""
        everything = range(len(self.columns))
        stacked = self._width(everything, False) > _WIDTH
        caption = (
            self.caption + " Interval bounds are shown as subscripts and superscripts." * stacked
        )
        floats: list[list[str]] = []
        room, most = 0.0, max(10, min(36, _LINES - len(caption) / _CAPTION))
        for columns in self._parts(stacked):
            for rows in self._pages(most):
                if (height := sum(map(_height, rows)) + 3) > room:
                    floats.append([])
                    room = most
                floats[-1] += self._tabular(columns, rows, stacked)
                room -= height
        lines = []
        for number, tabulars in enumerate(floats):
            said = rf"Table~\ref{{{self.label}}}, continued." if number else _latex(caption)
            lines += [
                r"\begin{table*}[tp]\centering\fontsize{8}{9.5}\selectfont",
                r"\setlength{\tabcolsep}{3pt}\setlength{\emergencystretch}{8em}",
                rf"\renewcommand{{\arraystretch}}{{{1.28 if stacked else 1.1}}}",
                r"\providecommand{\resizebox}[3]{#3}% With graphicx, it shrinks to a narrow page.",
                *tabulars,
                rf"\caption{{{said}}}",
                rf"\label{{{self.label}{f':{number + 1}' * bool(number)}}}",
                r"\end{table*}",
            ]
        return "\n".join(lines) + "\n"

    def _cells(self, column: int) -> list[Cell]:
        return [row[column] for row in self.rows if row and not isinstance(row, str)]

    def _letters(self, column: int, stacked: bool) -> float:
        """About how many characters wide a column is. Its title may take two lines."""

        def of(cell: Cell) -> float:
            ends = [len(end) + end.count("-") / 2 for end in cell.interval]
            interval = 0.8 * max(ends) if stacked and ends else sum(ends) + 1.5 * bool(ends)
            return min(len(cell.text) + 0.9 * len(cell.marks), _LONGEST) + interval

        title = _title_lines(self.columns[column][1])
        return max([*map(of, self._cells(column)), *(1.1 * len(line) for line in title)])

    def _width(self, columns: Sequence[int], stacked: bool) -> float:
        width = 0.0
        for group, own in groupby(columns, lambda i: self.columns[i][0]):
            together = sum(_LETTER * self._letters(i, stacked) + _GAP for i in own)
            width += max(together, 1.1 * _LETTER * len(group) + _GAP)
        return width

    def _parts(self, stacked: bool) -> list[list[int]]:
        """The columns in as few parts as fit the page. A group stays whole if it can."""
        keys = list(range(self.keys))
        parts = [keys.copy()]
        rest = range(self.keys, len(self.columns))
        for _, grouped in groupby(rest, lambda i: self.columns[i][0] or i):
            own = list(grouped)
            whole = self._width(keys + own, stacked) <= _WIDTH
            for piece in [own] if whole else [[i] for i in own]:
                if parts[-1] != keys and self._width(parts[-1] + piece, stacked) > _WIDTH:
                    parts.append(keys.copy())
                parts[-1] += piece
        return parts

    def _pages(self, most: float) -> Iterator[list[_Row]]:
        """The rows in parts that fit a page. Each repeats the heading that it continues."""
        page: list[_Row] = []
        heading, lines = list[_Row](), 0.0
        for row in self.rows:
            if lines + 3 * isinstance(row, str) >= most - 3:
                yield page
                page, lines = [] if isinstance(row, str) else heading.copy(), 0
            heading = [row] if isinstance(row, str) else heading
            page.append(row)
            lines += _height(row)
        yield page

    def _tabular(self, columns: Sequence[int], rows: Sequence[_Row], stacked: bool) -> list[str]:
        long = any(len(cell.text) > _LONGEST for cell in self._cells(0))
        aligned = (f"p{{{_LETTER * _LONGEST:.0f}pt}}" if long else "l") + "r" * (len(columns) - 1)
        lines = [rf"\begin{{tabular}}{{@{{}}{aligned}@{{}}}}", r"\toprule"]
        groups = [(g, len([*own])) for g, own in groupby(self.columns[i][0] for i in columns)]
        if any(group for group, _ in groups):
            lines.append(_line([rf"\multicolumn{{{n}}}{{c}}{{{_latex(g)}}}" for g, n in groups]))
            start = 1
            for group, count in groups:
                lines += [rf"\cmidrule(l){{{start}-{start + count - 1}}}"] * bool(group)
                start += count
        lines.append(_line([_title(self.columns[i][1]) for i in columns]))
        for place, row in enumerate(rows):
            if place == 0 or row is None or isinstance(row, str):
                lines.append(r"\addlinespace" if place and row is None else r"\midrule")
            if isinstance(row, str):
                kind = f"p{{{_WIDTH - 20}pt}}" if len(row) > _LONGEST_HEADING else "l"
                text = rf"\emph{{{_latex(row)}}}"
                lines.append(rf"\multicolumn{{{len(columns)}}}{{@{{}}{kind}@{{}}}}{{{text}}} \\")
            elif row is not None:
                cells = [_cell(row[i], stacked) for i in columns]
                lines.append(
                    _line([r"\rightskip=0pt plus 1fil\relax " * long + cells[0], *cells[1:]])
                )
        lines += [r"\bottomrule", r"\end{tabular}}\par\smallskip"]
        return [r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%", *lines]


def latex_file(tables: Sequence[Table]) -> str:
    """The tables, under a comment that names the packages that they need."""
    needs = "% Needs \\usepackage{booktabs}, and on a narrow page \\usepackage{graphicx}.\n"
    return "\n".join([needs, *(table.latex() for table in tables)])


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$!#]", r"\\\g<0>", one_line(text)).replace("://", ":\\/\\/")


def _escaped(text: str) -> str:
    return re.sub("-(?=-)", "-{}", text.translate(str.maketrans(_TEX)))


def _latex(text: str) -> str:
    """A line may end inside a long name: after a sign, or else anywhere."""
    words = []
    for word in one_line(text).split():
        pieces = re.findall(r"[^\W_]{1,12}[\W_]?|[\W_]", word) if len(word) > _LONGEST else [word]
        words.append(r"\allowbreak{}".join(map(_escaped, pieces)))
    return " ".join(words)


def _height(row: _Row) -> float:
    """In lines."""
    if isinstance(row, str):
        return 1.5 + len(row) // _LONGEST_HEADING
    return 1 + len(row[0].text) // (_LONGEST - 4) * (len(row[0].text) > _LONGEST) if row else 0.5


def _line(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _title_lines(title: str) -> list[str]:
    """A long title in lines of about 12 characters."""
    return re.findall(r"\S.{0,11}$|\S.{0,10}[ /_-]|\S{1,18}", one_line(title))


def _title(title: str) -> str:
    lines = [_escaped(line.strip()) for line in _title_lines(title)]
    return "".join(lines) if len(lines) < 2 else r"\shortstack[r]{%s}" % r"\\".join(lines)  # noqa: UP031


def _cell(cell: Cell, stacked: bool) -> str:
    text, ends = re.sub(r"^-(?=\d)", "$-$", _latex(cell.text)), cell.interval
    text = rf"\textbf{{{text}}}" if cell.bold else text
    if ends and stacked:
        text += rf"$\,_{{{ends[0]}}}^{{{ends[1]}}}$"
    elif ends:
        text += rf" {{\fontsize{{7}}{{8}}\selectfont$[{ends[0]},{ends[1]}]$}}"
    return text + (rf"\textsuperscript{{{_escaped(cell.marks)}}}" if cell.marks else "")
