"""Pricing RapidOCR's networks with the same tables as a bundle.

Its decoding, preprocessing and postprocessing are left out, which favors it.
"""

import importlib.util
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from e2vts.compiler.cost.networks import NetworkWork
from e2vts.compiler.cost.profiling import Workload, count_workload, estimate_target, select_estimators
from e2vts.compiler.pipeline.model import TASKS, GraphModel
from e2vts.compiler.pipeline.source import SourceModel
from e2vts.compiler.pipeline.stages import export_model
from e2vts.compiler.report.profile import format_range
from e2vts.runtime import Spotter
from e2vts.runtime.cost.counting import compute_inference_cycles
from e2vts.runtime.cost.estimator import BoardEstimator
from e2vts.runtime.cost.tables import ModelCost
from e2vts.runtime.io.files import compute_sha256
from e2vts.runtime.specs import DetectorSpec, RecognizerSpec

from ..peers import run_system
from .simulator import open_cache

_PEER_MODELS = {
    "RapidOCR 1.4 (PP-OCRv4)": ("rapidocr_onnxruntime", "ch_PP-OCRv4_{}_infer.onnx"),
    "RapidOCR 3 (PP-OCRv6)": ("rapidocr", "PP-OCRv6_{}_small.onnx"),
}
"""The package that holds each peer's models, and their file names."""
_LINE_HEIGHT = 48  # Pixels; only the recognizers' inputs have this height, as it is no multiple of 32.


def generate_peer_rows(bundle_directory: Path, clips: Sequence[Path]) -> Iterator[list[object]]:
    """Yield a row of estimates for the bundle, and one for each peer."""
    spotter = Spotter(bundle_directory, threads=1)
    manifest = spotter.bundle.manifest
    (estimator,) = select_estimators(spotter.bundle, [])
    workload = count_workload(spotter, [*map(str, clips)])
    specs = {task: entry.spec for task, entry in manifest.models.items()}
    yield ["e2vts", *_describe_estimate(workload, manifest.model_costs, specs, estimator)]
    for name, (package_name, pattern) in _PEER_MODELS.items():
        package = importlib.util.find_spec(package_name)
        assert package and package.origin, "`make env` installs the PP-OCR models"
        directory = Path(package.origin).parent / "models"
        models: dict[str, GraphModel] = {
            task: export_model(SourceModel(task, str(directory / pattern.format(task[:3]))).model)
            for task in TASKS
        }
        costs = {task: NetworkWork(model).build_model_cost("onnx") for task, model in models.items()}
        specs = {task: model.spec for task, model in models.items()}
        peer_workload = Workload(video_seconds=workload.video_seconds)
        for batch_size, _, height, width in _record_shapes(name, clips):
            task = "recognizer" if height == _LINE_HEIGHT else "detector"
            peer_workload.video_work.update(
                {f"{task}.calls": 1, f"{task}.pixels": batch_size * height * width}
            )
        yield [name, *_describe_estimate(peer_workload, costs, specs, estimator)]


def _record_shapes(name: str, clips: Sequence[Path]) -> Iterator[list[int]]:
    for clip in clips:
        key = f"{name} {compute_sha256(clip)}"
        with open_cache("peer-shapes") as shapes:
            if key not in shapes:
                ((shapes[key], _),) = run_system(name, "shapes", [clip])
        yield from shapes[key]


def _describe_estimate(
    workload: Workload,
    costs: Mapping[str, ModelCost],
    specs: Mapping[str, DetectorSpec | RecognizerSpec],
    estimator: BoardEstimator,
) -> list[object]:
    estimate = estimate_target(workload, costs, estimator)
    assert estimate.cores and estimate.joules_per_video_second
    cpu = estimator.target.cpu
    return [
        f"{estimate.cycles / 1e9:.1f}",
        format_range(estimate.cores),
        format_range(estimate.joules_per_video_second),
        estimator.estimate_joules(estimate.cores.typical),
        *(
            round(
                estimator.estimate_ms(
                    compute_inference_cycles(costs[task].cycles[cpu], task, specs[task].get_reference_shape())
                )
            )
            for task in TASKS
        ),
        estimate.verdict,
    ]
