"""The training loop: time-limited stages, periodic checkpoints and resumption."""

import copy
import functools
import sys
import time

import torch
from tqdm import tqdm

from ..checkpoint import Checkpoint, TrainingRecord, load_checkpoint, save_checkpoint
from ..pruning.nested_slices import (
    build_gradient_masks,
    create_trainable_slice,
    match_filter_scales,
    order_filters,
    store_slice,
)
from .config import TrainingConfig
from .distributed import DistributedContext
from .loader import load_batches
from .micro_batches import measure_activation_ratio, release_freed_memory, split_batch
from .optimization import OptimizationLoop
from .resume_state import STATE_VERSION, ResumeState, check_same_run, load_resume_state, save_resume_state
from .supernet import Supernet
from .tasks.base import TrainingTask

TIME_BAR_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {n:.0f}/{total:.0f} s{postfix}"

_SAVE_INTERVAL_SECONDS = 60
"""Bounds the work that a killed process loses."""

_VALIDATIONS_PER_STAGE = 12
"""Points on a stage's learning curve, at most."""
_MIN_VALIDATION_INTERVAL_SECONDS = 120
"""Keeps validation from dominating a short run."""
_MAX_STEP_SECONDS = 20
"""A longer step means that the process was suspended, which should not spend the budget."""


class Trainer:
    """Trains `start` by `config`, or continues the run whose resume state lies beside the output."""

    def __init__(self, start: Checkpoint, config: TrainingConfig, context: DistributedContext) -> None:
        self.config = config
        self.context = context
        self.checkpoint = start
        self._state = load_resume_state(config)
        if self._state:
            if config.output.exists():
                self.checkpoint = load_checkpoint(config.output)
            check_same_run(self._state, config, start, self.checkpoint)
        self._earlier_run_count = self._state["earlier_runs"] if self._state else len(start.history)

    def train(self, task: TrainingTask) -> Checkpoint:
        """Train the remaining stages. The caller deletes the resume state once it has saved the result."""
        for index in range(self._state["index"] if self._state else 0, len(self.config.stages)):
            self._train_stage(task, index)
            self._state = None
        return self.checkpoint

    def _train_stage(self, task: TrainingTask, index: int) -> None:
        config = self.config
        is_leader = self.context.rank == 0
        sparsities = config.stages[index]
        budget = config.compute_stage_seconds(index)
        release_freed_memory()
        torch.manual_seed(config.seed)
        slices = [create_trainable_slice(self.checkpoint, sparsity) for sparsity in sparsities]
        masks = build_gradient_masks(self.checkpoint, slices[-1], sparsities[0])
        supernet = Supernet(slices, self.context.device)
        if task.teacher is not None:
            task.teacher.to(self.context.device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
        objective = functools.partial(Supernet.compute_loss, task=task)
        loop = OptimizationLoop(
            supernet,
            objective,
            config.learning_rate,
            self.context.device,
            supernet.prefix_widest_names(masks),
            use_cuda_graphs=True,
        )
        record: TrainingRecord = {
            "sparsity": sparsities[0],
            "wider": sparsities[1:],
            "device": self.context.device.type,
            "seconds": 0.0,
            "cpu_seconds": 0.0,
            "examples": 0,
            "processes": self.context.world_size,
            "metric": task.metric,
            "curve": [],
        }
        if self._state:
            loop.load_state_dict(self._state["stepper"])
            match_filter_scales(self.checkpoint, loop.average.extract_slices()[-1])
            record = self._state["record"]
            if is_leader:
                tqdm.write(f"resuming after {record['seconds'] / 60:.1f} min", sys.stderr)
        self._record = record
        seed = f"{config.seed}/{self._earlier_run_count}/{index}/{loop.steps}"
        score_every = max(budget / _VALIDATIONS_PER_STAGE, _MIN_VALIDATION_INTERVAL_SECONDS)
        bar = tqdm(
            desc=f"sparsity {', '.join(map(str, sparsities))}",
            total=budget,
            initial=min(budget, self._record["seconds"]),
            bar_format=TIME_BAR_FORMAT,
            disable=None if is_leader else True,
        )
        clock = time.monotonic()
        cpu_clock = time.process_time()
        mean_loss = None
        activation_ratios: list[float] = []
        with bar:
            for batch_index, batch in enumerate(load_batches(task, self.context, seed)):
                before = self._record["seconds"]
                wider_index = supernet.select_wider_slice(batch_index)
                micro_batches = [batch]
                if self.context.device.type == "cpu":
                    release_freed_memory()
                    activation_ratios = activation_ratios or [
                        measure_activation_ratio(network, task, batch) for network in slices
                    ]
                    micro_batches = split_batch(batch, sum(activation_ratios[i] for i in {0, wider_index}))
                losses = [
                    loop.accumulate_gradient(part, wider_index, weight=len(part[0]) / len(batch[0]))
                    for part in micro_batches
                ]
                loss = torch.stack(losses).mean()
                mean_loss = loss if mean_loss is None else mean_loss.lerp(loss, 0.01)
                self._record["examples"] += len(batch[0]) * self.context.world_size
                if (batch_index + 1) % config.batches_per_step:
                    continue
                loop.update_weights(before / budget)
                now = time.monotonic()
                cpu_now = time.process_time()
                after = self.context.broadcast_value(before + min(now - clock, _MAX_STEP_SECONDS))
                self._record["seconds"] = after
                self._record["cpu_seconds"] += (cpu_now - cpu_clock) * self.context.world_size
                clock = now
                cpu_clock = cpu_now
                is_done = after >= budget
                if not bar.disable and int(after) > int(before):  # Reading the loss waits for the GPU.
                    bar.set_postfix_str(f"loss {mean_loss.item():.3f}", refresh=False)
                bar.update(min(after, budget) - bar.n)
                if is_leader and (is_done or after // score_every > before // score_every):
                    self._validate_model(task, loop, mean_loss.item())
                is_due = after // _SAVE_INTERVAL_SECONDS > before // _SAVE_INTERVAL_SECONDS
                if is_done or is_due or loop.steps == 1:
                    self._save_state(loop, index)
                if is_done:
                    return

    def _validate_model(self, task: TrainingTask, loop: OptimizationLoop[Supernet], loss: float) -> None:
        release_freed_memory()
        record = self._record
        score = task.compute_score(loop.average.extract_slices()[0])
        record["curve"].append([record["examples"], round(score, 4)])
        tqdm.write(
            f"sparsity {record['sparsity']}, {record['seconds'] / 60:.1f} min, "
            f"{record['examples']:,} examples: loss {loss:.3f}, held-out {task.metric} {score:.3f}",
            sys.stderr,
        )

    def _save_state(self, loop: OptimizationLoop[Supernet], index: int) -> None:
        release_freed_memory()
        for sparsity, network in zip(self.config.stages[index], loop.average.extract_slices(), strict=True):
            store_slice(self.checkpoint, sparsity, network)
        self.checkpoint.history[self._earlier_run_count + index :] = [self._record]
        if self.context.rank:
            return
        state: ResumeState = {
            "version": STATE_VERSION,
            "plan": (self.checkpoint.architecture, self.config.stages),
            "origin": self.config.origin,
            "earlier_runs": self._earlier_run_count,
            "index": index,
            "record": self._record,
            "stepper": loop.state_dict(),
        }
        save_resume_state(state, self.config)
        release_freed_memory()
        # A copy, since the next slice trains best from filters at their natural scale.
        ordered = copy.deepcopy(self.checkpoint)
        order_filters(ordered)
        save_checkpoint(ordered, self.config.output)
