"""Export from PyTorch to ONNX."""

from e2vts.models.inference import wrap_network

from ..graph.session import create_session
from ..pipeline.context import PassContext
from ..pipeline.model import GraphModel, TorchModel
from ..pipeline.stages import export_model
from .base import Pass, PassResult
from .parity import FLOAT_TOLERANCE, build_parity_inputs, check_output_parity


class ExportPass(Pass[TorchModel, GraphModel]):
    """Traces the network to a float graph, and fails unless every output matches at two input sizes."""

    name = "export"
    input_type = TorchModel

    def run(self, model: TorchModel, context: PassContext) -> PassResult[GraphModel]:
        exported = export_model(model)
        check_output_parity(
            create_session(exported.graph),
            wrap_network(model.network),
            build_parity_inputs(context.datasets, model.spec),
            dict.fromkeys(model.network.outputs, FLOAT_TOLERANCE),
            "ONNX export",
        )
        return PassResult(exported)


def ensure_exported(model: TorchModel | GraphModel, context: PassContext) -> GraphModel:
    """Run `ExportPass` now, for an earlier pass that needs a graph. A `GraphModel` is returned as it is."""
    return model if isinstance(model, GraphModel) else ExportPass().run(model, context).model
