"""A generated 1080p corridor flight: accuracy, CPU time against plain decoding, and memory."""

import itertools
from pathlib import Path

import av
import click
import cv2

from e2vts.models.evaluation.videos import read_frame_times, score_clip
from e2vts.runtime import Spotter

from .common import (
    WORK_DIRECTORY,
    build_bundle,
    generate_flight,
    measure_command,
    measure_cpu_time,
    print_table,
)


def decode_every_frame(video: Path) -> int:
    with av.open(video) as container:
        container.streams.video[0].codec_context.thread_count = 1
        return sum(1 for _ in container.decode(video=0))


def repeat_video(video: Path, repeat_count: int) -> Path:
    """Concatenate `repeat_count` copies of `video` without encoding it again."""
    with av.open(path := WORK_DIRECTORY / "repeated.mkv", "w") as output, av.open(video) as source:
        stream = source.streams.video[0]
        copy = output.add_stream_from_template(stream)
        for lap in range(repeat_count):
            source.seek(0)
            for packet in itertools.takewhile(lambda packet: packet.size, source.demux(stream)):
                packet.pts, packet.dts = (
                    timestamp + lap * stream.duration for timestamp in (packet.pts, packet.dts)
                )
                packet.stream = copy
                output.mux(packet)
    return path


@click.command(help=__doc__)
@click.option("--seconds", default=120)
@click.option("--seed", default=7)
@click.option("--laps", default=15, help="Repeats of the flight, for the memory of a long run.")
def main(seconds: int, seed: int, laps: int) -> None:
    cv2.setNumThreads(1)
    clip, host_bundle = generate_flight(seconds, 1080, seed), build_bundle()
    spotter = Spotter(host_bundle, threads=1)
    words, cpu_seconds = measure_cpu_time(lambda: list(spotter.spot_video(clip.video)))
    _, decode_seconds = measure_cpu_time(lambda: decode_every_frame(clip.video))
    scores = score_clip(words, clip, read_frame_times(clip))
    rows = [
        [name.replace("_", " "), scores[name]]
        for name in ("tracks", "recall", "right_records", "records_per_word")
    ]
    rows += [["CPU seconds", cpu_seconds], ["CPU seconds to decode every frame", decode_seconds]]
    for count in (1, laps):
        cost = measure_command(host_bundle / "run", "spot", repeat_video(clip.video, count), "--threads", 1)
        rows.append([f"peak MB over {count * seconds / 60:g} minutes", round(cost.megabytes)])
    print_table(["", "value"], rows)


if __name__ == "__main__":
    main()
