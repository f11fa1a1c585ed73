import functools
import subprocess
import sys
import time

import pytest
import torch
from support.cli import E2VTS_COMMAND, assert_success, get_error_line, run_command, run_e2vts
from support.training import assert_l1_order_matches_slices, compute_outputs, create_task_and_batch

from e2vts.models.checkpoint import load_checkpoint, save_checkpoint
from e2vts.models.pruning.nested_slices import (
    build_gradient_masks,
    create_trainable_slice,
    drop_stale_slices,
    extract_slice,
    order_filters,
    store_slice,
)
from e2vts.models.registry import (
    TRAINABLE_ARCHITECTURES,
)
from e2vts.models.training.optimization import OptimizationLoop
from e2vts.models.training.supernet import Supernet
from e2vts.models.training.train import create_untrained_checkpoint

CPU = torch.device("cpu")


@pytest.mark.parametrize("architecture", TRAINABLE_ARCHITECTURES)
def test_training_a_wider_slice_preserves_the_inner_slice(architecture, tmp_path):
    torch.manual_seed(0)
    checkpoint = create_untrained_checkpoint(architecture)
    task, batch = create_task_and_batch(checkpoint)
    loop = OptimizationLoop(create_trainable_slice(checkpoint, 0.7), task.compute_loss, 2e-2, CPU)
    losses = [loop.step(batch, 0) for _ in range(25)]
    assert losses[-1] < 0.8 * losses[0]
    store_slice(checkpoint, 0.7, loop.network)
    narrow = compute_outputs(loop.network, batch)

    wide = create_trainable_slice(checkpoint, 0.5)
    torch.testing.assert_close(compute_outputs(wide, batch), narrow, atol=1e-3, rtol=1e-3)
    loop = OptimizationLoop(wide, task.compute_loss, 2e-2, CPU, build_gradient_masks(checkpoint, wide, 0.5))
    for _ in range(4):
        loop.step(batch, 0)
    store_slice(checkpoint, 0.5, wide)
    assert not torch.allclose(compute_outputs(wide, batch), narrow, atol=1e-2)

    order_filters(checkpoint)
    save_checkpoint(checkpoint, tmp_path / "nested.safetensors")
    saved = load_checkpoint(tmp_path / "nested.safetensors")
    assert_l1_order_matches_slices(saved)
    for network, expected in (
        (extract_slice(saved, 0.7), narrow),
        (extract_slice(saved, 0.5), compute_outputs(wide, batch)),
        (saved.network, compute_outputs(wide, batch)),
    ):
        torch.testing.assert_close(compute_outputs(network, batch), expected, atol=1e-3, rtol=1e-3)

    assert drop_stale_slices(saved, [0.5]) == [] and drop_stale_slices(saved, [0.7]) == [0.5]
    torch.testing.assert_close(compute_outputs(saved.network, batch), narrow, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("architecture", TRAINABLE_ARCHITECTURES)
def test_jointly_trained_slices_all_learn_and_store_one_set_of_weights(architecture):
    torch.manual_seed(0)
    checkpoint = create_untrained_checkpoint(architecture)
    sparsities = (0.9, 0.8, 0.7)
    task, batch = create_task_and_batch(checkpoint)
    supernet = Supernet([create_trainable_slice(checkpoint, sparsity) for sparsity in sparsities], CPU)
    before = [task.compute_loss(network, batch).item() for network in supernet.extract_slices()]
    loop = OptimizationLoop(supernet, functools.partial(Supernet.compute_loss, task=task), 3e-2, CPU)
    for step in range(30):
        loop.accumulate_gradient(batch, 1 + step % 2)
        loop.update_weights(0)
    for sparsity, network, loss in zip(sparsities, supernet.extract_slices(), before, strict=True):
        assert task.compute_loss(network, batch) < 0.9 * loss
        store_slice(checkpoint, sparsity, network)
    order_filters(checkpoint)
    assert_l1_order_matches_slices(checkpoint)
    for sparsity, network in zip(sparsities, supernet.extract_slices(), strict=True):
        stored = compute_outputs(extract_slice(checkpoint, sparsity), batch)
        torch.testing.assert_close(stored, compute_outputs(network, batch), atol=1e-2, rtol=1e-2)


@pytest.fixture(scope="module")
def fonts(tmp_path_factory):
    """One font, so that the system's thousands are not opened."""
    from support.images import FONT

    (directory := tmp_path_factory.mktemp("fonts")).joinpath("font.ttf").symlink_to(FONT)
    return ["--fonts", str(directory)]


def test_a_killed_run_resumes_and_a_finished_one_is_not_overwritten(tmp_path, fonts):
    output = tmp_path / "crnn.safetensors"
    state = tmp_path / "crnn.safetensors.resume"
    arguments = ["train", "crnn", "--output", str(output), "--alphabet", "0123456789", *fonts]
    with subprocess.Popen([*E2VTS_COMMAND, *arguments, "--minutes", "10"]) as process:
        while not output.exists() and process.poll() is None:
            time.sleep(0.1)
        process.kill()
    before = load_checkpoint(output).history[0]
    assert "belongs to another run" in get_error_line(run_e2vts(*arguments, "--sparsity", "0.5"))
    saved = torch.load(state)
    torch.save(saved | {"version": 1}, state)
    assert f"train --from {output}" in get_error_line(run_e2vts(*arguments))
    torch.save(saved, state)
    result = assert_success(run_e2vts(*arguments, "--minutes", before["seconds"] / 60 + 0.02))
    checkpoint = load_checkpoint(output)
    (after,) = checkpoint.history
    assert "resuming" in result.stderr and after["examples"] > before["examples"] > 0
    assert checkpoint.spec.alphabet == "0123456789" and not state.exists()
    assert "exists" in get_error_line(run_e2vts(*arguments))


def test_fine_tuning_cannot_shrink_the_alphabet(tmp_path):
    result = run_e2vts(
        "train", "--from", "crnn", "--alphabet", "0123456789", "-o", tmp_path / "tuned.safetensors"
    )
    assert "--from can only add characters" in get_error_line(result)


def test_two_processes_train_one_model(tmp_path, fonts):
    output = tmp_path / "ce-text.safetensors"
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    ]
    options = ["--minutes", "0.05", "--width", "0.125", "--eight-bit", "--output", output, *fonts]
    options += ["--together", "--sparsity", "0.7", "--sparsity", "0.5", "--sparsity", "0"]
    assert_success(run_command(*torchrun, "-m", "e2vts.compiler", "train", "ce-text", *options))
    (record,) = load_checkpoint(output).history
    assert record["examples"] > 0 and record["examples"] % 2 == 0 and record["processes"] == 2
    assert set(load_checkpoint(output).slices) == {0.7, 0.5, 0}
    assert [path.name for path in tmp_path.iterdir()] == [output.name]
