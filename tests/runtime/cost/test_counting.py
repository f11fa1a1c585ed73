import threading

import av
import numpy as np
from support.videos import write_video

from e2vts.runtime import Options
from e2vts.runtime.cost.counting import count_inferences
from e2vts.runtime.stats import PipelineStats
from e2vts.runtime.video.sources.file import FileSource


def test_early_exit_counts_only_the_head_and_a_repeated_shape_no_reshape():
    stats = PipelineStats()
    model = count_inferences(lambda inputs: inputs if inputs["image"].any() else None, "detector", stats)
    assert model({"image": np.zeros((1, 32, 64, 3))}) is None
    assert model({"image": np.ones((1, 32, 32, 3))}) is not None
    model({"image": np.ones((1, 32, 32, 3))})
    assert stats.work == {
        "detector.calls": 3,
        "detector.pixels": 4096,
        "detector.reshaped_pixels": 3072,
        "detector.tail_calls": 2,
        "detector.tail_pixels": 2048,
    }
    assert stats.peak_work["detector.pixels"] == 2048


def count_decoding(path, min_interval):
    source = FileSource(str(path), Options(threads=1), threading.Event())
    source.control.min_interval = min_interval
    list(source.read_frames())
    return source.stats.work


def test_decoder_counts_every_bit_except_those_of_skipped_frames(tmp_path):
    texture = np.random.default_rng(0).integers(0, 256, (48, 128, 3), np.uint8)
    frames = [texture[:, index : index + 64] for index in range(30)]
    options = {"bf": "1", "b_strategy": "0"}  # Every second frame is not a reference.
    path = write_video(tmp_path / "clip.mp4", frames, rate=30, options=options)
    with av.open(path) as container:
        sizes = [packet.size for packet in container.demux()]
    bit_count = 8 * (sizes[0] + sum(sizes))  # Probing decodes the first frame too.
    work = count_decoding(path, 0)
    assert (work["decode.h264_pixels"], work["decode.h264_bits"]) == (31 * 48 * 64, bit_count)
    sampled_work = count_decoding(path, 0.1)
    assert sampled_work["decode.h264_pixels"] <= 19 * 48 * 64
    assert 0 < sampled_work["decode.h264_bits"] < bit_count
