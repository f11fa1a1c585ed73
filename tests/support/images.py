"""Images with known words at known positions."""

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

FONT = f"{matplotlib.get_data_path()}/fonts/ttf/DejaVuSans-Bold.ttf"
WORDS = {"HARBOUR": (200, 110), "Station": (400, 250)}


def render_text_image(
    words=WORDS, size=(640, 360), height=40, foreground=(30, 30, 30), background=(225, 225, 225)
):
    """Return a BGR image with each word centered on its point."""
    image = Image.new("RGB", size, background)
    for text, center in words.items() if isinstance(words, dict) else words:
        ImageDraw.Draw(image).text(center, text, foreground, ImageFont.truetype(FONT, height), anchor="mm")
    return np.array(image)


def assert_words_match(actual, words=WORDS, tolerance=8):
    """Assert that `actual`, words or records, has exactly `words`, centered within `tolerance` pixels."""
    pairs = [
        (word["text"], np.array(word["quad"])) if isinstance(word, dict) else (word.text, word.quad)
        for word in actual
    ]
    assert sorted(text for text, _ in pairs) == sorted(words)
    for text, quad in pairs:
        assert np.abs(quad.mean(0) - words[text]).max() <= tolerance, (text, quad)


def add_texture(image, seed=0):
    """Subtract low-frequency noise, which gives motion estimation features to track."""
    noise = np.random.default_rng(seed).integers(
        0, 50, (image.shape[0] // 30, image.shape[1] // 30), np.uint8
    )
    return cv2.subtract(image, cv2.merge([cv2.resize(noise, image.shape[1::-1])] * 3))


def make_noise_plane(shape, seed=0):
    """Return a uint8 plane of blurred noise."""
    noise = np.random.default_rng(seed).integers(0, 256, shape, np.uint8)
    return cv2.GaussianBlur(noise, (0, 0), 1.5)


def render_page(font_size, column_pitch=None):
    """Return a 1080p page with 900x500 pixels of running text, or of a table, and its words."""
    vocabulary = ["anchor", "bridge", "candle", "garden", "hammer", "market", "river", "window", "yellow"]
    rng = np.random.default_rng(0)
    font = ImageFont.truetype(FONT.replace("-Bold", ""), font_size)
    page = Image.new("RGB", (1920, 1080), "white")
    words = []
    for y in range(100, 600, round(1.5 * font_size)):
        x = 100
        while x < 1000:
            words.append(str(rng.choice(vocabulary)))
            ImageDraw.Draw(page).text((x, y), words[-1], "black", font)
            x += column_pitch or font.getlength(f"{words[-1]} ")
    return np.array(page), words
