"""Fonts as cached glyph masks, and weighted sampling of font files."""

import functools
import importlib.util
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import cv2
import fontpkg
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.text.normalization import strip_accents

from .rng import RandomGenerator

CAP_HEIGHT = 32
"""Height in pixels to which the capital H of every font is scaled."""
SYSTEM_FONT_DIRECTORIES = (
    Path("/usr/share/fonts"),
    Path("/usr/share/texlive/texmf-dist/fonts"),
    Path("/usr/share/texmf/fonts"),
    Path("/usr/local/share/fonts"),
    Path.home() / ".local/share/fonts",
)
# The held-out families, and their copies under other names.
_HELD_OUT_FAMILIES = re.compile("dejavu|vera|arev|bera|stix|xits|^step|aileron|^hack", re.IGNORECASE)
# Signs and packaging mostly use a few grotesques, so similar fonts are oversampled.
_SIGNAGE = re.compile(
    "heros|nimbussans|liberationsans|arimo|freesans|adventor|urwgothic|gillius|^roboto-|robotocond"
    "|opensans|montserrat|oswald|roadgeek|din|bebas|franklin|firasans|sourcesans|archivo|carlito"
    "|spartan|helvet|tahoma|termes|clearsans|hind|lato|eurotype|futur|frizq|optim|barlow|overpass",
    re.IGNORECASE,
)
# Logos often use script and heavy display fonts, which are rare among system fonts.
_DISPLAY = re.compile(
    "script|brush|hand|lobster|kaushan|leckerli|miama|chancery|chorus|z003|calli|havana|slogan|breip"
    "|comic|black|heavy|extrabold|poster|^qt|vibes|pacifico|satisfy|yellowtail|cookie|allura|fraktur",
    re.IGNORECASE,
)
_SIGNAGE_PROBABILITY = 0.26
"""Probability of sampling from the signage fonts, if a display font was not sampled; empirical."""
_DISPLAY_PROBABILITY = 0.16
"""Probability of sampling from the display fonts; empirical."""
_INSTANCE_COUNT = 16
"""Instances of each variable font, at random coordinates on its design axes."""
_PROBE_CHARACTERS = "ABEGHKMNRSTaehnrst2345"
_MIN_SIMILARITY = 0.45
"""`Font.similarity` at or below which a font is never used; empirical."""
_REGULAR_FONT_SIMILARITY = 0.75
"""`Font.similarity` above which a font always counts as legible; empirical."""


class Glyph(NamedTuple):
    """A uint8 coverage mask with its offset from the cursor and its advance, in pixels."""

    mask: np.ndarray
    left: int
    top: int
    """From the baseline, so negative for most letters."""
    advance: float


class GlyphSource(Protocol):
    """The interface between text layout and a font."""

    @property
    def is_uppercase_only(self) -> bool: ...

    def get_glyph(self, character: str) -> Glyph | None: ...

    def can_render(self, text: str) -> bool: ...


