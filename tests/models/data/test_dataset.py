import csv
import json
import logging

import cv2
import pytest
from support.images import render_text_image

from e2vts.models.data.dataset import read_dataset
from e2vts.runtime import E2vtsError
from e2vts.runtime.geometry.quads import make_axis_aligned_quad

BOX = make_axis_aligned_quad(10, 20, 110, 50)
TEXTS = ["1,000", "Main St", "###"]
PADDLE = json.dumps([{"transcription": text, "points": BOX.tolist()} for text in TEXTS])
SCENES = {
    "ICDAR 2015": ("gt_a.txt", "".join(f"10,20,110,20,110,50,10,50,{text}\n" for text in TEXTS)),
    "ICDAR 2013 training": ("gt_a.txt", "".join(f'10 20 110 50 "{text}"\n' for text in TEXTS)),
    "ICDAR 2013 test": ("gt_a.txt", "".join(f'10, 20, 110, 50, "{text}"\n' for text in TEXTS)),
    "a spreadsheet's": (
        "a.csv",
        "".join(f"10.0;20;110;20;110;50;10;50;{text}\n" for text in TEXTS) + ";;;;;;;;\n",
    ),
    "anticlockwise, in another directory": (
        "labels/gt_a.txt",
        "".join(f"10,20,10,50,110,50,110,20,{text}\n" for text in TEXTS),
    ),
    "MLT": ("gt_a.txt", "".join(f"10,20,110,20,110,50,10,50,Latin,{text}\n" for text in TEXTS)),
    "CVAT's polygons": (
        "gt_a.txt",
        "".join(f'10,20,60,20,110,20,110,50,60,50,10,50,"{text}"\n' for text in TEXTS),
    ),
    "decimal commas, with a header": (
        "a.csv",
        "Left;Top;Right;Bottom;Text\n" + "".join(f"10,0;20,0;110,0;50,0;{text}\n" for text in TEXTS),
    ),
    "PaddleOCR": ("Label.txt", f"images/a.PNG\t{PADDLE}\n"),
    "PaddleOCR on Windows": ("Label.txt", f"C:\\work\\a.PNG\t{PADDLE}\n"),
}
WORD_LISTS = {
    "tabs": "images/a.PNG\t1,000\n",
    "ICDAR's": 'a.PNG, "1,000"\n',
    "with a header": 'file,text\nimages/a.PNG,"1,000"\n',
    "other columns, in another order": 'My words\nchecked;Text;File name\nyes;"1,000";images/a.PNG\n',
    "a separator after every line": "filename,words,\nimages/a.PNG,1,000,\n",
    "spaces": "images/a.PNG 1,000\n",
    "every field quoted": '"images/a.PNG"\t"1,000"\n',
}
SAVED = {
    "plainly": str,
    "by Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
    "without a last newline": str.rstrip,
}


@pytest.fixture
def data_directory(tmp_path):
    for name in ("images", "labels"):
        (tmp_path / name).mkdir()
    cv2.imwrite(str(tmp_path / "images/a.PNG"), render_text_image())
    (tmp_path / "README.txt").write_text("Photos of signs.\n")
    return tmp_path


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("layout", SCENES)
def test_scene_labels_are_read_in_every_layout(data_directory, layout, saved):
    name, content = SCENES[layout]
    (data_directory / name).write_bytes(SAVED[saved](content).encode())
    dataset = read_dataset([data_directory])
    (scene,) = dataset.scenes
    assert (scene.texts, dataset.photos) == (TEXTS, [])
    assert scene.quads.round(3).tolist() == [BOX.tolist()] * 3


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("layout", WORD_LISTS)
def test_word_lists_are_read_in_every_layout(data_directory, layout, saved):
    (data_directory / "gt.txt").write_bytes(SAVED[saved](WORD_LISTS[layout]).encode())
    assert [(word.name, word.text) for word in read_dataset([data_directory]).words] == [("a.PNG", "1,000")]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("gt_a.txt", b"1,2,3,4,5,6,7,8,ok\n1,2,3,4,5,6,7,EXIT", "line 2: expected 4 or 8"),
        ("gt_a.txt", b"1,2,3,4,ok\n1,2,3,4,5,6,7,8", "line 2: no text after"),
        ("gt_a.txt", b"50,20,30,10,EXIT", "expected left, top, right and bottom"),
        ("gt_a.txt", b"5000,20,5100,50,EXIT", r"do not fit a.PNG .*1 of 1 boxes"),
        ("gt_a.txt", b"0.1,0.2,0.3,0.4,EXIT", "outside it or empty"),
        ("labels/b.txt", b"10,20,110,50,EXIT", "no image named b"),
        ("gt.csv", b"image,score\nimages/a.PNG,0.98", "has no text column"),
        ("gt.txt", b"images/a.PNG", "looks like labels"),
        ("gt.txt", b"", "is empty, and may have been meant to label a.PNG"),
        ("project-1.json", b"\n", "is empty"),
        ("export.xml", b"", "is empty"),
        ("a.csv", b"left,top,right,bottom,text,note\n10,20,110,50,EXIT,checked", "line 1: expected 4 or 8"),
        ("clip.words.txt", b"EXIT", "no video named clip"),
        ("gt.txt", b"a.PNG,Office,0.98", "may be one label or several columns"),
        ("gt.csv", b"picture,reading,score\nimages/a.PNG,Office,0.98", "add a header"),
        ("gt.txt", b"labels/a.PNG\tOffice", "labels/a.PNG is missing"),
        (
            "gt.txt",
            b"images/a.PNG\tOffice\nother/a.PNG\tEXIT",
            "line 2: the image other/a.PNG or images/a.PNG is missing",
        ),
        ("gt_a.txt", "1,2,3,4,caf\u00e9".encode("cp1252"), "not UTF-8"),
        ("gt.txt", "a.PNG\tword".encode("utf-16"), "not UTF-8"),
        ("gt.txt", b"b.png\tword", "b.png is missing"),
        ("gt.txt", b"a.PNG\tword\t0.98", "one label"),
        ("gt.csv", b'image,text,score\na.PNG,"two\nlines",0.98', "line 2: expected an image name and one"),
        ("gt_b.txt", b"1,2,3,4,word", "no image named b"),
        ("Label.txt", b'a.PNG\t[{"points": 3}]', "not PaddleOCR's"),
    ],
)
def test_bad_labels_name_the_cause(data_directory, name, content, cause):
    (data_directory / name).write_bytes(content)
    with pytest.raises(E2vtsError, match=cause):
        read_dataset([data_directory])


