"""Training a compressed graph within a time budget."""

import copy
import logging
import math
import time
from dataclasses import replace

from tqdm import tqdm

from e2vts.models.training.distributed import init_distributed
from e2vts.models.training.optimization import OptimizationLoop
from e2vts.models.training.trainer import TIME_BAR_FORMAT

from ..graph.canonicalization import normalize_graph
from ..pipeline.context import PassContext
from ..pipeline.model import GraphModel
from ..threads import get_thread_count, limit_threads
from .least_squares import Projection, build_reconstruction_inputs
from .objectives import DistillationObjective
from .trainable_graph import TrainableGraph

_VALIDATION_COUNT = 6  # The most validations within the time budget.
_MIN_TRAINING_RATIO = 5  # Training time over validation time, so that validation cannot use up the budget.


def fine_tune_model(
    model: GraphModel,
    objective: DistillationObjective,
    context: PassContext,
    *,
    minutes: float,
    stop_drop: float = -math.inf,
    project: Projection | None = None,
) -> tuple[GraphModel, float]:
    """Train for `minutes`, or until the accuracy drop is within `stop_drop` points.

    Returns the snapshot with the best validation score, which may be `model`, and the minutes spent.
    `project` is applied after every step to the weights in `model.filter_scales`.
    """
    graph = normalize_graph(model.graph, model.make_example_input())
    student = TrainableGraph(
        graph, build_reconstruction_inputs(context.datasets, model.spec), model.filter_scales
    )
    if student.nondifferentiable_ops:
        logging.getLogger("e2vts").warning(
            "%s: fine-tuning passes no gradient through %s",
            model.task,
            ", ".join(student.nondifferentiable_ops),
        )
    if not student.is_trainable:
        return model, 0.0
    best = model
    budget = 60 * minutes
    next_validation = budget / _VALIDATION_COUNT
    start = time.monotonic()
    with (
        init_distributed(None) as process,
        # The teacher and the student run in parallel, which scales better than either one's operators do.
        limit_threads(max(1, get_thread_count() // 2)),
        tqdm(desc="fine-tuning", total=budget, bar_format=TIME_BAR_FORMAT, leave=False, disable=None) as bar,
    ):
        loop = OptimizationLoop(
            student,
            objective.compute_loss,
            objective.learning_rate,
            process.device,
            constrain=(lambda network: network.project_weights(project)) if project else None,
            hidden_names=student.get_hidden_names(),
        )
        for batch in objective.iter_batches(process.device):
            progress = (time.monotonic() - start) / budget
            loop.step(batch, progress, progress)
            elapsed = time.monotonic() - start
            bar.update(min(elapsed, budget) - bar.n)
            if elapsed < next_validation:
                continue
            snapshot = copy.deepcopy(loop.average).cpu()
            candidate = replace(
                model, graph=snapshot.export_graph(), filter_scales=snapshot.get_filter_scales()
            )
            best = min(candidate, best, key=context.compute_accuracy_drop)
            drop = context.compute_accuracy_drop(best)
            bar.set_postfix_str(f"{drop:.1f} points below the source")
            now = time.monotonic() - start
            if now >= budget or drop <= stop_drop:
                break
            interval = max(budget / _VALIDATION_COUNT, _MIN_TRAINING_RATIO * (now - elapsed))
            next_validation = min(budget, now + interval)
    return best, (time.monotonic() - start) / 60
