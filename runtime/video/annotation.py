"""Drawing of tracked words on a copy of a video."""

from ..imaging.drawing import draw_annotations
from ..imaging.viewport import rotate_view
from .frames import VideoFrame
from .pipeline import VideoTracker
from .writer import VideoWriter


def write_annotated_frame(writer: VideoWriter, frame: VideoFrame, tracker: VideoTracker) -> None:
    """Write `frame` with the box and text of each word that `tracker` locates in it."""
    view = rotate_view(frame, tracker.options.rotate)
    image = view.crop_and_resize(view.bounds, view.width, view.height)
    writer.write(draw_annotations(image, tracker.locate_words(frame)), frame.time)
