"""`e2vts sample`."""

from pathlib import Path

import click

from e2vts.runtime.cli.base import FiniteFloatRange, define_command, logger
from e2vts.runtime.errors import E2vtsError

from .options import OUTPUT_FILE


@define_command
@click.argument("video", type=OUTPUT_FILE, default="sample.mp4")
@click.option("--seconds", type=FiniteFloatRange(0.1, 7200), default=12.0, help="The clip's duration.")
@click.option("--height", type=click.IntRange(90, 2160), default=720, help="Of the 16:9 frames.")
@click.option("--seed", type=int, default=0, help="Of the words and the scenery.")
def sample(video: Path, seconds: float, height: int, seed: int) -> None:
    """Generate a corridor flight with exact labels, in fonts and words that training leaves out.

    Examples:
      e2vts sample flight.mp4 --seconds 30 --height 1080
    """
    from e2vts.models.synthetic.corridor import get_labels_path, write_sample

    if video.exists() or get_labels_path(video).exists():
        raise E2vtsError(f"{video} or its labels exist; delete them or choose another name")
    video.parent.mkdir(parents=True, exist_ok=True)
    write_sample(video, seconds, round(height * 16 / 9 / 2) * 2, height + height % 2, seed)
    logger.info("wrote %s, and its labels to %s", video, get_labels_path(video))
