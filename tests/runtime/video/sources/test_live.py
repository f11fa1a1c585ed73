import contextlib
import io
import itertools
import socket
import threading
import time

import av
import numpy as np
import pytest

from e2vts.runtime import Options
from e2vts.runtime.video.sources.base import StreamInterrupted
from e2vts.runtime.video.sources.factory import open_source


def encode_transport_stream(video_seconds, audio_seconds):
    content = io.BytesIO()
    with av.open(content, "w", "mpegts") as container:
        video = container.add_stream("libx264", 10, width=64, height=48) if video_seconds else None
        audio = container.add_stream("mp2", 48000, layout="mono")
        for index in range(10 * audio_seconds):
            if index < 10 * video_seconds:
                container.mux(video.encode(av.VideoFrame(64, 48)))
                if index == 10 * video_seconds - 1:
                    container.mux(video.encode())
            samples = av.AudioFrame.from_ndarray(np.zeros((1, 4800), np.int16), "s16", "mono")
            samples.sample_rate = 48000
            container.mux(audio.encode(samples))
    return content.getvalue()


@pytest.mark.parametrize("fault", ["reconnection without video", "audio continues without video"])
def test_source_recovers_when_only_audio_arrives(fault):
    complete = encode_transport_stream(2, 2)
    audio_only = encode_transport_stream(0, 2)
    with_audio_tail = encode_transport_stream(2, 20)
    tail = with_audio_tail[len(with_audio_tail) // 188 // 2 * 188 :]
    if fault == "reconnection without video":
        connections = [[complete], [audio_only], [complete]]
    else:
        connections = [itertools.chain([with_audio_tail], itertools.repeat(tail, 1200)), [complete]]

    def serve_connections():
        for chunks in connections:
            with contextlib.suppress(OSError), server.accept()[0] as client:
                for chunk in chunks:
                    client.sendall(chunk)
                    time.sleep(0.05)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve_connections, daemon=True).start()
        stop = threading.Event()
        timer = threading.Timer(45, stop.set)  # Ends a failing test before the endless audio does.
        timer.daemon = True
        timer.start()
        source = open_source(f"tcp://127.0.0.1:{server.getsockname()[1]}", Options(timeout=2), stop)
        with contextlib.closing(source.read_frames()) as items:
            assert any(isinstance(item, StreamInterrupted) for item in items)
            assert next(items).width == 64
        timer.cancel()
    assert source.stats.connection_attempt_count >= len(connections)
