from collections import Counter

import cv2
import numpy as np
import pytest
from PIL import Image
from support.cli import get_sorted_texts
from support.images import WORDS, assert_words_match, render_page, render_text_image

from e2vts.models.synthetic.rng import RandomGenerator
from e2vts.models.synthetic.special_fonts import DotMatrixFont, SegmentFont
from e2vts.models.synthetic.text_layout import render_line
from e2vts.runtime import E2vtsError, Spotter
from e2vts.runtime.geometry.quads import transform_points
from e2vts.runtime.io.inputs import spot_input


def test_detect_read_and_spot_return_documented_shapes(spotter):
    assert spotter.detect(render_text_image()).shape == (2, 4, 2)
    assert spotter.detect(render_text_image({})).shape == (0, 4, 2)
    assert [word.text for word in spotter.spot(render_text_image())] == ["HARBOUR", "Station"]
    assert spotter.read([]) == []
    (reading,) = spotter.read([render_text_image({"B-005": (80, 22)}, (160, 44))])
    assert reading.text == "B-005" and 0.5 < reading.confidence <= 1


@pytest.mark.parametrize(
    "word", ["co-operate", "BOOKKEEPER", "3016A", "1000", "Internationalization-and-localization"]
)
def test_hyphens_doubled_letters_and_long_words_are_read(spotter, word):
    width = 24 * len(word) + 160
    assert_words_match(
        spotter.spot(render_text_image({word: (width // 2, 100)}, (width, 200), 34)),
        {word: (width // 2, 100)},
        tolerance=12,
    )


@pytest.mark.parametrize("degrees", [20, 45, 90, 150, 180, 270, 300])
def test_corners_start_at_the_texts_top_left_at_any_rotation(spotter, degrees):
    matrix = np.vstack([cv2.getRotationMatrix2D((200, 200), degrees, 1), (0, 0, 1)])
    image = cv2.warpPerspective(
        render_text_image({"Library": (200, 200)}, (400, 400)),
        matrix,
        (400, 400),
        borderMode=cv2.BORDER_REPLICATE,
    )
    (word,) = spotter.spot(image)
    upright = transform_points(word.quad, np.linalg.inv(matrix))
    assert word.text == "Library"
    assert np.sign(upright - 200).tolist() == [[-1, -1], [1, -1], [1, 1], [-1, 1]]


DIFFICULT_IMAGES = {
    "one small word on a blank wall": ({"Kitchen": (1400, 300)}, {"size": (1920, 1080), "height": 20}),
    "at the frame's edge": ({"Kitchen": (88, 20), "Garden": (552, 340)}, {}),
    "dim": (WORDS, {"foreground": (6, 6, 6), "background": (26, 26, 26)}),
    "red on green, equally bright": (WORDS, {"foreground": (30, 30, 240), "background": (30, 137, 30)}),
    "very large": ({"SALE": (640, 360)}, {"size": (1280, 720), "height": 380}),
    "odd sides": (WORDS, {"size": (613, 331)}),
    "a strip 16 pixels high": (
        {"Warehouse": (150, 8), "Platform": (420, 8)},
        {"size": (600, 16), "height": 14},
    ),
    "48 megapixels": (
        {"HARBOUR": (2000, 1500), "Station": (6000, 4500)},
        {"size": (8000, 6000), "height": 220},
    ),
}


@pytest.mark.parametrize("case", DIFFICULT_IMAGES)
def test_no_stage_loses_text(spotter, case):
    words, settings = DIFFICULT_IMAGES[case]
    assert_words_match(
        spotter.spot(render_text_image(words, **settings)),
        words,
        tolerance=max(8, settings.get("height", 0) / 5),
    )


def test_stages_two_and_three_reject_text_free_images_unless_disabled(host_bundle):
    shapes = cv2.circle(
        cv2.rectangle(render_text_image({}), (80, 60), (300, 300), (90, 60, 40), -1),
        (480, 180),
        90,
        (0, 0, 150),
        -1,
    )
    filtered, unfiltered = Spotter(host_bundle), Spotter(host_bundle, edge_gate=False, early_exit=False)
    assert (
        filtered.spot(render_text_image({}))
        == filtered.spot(shapes)
        == unfiltered.spot(render_text_image({}))
        == unfiltered.spot(shapes)
        == []
    )
    stats = filtered.stats
    assert (stats.edge_rejection_count, stats.early_exit_count, stats.detection_count) == (1, 1, 0)
    assert unfiltered.stats.detection_count == 2


def render_transparent_image(foreground):
    alpha = 255 - render_text_image(foreground=(0, 0, 0), background=(255, 255, 255))[..., 0]
    return Image.fromarray(np.dstack([np.full((*alpha.shape, 3), foreground, np.uint8), alpha]))


def save_with_exif_rotation(image, path):
    exif = Image.Exif()
    exif[0x0112] = 6
    image.transpose(Image.Transpose.ROTATE_90).save(path, exif=exif)


IMAGE_WRITERS = {
    "grey.png": lambda image, path: image.convert("L").save(path),
    "palette.png": lambda image, path: image.convert("P").save(path),
    "cmyk.jpg": lambda image, path: image.convert("CMYK").save(path),
    "16 bit.png": lambda image, path: cv2.imwrite(str(path), np.uint16(image) * 257),
    "12 bits in 16.tif": lambda image, path: Image.fromarray(np.uint16(image.convert("L")) * 16).save(path),
    "black on nothing.png": lambda _, path: render_transparent_image(0).save(path),
    "white on nothing.png": lambda _, path: render_transparent_image(255).save(path),
    "turned.jpg": save_with_exif_rotation,
    "UPPER.JPG": lambda image, path: image.save(path),
    "вывеска 看板.webp": lambda image, path: image.save(path),
    "really a png.jpg": lambda image, path: image.save(path, "png"),
}


@pytest.mark.parametrize("name", IMAGE_WRITERS)
def test_every_image_encoding_gives_the_same_words(spotter, tmp_path, name):
    IMAGE_WRITERS[name](Image.fromarray(render_text_image()), tmp_path / name)
    assert_words_match(spot_input(spotter, str(tmp_path / name)))


def test_other_array_types_are_converted_or_rejected(spotter):
    for image in (
        render_text_image()[..., 0],
        np.uint16(render_text_image()) << 8,
        np.asfortranarray(render_text_image()),
        cv2.cvtColor(render_text_image(), cv2.COLOR_BGR2BGRA),
    ):
        assert_words_match(spotter.spot(image))
    for shape in ((1, 1, 3), (3, 4000, 3), (500, 2, 3)):
        assert spotter.spot(np.random.default_rng(0).integers(0, 256, shape, np.uint8)) == []
    for invalid in (
        None,
        np.zeros((0, 5, 3), np.uint8),
        np.zeros((9, 9, 3)),
        np.zeros((2, 9, 9, 3), np.uint8),
    ):
        with pytest.raises(E2vtsError, match="an image must be"):
            spotter.spot(invalid)


def test_given_boxes_are_read_without_detection(spotter):
    quads = spotter.detect(render_text_image())
    assert_words_match(spotter.spot(render_text_image(), quads.tolist()))
    assert (
        len(spotter.spot(render_text_image(), quads[:1])) == 1 and spotter.spot(render_text_image(), []) == []
    )


def test_lines_threads_and_min_confidence_options_take_effect(host_bundle, spotter):
    image = render_text_image(
        {"Fire": (150, 100), "exit": (255, 100), "Keep": (160, 200), "clear": (290, 200)}
    )
    assert [word.text for word in Spotter(host_bundle, lines=True).spot(image)] == ["Fire exit", "Keep clear"]
    assert get_sorted_texts(Spotter(host_bundle, threads=2).spot(image)) == get_sorted_texts(
        spotter.spot(image)
    )
    blurred = cv2.GaussianBlur(image, (0, 0), 5)
    assert len(Spotter(host_bundle, min_confidence=0).spot(blurred)) > len(
        Spotter(host_bundle, min_confidence=1).spot(blurred)
    )


def test_pattern_and_lexicon_constrain_and_filter_words(host_bundle):
    image = render_text_image({"B-OO5": (200, 100), "HARBOUR": (400, 250)})
    assert get_sorted_texts(Spotter(host_bundle, pattern=r"[A-Z]-\d{3}").spot(image)) == ["B-005"]
    assert get_sorted_texts(Spotter(host_bundle, lexicon=["Harbour", "Airport"]).spot(image)) == ["Harbour"]
    with pytest.raises(E2vtsError, match="not a regular expression"):
        Spotter(host_bundle, pattern="[")


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_rotate_and_roi_give_quads_in_upright_pixels(host_bundle, degrees):
    image = np.rot90(render_text_image(), degrees // 90)
    assert_words_match(Spotter(host_bundle, threads=1, rotate=degrees).spot(image))
    spotter = Spotter(host_bundle, threads=1, rotate=degrees, roi=(250, 180, 350, 150))
    assert_words_match(spotter.spot(image), {"Station": WORDS["Station"]})
    assert_words_match(spotter.spot(image, spotter.detect(image)), {"Station": WORDS["Station"]})


def test_named_pattern_spans_words_with_lines(host_bundle):
    image = render_text_image(
        {"Fire": (150, 100), "exit": (255, 100), "Keep": (160, 200), "clear": (290, 200)}
    )
    (word,) = Spotter(host_bundle, threads=1, lines=True, pattern=[r"sign=Fire \w+", "EXITS"]).spot(image)
    assert (word.text, word.to_dict()["pattern"]) == ("Fire exit", "sign")


@pytest.mark.parametrize("suffix", ["gif", "avif"])
def test_single_frame_of_an_animation_format_is_a_still(spotter, tmp_path, suffix):
    path = tmp_path / f"sign.{suffix}"
    Image.fromarray(render_text_image()).save(path)
    words = list(spot_input(spotter, str(path)))
    assert [(word.text, word.track, word.source) for word in words] == [
        (text, None, str(path)) for text in WORDS
    ]


def test_running_out_of_memory_names_the_file(spotter, tmp_path, monkeypatch):
    Image.fromarray(render_text_image()).save(tmp_path / "large.png")
    monkeypatch.setattr(spotter, "spot_view", lambda *_, **__: np.empty(1 << 60, np.uint8))
    with pytest.raises(E2vtsError, match=r"large\.png: out of memory"):
        spot_input(spotter, str(tmp_path / "large.png"))


def test_invalid_arguments_raise_the_documented_error(host_bundle, spotter):
    calls = {
        "bundle": lambda: Spotter(None),
        "min_conf": lambda: Spotter(host_bundle, min_conf=0.5),
        "threads": lambda: Spotter(host_bundle, threads="2"),
        "one array": lambda: spotter.read(render_text_image()),
        "list of images": lambda: spotter.read(None),
        "quads": lambda: spotter.spot(render_text_image(), [[10, 10, 90, 40], [10, 60, 90, 90]]),
        "source": lambda: spotter.spot_video(0),
        "stop": lambda: spotter.spot_video("a.mp4", stop=True),
    }
    for message, call in calls.items():
        with pytest.raises(E2vtsError, match=message):
            call()


@pytest.mark.parametrize(("font_size", "column_pitch"), [(20, None), (30, 200)], ids=["prose", "table"])
def test_full_page_is_read(spotter, font_size, column_pitch):
    page, words = render_page(font_size, column_pitch)
    found = Counter(word.text for word in spotter.spot(page))
    assert (found & Counter(words)).total() > 0.95 * len(words)


def test_currency_signs_and_umlauts_are_read(spotter):
    words = {"£6.20": (160, 90), "€38.75": (460, 90), "Gemüse": (160, 260), "Getränke": (460, 260)}
    assert_words_match(spotter.spot(render_text_image(words)), words)


def render_layout(font, texts):
    mask = np.pad(render_line(font, texts, gap=1.2).mask, 120)
    return np.dstack([230 - (0.8 * mask).astype(np.uint8)] * 3)


@pytest.mark.parametrize("text", ["238.61", "-18.5"])
def test_segment_display_keeps_its_point_and_sign(spotter, text):
    image = render_layout(SegmentFont(RandomGenerator(0)), [text])
    assert [word.text for word in spotter.spot(image)] == [text]


def test_dot_matrix_date_is_read(spotter):
    image = render_layout(DotMatrixFont(RandomGenerator(0)), ["BEST", "26/03/27"])
    assert [word.text for word in spotter.spot(image)] == ["BEST", "26/03/27"]


@pytest.mark.parametrize("text", ["730194", "MSKU"])
def test_stacked_column_is_read(spotter, text):
    image = render_text_image([(c, (320, 60 + 40 * row)) for row, c in enumerate(text)])
    assert [word.text for word in spotter.spot(image)] == [text]


def test_letters_of_other_latin_alphabets_are_read(spotter):
    words = {"Château": (160, 90), "Mañana": (460, 90), "Århus": (160, 260), "Fußweg": (460, 260)}
    assert_words_match(spotter.spot(render_text_image(words)), words)


def test_cyrillic_word_gives_no_record(spotter):
    words = {"ВЫХОД": (160, 90), "Платформа": (420, 260), "EXIT": (460, 90)}
    assert [word.text for word in spotter.spot(render_text_image(words))] == ["EXIT"]


@pytest.mark.parametrize("height", [26, 60, 420], ids=["small", "medium", "very large"])
@pytest.mark.parametrize("digit", "147")
def test_lone_digit_is_read(spotter, digit, height):
    image = render_text_image({digit: (640, 360)}, (1280, 720), height)
    assert [word.text for word in spotter.spot(image)] == [digit]


@pytest.mark.parametrize(("units", "cents"), [("7", "95"), ("24", "50")])
def test_raised_cents_are_a_word_of_their_own(spotter, units, cents):
    large = render_text_image({units: (340 - 64 * len(units), 200)}, height=200)
    small = render_text_image({cents: (405, 165)}, height=90)
    assert get_sorted_texts(spotter.spot(np.minimum(large, small))) == sorted([units, cents])


@pytest.mark.parametrize("price", ["$27.99", "$4.49", "£16.50"])
def test_small_raised_currency_sign_is_not_a_digit(spotter, price):
    amount = render_text_image({price[1:]: (320, 200)}, height=60)
    left, top, _, _ = cv2.boundingRect((amount[..., 0] < 128).view(np.uint8))
    sign = render_text_image({price[0]: (left - 12, top + 12)}, height=30)
    assert [word.text for word in spotter.spot(np.minimum(amount, sign))] == [price]


@pytest.mark.parametrize("code", ["80412276603918845", "7302119648800527364419082275513096448201"])
def test_long_code_is_one_word(spotter, code):
    image = render_text_image({code: (640, 200)}, (1280, 400), 34)
    assert [word.text for word in spotter.spot(image)] == [code]


@pytest.mark.parametrize("text", ["Keep clear", "Vandor Quilby", "Gate 17", "LEVEL 3", "PHASE I"])
def test_crop_of_two_words_is_read_with_a_space(spotter, text):
    image = render_text_image({text: (200, 50)}, (400, 100))
    left, top, width, height = cv2.boundingRect((image[..., 0] < 128).view(np.uint8))
    (reading,) = spotter.read([image[top - 3 : top + height + 3, left - 3 : left + width + 3]])
    assert reading.text == text
