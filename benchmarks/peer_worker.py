"""Runs in a peer's own environment: reads the files named on standard input, and prints what it found.

Each peer is set up for speed: one thread, no angle classifier, images capped at 1280 pixels.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator

os.environ.update(
    ORT_DISABLE_TELEMETRY="1", OMP_THREAD_LIMIT="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1"
)

import cv2
import numpy as np

MAX_SIDE = 1280  # Pixels.
FRAMES_PER_SECOND = 2
Lines = list[tuple[np.ndarray, str]]
Reader = tuple[Callable[[np.ndarray], Lines], Callable[[np.ndarray], str]]


def create_rapidocr_v6() -> Reader:
    from rapidocr import RapidOCR
    from rapidocr.ch_ppocr_rec import TextRecInput

    runtime = {"intra_op_num_threads": 1, "inter_op_num_threads": 1, "enable_cpu_mem_arena": True}
    settings = {
        "Global.use_cls": False,
        "Global.log_level": "critical",
        "Det.limit_type": "max",
        "Det.limit_side_len": MAX_SIDE,
    }
    ocr = RapidOCR(
        params=settings | {f"EngineConfig.onnxruntime.{key}": value for key, value in runtime.items()}
    )

    def read_lines(image: np.ndarray) -> Lines:
        found = ocr(image)
        return list(zip(found.boxes, found.txts, strict=True)) if getattr(found, "txts", None) else []

    return read_lines, lambda crop: ocr.text_rec(TextRecInput(img=[crop])).txts[0]


def create_rapidocr_v4() -> Reader:
    import onnxruntime
    from rapidocr_onnxruntime import RapidOCR
    from rapidocr_onnxruntime.utils import infer_engine

    def create_arena_session(model: str, sess_options: onnxruntime.SessionOptions, **rest: object) -> object:
        sess_options.enable_cpu_mem_arena = True  # This version has no setting for it, and is slower without.
        return onnxruntime.InferenceSession(model, sess_options, **rest)

    infer_engine.InferenceSession = create_arena_session
    ocr = RapidOCR(
        use_cls=False,
        det_limit_type="max",
        det_limit_side_len=MAX_SIDE,
        intra_op_num_threads=1,
        inter_op_num_threads=1,
    )
    return lambda image: [
        (np.array(row[0]), row[1]) for row in ocr(image)[0] or []
    ], lambda crop: ocr.text_rec([crop])[0][0][0]


def create_tesseract() -> Reader:
    def run_tesseract(image: np.ndarray, layout: str, min_confidence: float) -> Lines:
        encoded_image = cv2.imencode(".bmp", image)[1].tobytes()
        result = subprocess.run(
            ["tesseract", "stdin", "stdout", "--psm", layout, "tsv"],
            input=encoded_image,
            capture_output=True,
            check=True,
        )
        found = []
        for line in result.stdout.decode().splitlines()[1:]:
            *_, left, top, width, height, confidence, text = line.split("\t")
            if text.strip() and float(confidence) >= min_confidence:
                found.append(
                    (
                        np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * (int(width), int(height))
                        + (int(left), int(top)),
                        text,
                    )
                )
        return found

    return lambda image: run_tesseract(image, "11", 50), lambda crop: "".join(
        text for _, text in run_tesseract(crop, "8", 0)
    )


def sample_frames(video: str) -> Iterator[np.ndarray]:
    import av  # Not at the top, where it would add to the peer's launch.

    with av.open(video) as container:
        container.streams.video[0].codec_context.thread_count, due = 1, 0.0
        for frame in container.decode(video=0):
            if frame.time >= due:
                due += 1 / FRAMES_PER_SECOND
                yield np.rot90(frame.to_ndarray(format="bgr24"), round(frame.rotation / 90)).copy()


def record_input_shapes(function: Callable[[str], object], video: str) -> list[list[int]]:
    """Return the shape of each tensor that `function(video)` feeds to ONNX Runtime."""
    from unittest import mock

    from onnxruntime import InferenceSession

    shapes = []
    run = InferenceSession.run

    def run_and_record(session: object, names: object, inputs: dict[str, np.ndarray]) -> object:
        shapes.extend(list(value.shape) for value in inputs.values())
        return run(session, names, inputs)

    with mock.patch.object(InferenceSession, "run", run_and_record):
        function(video)
    return shapes


def main(name: str, kind: str) -> None:
    cv2.setNumThreads(1)
    read_lines, read_word = {
        "RapidOCR 3 (PP-OCRv6)": create_rapidocr_v6,
        "RapidOCR 1.4 (PP-OCRv4)": create_rapidocr_v4,
        "Tesseract 5": create_tesseract,
    }[name]()

    def spot(image: np.ndarray) -> list[tuple[list[list[float]], str]]:
        scale = min(1, MAX_SIDE / max(image.shape))
        small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        return [((quad / scale).tolist(), text) for quad, text in read_lines(small)]

    def spot_video(video: str) -> list[tuple[list[list[float]], str]]:
        return [row for frame in sample_frames(video) for row in spot(frame)]

    if kind != "launch":  # Loads the models.
        spot(cv2.putText(np.full((64, 256, 3), 255, np.uint8), "READY", (9, 50), 0, 1.5, (0, 0, 0), 3))
    function = {
        "words": read_word,
        "scenes": spot,
        "launch": spot,
        "videos": spot_video,
        "shapes": lambda video: record_input_shapes(spot_video, video),
    }[kind]
    for path in sys.stdin.read().splitlines():
        argument = path if kind in ("videos", "shapes") else cv2.imread(path)
        start = sum(os.times()[:4])
        print(json.dumps([function(argument), sum(os.times()[:4]) - start]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
