"""`e2vts profile`."""

import json
from pathlib import Path
from typing import Any

import click

from e2vts.runtime.cli.base import define_command, option_group
from e2vts.runtime.cli.options import add_spotter_options, create_spotter, should_print_table, table_option
from e2vts.runtime.io.media import is_live


@define_command
@click.argument("bundle", type=click.Path(path_type=Path))
@click.argument("inputs", nargs=-1, metavar="[INPUT...]")
@option_group("Estimate")
@click.option(
    "--target",
    "target_names",
    multiple=True,
    help="A board, FILE.toml, or all; can be repeated. [default: the bundle's board]",
)
@table_option
@add_spotter_options
def profile(
    bundle: Path,
    inputs: tuple[str, ...],
    target_names: tuple[str, ...],
    format_name: str | None,
    threads: int | None,
    **options: Any,
) -> None:
    """Estimate whether a board keeps up with footage, and for how many joules.

    The inputs are read on this computer, and their work is priced with a simulation of the board's core.
    Without INPUT, the bundle's samples are read.

    Examples:
      e2vts profile dist/rpi4 clip.mp4
      e2vts profile dist/rpi4 clip.mp4 --target all --look-rate 1
    """
    from e2vts.runtime.bundle.directory import BundleDirectory
    from e2vts.runtime.bundle.selftest import SAMPLES_DIRECTORY
    from e2vts.runtime.io.inputs import expand_input_paths

    from ..cost.profiling import profile_inputs, select_estimators
    from ..report.profile import describe_profile, format_profile

    if any(is_live(name) or name == "-" or Path(name).is_fifo() for name in inputs):
        raise click.UsageError(
            "profile may repeat its input, so it needs files; record the live source first"
        )
    estimators = select_estimators(BundleDirectory(bundle), target_names)
    locations = expand_input_paths(inputs or [str(bundle / SAMPLES_DIRECTORY)])
    # FFmpeg's threads would change which frames are skipped, and so the counts.
    fixed_options: dict[str, Any] = {"threads": 1, "hardware_decode": False}
    result = profile_inputs(
        lambda **overrides: create_spotter(bundle, **options | fixed_options | overrides),
        locations,
        estimators,
        threads,
    )
    click.echo(
        format_profile(result) if should_print_table(format_name) else json.dumps(describe_profile(result))
    )
