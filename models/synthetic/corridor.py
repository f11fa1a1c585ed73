"""A synthetic video of a drone flight along a corridor, with exact labels."""

import functools
import math
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from e2vts.runtime.geometry.quads import as_float32, make_axis_aligned_quad, transform_points
from e2vts.runtime.video.writer import VideoWriter

from ..data.examples import IGNORED, Clip, Scene, TrackAnnotation
from ..data.formats.icdar_video import write_clip
from .augmentation import add_noise, apply_motion_blur, warp_image
from .colors import blend_masked, render_gradient, sample_color, sample_contrasting_color
from .fonts import CAP_HEIGHT
from .generator import SyntheticDataGenerator
from .rng import RandomGenerator
from .scenes import compute_word_quads
from .text_layout import render_line, scale_text_mask, stack_lines

_BAY_WIDTH = 1100
"""Width of one section of the wall, in pixels of the wall texture."""
_WALL_HEIGHT = 1700
"""In pixels of the wall texture."""
_VIEW_WIDTH = 1920
"""Mean width of the camera's field of view, in pixels of the wall texture."""
_EXPOSURE_SECONDS = 1 / 150
"""A typical indoor exposure time, which sets the length of the motion blur."""


class Corridor:
    """A wall of bays, each with a door and its number, a poster, or nothing."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.layouts = SyntheticDataGenerator.for_testing().layouts
        rng = RandomGenerator(seed)
        self._wing = rng.choice("ABCDEFGH")
        self._first_room = rng.randint(1, 300)
        self.get_bay = functools.lru_cache(maxsize=6)(self._render_bay)
        self.get_segment = functools.lru_cache(maxsize=1)(self._render_segment)

    def _render_bay(self, index: int) -> Scene:
        rng = RandomGenerator(f"{self.seed}/{index}")
        wall = np.full((_WALL_HEIGHT, _BAY_WIDTH, 3), (176, 184, 190), np.uint8)
        wall[-230:] = (88, 92, 100)
        wall[-260:-230] = (50, 52, 56)
        wall[:170] = (225, 228, 228)
        for _ in range(14):  # Scuffs, sockets and switches.
            x = rng.randrange(_BAY_WIDTH - 60)
            y = rng.randint(250, 1350)
            size = rng.randint(5, 26)
            wall[y : y + size, x : x + rng.randint(5, 26)] = rng.randint(120, 215)
        bay = Scene(wall)
        choice = rng.random() if index else 0  # A flight starts at a door.
        if choice < 0.55:
            cv2.rectangle(wall, (40, 330), (500, _WALL_HEIGHT - 235), (52, 84, 122), -1)
            cv2.rectangle(wall, (40, 330), (500, _WALL_HEIGHT - 235), (40, 44, 48), 14)
            cv2.circle(wall, (440, 950), 16, (205, 205, 210), -1, cv2.LINE_AA)
            self._draw_sign(
                rng,
                bay,
                540,
                [[f"{self._wing}-{(self._first_room + index) % 1000:03}"], *self._sample_lines(rng, 1, 1)],
            )
        elif choice < 0.9:
            self._draw_sign(rng, bay, 120, self._sample_lines(rng, rng.randint(2, 4), 2))
        return bay

    def _sample_lines(self, rng: RandomGenerator, count: int, max_word_count: int) -> list[list[str]]:
        apply_case = rng.choice((str.upper, str.capitalize))
        return [
            [apply_case(self.layouts.texts.sample_word(rng)) for _ in range(rng.randint(1, max_word_count))]
            for _ in range(count)
        ]

    def _draw_sign(self, rng: RandomGenerator, bay: Scene, left: int, lines: list[list[str]]) -> None:
        font = self.layouts.fonts.sample_font(rng)
        pad = 30
        text_mask = stack_lines(
            [render_line(font, line, gap=0.55) for line in lines], rng.uniform(0.45, 0.8), 0.5
        )
        scale = min(rng.uniform(26, 52) / CAP_HEIGHT, (_BAY_WIDTH - left - 3 * pad) / text_mask.mask.shape[1])
        text_mask = scale_text_mask(text_mask, scale, scale)
        (height, width) = text_mask.mask.shape
        top = rng.randint(560, 820)
        background = sample_color(rng)
        panel = bay.load_image()[top - pad : top + height + pad, left : left + width + 2 * pad]
        panel[:] = render_gradient(rng, background, width + 2 * pad, height + 2 * pad, 3)
        blend_masked(
            panel[pad:-pad, pad:-pad],
            render_gradient(rng, sample_contrasting_color(rng, background), width, height, 0),
            text_mask.mask,
        )
        bay.quads = compute_word_quads(text_mask) + as_float32([left + pad, top])
        bay.texts = text_mask.texts

    def _render_segment(self, first: int) -> tuple[np.ndarray, list[TrackAnnotation]]:
        """Return the image and the annotations of four bays, starting at the index `first`."""
        bays = {index: self.get_bay(index) for index in range(first, first + 4)}
        words = [
            TrackAnnotation(
                f"{index + 2}{number:02}", quad + as_float32([(index - first) * _BAY_WIDTH, 0]), text
            )
            for index, bay in bays.items()
            for number, (quad, text) in enumerate(zip(bay.quads, bay.texts, strict=True))
        ]
        return np.hstack([bay.load_image() for bay in bays.values()]), words

    def render_flight(
        self, seconds: float, width: int, height: int, frame_rate: float
    ) -> Iterator[tuple[np.ndarray, list[TrackAnnotation]]]:
        """Yield each BGR frame with its annotations, for a camera that cruises, hovers and accelerates."""
        rng = RandomGenerator(f"{self.seed}/flight")
        x = 1.0 * _BAY_WIDTH
        speed = 0.0
        target_speed = 0.0
        segment_end = 0.0
        phases = [rng.uniform(0, 2 * math.pi) for _ in range(6)]
        for time in np.arange(round(seconds * frame_rate)) / frame_rate:
            if time >= segment_end:
                target_speed, length = rng.choices(
                    ((rng.uniform(300, 700), 5), (0, 3), (rng.uniform(1300, 1900), 1.2)), (6, 2, 1.5)
                )[0]
                segment_end = time + length * rng.uniform(0.6, 1.4)
            speed += (target_speed - speed) * min(1, 3 / frame_rate)
            x += speed / frame_rate
            oscillation = [
                math.sin(time * frequency + phase)
                for frequency, phase in zip((0.31, 0.47, 0.23, 0.9, 7, 9), phases, strict=True)
            ]
            first = math.floor(x / _BAY_WIDTH - 1.5)
            half_width = _VIEW_WIDTH / 2 * (1 + 0.13 * oscillation[0])
            view = make_axis_aligned_quad(
                -half_width, -half_width * height / width, half_width, half_width * height / width
            )
            view[:, 1] *= 1 + 0.1 * oscillation[2] * np.sign(view[:, 0])
            view[:, 1] += 0.025 * oscillation[3] * view[:, 0]
            view += (
                x - first * _BAY_WIDTH + 2 * oscillation[4],
                _WALL_HEIGHT / 2 + 70 * oscillation[1] + 2 * oscillation[5],
            )
            matrix = cv2.getPerspectiveTransform(view, make_axis_aligned_quad(0, 0, width, height))
            scale = width / 2 / half_width
            wall, words = self.get_segment(first)
            frame = warp_image(wall, matrix, width, height, scale, cv2.BORDER_REPLICATE)
            if (blur_length := speed * _EXPOSURE_SECONDS * scale) > 1.5:
                frame = apply_motion_blur(frame, blur_length, 0)
            yield add_noise(rng, frame, 2), _project_annotations(words, matrix, width, height)


def _project_annotations(
    words: list[TrackAnnotation], matrix: np.ndarray, width: int, height: int
) -> list[TrackAnnotation]:
    """Transform `words` into a frame by `matrix`; drop invisible words and ignore truncated ones."""
    visible = []
    for track, quad, text in words:
        quad = transform_points(quad, matrix)
        inside = ((quad >= 0) & (quad <= (width, height))).all(1)
        visible += [TrackAnnotation(track, quad, text if inside.all() else IGNORED)] if inside.any() else []
    return visible


def write_flight(
    video: Path, seconds: float, width: int, height: int, frame_rate: float = 30, seed: int = 0
) -> Clip:
    """Encode a flight to `video` and return its labels."""
    clip = Clip(video)
    with VideoWriter(video, frame_rate) as writer:
        for index, (frame, words) in enumerate(
            Corridor(seed).render_flight(seconds, width, height, frame_rate)
        ):
            writer.write(frame, index / frame_rate)
            clip.frames[index] = words
    return clip


def get_labels_path(video: Path) -> Path:
    """Return the path of the ICDAR XML file that belongs to `video`."""
    return video.with_name(f"{video.stem}_GT.xml")


def write_sample(video: Path, seconds: float, width: int, height: int, seed: int = 0) -> Clip:
    """Encode a flight to `video`, write its labels beside it and return them."""
    write_clip(clip := write_flight(video, seconds, width, height, seed=seed), get_labels_path(video))
    return clip
