"""Readers and writers of label files, one module a format."""

from . import coco, cvat, icdar, label_studio, labelme, paddleocr, word_list, yolo

LABEL_FORMATS = (
    paddleocr.FORMAT,
    yolo.FORMAT,
    icdar.FORMAT,
    word_list.FORMAT,
    labelme.FORMAT,
    label_studio.FORMAT,
    coco.FORMAT,
    cvat.FORMAT,
)
"""The formats of images' labels. The first that matches a file reads it, so the stricter tests come first."""
