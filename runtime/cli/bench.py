"""The `bench` command: measures the energy of reading files."""

import json
from typing import Any

import click

from ..io.media import is_live
from .base import FiniteFloatRange, define_command, option_group
from .options import (
    METER_HELP,
    add_spotter_options,
    bundle_option,
    create_spotter,
    should_print_table,
    table_option,
)


@define_command
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@bundle_option
@option_group("Measurement")
@click.option("--meter", default="auto", help=METER_HELP)
@click.option("--repeats", type=click.IntRange(1, 1000), default=3, help="Number of measured runs.")
@click.option(
    "--idle", type=FiniteFloatRange(0, 3600), help="Seconds of idle to measure. [default: 12 readings]"
)
@table_option
@add_spotter_options
def bench(
    inputs: tuple[str, ...],
    meter: str,
    repeats: int,
    idle: float | None,
    format_name: str | None,
    **options: Any,
) -> None:
    """Measure the energy of reading files. `e2vts power` plots the JSON.

    Examples:
      run bench clip.mp4 --meter ina:100 > bench.json
    """
    from ..energy.benchmark import run_benchmark
    from ..energy.summary import format_table
    from ..io.inputs import expand_input_paths, spot_input

    if any(is_live(name) or name == "-" for name in inputs):
        raise click.UsageError(
            "bench repeats its input, so it needs files; for a live source, use spot --meter"
        )
    locations = expand_input_paths(inputs)
    spotter = create_spotter(**options)

    def run_pass() -> int:
        return sum(1 for location in locations for _ in spot_input(spotter, location))

    next(spot_input(spotter, locations[0]), None)  # Warms up, and fails before the idle measurement.
    result = run_benchmark(spotter, run_pass, meter, repeats, idle)
    click.echo(format_table(result) if should_print_table(format_name) else json.dumps(result.to_json()))
