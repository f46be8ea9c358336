"""Adds a data format: XML files of ``<review polarity="positive">text</review>`` elements.

Put this module in a package whose pyproject.toml has these lines, and install it:

    [project.entry-points.xgame]
    reviews = "reader"

Then ``xgame data reviews.xml`` works, and so does a folder with train.xml and test.xml.
"""

from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from xgame import DataOptions, Document, Entry, hookimpl


def accepts(source: object) -> bool:
    return isinstance(source, Path) and source.suffix.lower() == ".xml"


def read(path: Path, options: DataOptions) -> Iterator[Document]:
    parser = ElementTree.XMLParser(encoding=options.encoding)
    for review in ElementTree.parse(path, parser).iter("review"):
        yield Document("".join(review.itertext()).strip(), label=review.get("polarity"))


@hookimpl
def xgame_readers() -> list[Entry]:
    return [Entry("review XML", read, "Reviews in XML.", accepts=accepts)]
