"""Records for tests of outputs."""


def make_record(number, **fields):
    quad = [[0.0, 0.0], [9.0, 0.0], [9.0, 5.0], [0.0, 5.0]]
    return {"source": "camera:", "text": f"B-{number}", "confidence": 0.9, "quad": quad} | fields
