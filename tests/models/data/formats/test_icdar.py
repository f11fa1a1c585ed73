import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from e2vts.models.data.formats.icdar import read_boxes, write_boxes
from e2vts.runtime import E2vtsError
from e2vts.runtime.geometry.quads import make_axis_aligned_quad

BOX = make_axis_aligned_quad(10, 20, 110, 50)
printable = st.text(st.characters(min_codepoint=32, max_codepoint=0x24F).filter(str.isprintable), min_size=1)


@given(st.lists(st.tuples(st.integers(-500, 5000), printable.map(str.strip).filter(bool)), max_size=5))
def test_written_labels_read_back(tmp_path_factory, words):
    path = tmp_path_factory.getbasetemp() / "gt_written.txt"
    quads = np.array([BOX + x for x, _ in words]).reshape(-1, 4, 2)
    texts = [text for _, text in words]
    write_boxes(path, quads, texts)
    read_quads, read_texts = read_boxes(path)
    assert (read_quads.tolist(), read_texts) == (quads.tolist(), texts)


@given(st.text('0123456789,;." \t\n-ax#\\'))
def test_any_label_file_is_read_or_refused_clearly(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "gt_any.txt"
    path.write_text(content)
    try:
        quads, texts = read_boxes(path)
    except E2vtsError as error:
        assert "line" in str(error)
    else:
        assert quads.shape == (len(texts), 4, 2)


QUAD = "10,20,110,20,110,50,10,50"
HEXAGON = "10,20,60,20,110,20,110,50,60,50,10,50"


@pytest.mark.parametrize(
    ("line", "text"),
    [
        *(
            (f"{QUAD},{text}", text)
            for text in ("101", "0,6", "0,1,2,3", "19 99", "1,000 kg", "1,234,567,890", "a;b")
        ),
        *((f"{HEXAGON},{text}", text) for text in ("EXIT", "101", "24 7")),
        (f'{HEXAGON},"101"', "101"),
        ("10 20 110 50 24 7 open", "24 7 open"),
        ("10,20,110,20,110,50,60,50,10,50,EXIT", "EXIT"),
        (QUAD, ""),
        (HEXAGON, ""),
    ],
)
def test_digits_in_a_text_are_not_coordinates(tmp_path, line, text):
    (tmp_path / "gt_a.txt").write_text(line)
    quads, texts = read_boxes(tmp_path / "gt_a.txt")
    assert (quads.round(3).tolist(), texts) == ([BOX.tolist()], [text])
