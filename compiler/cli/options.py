"""Parameter types and options that several host commands share."""

from pathlib import Path

import click

from e2vts.runtime.cli.base import FiniteFloatRange

SPARSITY = FiniteFloatRange(0, 0.95)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
EXISTING_PATH = click.Path(exists=True, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)

bundle_argument = click.argument("bundle", type=click.Path(path_type=Path))
data_option = click.option(
    "--data",
    multiple=True,
    type=EXISTING_PATH,
    metavar="DIR",
    help="Your images, videos and labels; may be given several times.",
)
alphabet_option = click.option(
    "--alphabet", metavar="TEXT|FILE", help="The recognizer's characters, in class order."
)
