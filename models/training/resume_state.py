"""The `.resume` file from which a killed training run continues."""

from typing import Any, NotRequired, TypedDict

import torch

from e2vts.runtime.errors import E2vtsError, format_error_line
from e2vts.runtime.io.files import open_atomically

from ..checkpoint import Checkpoint, TrainingRecord
from .config import TrainingConfig

STATE_VERSION = 2
"""Format of the `.resume` file."""


class ResumeState(TypedDict):
    version: int
    plan: tuple[str, list[tuple[float, ...]]]
    """The architecture, and the sparsities of each stage."""
    origin: NotRequired[dict[str, object]]
    """`TrainingConfig.origin`, which earlier writers of this version omit."""
    earlier_runs: int
    """The length of the initial checkpoint's history."""
    index: int
    """Of the current stage."""
    record: TrainingRecord
    stepper: dict[str, Any]
    """The state dict of the `OptimizationLoop`."""


def save_resume_state(state: ResumeState, config: TrainingConfig) -> None:
    with open_atomically(config.state_path) as file:
        torch.save(state, file)


def load_resume_state(config: TrainingConfig) -> ResumeState | None:
    """Return the state of an unfinished run, or None for a new run, whose output must not exist."""
    if not config.state_path.exists():
        if config.output.exists():
            raise E2vtsError(f"{config.output} exists; train --from it into another --output, or delete it")
        return None
    hint = f"to continue, train --from {config.output} into another --output"
    try:
        state = torch.load(config.state_path, map_location="cpu", weights_only=True)
    except Exception as error:  # Unpickling a damaged file can raise nearly any type.
        raise E2vtsError(
            f"{config.state_path} is damaged ({format_error_line(error)[:80]}); {hint}"
        ) from None
    if state["version"] != STATE_VERSION:
        raise E2vtsError(f"{config.state_path} has version {state['version']}, not {STATE_VERSION}; {hint}")
    return state


def check_same_run(state: ResumeState, config: TrainingConfig, start: Checkpoint, saved: Checkpoint) -> None:
    """Raise `E2vtsError` unless `state` and its checkpoint `saved` came from `start` with this `config`."""
    architecture, stages = state["plan"]
    stored = {"architecture": architecture, "sparsities": stages, **state.get("origin", {})}
    if config.origin.get("--alphabet"):
        stored.setdefault("--alphabet", getattr(saved.spec, "alphabet", config.origin["--alphabet"]))
    requested = {"architecture": start.architecture, "sparsities": config.stages, **config.origin}
    for name, value in stored.items():
        if value != requested.get(name):
            raise E2vtsError(
                f"{config.state_path} belongs to another run: it has {name}={value!r}, but this command has "
                f"{requested.get(name)!r}; delete it and {config.output.name}, or change --output"
            )
