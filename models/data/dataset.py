"""Reading users' directories into a data set, and splitting it for validation."""

import glob
import logging
import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.io.media import is_image, is_video

from .data_files import check_no_sibling_labels, list_data_files, list_neighboring_images
from .discovery import can_contain_labels, check_unread_file, read_label_file
from .examples import IGNORED, UNTRANSCRIBED, Clip, ClipWords, Scene, WordImage
from .formats import video_words
from .formats.base import LabelFile
from .formats.icdar_video import read_clip
from .image_index import ImageIndex
from .split_groups import assign_groups, select_held_out_groups

logger = logging.getLogger("e2vts")

_CLIP_LABEL_SUFFIXES = ("_gt.xml", ".xml")


@dataclass
class Dataset:
    scenes: list[Scene] = field(default_factory=list)
    words: list[WordImage] = field(default_factory=list)
    photos: list[Path] = field(default_factory=list)
    """Images that no label file mentions."""
    clips: list[Clip] = field(default_factory=list)
    videos: list[Path] = field(default_factory=list)
    """Videos without boxes."""
    clip_words: list[ClipWords] = field(default_factory=list)

    def convert_clips_to_scenes(self) -> Dataset:
        frames = [scene for clip in self.clips for scene in clip.iter_scenes()]
        return replace(self, scenes=self.scenes + frames, clips=[])

    def split(self, one_in: int) -> tuple[Dataset, Dataset]:
        """Return a training set, and a validation set with about one group of labeled examples in `one_in`.

        The frames of one clip, and a photo with the words cut from it, are on one side.
        """
        groups = select_held_out_groups([*self.scenes, *self.words], one_in)
        training_set = Dataset(photos=self.photos, videos=self.videos)
        held_out = Dataset()
        for scene in self.scenes:
            (held_out if scene.group in groups else training_set).scenes.append(scene)
        for word in self.words:
            (held_out if word.group in groups else training_set).words.append(word)
        return training_set, held_out


def read_dataset(paths: Iterable[Path]) -> Dataset:
    """Read the directories (recursively), label files, images and videos in `paths`, and log their content.

    Raises:
        E2vtsError: A label file is malformed, fits no image, or is in an unknown format.
    """
    files_by_path = {path: list_data_files(path) for path in (Path(os.path.normpath(path)) for path in paths)}
    images = list(dict.fromkeys(file for files in files_by_path.values() for file in files if is_image(file)))
    dataset = Dataset()
    visited: set[Path] = set()
    unread_files: list[LabelFile] = []
    summaries: dict[Path, list[str]] = {}
    for path, files in files_by_path.items():
        new_files = [file for file in files if file not in visited]
        visited.update(files)
        summaries[path] = _add_videos(dataset, new_files)
        index = ImageIndex(list(filter(is_image, files)) or images or list_neighboring_images(path))
        label_files = (LabelFile(file, index) for file in new_files if can_contain_labels(file))
        summaries[path] += _add_image_labels(dataset, label_files, unread_files)
    sources = [example.source for example in (*dataset.scenes, *dataset.words)]
    labeled = {os.path.abspath(source) for source in sources if isinstance(source, Path)}
    dataset.photos = [image for image in images if os.path.abspath(image) not in labeled]
    photos = set(dataset.photos)
    for label_file in unread_files:
        check_unread_file(label_file, photos)
    used_files = visited - {label_file.path for label_file in unread_files}
    for path, files in files_by_path.items():
        if not any(
            is_image(file) or is_video(file) or can_contain_labels(file)
            for file in used_files.intersection(files)
        ):
            raise E2vtsError(f"{path}: holds no images, videos or labels")
        if photo_count := len(photos.intersection(files)):
            if photo_count == sum(map(is_image, files)):
                check_no_sibling_labels(path, visited)
            summaries[path].append(_format_count(photo_count, "unlabelled image"))
        if summaries[path]:
            logger.info("%s: %s", path, "; ".join(summaries[path]))
    dataset.words = [word for word in dataset.words if word.text != IGNORED]
    assign_groups(dataset.scenes, dataset.words)
    return dataset


def _add_videos(dataset: Dataset, files: list[Path]) -> list[str]:
    """Add the videos in `files` with the labels beside them, and return a description of each kind."""
    counts: Counter[str] = Counter()
    for video in filter(is_video, files):
        if labels := _find_sidecar(video, _CLIP_LABEL_SUFFIXES):
            dataset.clips.append(read_clip(video, labels))
            counts["ICDAR video"] += 1
        else:
            dataset.videos.append(video)
        if word_list := _find_sidecar(video, (video_words.SUFFIX,)):
            dataset.clip_words.append(video_words.read_clip_words(video, word_list))
            counts["list of words"] += 1
        elif not labels:
            counts["unlabelled"] += 1
    return [f"{_format_count(count, 'video')} ({name})" for name, count in counts.items()]


def _find_sidecar(video: Path, suffixes: tuple[str, ...]) -> Path | None:
    """Return the first file that is named as `video` with one of `suffixes`, in any case."""
    patterns = (glob.escape(video.stem) + suffix for suffix in suffixes)
    return next((path for name in patterns for path in video.parent.glob(name, case_sensitive=False)), None)


def _add_image_labels(
    dataset: Dataset, files: Iterable[LabelFile], unread_files: list[LabelFile]
) -> list[str]:
    """Add the examples in `files`, and return a description of each format's. Extends `unread_files`."""
    examples_by_format: dict[str, list[Scene | WordImage]] = defaultdict(list)
    for file in files:
        if suffix := next(filter(file.path.name.lower().endswith, (video_words.SUFFIX, "_gt.xml")), None):
            stem = file.path.name[: -len(suffix)]
            if any(map(is_video, file.path.parent.glob(f"{glob.escape(stem)}.*"))):
                continue
            if not file.images.get_by_stem(stem):
                raise E2vtsError(f"{file.path}: no video named {stem} goes with these labels")
        if result := read_label_file(file):
            examples_by_format[result[0]] += result[1]
        else:
            unread_files.append(file)
    descriptions = []
    for name, examples in examples_by_format.items():
        scenes = [example for example in examples if isinstance(example, Scene)]
        words = [example for example in examples if isinstance(example, WordImage)]
        dataset.scenes += scenes
        dataset.words += words
        if scenes:
            descriptions.append(f"{_describe_scenes(scenes)} ({name})")
        if words:
            descriptions.append(f"{_format_count(len(words), 'word image')} ({name})")
    return descriptions


def _describe_scenes(scenes: list[Scene]) -> str:
    texts = [text for scene in scenes for text in scene.texts if text != IGNORED]
    box_count = texts.count(UNTRANSCRIBED)
    parts = [_format_count(len(texts) - box_count, "word")] if box_count < len(texts) or not texts else []
    parts += [f"{_format_count(box_count, 'region')} without text"] if box_count else []
    return f"{_format_count(len(scenes), 'scene')} with {' and '.join(parts)}"


def _format_count(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
