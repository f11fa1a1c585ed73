import os
import sys
import threading

import numpy as np
import pytest
from support.videos import write_video

from e2vts.runtime import E2vtsError, Options
from e2vts.runtime.video.sources.file import FileSource


@pytest.fixture
def stream_content(tmp_path):
    return write_video(tmp_path / "a.ts", [np.zeros((48, 64, 3), np.uint8)] * 45).read_bytes()


@pytest.mark.parametrize("fraction", [0, 0.9])
@pytest.mark.parametrize("is_named", [False, True])
def test_stop_ends_a_stalled_pipe_without_an_error(tmp_path, monkeypatch, stream_content, is_named, fraction):
    os.mkfifo(tmp_path / "pipe")
    stop = threading.Event()
    timer = threading.Timer(0.3, stop.set)
    with open(tmp_path / "pipe", "r+b", buffering=0) as pipe:
        pipe.write(stream_content[: int(fraction * len(stream_content))])
        monkeypatch.setattr(sys, "stdin", pipe)
        frames = FileSource(str(tmp_path / "pipe") if is_named else "-", Options(), stop).read_frames()
        if fraction:
            assert next(frames).width == 64
        timer.start()
        assert len(list(frames)) < 45 and stop.is_set()


def test_named_pipe_is_read_to_its_end_when_the_writer_comes_later(tmp_path, stream_content):
    os.mkfifo(tmp_path / "pipe")
    threading.Timer(0.3, (tmp_path / "pipe").write_bytes, [stream_content]).start()
    assert len(list(FileSource(str(tmp_path / "pipe"), Options(), threading.Event()).read_frames())) == 45


def test_frame_above_the_memory_limit_is_refused_by_its_size(tmp_path):
    path = write_video(tmp_path / "a.mkv", [np.zeros((2048, 2176, 3), np.uint8)], codec="mpeg4")
    with pytest.raises(E2vtsError, match=r"a\.mkv: 2176x2048 is larger than the limit of 4 megapixels"):
        next(FileSource(str(path), Options(memory_mb=64), threading.Event()).read_frames())
