"""The `spot` command: reads the words in images, videos and streams."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import DamagedVideoError, E2vtsError
from ..io.media import is_image, is_live, is_still, is_video
from ..text.sanitization import redact_url
from .base import FiniteFloatRange, define_command, format_log_record, logger, option_group
from .options import METER_HELP, add_spotter_options, bundle_option, create_spotter
from .progress import ProgressObserver, format_summary, open_progress_bar
from .signals import stop_on_signal

if TYPE_CHECKING:
    from ..outputs.base import RecordOutput
    from ..results import Word
    from ..service.monitor import ServiceMonitor
    from ..spotter import Spotter

_PATH = click.Path(path_type=Path)
_MEGABYTES = FiniteFloatRange(0.001, 1_000_000)


@define_command
@click.argument("inputs", nargs=-1, metavar="INPUT...")
@bundle_option
@option_group("Output")
@click.option(
    "-o",
    "--output",
    "destinations",
    multiple=True,
    metavar="FILE|URL",
    help="Append the records to this file, or publish them to mqtt://HOST/TOPIC. May be repeated.",
)
@click.option(
    "--format",
    "format_name",
    type=click.Choice(["jsonl", "csv", "table"]),
    help="The format of files and standard output. "
    "[default: a table on a terminal, csv for a .csv file, otherwise jsonl]",
)
@click.option(
    "--annotate", type=_PATH, help="Write an image or video with boxes and text; a directory, for several."
)
@click.option("--save-crops", type=_PATH, help="Keep each word's best view in this directory, for training.")
@click.option(
    "--meter", is_flag=False, flag_value="auto", help=f"Add the energy to the summary: {METER_HELP}"
)
@option_group("Unattended operation")
@click.option(
    "--max-file-size",
    type=_MEGABYTES,
    metavar="MB",
    help="Move an output file of this size to a gzip archive, and start a new one.",
)
@click.option(
    "--max-total-size",
    type=_MEGABYTES,
    metavar="MB",
    help="Delete an output file's oldest archives to stay within this size.",
)
@click.option("--status-file", type=_PATH, help="Keep the run's health in this JSON file.")
@click.option("--message-log", type=_PATH, help="Write messages to this file instead, with timestamps.")
@add_spotter_options
def spot(
    inputs: tuple[str, ...],
    destinations: tuple[str, ...],
    format_name: str | None,
    annotate: Path | None,
    save_crops: Path | None,
    meter: str | None,
    max_file_size: float | None,
    max_total_size: float | None,
    status_file: Path | None,
    message_log: Path | None,
    **options: Any,
) -> None:
    """Read the words in images, videos and live streams.

    An INPUT is a file, a directory, a URL such as rtsp://..., /dev/video0, camera: for the Pi camera,
    or - for standard input. Prints JSON Lines, or a table on a terminal.

    Examples:
      run spot photos/ clip.mp4 --output words.csv
      run spot camera: --pattern '[A-Z]-[0-9]{3}' --output mqtt://broker/racks
      e2vts spot --bundle dist/rpi4 clip.mp4 --annotate annotated.mp4
    """
    from ..io.crops import CropWriter
    from ..io.inputs import expand_input_paths
    from ..io.records import build_record
    from ..outputs.base import OutputSettings
    from ..outputs.factory import get_url_scheme, open_outputs

    if meter and (os.path.exists(meter) or is_live(meter) or "://" in meter):
        # In `spot --meter flight.mp4`, click takes the input for the option's value.
        inputs = (meter, *inputs)
        meter = "auto"
    if not inputs:
        raise click.UsageError("Missing argument 'INPUT...'.")
    if save_crops and options["lines"]:
        raise click.UsageError("--save-crops keeps single words, so it cannot go with --lines")
    if (max_file_size or max_total_size) and all(get_url_scheme(d) or d == "-" for d in destinations):
        raise click.UsageError("--max-file-size and --max-total-size need --output FILE")
    locations = expand_input_paths(inputs)
    _check_service_paths(status_file, message_log, [*locations, *destinations])
    if message_log:
        from ..service.message_log import MessageLogHandler

        logger.handlers = [MessageLogHandler(message_log, format_log_record)]
    spotter = create_spotter(**options)
    cpu_start = time.process_time()
    annotation_paths = _resolve_annotation_paths(locations, annotate)
    crop_writer = CropWriter(save_crops) if save_crops else None
    output_settings = OutputSettings(
        format_name,
        extra_columns=_list_extra_columns(spotter, locations),
        max_file_bytes=round(max_file_size * 1e6) if max_file_size else None,
        max_total_bytes=round(max_total_size * 1e6) if max_total_size else None,
    )
    record_count = 0
    has_failed = False
    with (
        stop_on_signal() as stop,
        open_outputs(destinations, output_settings) as output,
        _open_monitor(status_file, spotter, output) as monitor,
        _measure_energy(meter, spotter),
        open_progress_bar(total=len(locations), unit=" files", disable=len(locations) == 1) as bar,
    ):
        for location, annotation_path in zip(locations, annotation_paths, strict=True):
            is_stream = _is_stream(location)
            # Track numbers restart with every run, so a stream's records name the run.
            run_fields = {"run": os.urandom(6).hex(), "build": spotter.bundle.build_id} if is_stream else {}
            try:
                for word in _spot_and_annotate(spotter, location, annotation_path, stop, monitor):
                    record = build_record(redact_url(location), word) | run_fields
                    output.write(record)
                    record_count += 1
                    if is_stream:
                        output.sync()
                    if monitor:
                        monitor.observe_record(record)
                    if crop_writer:
                        crop_writer.write(word)
            except E2vtsError as error:
                has_failed = True
                (logger.warning if isinstance(error, DamagedVideoError) else logger.error)("%s", error)
            if stop.is_set():
                if not is_stream:
                    logger.warning("stopped in %s", location)
                    has_failed = True
                break
            if bar is not None:
                bar.update()
    if spotter.stats.frame_count:
        logger.info("%s", format_summary(spotter.stats, record_count, time.process_time() - cpu_start))
    if has_failed:
        raise SystemExit(1)


def _is_stream(location: str) -> bool:
    return is_live(location) or location == "-"


def _list_extra_columns(spotter: "Spotter", locations: list[str]) -> tuple[str, ...]:
    """Return the optional record keys that this run can produce."""
    pattern_columns = ("pattern",) if any(pattern.name for pattern in spotter.options.patterns) else ()
    return pattern_columns + (("run", "build") if any(map(_is_stream, locations)) else ())


def _check_service_paths(status_file: Path | None, message_log: Path | None, other_paths: list[str]) -> None:
    """Reject a status file or message log that is also an input or a record output."""
    for flag, path in (("--status-file", status_file), ("--message-log", message_log)):
        if path and os.path.realpath(path) in map(os.path.realpath, other_paths):
            raise click.UsageError(f"{flag} would overwrite {path}, which is an input or an --output")


def _open_monitor(
    status_file: Path | None, spotter: "Spotter", output: "RecordOutput"
) -> "contextlib.AbstractContextManager[ServiceMonitor | None]":
    from ..service.systemd import is_supervised

    if status_file is None and not is_supervised():
        return contextlib.nullcontext()
    from ..service.monitor import ServiceMonitor

    return ServiceMonitor(status_file, spotter.bundle.build_id, output)


def _spot_and_annotate(
    spotter: "Spotter",
    location: str,
    annotation_path: Path | None,
    stop: threading.Event,
    monitor: "ServiceMonitor | None",
) -> Iterator["Word"]:
    """Yield the words of one input, and write its annotated copy if `annotation_path` is given."""
    from ..io.inputs import read_still, spot_input

    if is_still(location):
        words = list(spot_input(spotter, location))
        yield from words
        if annotation_path:
            from ..imaging.codec import write_image
            from ..imaging.drawing import draw_annotations
            from ..imaging.viewport import rotate_view

            labels = ((word.quad, word.text) for word in words)
            view = rotate_view(read_still(Path(location), spotter.options), spotter.options.rotate)
            image = view.crop_and_resize(view.bounds, view.width, view.height)
            write_image(annotation_path, draw_annotations(image, labels))
        return
    with contextlib.ExitStack() as stack:
        writer = None
        if annotation_path:
            from ..video.writer import VideoWriter

            writer = stack.enter_context(VideoWriter(annotation_path))
        bar = stack.enter_context(open_progress_bar(unit=" s"))
        yield from spot_input(spotter, location, stop, ProgressObserver(bar, writer, monitor))


def _resolve_annotation_paths(locations: list[str], annotate: Path | None) -> list[Path | None]:
    """Return each input's annotation path. `annotate` is the file for a single input, or a directory."""
    if annotate is None:
        return [None] * len(locations)
    if is_image(annotate) or is_video(annotate):
        if len(locations) > 1 or is_still(locations[0]) != is_image(annotate):
            raise click.UsageError(
                "--annotate takes an image file for one image, a video file for one video, or a directory"
            )
        paths = [annotate]
    else:
        stems = [Path(redact_url(location)).stem for location in locations]
        if len(set(stems)) < len(stems):
            stems = [f"{number}-{stem}" for number, stem in enumerate(stems, 1)]
        paths = [
            annotate / f"{stem}.annotated{'.jpg' if is_still(location) else '.mp4'}"
            for stem, location in zip(stems, locations, strict=True)
        ]
    for path, location in zip(paths, locations, strict=True):
        if path.exists() and os.path.exists(location) and path.samefile(location):
            raise click.UsageError(f"--annotate would overwrite the input {location}")
    paths[0].parent.mkdir(parents=True, exist_ok=True)
    return [*paths]


def _measure_energy(meter_spec: str | None, spotter: "Spotter") -> contextlib.AbstractContextManager[None]:
    if meter_spec is None:
        return contextlib.nullcontext()
    from ..energy.monitor import log_energy

    return log_energy(meter_spec, spotter.bundle.manifest.target.power)
