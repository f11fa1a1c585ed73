"""`e2vts label`."""

import itertools
from pathlib import Path

import click

from e2vts.runtime.cli.base import define_command, logger, option_group
from e2vts.runtime.cli.options import create_spotter
from e2vts.runtime.errors import E2vtsError

from .options import (
    EXISTING_FILE,
)


@define_command
@click.argument("video", type=EXISTING_FILE)
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The directory for frames, labels and preview.",
)
@click.option(
    "--labels",
    type=EXISTING_FILE,
    help="The first frame's labels: ICDAR text, or video XML.",
)
@click.option(
    "--bundle",
    type=click.Path(path_type=Path),
    help="Without --labels: write this bundle's reading of the first frame, for you to correct.",
)
@option_group("Frames")
@click.option("--start", type=click.IntRange(0), default=0, help="The first frame, counting from 0.")
@click.option(
    "--frames",
    type=click.IntRange(1),
    help="The maximum number of following frames. [default: until tracking is lost]",
)
@click.option("--every", type=click.IntRange(1), default=1, help="Keep one frame in this many.")
def label(
    video: Path,
    output: Path,
    labels: Path | None,
    bundle: Path | None,
    start: int,
    frames: int | None,
    every: int,
) -> None:
    """Propagate one frame's labels through a clip, for `train`.

    Examples:
      e2vts label flight.mp4 --bundle dist/rpi4 --start 120 -o labels
      e2vts label flight.mp4 --labels labels/gt_flight_000120.txt --start 120 -o labels
    """
    if (labels is None) == (bundle is None):
        raise click.UsageError("give either --labels or --bundle")
    from e2vts.models.data.examples import Scene
    from e2vts.models.labeling.writer import LabelWriter, read_first_labels
    from e2vts.runtime.video.sources.file import read_all_frames

    stop = None if frames is None else start + frames + 1
    remaining_frames = itertools.islice(read_all_frames(video), start, stop)
    first_frame = next(remaining_frames, None)
    if first_frame is None:
        raise E2vtsError(f"{video} has no frame {start}")
    image = first_frame.to_bgr()
    writer = LabelWriter(output, video, start)
    if bundle:
        words = create_spotter(bundle).spot(image)
        path = writer.write_draft(Scene.from_words(image, [(word.quad, word.text) for word in words]))
        logger.info(
            "wrote %d model-labelled words; correct them, then run this again with --labels %s",
            len(words),
            path,
        )
    elif labels:
        scene = read_first_labels(image, labels, video, start)
        frame_count, stop_reason = writer.write_propagated(scene, remaining_frames, every, labels)
        logger.info("labelled %d frames, until %s; check %s", frame_count, stop_reason, writer.preview)
