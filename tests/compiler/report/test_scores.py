from e2vts.compiler.report.scores import format_scores


def test_sections_are_indented_and_control_characters_escaped():
    track = {"track": 1, "text": "A\x1bB", "read": []}
    lines = format_scores({"videos": [{"word_recall": 0.5, "by_track": [track]}]}).splitlines()
    assert [line.split() for line in lines[:2]] == [["videos"], ["word", "recall", "0.5"]]
    assert lines[2].startswith("  track 1") and lines[2].endswith("(not read)")
    assert "\x1b" not in lines[2]
