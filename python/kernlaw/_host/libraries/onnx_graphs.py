"""Each operation as an exporter writes it in ONNX: shapes are fixed, and a layer's weights are constants."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from onnx import helper, numpy_helper

from .translation import batched, limits_of, on_arrays

Array = Any
Function = Callable[..., Any]

OPSET, IR_VERSION = 23, 11


class Constant(NamedTuple):
    value: Array


class Node:
    def __init__(self, operator: str, *inputs: Any, results: int = 1, **attributes: Any) -> None:
        self.operator, self.inputs, self.results, self.attributes = operator, inputs, results, attributes


def integers(value: Any) -> Constant:
    return Constant(np.array(value, np.int64))


def model_of(last: Node, dtype: Any) -> tuple[bytes, dict[str, Array]]:
    """The model, and its inputs by name."""
    nodes: list[Any] = []
    constants: list[Any] = []
    feeds: dict[str, Array] = {}

    def name_of(value: Any) -> str:
        if isinstance(value, Node):
            return results_of(value)[0]
        if isinstance(value, Constant):
            constants.append(numpy_helper.from_array(value.value, f"constant{len(constants)}"))
            return str(constants[-1].name)
        name = next((name for name, fed in feeds.items() if fed is value), f"input{len(feeds)}")
        feeds[name] = value
        return name

    def results_of(node: Node) -> list[str]:
        inputs = [name_of(value) for value in node.inputs]
        results = [f"result{len(nodes)}_{i}" for i in range(node.results)]
        nodes.append(helper.make_node(node.operator, inputs, results, **node.attributes))
        return results

    def described(name: str, dtype: Any, shape: Any) -> Any:
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)

    outputs = [described(name, dtype, None) for name in results_of(last)]
    inputs = [described(name, x.dtype, x.shape) for name, x in feeds.items()]
    graph = helper.make_graph(nodes, "case", inputs, outputs, constants)
    model = helper.make_model(graph, ir_version=IR_VERSION, opset_imports=[helper.make_opsetid("", OPSET)])
    return model.SerializeToString(), feeds


def permute(x: Array, perm: tuple[int, ...]) -> Node:
    if not perm:
        raise NotImplementedError("Transpose with no perm reverses the axes")
    return Node("Transpose", x, perm=perm)


def narrow_backward(dy: Array, shape: tuple[int, ...], dim: int, start: int) -> Node:
    pads = [0] * (2 * dy.ndim)
    pads[dim], pads[dy.ndim + dim] = start, shape[dim] - start - dy.shape[dim]
    return Node("Pad", dy, integers(pads))


def silu(x: Array) -> Node:
    return Node("Mul", x, Node("Sigmoid", x))


def rope(x: Array, cos: Array, sin: Array) -> Node:
    tokens, heads, d = x.shape
    turned = Node("RotaryEmbedding", x.reshape(1, tokens, heads * d), cos[None], sin[None], num_heads=heads)
    return Node("Reshape", turned, integers(x.shape))


GRAPHS: dict[str, Callable[..., Node]] = {
    "slice": lambda x, dim, start, stop, step: Node(
        "Slice", x, *(integers([i]) for i in (start, stop, dim, step))
    ),
    "select": lambda x, dim, index: Node("Gather", x, integers(index), axis=dim),
    "add": lambda a, b: Node("Add", a, b),
    "sub": lambda a, b: Node("Sub", a, b),
    "mul": lambda a, b: Node("Mul", a, b),
    "div": lambda a, b: Node("Div", a, b),
    "sum_axis": lambda x, axis, keepdim: Node("ReduceSum", x, integers([axis]), keepdims=int(keepdim)),
    "mean_axis": lambda x, axis: Node("ReduceMean", x, integers([axis]), keepdims=0),
    "sum_all": lambda x: Node("ReduceSum", x, keepdims=0),
    "mean_all": lambda x: Node("ReduceMean", x, keepdims=0),
    "reshape": lambda x, shape: Node("Reshape", x, integers(shape), allowzero=1),
    "flatten": lambda x: Node("Reshape", x, integers([-1])),
    "permute": permute,
    "cat": lambda a, b, dim: Node("Concat", a, b, axis=dim),
    "bmm": batched(lambda x, y: Node("MatMul", x, y)),
    "bmm_dx": lambda dz, y: Node("Einsum", dz, y, equation="bnm,bkm->bnk"),
    "bmm_dy": lambda x, dz: Node("Einsum", x, dz, equation="bnk,bnm->bkm"),
    "narrow_backward": narrow_backward,
    "sum_all_backward": lambda dy, shape: Node("Expand", dy, integers(shape)),
    "cat_backward": lambda dz, dim, a: Node(
        "Split", dz, integers([a, dz.shape[dim] - a]), axis=dim, results=2
    ),
    "conv_bias_backward": lambda d, group: Node("ReduceSum", d, integers([0, 2, 3]), keepdims=0),
    "matmul": lambda a, b: Node("MatMul", a, b),
    "linear": lambda x, w, bias: Node("Gemm", x, Constant(w), Constant(bias), transB=1),
    "gemm": lambda alpha, a, b, beta, c: Node("Gemm", a, b, c, alpha=alpha, beta=beta),
    "conv2d": lambda x, w, stride, pad: Node("Conv", x, Constant(w), strides=[stride] * 2, pads=[pad] * 4),
    "softmax": lambda x: Node("Softmax", x),
    "log_softmax": lambda x: Node("LogSoftmax", x),
    "rms_norm": lambda x, w, eps: Node("RMSNormalization", x, Constant(w), epsilon=eps),
    "layer_norm": lambda x, w, b, eps: Node("LayerNormalization", x, Constant(w), Constant(b), epsilon=eps),
    "exp": lambda x: Node("Exp", x),
    "log": lambda x: Node("Log", x),
    "tanh": lambda x: Node("Tanh", x),
    "sigmoid": lambda x: Node("Sigmoid", x),
    "silu": silu,
    "gelu": lambda x: Node("Gelu", x),
    "gelu_tanh": lambda x: Node("Gelu", x, approximate="tanh"),
    "silu_mul": lambda gate, up: Node("Mul", silu(gate), up),
    "rope": rope,
    "attention": lambda q, k, v, scale, causal: Node(
        "Attention", q, k, v, scale=scale, is_causal=int(causal)
    ),
    "cross_entropy": lambda x, target: Node(
        "SoftmaxCrossEntropyLoss", x, target, reduction="none", ignore_index=-100
    ),
    "embedding_backward": lambda dy, ids, g: Node("ScatterND", g, ids[:, None], dy, reduction="add"),
    "cumsum": lambda x: Node("CumSum", x, integers(1)),
}

LAYOUTS = ["contiguous", "offset"]
LIMITS = limits_of(GRAPHS)
# ONNX leaves the mean of no cells undefined.
LIMITS["mean_axis"]["min_extent"] = LIMITS["mean_all"]["min_extent"] = 1


def functions_on(run: Callable[[bytes, dict[str, Array]], list[Array]]) -> dict[str, Function]:
    def running(graph: Callable[..., Node]) -> Function:
        def call(*arguments: Any) -> list[Array]:
            dtype = next(x.dtype for x in arguments if isinstance(x, np.ndarray))
            return run(*model_of(graph(*arguments), dtype))

        return call

    return on_arrays({name: running(graph) for name, graph in GRAPHS.items()}, np.asarray, np.asarray)
