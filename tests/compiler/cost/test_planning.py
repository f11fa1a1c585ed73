from dataclasses import replace
from types import SimpleNamespace

import pytest
from onnx import helper
from support.compiler import make_graph_model

from e2vts.compiler.cost import planning
from e2vts.compiler.cost.planning import choose_backends, plan_build
from e2vts.compiler.settings import BuildSettings
from e2vts.runtime import E2vtsError
from e2vts.targets.profiles import load_target

SETTINGS = BuildSettings(load_target("rpi5"))


@pytest.mark.parametrize(
    ("detector", "recognizer", "memory_mb", "expected"),
    [
        ({"onnx": 100, "tflite": 97}, {"onnx": 10, "tflite": 10}, 1024, ("onnx", "onnx")),
        ({"onnx": 100, "tflite": 60}, {"onnx": 10, "tflite": 11}, 1024, ("tflite", "tflite")),
        ({"onnx": 56, "tflite": 31}, {"onnx": 11, "tflite": 17}, 1024, ("tflite", "onnx")),
        ({"onnx": 56, "tflite": 31}, {"onnx": 11, "tflite": 17}, 512, ("tflite", "tflite")),
        ({"onnx": 100, "tflite": 50}, {"onnx": 10}, 512, ("onnx", "onnx")),
    ],
    ids=["tie", "one library", "two libraries", "little memory", "unsupported operator"],
)
def test_second_library_must_pay_for_itself(detector, recognizer, memory_mb, expected):
    assert (
        tuple(choose_backends({"detector": detector, "recognizer": recognizer}, memory_mb).values())
        == expected
    )


def make_source(model, digest, trained_sparsities=()):
    return SimpleNamespace(
        task=model.task,
        model=model,
        digest=digest,
        companion_digests=[],
        alphabet=None,
        is_onnx=False,
        trained_sparsities=trained_sparsities,
    )


def test_auto_never_chooses_a_backend_that_cannot_run_the_model(monkeypatch):
    monkeypatch.setattr(planning, "_OTHER_BACKEND_PENALTY", 0.01)
    sources = {task: make_source(make_graph_model(task), task) for task in ("detector", "recognizer")}
    settings = replace(SETTINGS, sparsity=0)
    assert plan_build(settings, sources)["detector"].backend == "tflite"
    model = make_graph_model("detector")
    model.graph.node[-1].CopyFrom(helper.make_node("Softsign", ["output2"], ["score"]))
    sources["detector"] = make_source(model, "softsign")
    assert plan_build(settings, sources)["detector"].backend == "onnx"


@pytest.fixture
def sources(monkeypatch):
    """Models that take 100 ms when dense, in proportion to their filters."""

    def estimate_latencies(source, settings, estimator):
        return {"onnx": round(100 * (1 - settings.get_sparsity(source.task)), 6)}

    monkeypatch.setattr(planning, "_estimate_latencies", estimate_latencies)
    return {
        task: make_source(make_graph_model(task), task, [0.2, 0.7]) for task in ("detector", "recognizer")
    }


@pytest.mark.parametrize(
    ("limit", "exceeded", "expected"), [(50, -1, 0.5), (49, -1, 0.55), (50, 0.5, 0.55), (500, -1, 0.2)]
)
def test_max_latency_chooses_the_min_trained_sparsity_that_fits(sources, limit, exceeded, expected):
    planned = plan_build(replace(SETTINGS, max_latency=limit), sources, exceeded)
    assert planned["detector"].get_sparsity("detector") == expected
    assert planned["recognizer"].get_sparsity("recognizer") == SETTINGS.sparsity


def test_unreachable_latency_names_the_min_latency(sources):
    with pytest.raises(
        E2vtsError, match=r"no sparsity meets --max-latency 2 on rpi5.*use --max-latency 5 or more"
    ):
        plan_build(replace(SETTINGS, max_latency=2), sources)


def test_target_without_a_table_gets_onnx_and_refuses_max_latency(sources):
    settings = replace(SETTINGS, target=replace(SETTINGS.target, cpu="cortex-a55"))
    assert {planned.backend for planned in plan_build(settings, sources).values()} == {"onnx"}
    with pytest.raises(E2vtsError, match="needs a target with a cost table"):
        plan_build(replace(settings, max_latency=100), sources)
