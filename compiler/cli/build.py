"""`e2vts build`."""

from pathlib import Path
from typing import Any

import click

from e2vts.runtime.backends import BACKENDS
from e2vts.runtime.cli.base import FiniteFloatRange, define_command, option_group
from e2vts.runtime.options import SIZE_LIMITS
from e2vts.targets.profiles import OS_RELEASES

from ..settings import BuildSettings
from .config import config_option
from .options import SPARSITY, alphabet_option, data_option


class _DctMode(click.ParamType):
    name = "auto|off|alpha"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str | float:
        if value in ("auto", "off"):
            return str(value)
        return float(FiniteFloatRange(0, 1, min_open=True, max_open=True).convert(value, param, ctx))


@define_command
@config_option
@click.option("--threads", type=click.IntRange(1, 1024), help="Threads to build with. [default: all cores]")
@click.option("--seed", type=int, default=BuildSettings.seed, help="Of the generated and sampled data.")
@option_group("Target")
@click.option("--target", default="rpi4", help="rpi-zero2, rpi3, rpi4, rpi5, host or FILE.toml.")
@click.option(
    "--os",
    "os_release",
    type=click.Choice(list(OS_RELEASES)),
    default="trixie",
    help="The device's Raspberry Pi OS.",
)
@click.option(
    "--backend",
    type=click.Choice(["auto", *BACKENDS]),
    default=BuildSettings.backend,
    help="The inference library: ONNX Runtime, LiteRT, or for each model the faster on the target.",
)
@option_group("Models")
@click.option(
    "--detector",
    default=BuildSettings.detector,
    help="east-lite, east, ce-text, or a checkpoint or ONNX file.",
)
@click.option("--recognizer", default=BuildSettings.recognizer, help="crnn, or a checkpoint or ONNX file.")
@alphabet_option
@click.option(
    "--size",
    type=click.IntRange(*SIZE_LIMITS),
    default=BuildSettings.size,
    help="Cap on the long side that the detector sees.",
)
@option_group("Compression")
@click.option(
    "--sparsity",
    type=SPARSITY,
    default=BuildSettings.sparsity,
    help="The fraction of filters removed from each prunable convolution; "
    "0.7 removes about 90% of their weights.",
)
@click.option("--detector-sparsity", type=SPARSITY, help="The detector's own --sparsity; also prunes ONNX.")
@click.option(
    "--recognizer-sparsity", type=SPARSITY, help="The recognizer's own --sparsity; also prunes ONNX."
)
@click.option(
    "--prune-by",
    type=click.Choice(["error", "l1"]),
    default=BuildSettings.prune_by,
    help="Keep the channels that minimize the output error, or the filters with the largest l1 norm.",
)
@click.option(
    "--max-latency",
    type=FiniteFloatRange(0, 1_000_000, min_open=True),
    metavar="MS",
    help="Give the detector the least sparsity at which 640x384 pixels take at most this long, "
    "as estimated for one core of the target.",
)
@click.option(
    "--recover",
    type=FiniteFloatRange(0, 100_000),
    default=BuildSettings.recover,
    help="The maximum minutes of fine-tuning, for each model.",
)
@click.option(
    "--quantize",
    type=click.Choice(["int8", "dynamic", "none"]),
    default=BuildSettings.quantize,
    help="8-bit weights and activations, 8-bit weights only, or float.",
)
@click.option(
    "--dct",
    type=_DctMode(),
    metavar="auto|off|ALPHA",
    default=BuildSettings.dct,
    help="Store weights as DCT coefficients. ALPHA is a fraction of the frequencies to drop.",
)
@option_group("Accuracy gate")
@data_option
@click.option(
    "--max-drop",
    type=FiniteFloatRange(0, 100),
    default=BuildSettings.max_drop,
    help="Fail if more points are lost against the source model. 100 turns the gate off.",
)
@click.option(
    "--test-words",
    type=click.IntRange(20, 100_000),
    default=BuildSettings.test_words,
    help="Words in the validation set, and in the test set.",
)
@option_group("Output")
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), help="The bundle's directory. [default: dist/TARGET]"
)
@click.option("--archive", is_flag=True, help="Also write OUTPUT.tar.xz.")
@click.option("--models-only", is_flag=True, help="Make a small update for a device that has the runtime.")
@click.option(
    "--sweep", is_flag=True, help="Instead of a bundle, plot accuracy against cost over sparsities."
)
def build(**options: Any) -> None:
    """Prune, quantize and compress the models, and pack a bundle for a device.

    Examples:
      e2vts build --target rpi4 --sparsity 0.7
      e2vts build --recognizer mine.onnx --alphabet 0123456789 --data labelled/
      e2vts build --config shelf.toml --target rpi5
    """
    from ..build import execute_build

    click.echo(execute_build(**options).summary)
