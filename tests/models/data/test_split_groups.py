from pathlib import Path

import pytest

from e2vts.models.data.dataset import Dataset
from e2vts.models.data.examples import Scene, WordImage
from e2vts.models.data.split_groups import assign_groups


def split_names(scene_names, word_names, one_in):
    scenes = [Scene(Path(name)) for name in scene_names]
    words = [WordImage(Path(name), "text") for name in word_names]
    assign_groups(scenes, words)
    return [
        [example.name for example in (*part.scenes, *part.words)]
        for part in Dataset(scenes, words).split(one_in)
    ]


@pytest.mark.parametrize(
    ("scene_pattern", "word_pattern"),
    [
        ("v{0}v_{1:06}.jpg", "v{0}v_{1:06}_crop_0.jpg"),
        ("v{0}v_mp4-{1}_jpg.rf.{1}abc.jpg", "v{0}v_{1}.png"),
        ("v{0}v frame{1}.png", "v{0}v frame{1}_2.png"),
    ],
)
def test_frames_of_a_clip_and_their_words_are_on_one_side(scene_pattern, word_pattern):
    names = (
        [pattern.format(clip, frame) for clip in range(40) for frame in range(6)]
        for pattern in (scene_pattern, word_pattern)
    )
    training, held_out = ({name.split("v")[1] for name in part} for part in split_names(*names, 4))
    assert 4 <= len(held_out) <= 16 and training.isdisjoint(held_out)


def test_separate_photos_and_counted_words_are_split_singly():
    for names in (
        ([f"IMG_{index}.jpg" for index in range(200)], []),
        ([], [f"word_{index:06}.png" for index in range(200)]),
    ):
        assert 30 < len(split_names(*names, 4)[1]) < 70


def test_the_only_clip_is_never_held_out():
    training, held_out = split_names([f"flight_{index:06}.jpg" for index in range(9)], [], one_in=1)
    assert len(training) == 9 and not held_out
