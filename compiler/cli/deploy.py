"""`e2vts deploy`."""

from pathlib import Path
from typing import Any

import click

from e2vts.runtime.cli.base import define_command, option_group

from .device_options import (
    add_device_options,
    report_activations,
    run_on_devices,
    settle_option,
    split_shell_words,
)
from .options import bundle_argument


@define_command
@bundle_argument
@add_device_options
@option_group("Service")
@click.option(
    "--service",
    "source",
    is_flag=False,
    flag_value="camera:",
    metavar="SOURCE",
    help="Install a systemd unit that reads this source. [default source: camera:]",
)
@click.option("--log", "log_name", default="words.jsonl", help="The service's record file, under FOLDER.")
@click.option(
    "--spot-options",
    default="",
    callback=split_shell_words,
    help="More options for the service's `spot`. The files that they name are copied.",
)
@settle_option
def deploy(
    bundle: Path,
    source: str | None,
    log_name: str,
    spot_options: list[str],
    settle_seconds: float,
    **device_options: Any,
) -> None:
    """Copy a bundle to devices, test it there, and switch over.

    Only changed files are sent. If the self-test fails or the service does not stay up, that device
    keeps its old release.

    Examples:
      e2vts deploy dist/rpi4 pi@drone
      e2vts deploy dist/rpi4 pi@aisle1 pi@aisle2 --service camera: --spot-options '--lexicon racks.txt'
    """
    from e2vts.targets.deployment.client import Deployment
    from e2vts.targets.deployment.service_spec import ServiceSpec

    if spot_options and not source:
        raise click.UsageError("--spot-options needs --service")
    service = ServiceSpec.from_arguments(source, spot_options, log_name) if source else None
    deployment = Deployment(bundle, service, settle_seconds)
    report_activations(run_on_devices(deployment.deploy_to_device, **device_options), settle_seconds)
