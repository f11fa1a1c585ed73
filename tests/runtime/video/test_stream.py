import numpy as np
import pytest
from support.stub_video import Sign, create_stub_pipeline, render_scene

from e2vts.runtime import E2vtsError
from e2vts.runtime.video.stream import FrameStream

FRAME = render_scene([Sign("EXIT", 100, 100)])


@pytest.fixture
def stream():
    return FrameStream(create_stub_pipeline(["EXIT"]), early_records=True)


def test_caller_may_reuse_its_buffer_and_use_unix_time(stream):
    buffer = np.empty_like(FRAME)
    origin = 1.8e9
    for index in range(12):
        buffer[:] = FRAME if index > 9 else render_scene([])
        assert stream.push_frame(buffer, origin + index / 10) == []
        buffer[:] = 0
    (word,) = stream.close()
    assert (word.text, word.end - origin) == ("EXIT", pytest.approx(1.1, abs=1e-3))


def test_word_is_returned_while_it_is_in_view(stream):
    assert [word.text for index in range(30) for word in stream.push_frame(FRAME, index / 10)] == ["EXIT"]


@pytest.mark.parametrize(
    ("image", "timestamp", "message"),
    [
        (None, 2, "uint8"),
        (FRAME.astype(np.float32), 2, "float32"),
        (FRAME[..., :2], 2, "height, width"),
        (FRAME, None, "timestamp"),
        (FRAME, "2", "timestamp"),
        (FRAME, float("nan"), "timestamp"),
        (FRAME, 0.5, "0.5 follows 1.0"),
    ],
)
def test_bad_argument_is_an_error_that_loses_nothing(stream, image, timestamp, message):
    stream.push_frame(FRAME, 1)
    with pytest.raises(E2vtsError, match=message):
        stream.push_frame(image, timestamp)
    assert [word.text for word in stream.close()] == ["EXIT"]


def test_frames_may_change_size_and_format(stream):
    images = [
        FRAME,
        FRAME[..., 0],
        FRAME[:200, :300],
        np.zeros((1, 1), np.uint8),
        np.zeros((2, 900, 4), np.uint8),
    ]
    words = [word for time, image in enumerate(images) for word in stream.push_frame(image, time / 2)]
    assert {word.text for word in words + stream.close()} == {"EXIT"}


def test_closed_stream_refuses_frames(stream):
    assert stream.close() == stream.close() == []
    with pytest.raises(E2vtsError, match="closed"):
        stream.push_frame(FRAME, 0)
