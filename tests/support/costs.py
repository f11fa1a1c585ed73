"""A board and models with round costs, so that estimates can be computed by hand."""

from dataclasses import replace

from e2vts.runtime.cost.estimator import BoardEstimator
from e2vts.runtime.cost.tables import CoreCost, ModelCost
from e2vts.targets.profiles import load_target

ESTIMATOR = BoardEstimator(
    replace(load_target("rpi4"), clock_mhz=1000, power={"idle_watts": 3, "core_watts": 1}),
    CoreCost("0xd08", {"decode": {"decode.h264_pixels": 10}}, slowdown=[1, 2, 4], parallel_speedup=2.5),
)
MODEL_COSTS = {
    "detector": ModelCost({"cortex-a72": {"detector.pixels": 100, "detector.tail_pixels": 400}}, 10**6, 10),
    "recognizer": ModelCost({"cortex-a72": {"recognizer.calls": 10**7}}, 10**6, 10),
}
