"""The cost tables of the boards' cores, which `python -m benchmarks.cost fit` writes."""

import functools
import json
from pathlib import Path
from typing import NamedTuple

from e2vts.runtime.bundle.manifest import TargetProfile
from e2vts.runtime.cost.estimator import BoardEstimator
from e2vts.runtime.cost.tables import CoreCost, UnitCycles

from .profiles import list_emulated_cpus

TABLE_DIRECTORY = Path(__file__).parent / "boards" / "cores"


class CoreTable(NamedTuple):
    operators: dict[str, UnitCycles]
    """For each backend, the cycles of the units of `compiler.cost.operators`."""
    core: CoreCost


@functools.cache
def load_core_tables() -> dict[str, CoreTable]:
    """Return each shipped table, by LLVM's name for the core."""
    tables = {}
    for path in sorted(TABLE_DIRECTORY.glob("*.json")):
        fields = json.loads(path.read_bytes())
        operators = fields.pop("operators")
        tables[path.stem] = CoreTable(
            operators, CoreCost(part=list_emulated_cpus()[path.stem].part, **fields)
        )
    return tables


def create_estimator(target: TargetProfile) -> BoardEstimator | None:
    """Return the estimator for `target`, or None if its core has no table."""
    table = load_core_tables().get(target.cpu)
    return BoardEstimator(target, table.core) if table else None
