"""`e2vts verify`."""

from pathlib import Path

import click

from e2vts.runtime.cli.base import define_command
from e2vts.runtime.cli.selftest import report_comparison

from .options import EXISTING_PATH, bundle_argument


@define_command
@bundle_argument
@click.argument("inputs", nargs=-1, type=EXISTING_PATH)
def verify(bundle: Path, inputs: tuple[Path, ...]) -> None:
    """Run a bundle under qemu as its own core, and compare its words with the host's.

    Reads the bundle's samples, or INPUTS. Emulation is about 100 times slower than the host.

    Examples:
      e2vts verify dist/rpi4 clip.mp4
    """
    from e2vts.targets.emulation.verification import verify_bundle

    report_comparison(verify_bundle(bundle, inputs), "on the host")
