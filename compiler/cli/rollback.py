"""`e2vts rollback`."""

import functools
from typing import Any

from e2vts.runtime.cli.base import define_command

from .device_options import add_device_options, report_activations, run_on_devices, settle_option


@define_command
@add_device_options
@settle_option
def rollback(settle_seconds: float, **device_options: Any) -> None:
    """Return devices to their previous release, with the service options that it had.

    Examples:
      e2vts rollback pi@aisle1 pi@aisle2
    """
    from e2vts.targets.deployment.client import roll_back_device

    operation = functools.partial(roll_back_device, settle_seconds=settle_seconds)
    report_activations(run_on_devices(operation, **device_options), settle_seconds)
