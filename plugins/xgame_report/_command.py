"""``xgame report``."""

import click

from xgame.cli import print_text


@click.command()
@click.argument("runs", metavar="RUN...", nargs=-1, required=True)
@click.option(
    "--out",
    metavar="FILE",
    help="An .html report; a .csv, .md or .tex table; or an .svg, .pdf or .png figure. "
    "[default: the run's report.html; for several, a page under xgame-runs]",
)
@click.option(
    "--figure",
    metavar="NAME",
    help="csr or fidelity, with intervals; sweep or fidelity-sweep, against k; cost, CSR against "
    "seconds; fidelity-cost, against passes; csr-fidelity, one against the other; or curve:METRIC. "
    "[default: csr, or fidelity for a run without it]",
)
@click.option("--overwrite", is_flag=True, help="Replace the file, whatever it holds.")
def report(runs: tuple[str, ...], out: str | None, figure: str | None, overwrite: bool) -> None:
    """Write the report of some runs, side by side, or a table or figure for a paper."""
    from xgame_report._exports import export

    print_text(str(export(runs, out, figure, overwrite=overwrite)))
