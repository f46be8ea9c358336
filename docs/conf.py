"""Sphinx's configuration. The source folder is the repository's root: see CONTRIBUTING.md."""

import re
from pathlib import Path

from sphinx.application import Sphinx

project = html_title = "xgame"
extensions = ["myst_parser"]
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/**.md", "benchmarks/*.md"]
exclude_patterns = [".*", "build", "plugins", "tests", "xgame", "xgame-runs"]
myst_heading_anchors = 4
smartquotes = False  # They would turn a flag's -- into a dash.
html_theme = "furo"
html_show_copyright = False
html_copy_source = False


def add_navigation(_app: Sphinx, page: str, source: list[str]) -> None:
    """Makes the sidebar from the lists in index.md, so that no page needs Sphinx's own syntax."""
    if page == root_doc:
        for section in source[0].split("\n## ")[1:]:
            links = re.findall(r"(?m)^- \[(.+?)\]\((.+?)\.md\)", section)
            entries = "\n".join(f"{title} <{target}>" for title, target in links)
            source[0] += _toctree(f":caption: {section.splitlines()[0]}", entries)
    elif page == "benchmarks/README":
        source[0] += _toctree(":glob:", "*")


def _toctree(option: str, entries: str) -> str:
    return f"\n```{{toctree}}\n:hidden:\n{option}\n\n{entries}\n```\n"


def add_front_page(app: Sphinx, error: Exception | None) -> None:
    """A web server looks for index.html at the top of the site."""
    if error is None and app.builder.format == "html":
        refresh = f'<meta http-equiv="refresh" content="0; url={root_doc}.html">'
        Path(app.outdir, "index.html").write_text(f"<!doctype html>{refresh}\n")


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_navigation)
    app.connect("build-finished", add_front_page)
