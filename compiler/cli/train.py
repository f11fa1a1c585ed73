"""`e2vts train`."""

from pathlib import Path
from typing import Any

import click

from e2vts.models.registry import (
    DEFAULT_LEARNING_RATE,
    DEFAULT_WIDTH_MULTIPLIER,
    FINE_TUNING_LEARNING_RATE,
    TRAINABLE_ARCHITECTURES,
)
from e2vts.runtime.cli.base import FiniteFloatRange, define_command, option_group

from .options import EXISTING_PATH, OUTPUT_FILE, SPARSITY, alphabet_option, data_option


@define_command
@click.argument("architecture", type=click.Choice(TRAINABLE_ARCHITECTURES), required=False)
@click.option(
    "-o",
    "--output",
    type=OUTPUT_FILE,
    required=True,
    help="The checkpoint to write, every minute.",
)
@click.option("--from", "start", metavar="MODEL|FILE", help="Fine-tune a shipped model or a checkpoint.")
@click.option("--threads", type=click.IntRange(1, 1024), help="Threads to train with. [default: all cores]")
@click.option("--eight-bit", is_flag=True, help="Store the finished weights in a quarter of the space.")
@click.option("--seed", type=int, default=0, help="Of the initial weights and the sampled data.")
@option_group("Data")
@data_option
@click.option(
    "--teacher",
    metavar="MODEL|FILE",
    help="A trained model of the same kind, whose outputs are a second target.",
)
@click.option(
    "--unlabelled",
    "unlabeled",
    multiple=True,
    type=EXISTING_PATH,
    metavar="DIR",
    help="Photos with text but no labels, for --teacher or else the --from model to label.",
)
@click.option(
    "--fonts",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A directory of fonts. [default: the system's]",
)
@option_group("Optimization")
@click.option("--minutes", type=FiniteFloatRange(0, min_open=True), default=30.0, help="The time budget.")
@click.option(
    "--sparsity",
    "sparsities",
    type=SPARSITY,
    multiple=True,
    help="A nested slice to train; may be given several times. "
    "0 alone trains an ordinary dense model. [default: 0.7, or all that --from has]",
)
@click.option(
    "--together/--in-turn",
    default=None,
    help="Train the slices at once, or each around the one before. [default: together on a GPU]",
)
@click.option(
    "--rate",
    "learning_rate",
    type=FiniteFloatRange(0, 1, min_open=True),
    help="The peak learning rate. "
    f"[default: {DEFAULT_LEARNING_RATE}, or with --from {FINE_TUNING_LEARNING_RATE}]",
)
@click.option(
    "--accumulate",
    "batches_per_step",
    type=click.IntRange(1, 1024),
    default=1,
    help="Average the gradients of this many batches for each update.",
)
@option_group("Network")
@alphabet_option
@click.option(
    "--width",
    "width_multiplier",
    type=FiniteFloatRange(0.05, 1),
    default=DEFAULT_WIDTH_MULTIPLIER,
    help="CE-Text's width multiplier.",
)
@click.option("--attention/--no-attention", default=True, help="CE-Text's channel attention.")
def train(output: Path, **options: Any) -> None:
    """Train a detector or recognizer, on generated data and on yours.

    Run the same command again to resume after a kill. Uses a GPU if there is one.

    Examples:
      e2vts train --from crnn --data labelled/ --minutes 10 -o mine.safetensors
      e2vts train crnn --alphabet 0123456789 -o digits.safetensors
    """
    if not (options["architecture"] or options["start"]):
        raise click.UsageError("name an architecture, or a model to start --from")
    from e2vts.models.training.train import train_model

    train_model(output, **options)
