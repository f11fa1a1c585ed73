"""ICDAR's Text in Videos XML."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.io.files import write_atomically

from ..examples import IGNORED, Clip, TrackAnnotation
from .shapes import order_clockwise


def read_clip(video: Path, labels: Path) -> Clip:
    """Read the XML file `labels`, whose frame IDs start at 1, as the labels of `video`."""
    clip = Clip(video)
    try:
        for frame in ElementTree.parse(labels).iter("frame"):
            clip.frames[int(frame.attrib["ID"]) - 1] = [
                _parse_annotation(word) for word in frame.iter("object")
            ]
    except (ElementTree.ParseError, KeyError, ValueError) as error:
        raise E2vtsError(f"{labels}: not ICDAR video labels ({error})") from None
    if not clip.frames:
        raise E2vtsError(f"{labels}: labels no frames")
    return clip


def _parse_annotation(word: ElementTree.Element) -> TrackAnnotation:
    quad = np.array(
        [(point.attrib["x"], point.attrib["y"]) for point in word.iter("Point")], np.float32
    ).reshape(4, 2)
    text = word.get("Transcription", "")
    is_ignored = not text.strip("?") or text == "##DONT#CARE##" or word.get("Quality", "").upper() == "LOW"
    return TrackAnnotation(word.attrib["ID"], order_clockwise(quad), IGNORED if is_ignored else text)


def write_clip(clip: Clip, labels: Path) -> None:
    """Write the labels of `clip` atomically to the XML file `labels`."""
    root = ElementTree.Element("Frames")
    for index, words in clip.frames.items():
        frame = ElementTree.SubElement(root, "frame", ID=str(index + 1))
        for track, quad, text in words:
            word = ElementTree.SubElement(frame, "object", ID=track, Transcription=text, Quality="HIGH")
            for x, y in np.rint(quad).astype(int).tolist():
                ElementTree.SubElement(word, "Point", x=str(x), y=str(y))
    ElementTree.indent(root)
    write_atomically(labels, ElementTree.tostring(root, "utf-8", xml_declaration=True))
