"""`e2vts targets`."""

import click

from e2vts.runtime.cli.base import define_command
from e2vts.runtime.errors import E2vtsError
from e2vts.targets.profiles import list_target_names, load_target


@define_command
def targets() -> None:
    """List the targets."""
    format_row = "{:<11}{:<12}{:>9}{:>9}{:>9}  {}".format
    click.echo(format_row("name", "core", "memory", "threads", "weights", "board"))
    for name in list_target_names():
        try:
            target = load_target(name)
        except E2vtsError:  # Not every host can be a target.
            continue
        click.echo(
            format_row(
                name,
                target.cpu,
                f"{target.memory_mb} MB",
                target.threads,
                f"{target.weight_bits}-bit",
                target.description,
            )
        )
