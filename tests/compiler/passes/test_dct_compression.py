from support.compiler import make_context, make_graph_model

from e2vts.compiler.passes.dct_compression import DctCompressionPass
from e2vts.compiler.passes.quantization import QuantizationPass
from e2vts.compiler.pipeline.stages import ensure_lowered


def compress_model(scores):
    """Run the pass on a quantized model. Its candidates get `scores` in turn."""
    model = make_graph_model("detector", width=48)
    quantized = QuantizationPass("int8", "onnx", 8, 1, 5).run(model, make_context(model)).model
    remaining_scores = iter(scores)
    known_scores = {ensure_lowered(model).files: 90}

    def compute_score(candidate):
        files = ensure_lowered(candidate).files
        if files not in known_scores:
            known_scores[files] = next(remaining_scores)
        return known_scores[files]

    return quantized, DctCompressionPass("auto", 1, 5).run(quantized, make_context(model, compute_score))


def measure_size(model):
    return len(ensure_lowered(model).files[0])


def test_steps_get_finer_until_the_drop_is_allowed():
    quantized, coarse = compress_model([89])
    _, fine = compress_model([88.9, 88.9, 89])
    assert measure_size(coarse.model) < measure_size(fine.model) < 0.75 * measure_size(quantized)
    assert (fine.report.dct, fine.report.coded_layers) == ("auto", 1)


def test_weights_stay_uncoded_if_every_step_costs_too_much():
    quantized, result = compress_model([0] * 10)
    assert result.model is quantized
    assert result.report.dct.startswith("off")


def test_float_model_is_skipped():
    model = make_graph_model("detector")
    result = DctCompressionPass("auto", 1, 5).run(model, make_context(model))
    assert result.skip_reason == "only int8 weights are DCT-coded"
