import pytest

from e2vts.runtime import E2vtsError
from e2vts.runtime.io.word_lists import read_word_list


def read_content(tmp_path, content, encoding="utf-8"):
    (tmp_path / "words.txt").write_bytes(content.encode(encoding))
    return read_word_list(tmp_path / "words.txt")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("EXIT\r\n12,345\r\n", ["EXIT", "12,345"]),
        ("101,102;4,50;", ["101,102", "4,50"]),
        ("EXIT\t4,50\n", ["EXIT", "4,50"]),
        ('"101,102","a;b","6"" nail"', ["101,102", "a;b", '6" nail']),
        ("101, 102,EXIT,1,2,3", ["101", "102", "EXIT", "1", "2", "3"]),
        ("```\n# Rooms; floor 2\n#12\n```\n", ["#12"]),
        ("1001,1002\n", ["1001", "1002"]),
        ("sep=,\nEXIT,10,000,,\n", ["EXIT", "10,000"]),
        ("\u201cEXIT\u201d\uff0cCafe\u0301\u200b\u00a0\n", ["EXIT", "Café"]),
        ('6" nail\n8" nail\n', ['6" nail', '8" nail']),
    ],
)
def test_entries_are_split_at_separators_only(tmp_path, content, expected):
    assert read_content(tmp_path, content) == expected


@pytest.mark.parametrize(
    "content", ["A\n101,102\n103,104\n", "A\n4,50\n", '"A"\n101,102', "A\nEXIT,12,345", "A\nB101,102"]
)
def test_comma_with_two_readings_is_an_error_that_names_the_line(tmp_path, content):
    with pytest.raises(E2vtsError, match=r"line 2: '\d+,\d+' may be one number or two"):
        read_content(tmp_path, content)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "latin-1"])
def test_other_encodings_are_an_error(tmp_path, encoding):
    with pytest.raises(E2vtsError, match="save it as UTF-8"):
        read_content(tmp_path, "EXIT" if "16" in encoding else "Café", encoding)
