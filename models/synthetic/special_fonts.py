"""Fonts that no font file provides: segment displays, dot matrices and characters stacked in a column."""

import cv2
import numpy as np

from .fonts import CAP_HEIGHT, Font, Glyph, GlyphSource
from .rng import RandomGenerator

_SUPERSAMPLING = 4
"""Glyphs are drawn at this multiple of their size and downscaled, for antialiasing."""
# Lit segments: a is the top one, b to f follow clockwise, and g is the middle one.
_SEGMENTS = {
    "0": ("abcdef",), "1": ("bc",), "2": ("abdeg",), "3": ("abcdg",), "4": ("bcfg",), "5": ("acdfg",),
    "6": ("acdefg", "acdefg", "cdefg"), "7": ("abc", "abcf"), "8": ("abcdefg",),
    "9": ("abcdfg", "abcdfg", "abcfg"), "-": ("g",), "C": ("adef",), "F": ("aefg",), "E": ("adefg",),
}  # fmt: skip
# The ends of each segment, as fractions of the digit's width and height.
_SEGMENT_ENDS = {
    "a": ((0, 0), (1, 0)), "b": ((1, 0), (1, 0.5)), "c": ((1, 0.5), (1, 1)), "d": ((0, 1), (1, 1)),
    "e": ((0, 0.5), (0, 1)), "f": ((0, 0), (0, 0.5)), "g": ((0, 0.5), (1, 0.5)),
}  # fmt: skip
# The usual 5x7 characters: a byte for each column, with the top dot in the lowest bit.
_DOT_COLUMNS = {
    "0": ("3e5149453e", "3e4141413e"), "1": ("00427f4000",), "2": ("4261514946", "7249494946"),
    "3": ("2141454b31", "2241494936"), "4": ("1814127f10",), "5": ("2745454539",), "6": ("3c4a494930",),
    "7": ("0171090503",), "8": ("3649494936",), "9": ("064949291e",), "A": ("7e1111117e", "7c1211127c"),
    "B": ("7f49494936",), "C": ("3e41414122",), "D": ("7f4141221c", "7f4141413e"), "E": ("7f49494941",),
    "F": ("7f09090901",), "G": ("3e4149497a", "3e41415132"), "H": ("7f0808087f",), "I": ("00417f4100",),
    "J": ("2040413f01",), "K": ("7f08142241",), "L": ("7f40404040",), "M": ("7f020c027f",),
    "N": ("7f0408107f",), "O": ("3e4141413e",), "P": ("7f09090906",), "Q": ("3e4151215e",),
    "R": ("7f09192946",), "S": ("4649494931", "2649494932"), "T": ("01017f0101",), "U": ("3f4040403f",),
    "V": ("1f2040201f",), "W": ("3f4038403f", "7f2018207f"), "X": ("6314081463",), "Y": ("0708700807",),
    "Z": ("6151494543",), "-": ("0808080808",), "+": ("08083e0808",), ".": ("0060600000", "0000400000"),
    ":": ("0036360000", "0000140000"), "/": ("2010080402",), "%": ("2313086462",), ",": ("0050300000",),
}  # fmt: skip


class _DrawnFont:
    """A font of capitals whose glyphs are drawn on first use."""

    is_uppercase_only = True

    def __init__(self) -> None:
        self._glyphs: dict[str, Glyph | None] = {}

    def draw_glyph(self, character: str) -> Glyph | None:
        raise NotImplementedError

    def get_glyph(self, character: str) -> Glyph | None:
        if character not in self._glyphs:
            self._glyphs[character] = self.draw_glyph(character.upper()) if character.isascii() else None
        return self._glyphs[character]

    def can_render(self, text: str) -> bool:
        return all(map(self.get_glyph, text))


def _make_canvas() -> np.ndarray:
    """Return a supersampled square of two cap heights, with the cursor at (1/4, 3/4) of its size."""
    return np.zeros((2 * CAP_HEIGHT * _SUPERSAMPLING,) * 2, np.uint8)


def _map_to_canvas(points: np.ndarray) -> np.ndarray:
    """Convert `points`, in pixels from the cursor's x and the top of the capitals, to canvas pixels."""
    return np.rint((points + CAP_HEIGHT / 2) * _SUPERSAMPLING).astype(np.int32)