class Font:
    """A typeface scaled to `CAP_HEIGHT`, whose glyphs are rasterized on first use."""

    def __init__(self, face: ImageFont.FreeTypeFont, coordinates: Sequence[float] = ()) -> None:
        """`coordinates` holds a value for each design axis of a variable font."""
        _, top, _, bottom = face.getbbox("H")
        size = face.size * CAP_HEIGHT / max(bottom - top, face.size / 3)
        self._face = face.font_variant(size=size, layout_engine=ImageFont.Layout.BASIC)
        if coordinates:
            self._face.set_variation_by_axes(list(coordinates))
        self._glyphs: dict[str, Glyph | None] = {}
        self._missing = self._render_glyph("\uffff").mask

    def _render_glyph(self, character: str) -> Glyph:
        try:
            left, top, right, bottom = map(int, self._face.getbbox(character, anchor="ls"))
            canvas = Image.new("L", (max(1, right - left), max(1, bottom - top)))
            ImageDraw.Draw(canvas).text((-left, -top), character, 255, self._face, anchor="ls")
        except OSError:  # FreeType cannot draw some glyphs of otherwise valid fonts.
            return Glyph(np.zeros((0, 0), np.uint8), 0, 0, 0)
        x, y, width, height = cv2.boundingRect(np.asarray(canvas))
        mask = np.asarray(canvas)[y : y + height, x : x + width].copy()
        return Glyph(mask, left + x, top + y, self._face.getlength(character))

    def get_glyph(self, character: str) -> Glyph | None:
        """Return the glyph of `character`, or None if it is missing, empty or oversized."""
        if character not in self._glyphs:
            glyph = self._render_glyph(character)
            is_usable = 0 < max(glyph.mask.shape) < 3 * CAP_HEIGHT
            is_usable = is_usable and not np.array_equal(glyph.mask, self._missing)
            if is_usable and not character.isascii():
                is_usable = not self._is_substitute(character, glyph)
            self._glyphs[character] = glyph if is_usable else None
        return self._glyphs[character]

    def _is_substitute(self, character: str, glyph: Glyph) -> bool:
        """Return whether `glyph` shows another character: one without the accent, or a capital ß or µ."""
        if character in "ßµ":
            return self.is_uppercase_only
        base = strip_accents(character)
        base_glyph = self.get_glyph(base) if len(base) == 1 and base.isascii() else None
        return base_glyph is not None and np.array_equal(base_glyph.mask, glyph.mask)

    def can_render(self, text: str) -> bool:
        return all(map(self.get_glyph, text))

    def compute_descriptors(self, characters: str) -> np.ndarray:
        """Return unit vectors (len(characters), 120) whose dot product is the similarity of two glyphs.

        The row of a missing glyph is zero.
        """
        shapes = np.zeros((len(characters), 12 * 10), np.float32)
        for row, glyph in zip(shapes, map(self.get_glyph, characters), strict=True):
            if glyph:
                small = cv2.resize(glyph.mask, (10, 12), interpolation=cv2.INTER_AREA)
                row[:] = cv2.GaussianBlur(small.astype(np.float32), (3, 3), 0).ravel()
                row -= row.mean()
                row /= np.linalg.norm(row) + 1e-6
        return shapes

    @functools.cached_property
    def is_uppercase_only(self) -> bool:
        """Whether lowercase letters are drawn as capitals."""
        return (
            float((self.compute_descriptors("aehnr") * self.compute_descriptors("AEHNR")).sum(1).mean())
            > 0.75
        )

    @functools.cached_property
    def stroke_width(self) -> float:
        """The thickness of an upright stem, in pixels."""
        glyph = self.get_glyph("H")
        return float(np.median(glyph.mask.sum(1))) / 255 / 2 if glyph else 0.0

    @functools.cached_property
    def similarity(self) -> float:
        """Mean correlation of the glyphs with those of the held-out fonts, at most 1; 0 for Greek fonts."""
        probes = _PROBE_CHARACTERS.upper() if self.is_uppercase_only else _PROBE_CHARACTERS
        matches = (_compute_reference_descriptors(probes) * self.compute_descriptors(probes)).sum(-1).max(0)
        latin, greek = (
            (_compute_reference_descriptors(letters) * self.compute_descriptors("FGLPS")).sum(-1).max(0).sum()
            for letters in ("FGLPS", "ΦΓΛΠΣ")
        )
        return float(matches.mean()) if latin > greek and self.can_render(_PROBE_CHARACTERS) else 0.0


@functools.cache
def load_held_out_fonts() -> list[Font]:
    """Load the fonts that come with matplotlib and Pillow, which training excludes."""
    package = importlib.util.find_spec("matplotlib")
    assert package and package.origin
    directory = Path(package.origin).parent / "mpl-data/fonts/ttf"
    files = [*directory.glob("DejaVu*.ttf"), *directory.glob("STIXGeneral*.ttf")]
    faces = [ImageFont.truetype(file, 40) for file in sorted(files) if "Display" not in file.name]
    default = ImageFont.load_default(40)
    assert isinstance(default, ImageFont.FreeTypeFont)
    return [Font(face) for face in (default, *faces)]


