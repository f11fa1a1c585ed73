from pathlib import Path

import numpy as np
import pytest

from e2vts.runtime import E2vtsError, Options


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("min_confidence", value) for value in ("0.5", None, float("nan"), 2, True, np.zeros(2))),
        *(("threads", value) for value in (0, 1.5, "2")),
        *(("lines", value) for value in ("no", None, 2, np.zeros(2))),
        *(("lexicon", value) for value in ("EXIT", Path("words.txt"), [101], [" "])),
        *(("pattern", value) for value in (5, b"x", [None], {"a b": "x"}, {"a": 1})),
        *(("rotate", value) for value in (45, -90, "90", None)),
        *(("roi", value) for value in (5, (1, 2, 3), (0, 0, 0.5, 0.5), (-1, 0, 50, 50), "a,b,c,d")),
    ],
)
def test_invalid_value_is_an_error_that_names_the_option(name, value):
    with pytest.raises(E2vtsError, match=name):
        Options(**{name: value})


def test_unknown_keyword_suggests_the_closest_option():
    with pytest.raises(E2vtsError, match=r"no option 'min_conf'; use min_confidence$"):
        Options.from_keywords({"min_conf": 0.5})


def test_equivalent_forms_are_normalized():
    actual = Options(
        window=np.int64(3), lines=np.True_, lexicon=iter(["A"]), roi="1, 2,30,40", pattern={"a": "x"}
    )
    assert actual == Options(window=3, lines=True, lexicon=["A"], roi=np.array([1, 2, 30, 40]), pattern="a=x")
    assert actual.patterns == [("a", "x")]
    assert Options(pattern="(?=A)A=").patterns == [(None, "(?=A)A=")]
