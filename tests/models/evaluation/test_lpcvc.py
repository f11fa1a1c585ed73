import pytest

from e2vts.models.evaluation.lpcvc import read_answers, score_answers


def test_accuracy_follows_the_contest_formula(tmp_path):
    (tmp_path / "key.txt").write_bytes("\ufeffB005: Conference Room;EXIT: -;STAIR: 2 2;\r\n".encode())
    (tmp_path / "answers.txt").write_text("b005: conferense junk;EXIT:;STAIR: 2;\n")
    scores = score_answers(*(read_answers(tmp_path / name) for name in ("answers.txt", "key.txt")))
    assert scores == {
        "questions": 3,
        "accuracy": pytest.approx((0.9 + 0 + 0 + 1 + 1) / 5),
        "precision": pytest.approx(1.9 / 3, abs=1e-3),
    }
