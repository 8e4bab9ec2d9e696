"""Lifts a plain stack of dense layers out of an ONNX graph, and runs it in compiled code."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from firmware_bridge.compiled import tick_function

if TYPE_CHECKING:
    import onnx

LINEAR, TANH, RELU = 0, 1, 2
MAX_WIDTH = 512
_FLOAT32 = 1  # onnx.TensorProto.FLOAT


class Layer(NamedTuple):
    weights: np.ndarray  # [inputs, outputs]
    bias: np.ndarray
    activation: int


class Dense(NamedTuple):
    """A network as the compiled code takes it."""

    layout: np.ndarray  # a row for each layer: inputs, outputs, activation
    parameters: np.ndarray  # for each layer its bias, then its weights
    scratch: np.ndarray


def pack(layers: list[Layer]) -> Dense:
    layout = np.array([(*layer.weights.shape, layer.activation) for layer in layers], np.int64)
    parameters = np.concatenate([part.ravel() for layer in layers for part in (layer.bias, layer.weights)])
    return Dense(layout, parameters.astype(np.float32), np.zeros((2, MAX_WIDTH), np.float32))


def _array(tensor: "onnx.TensorProto") -> np.ndarray:
    if tensor.data_type == _FLOAT32 and tensor.raw_data:
        return np.frombuffer(tensor.raw_data, "<f4").reshape(tensor.dims)
    from onnx import numpy_helper

    return numpy_helper.to_array(tensor)


def lift(graph: "onnx.GraphProto") -> list[Layer] | None:
    """The graph's layers, or None if it is anything but a chain of Gemm or MatMul, Add, Tanh and Relu."""
    constants = {tensor.name: _array(tensor) for tensor in graph.initializer}
    flowing = graph.input[0].name
    layers: list[Layer] = []
    for node in graph.node:
        if node.domain or node.input[:1] != [flowing] or any(name not in constants for name in node.input[1:]):
            return None
        operands = [constants[name] for name in node.input[1:]]
        options = {option.name: option.i or option.f for option in node.attribute}
        open_layer = layers and layers[-1].activation == LINEAR
        if node.op_type in ("Gemm", "MatMul") and operands[0].ndim == 2 and not options.get("transA"):
            weights = (operands[0].T if options.get("transB") else operands[0]) * options.get("alpha", 1)
            bias = operands[1].ravel() * options.get("beta", 1) if len(operands) > 1 else 0
            layers.append(Layer(weights, np.zeros(weights.shape[1]) + bias, LINEAR))
        elif node.op_type == "Add" and open_layer and operands[0].size in (1, layers[-1].bias.size):
            layers[-1] = layers[-1]._replace(bias=layers[-1].bias + operands[0].ravel())
        elif node.op_type in ("Tanh", "Relu") and open_layer:
            layers[-1] = layers[-1]._replace(activation=TANH if node.op_type == "Tanh" else RELU)
        elif node.op_type != "Identity":
            return None
        flowing = node.output[0]
    fits = layers and all(max(layer.weights.shape) <= MAX_WIDTH for layer in layers)
    return layers if fits and flowing == graph.output[0].name else None


def _tanh_fraction(depth: int) -> tuple[tuple[np.float32, ...], tuple[np.float32, ...]]:
    """Lambert's x / (1 + x²/(3 + x²/(5 + …))) as two polynomials in x², highest power first."""
    above, below = np.poly1d([2.0 * depth - 1]), np.poly1d([1.0])
    for odd in range(2 * depth - 3, 0, -2):
        above, below = odd * above + np.poly1d([1, 0]) * below, above
    return tuple(np.float32(c / above[0]) for c in below.c), tuple(np.float32(c / above[0]) for c in above.c)


# Unlike the C library's tanh this vectorises, and is within float32 rounding of it.
_NUMERATOR, _DENOMINATOR = _tanh_fraction(16)
_SATURATED = np.float32(8.5)
_ZERO = np.float32(0)


@tick_function
def _tanh(x: float) -> float:
    x = _SATURATED if x > _SATURATED else -_SATURATED if x < -_SATURATED else x  # type: ignore[assignment]
    s, n, d = x * x, _NUMERATOR, _DENOMINATOR
    above = ((((((n[0] * s + n[1]) * s + n[2]) * s + n[3]) * s + n[4]) * s + n[5]) * s + n[6]) * s + n[7]
    below = (((((((d[0] * s + d[1]) * s + d[2]) * s + d[3]) * s + d[4]) * s + d[5]) * s + d[6]) * s + d[7]) * s + d[8]
    return x * above / below  # type: ignore[return-value]


@tick_function
def forward(network: Dense, inputs: np.ndarray) -> float:
    """The network's first output."""
    given, at = inputs, 0
    for layer in range(len(network.layout)):
        width_in, width, activation = network.layout[layer, 0], network.layout[layer, 1], network.layout[layer, 2]
        out = network.scratch[layer & 1]
        bias, weights = network.parameters[at:], network.parameters[at + width :]
        at += width * (width_in + 1)
        if width == 1:
            total = bias[0]
            for i in range(width_in):
                total += given[i] * weights[i]
            out[0] = total
        else:
            for j in range(width):
                out[j] = bias[j]
            fours = width_in & ~3  # four inputs a pass keep the sums out of memory three times in four
            for i in range(0, fours, 4):
                a, b, c, d = given[i], given[i + 1], given[i + 2], given[i + 3]
                wa, wb = weights[i * width :], weights[(i + 1) * width :]
                wc, wd = weights[(i + 2) * width :], weights[(i + 3) * width :]
                for j in range(width):
                    out[j] += a * wa[j] + b * wb[j] + c * wc[j] + d * wd[j]
            for i in range(fours, width_in):
                a, wa = given[i], weights[i * width :]
                for j in range(width):
                    out[j] += a * wa[j]
        if activation == TANH:
            for j in range(width):
                out[j] = _tanh(out[j])
        elif activation == RELU:
            for j in range(width):
                out[j] = _ZERO if out[j] < 0 else out[j]
        given = out
    return float(given[0])
