"""The directory of frames, labels and previews that `e2vts label` writes."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.imaging.codec import write_image
from e2vts.runtime.imaging.drawing import draw_annotations
from e2vts.runtime.video.frames import VideoFrame
from e2vts.runtime.video.writer import VideoWriter

from ..data.discovery import check_boxes_fit
from ..data.examples import PREVIEW_SUFFIX, Scene
from ..data.formats.icdar import read_boxes, write_boxes
from ..data.formats.icdar_video import read_clip
from .propagation import TrackingLostError, propagate_labels


def read_first_labels(image: np.ndarray, labels: Path, video: Path, index: int) -> Scene:
    """Read the labels of frame `index` of `video` from `labels`, an ICDAR text or video XML file."""
    if labels.suffix.lower() == ".xml":
        scene = Scene.from_words(
            image, [(quad, text) for _, quad, text in read_clip(video, labels).frames.get(index, [])]
        )
    else:
        scene = Scene(image, *read_boxes(labels))
    scene.title = f"frame {index}"
    check_boxes_fit(scene, labels)
    if not scene.is_scored.any():
        raise E2vtsError(f"{labels}: no words to propagate from frame {index}")
    return scene


class LabelWriter:
    """Writes frames from index `start` on. Existing labels, which may be corrected, are never overwritten."""

    def __init__(self, directory: Path, video: Path, start: int) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.directory = directory
        self.stem = video.stem
        self.start = start
        self.preview = directory / f"{self._get_frame_name(start)}{PREVIEW_SUFFIX}.mp4"

    def _get_frame_name(self, index: int) -> str:
        return f"{self.stem}_{index:06}"

    def _get_labels_path(self, index: int) -> Path:
        return self.directory / f"gt_{self._get_frame_name(index)}.txt"

    def _write_frame(self, index: int, scene: Scene, input_labels: Path | None = None) -> None:
        path = self._get_labels_path(index)
        if not path.exists():
            write_boxes(path, scene.quads, scene.texts)
        elif not (input_labels and path.samefile(input_labels)):
            raise E2vtsError(f"{path} exists; delete it or choose another --output")
        write_image(self.directory / f"{self._get_frame_name(index)}.jpg", scene.load_image())

    def write_draft(self, scene: Scene) -> Path:
        """Write the first frame with its labels and a preview image; return the labels' path."""
        self._write_frame(self.start, scene)
        write_image(self.preview.with_suffix(".jpg"), _draw_labels(scene))
        return self._get_labels_path(self.start)

    def write_propagated(
        self, first: Scene, frames: Iterator[VideoFrame], every: int, input_labels: Path
    ) -> tuple[int, str]:
        """Propagate `first` through `frames`, and write one frame in `every`.

        Returns the number of frames written and the reason for stopping.
        """
        count = 0
        scenes = itertools.chain([first], propagate_labels(first, (frame.to_bgr() for frame in frames)))
        with VideoWriter(self.preview) as preview:
            try:
                for offset, scene in enumerate(scenes):
                    if offset % every == 0:
                        self._write_frame(self.start + offset, scene, input_labels)
                        count += 1
                    preview.write(_draw_labels(scene), offset / 30)
            except TrackingLostError as error:
                return count, str(error)
        return count, "the end"


def _draw_labels(scene: Scene) -> np.ndarray:
    return draw_annotations(scene.load_image(), zip(scene.quads, scene.texts, strict=True))
