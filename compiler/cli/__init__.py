"""The host's command line. A command only parses arguments, and imports what it calls when it runs."""

import click

from e2vts.runtime.cli import COMMANDS
from e2vts.runtime.cli.base import CommandGroup

from .build import build
from .deploy import deploy
from .evaluate import eval_
from .export import export
from .label import label
from .power import power
from .profile import profile
from .rollback import rollback
from .sample import sample
from .status import status
from .targets import targets
from .train import train
from .verify import verify

HOST_COMMANDS = [
    train,
    eval_,
    export,
    power,
    profile,
    label,
    sample,
    verify,
    deploy,
    status,
    rollback,
    targets,
]


@click.group(cls=CommandGroup, commands=[build, *COMMANDS, *HOST_COMMANDS])
def main() -> None:
    """Build bundles that read the text in video on a Raspberry Pi, and run them here."""
