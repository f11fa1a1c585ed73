import math
from unittest.mock import Mock

import pytest

from e2vts.runtime import E2vtsError, Options
from e2vts.runtime.specs import PRINTABLE_ASCII
from e2vts.runtime.text import constraint
from e2vts.runtime.text.constraint import TextConstraint

ACCENTED_ALPHABET = PRINTABLE_ASCII + "éô\ufffd"


@pytest.fixture(autouse=True)
def warn(monkeypatch):
    monkeypatch.setattr(constraint.logger, "warning", Mock())
    return constraint.logger.warning


def create_constraint(pattern=None, lexicon=(), alphabet=PRINTABLE_ASCII, lines=False):
    return TextConstraint(Options(pattern=pattern).patterns, lexicon, alphabet, lines)


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        (r"\d+,\d\d ?€", "lacks '€'"),
        (r"\p{Cyrillic}+", "lacks"),
        (r"(?P<sign>[€£])\d{1,3}", "lacks"),
        (r"\u20ac\d|ß", "lacks"),
        (r"[ä-ö]*", "lacks"),
        ("A\ufffd", "lacks"),
        (r"[A-Z]{2}\s\d+", "only with --lines"),
        ("", "no characters"),
        ("[", "not a regular expression"),
    ],
)
def test_pattern_that_can_never_match_is_an_error(pattern, message):
    with pytest.raises(E2vtsError, match=message):
        create_constraint(pattern, alphabet=PRINTABLE_ASCII + "\ufffd")


@pytest.mark.parametrize(
    "pattern",
    [
        r"^\b(?!0)\d+ ?kg$",
        r"[^€]+",
        r"(?i)(a)\1\p{Lu}",
        r"[]\[]{2,}?",
        r"(?x) a  b # €",
        r"(?:cat){e<=1}",
        r"(a)?(?(1)b|c)",
    ],
)
def test_spellable_pattern_is_accepted_silently(pattern, warn):
    create_constraint(pattern)
    warn.assert_not_called()


def test_unspellable_alternative_is_a_warning(warn):
    create_constraint(r"(€|\$)\d+")
    assert warn.call_args.args[-1] == "'€'"


@pytest.mark.parametrize(
    ("word", "alphabet", "character"),
    [("Weißbier", PRINTABLE_ASCII, "ß"), ("½kg", PRINTABLE_ASCII, "½"), ("Győr", ACCENTED_ALPHABET, "ő")],
)
def test_unspellable_lexicon_entry_is_an_error(word, alphabet, character):
    with pytest.raises(E2vtsError, match=f"{word}.*lacks '{character}'"):
        create_constraint(lexicon=["EXIT", word], alphabet=alphabet)


def test_lexicon_prefers_the_spelling_that_was_read():
    lexicon = create_constraint(lexicon=["cote", "co\u0302te", "CAFÉ"], alphabet=ACCENTED_ALPHABET)
    actual = [lexicon.match_text(text, math.inf).text for text in ("Cote", "Côte", "cafe")]
    assert actual == ["cote", "côte", "CAFÉ"]


def test_first_matching_pattern_names_the_text():
    patterns = create_constraint([r"rack=R\d+", r"\w+", r"A[=]\d"])
    names = [
        patterns.match_text(text, patterns.compute_deadline()).pattern_name for text in ("R1", "S1", "A=1")
    ]
    assert names == ["rack", r"\w+", r"A[=]\d"]


def test_exponential_backtracking_ends_with_one_warning(monkeypatch, warn):
    monkeypatch.setattr(constraint, "TIME_LIMIT_SECONDS", 0.02)
    pattern = create_constraint(r"(.*)*(.*)*\1\2\d")
    for _ in range(2):
        assert pattern.match_text("Internationalization" * 3, pattern.compute_deadline()) is None
    warn.assert_called_once()
