"""Labeling tools' exports of one 200x100 image, with a horizontal word and one rotated clockwise by 90°."""

import json

import numpy as np
import PIL.Image
import pytest

from e2vts.models.data.dataset import read_dataset
from e2vts.models.data.word_crops import iter_word_crops
from e2vts.runtime import E2vtsError

HORIZONTAL = [[10, 20], [110, 20], [110, 50], [10, 50]]
ROTATED = [[170, 10], [170, 70], [150, 70], [150, 10]]
SIZE = {"original_width": 200, "original_height": 100}
RECTANGLES = [
    {"x": 5, "y": 20, "width": 50, "height": 30, "rotation": 0},
    {"x": 85, "y": 10, "width": 30, "height": 20, "rotation": 90},
]
COCO_IMAGES = [{"id": 7, "file_name": "my photo.jpg", "width": 200, "height": 100}]
CVAT = """<?xml version="1.0"?><annotations><version>1.1</version>
<image name="my photo.jpg" width="200" height="100"><tag label="indoor"/>
<polygon label="sign" points="110,50;110,20;60,20;10,20;10,50">
<attribute name="text">A&amp;B</attribute></polygon>
<box label="sign" xtl="130" ytl="30" xbr="190" ybr="50" rotation="90">
<attribute name="Text">101</attribute></box>
<box label="door" xtl="0" ytl="0" xbr="9" ybr="9"/></image></annotations>"""
LABEL_STUDIO_RESULTS = [
    {"id": text, "from_name": name, "to_name": "image", **SIZE, "value": rectangle | value}
    for text, rectangle in zip(("A&B", "101"), RECTANGLES, strict=True)
    for name, value in (("bbox", {}), ("label", {"labels": ["Text"]}), ("transcription", {"text": [text]}))
]
LABEL_STUDIO_MINIMAL = {
    "ocr": "/data/local-files/?d=signs/my%20photo.jpg",
    "bbox": [rectangle | SIZE for rectangle in RECTANGLES],
    "transcription": ["A&B", "101"],
}
EXPORTS = {
    "CVAT": ("annotations.xml", CVAT),
    "COCO": (
        "annotations/instances.json",
        {
            "images": COCO_IMAGES,
            "categories": [{"id": 1, "name": "sign"}],
            "annotations": [
                {
                    "image_id": 7,
                    "category_id": 1,
                    "segmentation": [np.ravel(HORIZONTAL).tolist()],
                    "text": "A&B",
                },
                {
                    "image_id": 7,
                    "category_id": 1,
                    "bbox": ["130", "30", "60", "20"],
                    "iscrowd": "0",
                    "attributes": {"rotation": 90, "text": 101},
                },
            ],
        },
    ),
    "Label Studio": (
        "project.json",
        [
            {
                "data": {"ocr": "/data/upload/1/0a1b2c3d-my%20photo.jpg"},
                "annotations": [{"result": LABEL_STUDIO_RESULTS}, {"result": [], "was_cancelled": True}],
            }
        ],
    ),
    "Label Studio JSON-MIN": ("project.json", [LABEL_STUDIO_MINIMAL]),
}


@pytest.fixture
def read_export(tmp_path):
    """Return a function that writes label files beside the image, which is stored rotated, and reads them."""
    (tmp_path / "images").mkdir()
    exif = PIL.Image.Exif()
    exif[PIL.Image.ExifTags.Base.Orientation] = 6
    PIL.Image.new("RGB", (100, 200)).save(tmp_path / "images/my photo.jpg", exif=exif)

    def write_and_read(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            text = content if isinstance(content, str) else json.dumps(content, indent=1)
            (tmp_path / name).write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode())
        dataset = read_dataset([tmp_path])
        assert not dataset.photos
        return dataset

    return write_and_read


@pytest.mark.parametrize("tool", EXPORTS)
def test_exports_give_the_same_scene(read_export, tool):
    (scene,) = read_export(dict([EXPORTS[tool]])).scenes
    assert scene.texts == ["A&B", "101"]
    assert scene.quads.round(2).tolist() == [HORIZONTAL, ROTATED]


def test_a_labelme_label_is_the_text_unless_it_names_a_class(read_export):
    shapes = [
        {"label": "Depot", "description": "", "shape_type": "rectangle", "points": [[110, 50], [10, 20]]},
        {
            "label": "text",
            "description": "101",
            "shape_type": "polygon",
            "points": HORIZONTAL[2:] + HORIZONTAL[:2],
        },
        {"label": "text", "shape_type": "polygon", "points": HORIZONTAL[::-1]},
        {"label": "###", "shape_type": "polygon", "points": HORIZONTAL},
    ]
    (scene,) = read_export({"images/my photo.json": {"shapes": shapes, "imagePath": "old name.jpg"}}).scenes
    assert scene.texts == ["Depot", "101", "", "###"] and scene.quads.tolist() == [HORIZONTAL] * 4


@pytest.mark.parametrize(
    "coordinates",
    [
        "0.3 0.35 0.5 0.3",
        "0.3 0.35 0.5 0.3 0.97",
        "0.55 0.5 0.05 0.5 0.05 0.2 0.55 0.2",
        "0.05 0.2 0.3 0.2 0.55 0.2 0.55 0.5 0.05 0.5",
    ],
    ids=["box", "with a score", "oriented", "polygon"],
)
def test_yolo_boxes_of_text_classes_serve_only_the_detector(read_export, coordinates):
    labels = f"0 0.8 0.8 0.1 0.1\n1 {coordinates}\n"
    dataset = read_export({"labels/my photo.txt": labels, "data.yaml": "names: [door, sign text]\n"})
    (scene,) = dataset.scenes
    assert scene.quads.round(2).tolist() == [HORIZONTAL] and scene.is_scored.all()
    assert not list(iter_word_crops(dataset))


def test_a_label_studio_transcription_without_regions_is_a_word(read_export):
    task = {"image": "my photo.jpg", "transcription": "Depot", "annotation_id": 1, "annotator": 1}
    assert [word.text for word in read_export({"project.json": [task]}).words] == ["Depot"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"labels/my photo.txt": "2 0.3 0.3 0.5 0.3"}, "class 2 may not be text"),
        ({"labels/my photo.txt": "0 0.3 0.3 0.5 0.3", "classes.txt": "cat\ndog"}, "which of the classes"),
        ({"labels/my photo.txt": "0 0.3 0.3 0.5 0.3\n0 0.3 0.3"}, "line 2: expected a class and coordinates"),
        ({"labels/other.txt": "0 0.3 0.3 0.5 0.3"}, "no image named other"),
        ({"annotations.xml": CVAT.replace('width="200"', 'width="400"')}, "are for 400x100 .* has 200x100"),
        ({"annotations.xml": CVAT.replace("my photo", "other")}, "other.jpg is missing"),
        ({"annotations.xml": CVAT.replace("<image ", "<track/><image ")}, "CVAT for images"),
        ({"annotations.xml": CVAT[:-20]}, "invalid XML"),
        ({"coco.json": {"images": COCO_IMAGES, "annotations": [{"image_id": 7}]}}, "malformed COCO .*'bbox'"),
        (
            {"project.json": [LABEL_STUDIO_MINIMAL | {"transcription": "101"}]},
            "2 regions and 1 transcriptions",
        ),
        ({"images/my photo.json": '{"shapes": [{"label"'}, "invalid JSON"),
        ({"images/my photo.json": {"shapes": [{"shape_type": "circle"}]}}, "not 'circle'"),
    ],
)
def test_bad_exports_name_the_cause(read_export, files, cause):
    with pytest.raises(E2vtsError, match=cause):
        read_export(files)
