"""The options that several commands share, including one for each field of `Options`."""

import dataclasses
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..energy.meters import format_meter_choices
from ..errors import E2vtsError
from ..io.word_lists import read_word_list
from ..options import ROTATIONS, Options
from .base import F, FiniteFloatRange, option_group

if TYPE_CHECKING:
    from ..spotter import Spotter

METER_HELP = f"{format_meter_choices()}."
_DEFAULT_GROUP = "Reading"
_OPTION_GROUPS = {
    "Video": ("sample_rate", "look_rate", "hardware_decode", "timeout"),
    "Frame filters": (
        *("best_frame", "window", "fft_weight"),
        *("edge_gate", "edge_contrast", "min_peaks", "peak_height"),
        *("early_exit", "exit_margin"),
    ),
}
"""The fields of `Options` that `--help` lists outside the default group."""


class InputFile(click.Path):
    """The type of an option that names a file to read. `e2vts deploy` copies such files to the device."""

    def __init__(self) -> None:
        super().__init__(dir_okay=False, path_type=Path)


bundle_option = click.option(
    "--bundle",
    type=click.Path(path_type=Path),
    envvar="E2VTS_BUNDLE",
    required=True,
    hidden="E2VTS_BUNDLE" in os.environ,
    help="The directory that e2vts-build wrote.",
)

table_option = click.option(
    "--format",
    "format_name",
    type=click.Choice(["table", "json"]),
    help="The output format. [default: a table on a terminal, otherwise json]",
)


def should_print_table(format_name: str | None) -> bool:
    """Resolve the value of `table_option`."""
    return format_name == "table" if format_name else sys.stdout.isatty()


def add_spotter_options(function: F) -> F:
    """Add an option for each field of `Options`. Pass their values to `create_spotter`."""
    function = option_group("Options")(function)  # Keeps the options below out of these groups.
    for field in reversed(dataclasses.fields(Options)):
        titles = (title for title, names in _OPTION_GROUPS.items() if field.name in names)
        function = option_group(next(titles, _DEFAULT_GROUP))(_create_option(field)(function))
    return function


def _create_option(field: dataclasses.Field[Any]) -> Callable[[F], F]:
    flag = field.name.replace("_", "-")
    help_text = field.metadata.get("help")
    if field.name == "lexicon":
        return click.option("--lexicon", type=InputFile(), help="Read only the words in this file.")
    if field.name == "pattern":
        return click.option("--pattern", multiple=True, metavar="[NAME=]REGEX", help=help_text)
    if field.name == "rotate":
        return click.option("--rotate", type=click.Choice(ROTATIONS), default=0, help=help_text)
    if field.name == "roi":
        return click.option("--roi", metavar="X,Y,W,H", help=help_text)
    if field.type is bool:
        return click.option(f"--{flag}/--no-{flag}", default=field.default, help=help_text)
    limits = field.metadata.get("limits")
    range_type = FiniteFloatRange if field.type is float else click.IntRange
    value_type = str if limits is None else range_type(*limits)
    return click.option(f"--{flag}", type=value_type, default=field.default, help=help_text)


def create_spotter(bundle: Path, lexicon: Path | None = None, **options: Any) -> "Spotter":
    """Create a `Spotter` from option values, and set OpenCV's process-wide thread count to match."""
    import cv2

    from ..spotter import Spotter

    words = read_word_list(lexicon) if lexicon else []
    if lexicon and not words:
        raise E2vtsError(f"{lexicon}: holds no words")
    spotter = Spotter(bundle, lexicon=words, **options)
    cv2.setNumThreads(spotter.options.threads or 1)
    return spotter
