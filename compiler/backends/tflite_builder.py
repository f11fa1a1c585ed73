"""Writing a TFLite flatbuffer, one operator at a time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from ..quantization.plan import QuantizationParams

_TENSOR_TYPES = {
    "float32": schema.TensorType.FLOAT32,
    "int32": schema.TensorType.INT32,
    "int8": schema.TensorType.INT8,
    "uint8": schema.TensorType.UINT8,
}
_BUFFER_ALIGNMENT = 16  # Bytes, as the schema requires.
_SCHEMA_VERSION = 3
_INT8_OFFSET = 128  # An int8 value is its uint8 equivalent minus this.
_MAX_DEPRECATED_CODE = 127  # The schema's placeholder for operator codes that exceed one byte.
_ABSENT_INPUT = -1


class TfliteTensor(NamedTuple):
    tensor_index: int
    shape: tuple[int, ...]
    """For the example input. The interpreter infers the shapes for other inputs."""
    params: QuantizationParams | None = None
    """Set if the tensor is an 8-bit activation."""


class _AlignedBuffer(schema.BufferT):
    def Pack(self, builder: flatbuffers.Builder) -> int:  # noqa: N802
        if self.data is not None:
            builder.Prep(_BUFFER_ALIGNMENT, len(self.data))
        return int(super().Pack(builder))


def serialize_flatbuffer(model: Any) -> bytes:
    """Return the file content of a `schema.ModelT`, after replacing its buffers with aligned ones."""
    model.buffers = [_AlignedBuffer(buffer.data) for buffer in model.buffers]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


class TfliteBuilder:
    """Collects the tensors and operators of a model with one subgraph."""

    def __init__(self) -> None:
        self._graph = schema.SubGraphT(tensors=[], operators=[])
        self._buffers: list[Any] = [schema.BufferT()]  # Buffer 0 is empty by convention.
        self._opcode_indices: dict[tuple[str, int], int] = {}

    def _add_tensor(self, shape: Sequence[int], dtype: str, **fields: Any) -> int:
        self._graph.tensors.append(schema.TensorT(shape=list(shape), type=_TENSOR_TYPES[dtype], **fields))
        return len(self._graph.tensors) - 1

    def add_activation(
        self, shape: Sequence[int], params: QuantizationParams | None = None, dtype: str | None = None
    ) -> TfliteTensor:
        """Declare a computed tensor. `dtype` defaults to int8 with `params`, and to float32 without."""
        dtype = dtype or ("int8" if params else "float32")
        quantization = None
        if params:
            zero_point = params.zero_point - _INT8_OFFSET if dtype == "int8" else params.zero_point
            quantization = schema.QuantizationParametersT(scale=[params.scale], zeroPoint=[zero_point])
        return TfliteTensor(self._add_tensor(shape, dtype, quantization=quantization), tuple(shape), params)

    def add_variable(self, *shape: int) -> TfliteTensor:
        """Declare the float state of a recurrent operator."""
        return TfliteTensor(self._add_tensor(shape, "float32", isVariable=True), shape)

    def add_constant(self, values: np.ndarray, scales: np.ndarray | None = None) -> TfliteTensor:
        """Store `values`. `scales` quantizes them symmetrically, as a whole or along the first axis."""
        self._buffers.append(schema.BufferT(np.frombuffer(values.tobytes(), np.uint8)))
        quantization = None
        if scales is not None:
            quantization = schema.QuantizationParametersT(scale=scales.tolist(), zeroPoint=[0] * len(scales))
        index = self._add_tensor(
            values.shape, values.dtype.name, buffer=len(self._buffers) - 1, quantization=quantization
        )
        return TfliteTensor(index, values.shape)

    def add_integers(self, values: Sequence[Any]) -> TfliteTensor:
        return self.add_constant(np.array(values, np.int32))

    def add_operator(
        self,
        op_type: str,
        inputs: Sequence[TfliteTensor | None],
        output: TfliteTensor,
        options: Any = None,
        version: int = 1,
    ) -> TfliteTensor:
        """Append the `schema.BuiltinOperator` named `op_type`, and return `output`.

        `options` is the operator's `schema.*OptionsT`, and None in `inputs` omits an optional input.
        """
        operator = schema.OperatorT(
            opcodeIndex=self._opcode_indices.setdefault((op_type, version), len(self._opcode_indices)),
            inputs=[_ABSENT_INPUT if tensor is None else tensor.tensor_index for tensor in inputs],
            outputs=[output.tensor_index],
        )
        if options is not None:
            options_name = type(options).__name__.removesuffix("T")
            operator.builtinOptions = options
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, options_name)
        self._graph.operators.append(operator)
        return output

    def serialize_model(self, inputs: dict[str, TfliteTensor], outputs: dict[str, TfliteTensor]) -> bytes:
        """Return the content of a `.tflite` file with these named inputs and outputs."""
        for name, tensor in (inputs | outputs).items():
            self._graph.tensors[tensor.tensor_index].name = name
        self._graph.inputs = [tensor.tensor_index for tensor in inputs.values()]
        self._graph.outputs = [tensor.tensor_index for tensor in outputs.values()]
        opcodes = []
        for op_type, version in self._opcode_indices:
            code = getattr(schema.BuiltinOperator, op_type)
            deprecated_code = min(code, _MAX_DEPRECATED_CODE)
            opcodes.append(
                schema.OperatorCodeT(deprecatedBuiltinCode=deprecated_code, builtinCode=code, version=version)
            )
        model = schema.ModelT(
            version=_SCHEMA_VERSION, operatorCodes=opcodes, subgraphs=[self._graph], buffers=self._buffers
        )
        return serialize_flatbuffer(model)
