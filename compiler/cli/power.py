"""`e2vts power`."""

import json
from pathlib import Path

import click

from e2vts.runtime.cli.base import define_command, logger
from e2vts.runtime.cli.options import should_print_table, table_option
from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.io.files import read_text

from .options import (
    EXISTING_FILE,
    OUTPUT_FILE,
)


@define_command
@click.argument("result", type=EXISTING_FILE)
@click.option(
    "--log",
    "power_log",
    type=EXISTING_FILE,
    help="An outside meter's CSV log, to use in place of the recorded trace.",
)
@click.option(
    "--column",
    "column_selections",
    multiple=True,
    metavar="QUANTITY=NAME[:UNIT]",
    help="The log's column of time, power, voltage or current, by name or number. May be repeated.",
)
@click.option(
    "--plot",
    type=OUTPUT_FILE,
    help="A .png, .svg or .pdf. [default: RESULT.png]",
)
@table_option
def power(
    result: Path,
    power_log: Path | None,
    column_selections: tuple[str, ...],
    plot: Path | None,
    format_name: str | None,
) -> None:
    """Plot the power trace in the JSON that `bench` printed.

    Examples:
      e2vts power bench.json --log meter.csv --column 'power=Channel 2:mW'
    """
    from e2vts.runtime.energy.power_log import read_power_log
    from e2vts.runtime.energy.results import Measurement
    from e2vts.runtime.energy.summary import format_table, summarize_energy
    from e2vts.runtime.energy.trace import PowerTrace

    from ..report.power import plot_power

    plot = plot or result.with_suffix(".png")
    if plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise click.UsageError(f"--plot must end in .png, .svg or .pdf, not {plot.suffix!r}")
    if column_selections and not power_log:
        raise click.UsageError("--column needs --log")
    external_trace = None
    if power_log:
        external_trace, description = read_power_log(power_log, column_selections)
        logger.info("%s", description)
    try:
        recorded = json.loads(read_text(result))
        trace = external_trace or PowerTrace(**recorded["trace"])
        benchmark = summarize_energy(Measurement.from_json(recorded), trace)
    except ValueError, KeyError, TypeError:
        raise E2vtsError(f"{result}: not the JSON that bench prints") from None
    plot_power(benchmark, plot)
    click.echo(
        format_table(benchmark) if should_print_table(format_name) else json.dumps(benchmark.to_json())
    )
    logger.info("wrote %s", plot)
