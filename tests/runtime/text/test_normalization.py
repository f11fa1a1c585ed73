import pytest

from e2vts.runtime.text.constraint import TextConstraint
from e2vts.runtime.text.normalization import normalize_text


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        ("Lodz", "Łódź"),
        ("STRASSE", "Straße"),
        ("Kase", "KÄSE"),
        ("Diyarbakir", "DİYARBAKIR"),
        ("Diyarbakir", "Diyarbak\u0131r"),
        ("Aero", "Ærø"),
        ("oeuvre", "ŒUVRE"),
        ("Dakovo", "Đakovo"),
        ("Hamrun", "Ħamrun"),
    ],
)
def test_typed_words_match_printed_ones_in_keys_and_lexicons(typed, printed):
    assert normalize_text(typed) == normalize_text(printed) == typed.lower()
    assert TextConstraint([], [printed], printed + typed).match_text(typed, 0).text == printed
    assert TextConstraint([], [typed], printed + typed).match_text(printed, 0).text == typed
