"""The compiler passes, and the order in which they run."""

from ..pipeline.model import Task
from ..settings import BuildSettings
from .base import GraphPass, Pass
from .dct_compression import DctCompressionPass
from .dct_projection import DctProjectionPass
from .early_exit import EarlyExitPass
from .export import ExportPass
from .lowering import LoweringPass
from .pruning import PruningPass
from .quantization import QuantizationPass
from .recovery import RecoveryPass

WEIGHT_PASSES: tuple[type[Pass], ...] = (PruningPass, RecoveryPass, DctProjectionPass)
"""These change the float weights. Each takes a network or a graph, and exports a network if it must."""
GRAPH_PASSES: tuple[type[GraphPass], ...] = (EarlyExitPass, QuantizationPass, DctCompressionPass)


def create_passes(settings: BuildSettings, task: Task) -> list[Pass]:
    """Return the configured passes that `settings` enable for `task`, in execution order."""
    pass_types: list[type[Pass]] = [*WEIGHT_PASSES, ExportPass, *GRAPH_PASSES, LoweringPass]
    passes = (pass_type.from_settings(settings, task) for pass_type in pass_types)
    return [compiler_pass for compiler_pass in passes if compiler_pass is not None]