def _crop_glyph(canvas: np.ndarray, advance: float) -> Glyph | None:
    mask = cv2.resize(canvas, (2 * CAP_HEIGHT, 2 * CAP_HEIGHT), interpolation=cv2.INTER_AREA)
    x, y, width, height = cv2.boundingRect(mask)
    if not width:
        return None
    return Glyph(mask[y : y + height, x : x + width], x - CAP_HEIGHT // 2, y - 3 * CAP_HEIGHT // 2, advance)


class SegmentFont(_DrawnFont):
    """A seven-segment display of random proportions. Its point lies between two digits and takes no room."""

    def __init__(self, rng: RandomGenerator) -> None:
        super().__init__()
        self._thickness = rng.uniform(2.2, 5.5)
        self._size = np.array([rng.uniform(11, 17), CAP_HEIGHT - self._thickness])
        self._spacing = self._thickness + rng.uniform(3, 9)
        self._joint_gap = rng.uniform(-0.3, 1.3)
        self._bevel = rng.choice((0.5, 0.5, 0.5, 0.0)) * self._thickness
        self._slant = rng.uniform(0.04, 0.2) * rng.bernoulli(0.6)
        self._unlit_level = rng.randint(10, 45) * rng.bernoulli(0.25)
        self._point_advance = rng.uniform(3, 9) * rng.bernoulli(0.4)
        self._variant = rng.randrange(6)

    def draw_glyph(self, character: str) -> Glyph | None:
        canvas = _make_canvas()
        if character in ".:":
            advance = self._point_advance if character == "." else self._spacing
            square = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * max(1.5, 0.5 * self._thickness)
            for height in (1.0,) if character == "." else (0.3, 0.7):
                center = np.array([(advance - self._spacing) / 2, height * self._size[1]])
                self._fill_polygon(canvas, square + center, 255)
            return _crop_glyph(canvas, advance)
        if character not in _SEGMENTS:
            return None
        lit_segments = _SEGMENTS[character][self._variant % len(_SEGMENTS[character])]
        for name in sorted(_SEGMENT_ENDS, key=lit_segments.__contains__):
            level = 255 if name in lit_segments else self._unlit_level
            self._fill_polygon(canvas, self._compute_segment_polygon(name), level)
        return _crop_glyph(canvas, self._size[0] + self._spacing)

    def _compute_segment_polygon(self, name: str) -> np.ndarray:
        start, end = np.array(_SEGMENT_ENDS[name]) * self._size
        direction = (end - start) / np.linalg.norm(end - start)
        start, end = start + self._joint_gap * direction, end - self._joint_gap * direction
        normal = direction[::-1] * self._thickness / 2
        first = start + self._bevel * direction
        last = end - self._bevel * direction
        return np.array([start, first + normal, last + normal, end, last - normal, first - normal])

    def _fill_polygon(self, canvas: np.ndarray, points: np.ndarray, level: int) -> None:
        points = points + np.array([0, self._thickness / 2])
        points[:, 0] += self._slant * (CAP_HEIGHT - points[:, 1])
        cv2.fillConvexPoly(canvas, _map_to_canvas(points), (level,))


class DotMatrixFont(_DrawnFont):
    """Dots on a grid: the usual 5x7 characters, or those of `outline_font` sampled on 7 to 11 rows."""

    def __init__(self, rng: RandomGenerator, outline_font: Font | None = None) -> None:
        super().__init__()
        self._outline_font = outline_font
        self._row_count = rng.randint(7, 11) if outline_font else 7
        self._pitch = np.array([rng.uniform(0.75, 1.15), 1]) * CAP_HEIGHT / self._row_count
        self._radius = rng.uniform(0.28, 0.58) * self._pitch[1]
        self._is_round = rng.bernoulli(0.7)
        self._blank_columns = rng.choice((1, 1, 1, 2))
        self._variant = rng.getrandbits(16)

    def draw_glyph(self, character: str) -> Glyph | None:
        dots = self._get_dots(character)
        if dots is None:
            return None
        canvas = _make_canvas()
        radius = round(self._radius * _SUPERSAMPLING)
        for x, y in _map_to_canvas((np.argwhere(dots)[:, ::-1] + 0.5) * self._pitch).tolist():
            if self._is_round:
                cv2.circle(canvas, (x, y), radius, (255,), -1)
            else:
                cv2.rectangle(
                    canvas, (x - radius + 1, y - radius + 1), (x + radius - 1, y + radius - 1), (255,), -1
                )
        return _crop_glyph(canvas, (dots.shape[1] + self._blank_columns) * self._pitch[0])

    def _get_dots(self, character: str) -> np.ndarray | None:
        """Return the lit dots as booleans, (rows, columns)."""
        if self._outline_font is None:
            variants = _DOT_COLUMNS.get(character)
            if variants is None:
                return None
            columns = bytes.fromhex(variants[(self._variant >> ord(character) % 16) % len(variants)])
            return np.unpackbits(np.frombuffer(columns, np.uint8)[None], axis=0, bitorder="little") > 0
        glyph = self._outline_font.get_glyph(character)
        if glyph is None or glyph.mask.shape[1] > 1.2 * CAP_HEIGHT:
            return None
        scale = self._row_count / CAP_HEIGHT
        size = [max(1, round(side * scale)) for side in glyph.mask.shape[::-1]]
        coverage = cv2.resize(glyph.mask, size, interpolation=cv2.INTER_AREA)
        top = max(0, round((CAP_HEIGHT + glyph.top) * scale))
        return np.pad(coverage > 0.45 * coverage.max(), ((top, 0), (0, 0)))


class StackedFont(_DrawnFont):
    """Glyphs rotated counterclockwise: a line of them, rotated clockwise, is an upright column."""

    def __init__(self, rng: RandomGenerator, upright_font: GlyphSource) -> None:
        super().__init__()
        self._upright_font = upright_font
        self._gap = rng.uniform(0.1, 0.65) * CAP_HEIGHT

    def draw_glyph(self, character: str) -> Glyph | None:
        glyph = self._upright_font.get_glyph(character) if character.isalnum() else None
        if glyph is None:
            return None
        mask = np.ascontiguousarray(np.rot90(glyph.mask))
        return Glyph(mask, 0, -(CAP_HEIGHT + len(mask)) // 2, mask.shape[1] + self._gap)
