from e2vts.runtime.bundle.comparison import compare_records


def make_record(text, confidence=0.9, x=0):
    return {"source": "a.jpg", "text": text, "confidence": confidence, "quad": [[x, 0]] * 4}


def test_only_unpaired_words_near_the_threshold_are_tolerated():
    expected = [make_record("same"), make_record("moved"), make_record("lost"), make_record("faint", 0.35)]
    actual = [make_record("same", x=1.5), make_record("moved", x=3), make_record("new")]
    comparison = compare_records(expected, actual, 0.3)
    assert comparison.match_count == 1
    assert comparison.tolerated_mismatches == ["a.jpg: 'faint' (confidence 0.35) is missing"]
    assert comparison.mismatches == [
        "a.jpg: 'moved' is 3.0 pixels off",
        "a.jpg: 'lost' (confidence 0.90) is missing",
        "a.jpg: 'new' (confidence 0.90) is extra",
    ]