def test_spreadsheet_quoting_in_tab_separated_lists_is_removed(data_directory):
    boxes = json.dumps([{"transcription": "EXIT", "points": BOX.tolist()}])
    with (data_directory / "Label.txt").open("w", newline="") as file:
        csv.writer(file, "excel-tab").writerow(("a.PNG", boxes))
    with (data_directory / "gt.txt").open("w", newline="") as file:
        csv.writer(file, "excel-tab").writerow(("a.PNG", '12"'))
        file.write('a.PNG\t"1,000"\na.PNG\t"Hello,"\n')
    dataset = read_dataset([data_directory])
    assert [scene.texts for scene in dataset.scenes] == [["EXIT"]]
    assert [word.text for word in dataset.words] == ['12"', "1,000", '"Hello,"']


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("gt.txt", "Office\ta.PNG\n"),
        ("gt.txt", "a\tOffice\n"),
        ("boxes.csv", "filename,label,xmin,ymin,xmax,ymax\na.PNG,text,10,20,110,50\n"),
        ("labels/a.xml", "<annotation><object><bndbox><xmin>10</xmin></bndbox></object></annotation>"),
        ("images/a.txt", "Office"),
        ("via.json", '{"a.PNG123": {"filename": "a.PNG", "regions": []}}'),
        ("metadata.jsonl", '{"file_name": "images/a.PNG", "text": "Office"}\n'),
        ("Cache.cach", f"images/a.PNG\t{PADDLE}\n"),
        ("labels.xlsx", "PK"),
    ],
)
def test_labels_in_an_unknown_format_never_leave_a_background(data_directory, name, content):
    (data_directory / name).write_text(content)
    with pytest.raises(E2vtsError, match=f"{name}: looks like labels of a.PNG"):
        read_dataset([data_directory])


def test_files_that_are_not_labels_leave_images_unlabeled(data_directory):
    files = {
        "README.txt": "a.PNG shows a wall\n",
        "train.txt": "images/a.PNG\n",
        "flight.csv": "1,2,3,4,5\n6,7,8,9,10\n",
        "settings.json": '{"exposure": "a"}',
        "dist/manifest.json": "{}",
        "dist/models/answers.json": '{"source": "a.PNG"}',
    }
    for name, content in files.items():
        (data_directory / name).parent.mkdir(parents=True, exist_ok=True)
        (data_directory / name).write_text(content)
    assert read_dataset([data_directory]).photos == [data_directory / "images/a.PNG"]
    with pytest.raises(E2vtsError, match="is a bundle, not data"):
        read_dataset([data_directory / "dist"])


def test_a_ppocrlabel_directory_gives_each_scene_once_and_is_logged(data_directory, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("e2vts"), "propagate", True)
    caplog.set_level(logging.INFO, "e2vts")
    cv2.imwrite(str(data_directory / "wall.png"), render_text_image())
    for name, label in (("Label.txt", PADDLE), ("Cache.cach", PADDLE), ("fileState.txt", "1")):
        (data_directory / name).write_text(f"renamed/a.PNG\t{label}\n")
    dataset = read_dataset([data_directory])
    assert len(dataset.scenes) == 1 and not dataset.words
    assert caplog.messages == [f"{data_directory}: 1 scene with 2 words (PaddleOCR); 1 unlabelled image"]


def test_images_and_labels_may_be_given_apart_but_images_not_alone(data_directory):
    images, labels = (data_directory / name for name in ("images", "labels"))
    (labels / "gt_a.txt").write_text("10,20,110,50,EXIT\n")
    for paths in ([images, labels], [labels, images], [labels], [data_directory, labels]):
        dataset = read_dataset(paths)
        assert [scene.texts for scene in dataset.scenes] == [["EXIT"]] and not dataset.photos
    with pytest.raises(E2vtsError, match=f"its labels seem to be in {labels}"):
        read_dataset([images])


def test_decomposed_names_and_texts_are_normalized(tmp_path):
    cv2.imwrite(str(tmp_path / "cafe\u0301.png"), render_text_image())
    (tmp_path / "gt.txt").write_text("café.png\tCafe\u0301\u00a0 1\n")
    assert [word.text for word in read_dataset([tmp_path]).words] == ["Café 1"]
