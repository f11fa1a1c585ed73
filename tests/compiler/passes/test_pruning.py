from dataclasses import replace

import pytest
import torch
from onnx import helper
from support.compiler import make_context, make_graph_model

from e2vts.compiler.graph.editing import build_graph, get_initializers
from e2vts.compiler.graph.layers import count_parameters, iter_layers
from e2vts.compiler.passes.pruning import PruningPass
from e2vts.compiler.pipeline.model import TorchModel
from e2vts.compiler.settings import BuildSettings
from e2vts.models.checkpoint import Checkpoint
from e2vts.models.networks.crnn import Crnn
from e2vts.models.pruning.channel_groups import compute_pruned_widths
from e2vts.models.pruning.nested_slices import extract_slice, store_slice
from e2vts.runtime import E2vtsError
from e2vts.runtime.specs import RecognizerSpec
from e2vts.targets.profiles import load_target


def prune_checkpoint(sparsity, slices):
    torch.manual_seed(0)
    network = Crnn({f"conv{index}": 32 for index in range(7)}, hidden=16).eval()
    checkpoint = Checkpoint(network, RecognizerSpec())
    for trained in slices:
        store_slice(
            checkpoint, trained, network.create_resized(compute_pruned_widths(network.widths, trained))
        )
    model = TorchModel(architecture="crnn", spec=checkpoint.spec, network=network)
    context = make_context(model)
    context.source.checkpoint = checkpoint
    return checkpoint, PruningPass(sparsity).run(model, context).model


def get_widths(model):
    layers = list(iter_layers(model.graph))
    conv_widths = {len(layer.weights) for layer in layers if layer.node.op_type == "Conv"}
    return conv_widths, {layer.weights.shape[1] for layer in layers if layer.node.op_type == "LSTM"}


def insert_softmax(model, tensor):
    nodes = []
    for node in model.graph.node:
        nodes.append(node)
        if node.output[0] == tensor:
            node.output[0] = f"{tensor}/logits"
            nodes.append(helper.make_node("Softmax", node.output, [tensor], "softmax", axis=1))
    graph = model.graph
    return replace(model, graph=build_graph(nodes, graph.input, graph.output, get_initializers(graph)))


@pytest.mark.parametrize("criterion", ["error", "l1"])
def test_onnx_model_is_pruned_only_by_its_own_sparsity(foreign_model, criterion):
    task = foreign_model.task
    context = make_context(foreign_model)
    settings = BuildSettings(load_target("host"), sparsity=0.7, prune_by=criterion)
    skipped = PruningPass.from_settings(settings, task).run(foreign_model, context)
    assert skipped.model is foreign_model and f"--{task}-sparsity" in skipped.skip_reason
    settings = replace(settings, **{f"{task}_sparsity": 0.5})
    result = PruningPass.from_settings(settings, task).run(foreign_model, context)
    assert all(2 * kept == width for kept, width in result.report.filters.values())
    assert count_parameters(result.model.graph) < 0.35 * count_parameters(foreign_model.graph)


def test_own_sparsity_of_zero_disables_pruning_of_that_model_only():
    settings = BuildSettings(load_target("host"), sparsity=0.7, detector_sparsity=0)
    assert PruningPass.from_settings(settings, "detector") is None
    assert PruningPass.from_settings(settings, "recognizer").sparsity == 0.7


def test_nested_checkpoint_is_pruned_to_exactly_its_trained_slice():
    checkpoint, model = prune_checkpoint(0.5, slices=(0, 0.5, 0.75))
    torch.testing.assert_close(model.network.state_dict(), extract_slice(checkpoint, 0.5).state_dict())


@pytest.mark.parametrize(("slices", "hidden_size"), [((0.25, 0.75), 16), ((), 8)])
def test_lstms_stay_whole_only_between_trained_slices(slices, hidden_size):
    _, model = prune_checkpoint(0.5, slices)
    assert get_widths(model) == ({16}, {hidden_size})
    assert get_widths(model.unpruned)[0] == {24 if slices else 32}


def test_group_at_an_unknown_operator_stays_whole_and_is_reported():
    model = insert_softmax(make_graph_model("recognizer"), "input1")
    report = PruningPass(0.5, prunes_onnx=True).run(model, make_context(model)).report
    assert report.filters == {"conv0": [16, 16], "conv1": [8, 16]}
    assert report.whole_groups == {"conv0": "Softmax node 'softmax' cannot be pruned"}


def test_model_without_a_prunable_group_is_refused():
    model = insert_softmax(insert_softmax(make_graph_model("recognizer"), "input1"), "input2")
    model.graph.node[2].name = "first softmax"
    with pytest.raises(E2vtsError, match=r"no channel group can .*Softmax.*--recognizer-sparsity 0"):
        PruningPass(0.5, prunes_onnx=True).run(model, make_context(model))
