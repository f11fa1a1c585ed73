"""The commands that run on a device. Each defers its heavy imports, so that `--help` is fast."""

import click

from .ask import ask
from .base import CommandGroup
from .bench import bench
from .selftest import selftest
from .spot import spot

COMMANDS = (spot, ask, bench, selftest)


@click.group(cls=CommandGroup, commands=COMMANDS)
def main() -> None:
    """Read the text in images and video."""
