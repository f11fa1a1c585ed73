"""The word and scene renderers, configured for training or for testing."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from e2vts.runtime.specs import PRINTABLE_ASCII

from ..data.examples import Scene, WordImage
from .backgrounds import BackgroundSampler
from .fonts import FontSampler
from .rng import RandomGenerator
from .scenes import SceneRenderer
from .text_layout import TextLayoutSampler
from .text_sampler import TextSampler
from .words import WordRenderer

TEST_SEVERITY = 0.6
"""Camera degradation of test data, where 1 is that of training data; empirical."""
TRAINING_SEVERITIES = (1, 1, 1, 0.3)
"""Each generated training example has one of these, so that some are as clean as a screenshot."""

_MAX_FONT_ATTEMPTS = 8
"""Fonts to try for a word in the alphabet. If all lack its script, the word stays Latin."""


class SyntheticDataGenerator:
    """Renders words and scenes from `fonts` and `texts`, with `photos` as backgrounds."""

    def __init__(self, fonts: FontSampler, texts: TextSampler, photos: Sequence[Path] = ()) -> None:
        self.layouts = TextLayoutSampler(fonts, texts)
        self.backgrounds = BackgroundSampler(photos)
        self.words = WordRenderer(self.layouts, self.backgrounds)
        self.scenes = SceneRenderer(self.layouts, self.backgrounds)

    @classmethod
    def for_training(
        cls, font_directories: Iterable[Path], photos: Sequence[Path], alphabet: str = PRINTABLE_ASCII
    ) -> SyntheticDataGenerator:
        """Create a generator with the fonts in `font_directories`, or the system's if there are none."""
        return cls(FontSampler.for_training(font_directories), TextSampler(alphabet=alphabet), photos)

    @classmethod
    def for_testing(
        cls, photos: Sequence[Path] = (), alphabet: str = PRINTABLE_ASCII
    ) -> SyntheticDataGenerator:
        """Create a generator with held-out fonts and words, which are the same on every machine."""
        return cls(FontSampler(), TextSampler(held_out=True, alphabet=alphabet), photos)

    def generate_test_words(self, rng: RandomGenerator, count: int) -> list[WordImage]:
        """Render `count` word images at `TEST_SEVERITY`, labeled in the generator's alphabet."""
        return [self._render_test_word(rng) for _ in range(count)]

    def _render_test_word(self, rng: RandomGenerator) -> WordImage:
        for _ in range(_MAX_FONT_ATTEMPTS):
            word = self.words.render_word(rng, severity=TEST_SEVERITY)
            if label := self.layouts.texts.convert_to_alphabet(word.text):
                return WordImage(word.source, label)
        return word

    def generate_test_scenes(self, rng: RandomGenerator, word_count: int, rotate: bool = True) -> list[Scene]:
        """Render 640x384 scenes until they hold at least `word_count` untruncated words."""
        scenes = []
        while word_count > 0:
            scenes.append(
                self.scenes.render_scene(
                    rng, 640, 384, (11, 32), TEST_SEVERITY, rotate
                ).mask_truncated_words()
            )
            word_count -= int(scenes[-1].is_scored.sum())
        return scenes
