import pytest

from e2vts.models.data.alphabets import LATIN_ALPHABET, convert_to_alphabet, read_alphabet
from e2vts.runtime.specs import PRINTABLE_ASCII


@pytest.mark.parametrize("content", ["ab c", "\ufeffab c\r\n", "a\nb\n \nc\n", "\ufeffa\r\nb \r\n\r\n \r\nc"])
def test_alphabet_files_keep_their_space(tmp_path, content):
    (tmp_path / "alphabet.txt").write_bytes(content.encode())
    assert read_alphabet(str(tmp_path / "alphabet.txt")) == "ab c"


@pytest.mark.parametrize(
    ("text", "alphabet", "expected"),
    [
        ("Ka\u0308se", LATIN_ALPHABET, "Käse"),
        ("it\u2019s®", LATIN_ALPHABET, "it's"),
        ("₹99", LATIN_ALPHABET, "\ufffd99"),
        ("Выход", LATIN_ALPHABET, "\ufffd"),
        ("Käse 1", PRINTABLE_ASCII, "Kase1"),
        ("CAFÉ", "acef", "cafe"),
        ("a b", "ab ", "a b"),
        ("£4", PRINTABLE_ASCII, None),
        ("", LATIN_ALPHABET, None),
    ],
)
def test_text_is_spelled_in_the_alphabet(text, alphabet, expected):
    assert convert_to_alphabet(text, alphabet) == expected


def test_the_latin_alphabet_has_one_class_for_each_character():
    assert len(set(LATIN_ALPHABET)) == len(LATIN_ALPHABET)
