"""Evaluation of a bundle on all the labels in users' directories."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from tqdm import tqdm

from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.io.inputs import spot_input
from e2vts.runtime.io.media import is_video
from e2vts.runtime.results import Word
from e2vts.runtime.spotter import Spotter
from e2vts.runtime.text.questions import answer_question

from ..data.dataset import Dataset, read_dataset
from ..data.formats.video_words import read_clip_words
from .clip_words import ClipWordScores, score_clip_words
from .failures import FailureCallback
from .images import SceneScores, WordScores, score_scenes, score_words
from .lpcvc import AnswerScores, read_answers, score_answers
from .summary import summarize_scores
from .videos import ClipScores, read_frame_times, score_clip


class Scores(TypedDict, total=False):
    """The JSON that `e2vts eval` prints, with a key for each kind of label that was found."""

    words: WordScores
    scenes: SceneScores
    videos: list[ClipScores]
    word_lists: list[ClipWordScores]
    answers: AnswerScores
    summary: dict[str, float]
    baseline: Scores
    difference: dict[str, float]
    """`summary` minus the baseline's."""


def read_evaluation_data(paths: Sequence[Path]) -> Dataset:
    """Read the labeled data in `paths`. A video followed by a `.txt` file is a clip and its words."""
    if len(paths) == 2 and is_video(paths[0]) and paths[1].suffix.lower() == ".txt":
        return Dataset(clip_words=[read_clip_words(*paths)])
    dataset = read_dataset(paths)
    if not (dataset.words or dataset.scenes or dataset.clips or dataset.clip_words):
        raise E2vtsError(
            f"found no labels in {', '.join(map(str, paths))}: expected a labelling tool's export, "
            "gt_NAME.txt for an image, NAME.words.txt or NAME_GT.xml for a video, or a word list"
        )
    return dataset


def evaluate_dataset(
    spotter: Spotter, dataset: Dataset, on_failure: FailureCallback = lambda _: None
) -> Scores:
    """Score `spotter` on the labeled words, scenes and clips in `dataset`."""

    @functools.cache  # A clip may have both kinds of labels.
    def spot_video(video: Path) -> list[Word]:
        return list(spotter.spot_video(video))

    scores: Scores = {}
    if dataset.words:
        words = tqdm(dataset.words, "words", leave=False, disable=None)
        scores["words"] = score_words(spotter, words, on_failure)
    if dataset.scenes:
        scenes = tqdm(dataset.scenes, "scenes", leave=False, disable=None)
        scores["scenes"] = score_scenes(spotter, scenes, on_failure)
    for clip in tqdm(dataset.clips, "videos", leave=False, disable=None if dataset.clips else True):
        clip_scores = score_clip(spot_video(clip.video), clip, read_frame_times(clip), on_failure)
        scores.setdefault("videos", []).append(clip_scores)
    for labels in tqdm(
        dataset.clip_words, "videos", leave=False, disable=None if dataset.clip_words else True
    ):
        scores.setdefault("word_lists", []).append(score_clip_words(spot_video(labels.video), labels))
    scores["summary"] = summarize_scores(scores)
    return scores


def evaluate_answers(spotter: Spotter, paths: Sequence[Path], key_file: Path) -> Scores:
    """Score the one video or `.txt` file of answers in `paths` against LPCVC's `key_file`."""
    if len(paths) != 1:
        raise E2vtsError(f"--key goes with one video, or one file of answers, not {len(paths)} paths")
    key = read_answers(key_file)
    if paths[0].suffix.lower() == ".txt":
        answers = read_answers(paths[0])
    else:
        words = list(spot_input(spotter, str(paths[0])))
        answers = {question: [word.lower() for word in answer_question(question, words)] for question in key}
    scores: Scores = {"answers": score_answers(answers, key)}
    scores["summary"] = summarize_scores(scores)
    return scores


def compare_scores(scores: Scores, baseline: Scores) -> Scores:
    """Return `scores` with those of `baseline`, and the difference of each metric that both have."""
    difference = {
        metric: round(value - baseline["summary"][metric], 3)
        for metric, value in scores["summary"].items()
        if metric in baseline["summary"]
    }
    return {**scores, "baseline": baseline, "difference": difference}
