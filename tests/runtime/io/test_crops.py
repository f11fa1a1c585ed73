import numpy as np

from e2vts.runtime import Word
from e2vts.runtime.io.crops import CropWriter


def test_writer_appends_after_an_unterminated_line_without_overwriting(tmp_path):
    (tmp_path / "word_000001.png").write_bytes(b"existing")
    (tmp_path / "gt.txt").write_text("word_000001.png\tOLD")
    CropWriter(tmp_path).write(Word("NEW", 1, np.zeros((4, 2)), crop=np.zeros((8, 8, 3), np.uint8)))
    assert (tmp_path / "gt.txt").read_text() == "word_000001.png\tOLD\nword_000002.png\tNEW\n"
    assert (tmp_path / "word_000001.png").read_bytes() == b"existing"