@functools.cache
def _compute_reference_descriptors(characters: str) -> np.ndarray:
    return np.stack([font.compute_descriptors(characters) for font in load_held_out_fonts()])


class FontSampler:
    """Samples from font `files`, opening each on first use; without files, from the held-out fonts."""

    def __init__(self, files: Iterable[Path] = ()) -> None:
        self.files = list(files)
        families = [re.split(r"[-_ \d]", file.stem.lower())[0][:6] for file in self.files]
        faces = Counter(families)
        self._weights = list(itertools.accumulate(faces[family] ** -0.6 for family in families))
        self._signage = [file for file in self.files if _SIGNAGE.search(file.stem)]
        self._display = [file for file in self.files if _DISPLAY.search(file.stem)]
        self._opened: dict[Path, list[Font]] = {}

    @classmethod
    def for_training(cls, directories: Iterable[Path] = ()) -> FontSampler:
        """Create a sampler of the fonts under `directories`, or else of the system's and fontpkg's."""
        if chosen := list(directories):
            files = _list_font_files(chosen)
            if not files:
                raise E2vtsError(f"no .ttf or .otf fonts in {', '.join(map(str, chosen))}")
        else:
            packaged = [file.path for family in fontpkg.families().values() for file in family.files]
            files = _list_font_files(SYSTEM_FONT_DIRECTORIES) + sorted(packaged)
        by_name = {file.name: file for file in files}
        return cls(file for name, file in by_name.items() if not _HELD_OUT_FAMILIES.search(name))

    def sample_font(self, rng: RandomGenerator) -> Font:
        """Sample a legible font; fall back to a held-out font after 100 rejections."""
        for _ in range(100 if self.files else 0):
            if self._display and rng.bernoulli(_DISPLAY_PROBABILITY):
                if font := self._sample_instance(rng.choice(self._display), rng):
                    return font
            elif self._signage and rng.bernoulli(_SIGNAGE_PROBABILITY):
                font = self._sample_instance(rng.choice(self._signage), rng)
            else:
                font = self._sample_instance(rng.choices(self.files, cum_weights=self._weights)[0], rng)
            is_legible = font and font.similarity > rng.uniform(_MIN_SIMILARITY, _REGULAR_FONT_SIMILARITY)
            # Prefer bold fonts: signs use them, and thin strokes vanish at a low resolution.
            if font and is_legible and font.stroke_width > rng.uniform(1.2, 4.5):
                return font
        return rng.choice(load_held_out_fonts())

    def _sample_instance(self, file: Path, rng: RandomGenerator) -> Font | None:
        if file not in self._opened:
            self._opened[file] = _open_instances(file)
        return rng.choice(self._opened[file]) if self._opened[file] else None


def _list_font_files(directories: Iterable[Path]) -> list[Path]:
    return [
        file
        for directory in directories
        for file in sorted(directory.rglob("*"))
        if file.suffix.lower() in {".otf", ".ttf"} and file.is_file()
    ]


def _open_instances(file: Path) -> list[Font]:
    """Return the legible instances of a variable font, or a static font if it is legible."""
    try:
        face = ImageFont.truetype(file, 40)
        fonts = [Font(face, coordinates) for coordinates in _sample_coordinates(face, file.name)]
        return [font for font in fonts if font.similarity > _MIN_SIMILARITY]
    except OSError:  # Bitmap-only and damaged fonts are common in system directories.
        return []


def _sample_coordinates(face: ImageFont.FreeTypeFont, seed: str) -> list[list[float]]:
    try:
        axes = face.get_variation_axes()
    except OSError:  # A static font has one instance, without coordinates.
        return [[]]
    rng = RandomGenerator(seed)
    return [
        [rng.triangular(axis["minimum"] or 0, axis["maximum"] or 0) for axis in axes]
        for _ in range(_INSTANCE_COUNT)
    ]
