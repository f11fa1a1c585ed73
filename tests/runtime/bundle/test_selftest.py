from types import SimpleNamespace

import pytest

from e2vts.runtime import E2vtsError
from e2vts.runtime.bundle.selftest import check_samples


def test_answers_without_words_are_an_error(tmp_path):
    (tmp_path / "selftest").mkdir()
    (tmp_path / "selftest/answers.json").write_text("[]")
    with pytest.raises(E2vtsError, match="expects no words"):
        check_samples(SimpleNamespace(bundle=SimpleNamespace(path=tmp_path)))
