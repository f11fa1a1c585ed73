"""The arguments and options that `deploy`, `status` and `rollback` share."""

import shlex
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import click

from e2vts.runtime.cli.base import F, FiniteFloatRange, logger, option_group
from e2vts.runtime.errors import E2vtsError

if TYPE_CHECKING:
    from e2vts.targets.deployment.client import Activation
    from e2vts.targets.deployment.connection import Device

settle_option = click.option(
    "--settle",
    "settle_seconds",
    type=FiniteFloatRange(0, 3600),
    default=10.0,
    metavar="SECONDS",
    help="How long the service must stay up after its first frame; 0 skips the check.",
)


def split_shell_words(_context: click.Context, _parameter: click.Parameter, value: str) -> list[str]:
    """Parse an option's value as a shell would. This is a click callback."""
    try:
        return shlex.split(value)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def add_device_options(function: F) -> F:
    """Add the hosts and the connection options. Pass their values to `run_on_devices`."""
    decorators: list[Callable[[F], F]] = [
        click.argument("hosts", nargs=-1, required=True, metavar="[USER@]HOST..."),
        option_group("Connection"),
        click.option(
            "--folder",
            "remote_directory",
            default="e2vts",
            metavar="FOLDER",
            help="On the device, under the home directory; the bundle is FOLDER/current.",
        ),
        click.option(
            "--ssh",
            "ssh_command",
            default="ssh",
            callback=split_shell_words,
            help="The ssh command, such as 'ssh -p 2222'.",
        ),
        click.option(
            "--jobs",
            "job_count",
            type=click.IntRange(1, 64),
            default=4,
            help="Hosts to work on at a time; use 1 if ssh asks for passwords.",
        ),
        option_group("Options"),
    ]
    for decorator in reversed(decorators):
        function = decorator(function)
    return function


def run_on_devices[T](
    operation: Callable[[Device], T],
    hosts: tuple[str, ...],
    remote_directory: str,
    ssh_command: list[str],
    job_count: int,
) -> Iterator[tuple[str, T | E2vtsError]]:
    """Yield each distinct host with its result, or with its error after logging that."""
    from e2vts.targets.deployment.connection import Device
    from e2vts.targets.deployment.fleet import map_devices

    devices = [Device(host, remote_directory, ssh_command) for host in dict.fromkeys(hosts)]
    for device, result in map_devices(operation, devices, job_count):
        if isinstance(result, E2vtsError):
            logger.error("%s: %s", device.destination, result)
        yield device.destination, result


def report_activations(results: Iterator[tuple[str, Activation | E2vtsError]], settle_seconds: float) -> None:
    """Log each host's new release, and exit with status 1 if any host failed."""
    has_failed = False
    for host, result in results:
        if isinstance(result, E2vtsError):
            has_failed = True
            continue
        transfer = "" if result.sent_bytes is None else f"sent {result.sent_bytes / 1e6:.1f} MB; "
        service = ""
        if result.is_running:
            service = (
                f", and its service stayed up for {settle_seconds:g} s"
                if settle_seconds
                else ", and its service is starting"
            )
        logger.info(
            "%s: %sbuild %s passed its self-test and is current%s", host, transfer, result.build_id, service
        )
    if has_failed:
        raise SystemExit(1)
