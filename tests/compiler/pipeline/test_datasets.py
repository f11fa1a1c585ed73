from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from support.videos import write_video

from e2vts.compiler.pipeline.datasets import BuildDatasets, DatasetConfig, split_sequence
from e2vts.runtime import E2vtsError
from e2vts.runtime.geometry.quads import make_axis_aligned_quad
from e2vts.runtime.results import Reading
from e2vts.runtime.specs import DetectorSpec, RecognizerSpec

ROLES = ("validation", "test")


def create_datasets(*paths, word_count=20):
    """Return datasets whose source models find one confident word in any image."""
    detector = SimpleNamespace(detect=lambda _: make_axis_aligned_quad(8, 8, 56, 24)[None])
    recognizer = SimpleNamespace(extract_crops=lambda _, quads: quads, read_crop=lambda _: Reading("word", 1))
    return BuildDatasets(DatasetConfig(paths, word_count, seed=0), lambda: detector, lambda: recognizer)


@pytest.mark.parametrize("alphabet", ["0123456789", "\u0431\u0432\u0433\u0434\u0436\u0437\u0438\u043b"])
def test_generated_words_are_in_the_models_alphabet(alphabet):
    datasets = create_datasets()
    spec = RecognizerSpec(alphabet)
    for words in (datasets.generate_probe_words(spec), datasets.build_evaluation_set(spec, "test").examples):
        assert len(words) >= 20
        assert all(word.text and set(word.text) <= set(alphabet) for word in words)


def test_alphabet_without_a_font_needs_labeled_data():
    with pytest.raises(E2vtsError, match=r"no font can render .* --data"):
        create_datasets(word_count=4).build_evaluation_set(RecognizerSpec("出口入"), "validation")


def test_generated_validation_and_test_words_differ():
    validation, test = (create_datasets().build_evaluation_set(RecognizerSpec(), role) for role in ROLES)
    assert [word.text for word in validation.examples] != [word.text for word in test.examples]


def test_labeled_words_are_split_three_ways_without_those_that_cannot_be_spelled(tmp_path):
    texts = [f"{index}" if index % 5 else f"x{index}" for index in range(80)]
    for text in texts:
        cv2.imwrite(tmp_path / f"{text}.png", np.zeros((16, 32, 3), np.uint8))
    (tmp_path / "labels.tsv").write_text("".join(f"{text}.png\t{text}\n" for text in texts))
    datasets = create_datasets(tmp_path)
    parts = [datasets.build_evaluation_set(RecognizerSpec("0123456789"), role) for role in ROLES]
    assert all(
        part.user_label_count == len(part.examples) and part.metric == "word accuracy" for part in parts
    )
    held_out = [word.text for part in parts for word in part.examples]
    training = [word.text for word in datasets.training_set.words]
    assert sorted(held_out + [text for text in training if text.isdigit()]) == sorted(
        filter(str.isdigit, texts)
    )


def test_data_key_follows_files_beside_the_given_one(tmp_path):
    def write_image(name, width):
        cv2.imwrite(tmp_path / name, np.zeros((16, width, 3), np.uint8))

    def compute_keys():
        return [create_datasets(tmp_path / name).compute_data_key() for name in ("labels.tsv", "scene.bmp")]

    write_image("word.bmp", 32)
    write_image("scene.bmp", 32)
    (tmp_path / "labels.tsv").write_text("word.bmp\tEXIT\n")
    (tmp_path / "gt_scene.txt").write_text("0,0,30,0,30,15,0,15,EXIT\n")
    old_keys = compute_keys()
    assert compute_keys() == old_keys
    write_image("word.bmp", 48)
    (tmp_path / "gt_scene.txt").write_text("0,0,30,0,30,15,0,15,STOP\n")
    assert set(compute_keys()).isdisjoint(old_keys)


def test_frames_of_one_clip_stay_in_one_part(tmp_path):
    for index in range(3):
        write_video(tmp_path / f"{index}.mp4", [np.full((32, 64, 3), 100 * index, np.uint8)] * 3, rate=1)
    datasets = create_datasets(tmp_path)
    held_out = [datasets.build_evaluation_set(DetectorSpec("east"), role) for role in ROLES]
    parts = [datasets.training_set.scenes, *(dataset.examples for dataset in held_out)]
    assert [[round(scene.load_image().mean() / 100) for scene in part] for part in parts] == [
        [0] * 3,
        [1] * 3,
        [2] * 3,
    ]
    assert all(
        "agreement" in dataset.metric and "model-labelled" in dataset.description for dataset in held_out
    )


@pytest.mark.parametrize(
    ("count", "expected"), [(0, [0, 0, 0]), (1, [1, 0, 0]), (2, [1, 0, 1]), (3, [1, 1, 1]), (16, [12, 2, 2])]
)
def test_sequence_is_split_into_consecutive_parts(count, expected):
    parts = split_sequence(list(range(count)))
    assert list(map(len, parts)) == expected
    assert [item for part in parts for item in part] == list(range(count))
