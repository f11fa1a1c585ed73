"""Writing test videos."""

from fractions import Fraction

import av
import numpy as np


def write_video(path, frames, rate=15, times=None, codec="libx264", rotation=0, container=None, **settings):
    """Encode BGR `frames`, at `times` in seconds if given. `settings` are attributes of the encoder."""
    with av.open(str(path), "w", **(container or {})) as output:
        stream = output.add_stream(codec, rate)
        if rotation:
            stream.set_display_rotation(rotation)
        if times:
            stream.codec_context.time_base = stream.time_base = Fraction(1, 1000)
        for name, value in settings.items():
            setattr(stream.codec_context, name, value)
        for index, image in enumerate(frames):
            if index == 0:
                stream.codec_context.height, stream.codec_context.width = image.shape[:2]
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="bgr24")
            frame.pts = round(1000 * times[index]) if times else index
            frame.time_base = Fraction(1, 1000 if times else rate)
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return path


def make_pan_frames(panorama, offsets, width=640):
    """Return the windows of `panorama` that start at each horizontal offset."""
    return [panorama[:, int(offset) : int(offset) + width] for offset in offsets]
