"""`e2vts status`."""

import json
from typing import Any

import click

from e2vts.runtime.cli.base import define_command
from e2vts.runtime.cli.options import should_print_table, table_option
from e2vts.runtime.errors import E2vtsError

from .device_options import add_device_options, run_on_devices


@define_command
@add_device_options
@table_option
def status(format_name: str | None, **device_options: Any) -> None:
    """Show each device's build, service, camera image and hardware health.

    Prints a table on a terminal, and otherwise one line of JSON for each host.

    Examples:
      e2vts status pi@aisle1 pi@aisle2
    """
    from e2vts.targets.deployment.client import fetch_status
    from e2vts.targets.deployment.status_table import format_status_table

    statuses = [
        {"host": host, "service": "unknown", "error": str(result)}
        if isinstance(result, E2vtsError)
        else result
        for host, result in run_on_devices(fetch_status, **device_options)
    ]
    if should_print_table(format_name):
        click.echo(format_status_table(statuses))
    else:
        click.echo("\n".join(map(json.dumps, statuses)))
    if any("error" in device_status for device_status in statuses):
        raise SystemExit(1)
