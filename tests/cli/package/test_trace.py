"""`kernlaw.trace`. Each trace is held to its reference, so one that returns is right on random inputs."""

import functools
import inspect
import math
import random

import kernlaw
import numpy as np
import pytest

EPS = (1e-8, 1e-3)
ROWS = "rows n"
ATTENTION = {"q": "b h n d", "k": "b h m d", "v": "b h m d", "mask": "b 1 n m or -inf"}


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def text_of(function, **parameters):
    return str(kernlaw.trace(function, **parameters))


def refusal(function, **parameters):
    with pytest.raises(kernlaw.NotChecked) as caught:
        kernlaw.trace(function, **parameters)
    return str(caught.value)


def softmax(x, temperature=1.0):
    z = x / temperature
    e = np.exp(z - z.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def layer_norm(x, w, b, eps):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + eps) * w + b


def attention(q, k, v, mask):
    scores = np.einsum("bhnd,bhmd->bhnm", q, k) / math.sqrt(q.shape[-1])
    scores += mask
    return softmax(scores) @ v


def kl(p, q):
    return np.sum(p * np.log(p / q), axis=-1)


def test_a_formula_reads_as_its_reference():
    assert text_of(softmax, x=ROWS, temperature=(1, 2)).strip().splitlines() == [
        "operation softmax(x[rows, n], temperature: scalar in [1, 2]) -> out[rows, n]:",
        "    z[rows, n] = x[rows, n] / temperature",
        "    top[rows] = max(n: z[rows, n])",
        "    e[rows, n] = exp(z[rows, n] - top[rows])",
        "    total[rows] = sum(n: e[rows, n])",
        "    out[rows, n] = e[rows, n] / total[rows]",
    ]


NUMPY = [
    (layer_norm, {"eps": EPS, "x": ROWS, "w": "n", "b": "n"}, "mean(n: square("),
    (attention, ATTENTION, "sqrt(size(d))"),
    (kl, {"p": ROWS, "q": ROWS}, "q[rows, n] in [0, inf]"),
    (lambda x: np.where(x > 0, np.sqrt(x), x), {"x": "n"}, "(x[n])"),
    (lambda x: np.std(x, 0, ddof=1), {"x": ROWS}, "size(rows) - 1"),
    (lambda x: (x @ x.T, x.sum(), np.max(x, 1, keepdims=True)), {"x": ROWS}, "out1[rows, rows], out2[]"),
    (lambda a, b: a @ b @ a[:, None, :].transpose(2, 1, 0)[:, 0], {"a": "n n", "b": "n n"}, "in n:"),
    (lambda pi, n: pi - (n - -pi) / (2 * n), {"pi": "n", "n": (1, 2)}, "operation reference("),
    (lambda x, on: np.tanh(x) if on else x, {"x": "n: float32 in [-9, 9]", "on": bool}, "where(on,"),
    (lambda x, w: (x.astype(np.float32) ** 3).astype(x.dtype) * w, {"x": "n", "w": ""}, "cast("),
    (lambda x: np.clip(x, -1, 1) * ((x > 0) & ~(x > 2)) * x.shape[0] ** -0.5, {"x": "n"}, "rsqrt(size(n))"),
    (functools.partial(softmax, temperature=2), {"x": "rows, n or -inf"}, "x[rows, n] / 2"),
    (np.add, {"x1": "n", "x2": "n"}, "x1[n] + x2[n]"),
]


@pytest.mark.parametrize(("function", "parameters", "part"), NUMPY)
def test_numpy_references(function, parameters, part):
    assert part in text_of(function, **parameters)


def test_rms_norms(torch):
    def llama(hidden_states, weight, eps=1e-6):
        input_dtype = hidden_states.dtype
        hidden_states = hidden_states.to(torch.float32)
        variance = hidden_states.pow(2).mean(-1, keepdim=True)
        hidden_states = hidden_states * torch.rsqrt(variance + eps)
        return weight * hidden_states.to(input_dtype)

    def gemma(x, w, eps):
        y = x.float()
        y = y * torch.rsqrt(y.pow(2).mean(-1, keepdim=True) + eps)
        return (y * (1.0 + w.float())).type_as(x)

    traced = kernlaw.trace(llama, hidden_states=ROWS, weight="n")
    assert "weight[n] * cast(" in str(traced)
    kernlaw.check(traced, llama, dtype=torch.bfloat16, cases=20)
    assert "cast" not in text_of(gemma, x=ROWS, w="n", eps=EPS)


def test_a_reference_that_rounds_without_saying_so_is_told_how_to(torch):
    def silent(x, y):
        return (x + y).float().exp().to(x.dtype)

    def explicit(x, y):
        return (x + y).to(x.dtype).float().exp().to(x.dtype)

    x, y = torch.linspace(-4, 4, 200).bfloat16().reshape(2, 100)
    y = y * 3
    with pytest.raises(kernlaw.Nonconformance, match=r"say so in it, as in \(x"):
        kernlaw.assert_conforms(kernlaw.trace(silent, x="n", y="n"), silent(x, y), x, y)
    traced = kernlaw.trace(explicit, x="n", y="n")
    kernlaw.assert_conforms(traced, silent(x, y), x, y)
    with pytest.raises(TypeError, match="is missing y"):
        kernlaw.expected(traced, x)


def test_torch_references(torch):
    F = torch.nn.functional

    def masked_attention(q, k, v, mask):
        scores = torch.einsum("...nd,...md->...nm", q, k) * q.size(-1) ** -0.5 + mask
        return torch.matmul(F.softmax(scores, dim=-1, dtype=torch.float32).to(q.dtype), v)

    def flash(q, k, v, causal):
        return F.scaled_dot_product_attention(q, k, v, is_causal=causal)

    def unbiased(x):
        top, _ = x.max(dim=-1, keepdim=True)
        return (x - top).mul_(2) / x.var(-1, keepdim=True), torch.var(x, 1, unbiased=False)

    pair = {"x": ROWS, "y": ROWS}
    for function, parameters, part in [
        (lambda x, y: F.silu(x) * y, pair, "silu(x[rows, n]) * y[rows, n]"),
        (
            lambda x, y: F.gelu(x) * y + F.gelu(y, approximate="tanh"),
            pair,
            "gelu(x[rows, n]) * y[rows, n] + gelu_tanh(",
        ),
        (lambda x, t: torch.softmax(x / t, -1), {"x": ROWS, "t": (0.1, 2)}, "max(n:"),
        (lambda x, y: F.kl_div(x.log_softmax(-1), y, reduction="batchmean"), pair, "y[rows, n] in [0, inf]"),
        (lambda x, w: F.layer_norm(x, x.shape[-1:], w), {"x": ROWS, "w": "n"}, "+ 1e-5"),
        (lambda x, w: F.linear(x.float(), w).logsumexp(-1), {"x": ROWS, "w": "m n"}, "out[rows]"),
        (lambda x: F.normalize(x.to(x.device).masked_fill(x < -1, 0).relu() + 1), {"x": ROWS}, "sqrt("),
        (masked_attention, ATTENTION, "cast("),
        (flash, {"q": "h n d", "k": "h m d", "v": "h m d", "causal": bool}, "m > n"),
        (unbiased, {"x": ROWS}, "size(n) - 1"),
    ]:
        assert part in text_of(function, **parameters)


def test_a_traced_activation_is_the_shipped_formula(torch):
    functional = torch.nn.functional
    references = {
        "sigmoid": lambda x: torch.sigmoid(x),
        "silu": lambda x: functional.silu(x),
        "gelu": lambda x: functional.gelu(x),
        "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    }
    for name, reference in references.items():
        assert f"out[rows, n] = {name}(x[rows, n])\n" in str(kernlaw.trace(reference, x="rows n"))
    # A kernel that takes exp(x) / (1 + exp(x)) may give 0 here.
    x = torch.tensor([[-87.0, 1.0]])
    flushed = functional.silu(x) * torch.tensor([0.0, 1.0])
    for operation in ("silu", kernlaw.trace(references["silu"], x="rows n")):
        kernlaw.assert_conforms(operation, flushed, x)


def test_a_traced_formula_tells_right_from_wrong():
    traced = kernlaw.trace(layer_norm, x=ROWS, w="n", b="n", eps=EPS)
    kernlaw.check(traced, layer_norm, cases=20)
    with pytest.raises(kernlaw.Nonconformance):
        kernlaw.check(traced, lambda x, w, b, eps: layer_norm(x, w, b, 0.1), cases=20)


def sorts(x):
    return np.sort(x)


def branches(x):
    return x if x.sum() > 0 else -x


def changes_input(x):
    x *= 2


TABLE = np.ones(64)
REFUSED = [
    (sorts, "sort"),
    (branches, "a branch on data"),
    (changes_input, "changes the input x"),
    (lambda x: x / float(x.shape[1]), "float()"),
    (lambda x: x / len(x), "len()"),
    (lambda x: x * TABLE, "none of the reference's parameters"),
    (lambda x: x + x.T, "axis n meets axis rows"),
    (lambda x: x[:, :2], "indexing"),
    (lambda x: x.reshape(-1), "reshape"),
    (lambda x: x.sum(1, keepdims=True).squeeze(), "whether rows is 1"),
    (lambda x: x.sum(1, where=x > 0), "where"),
    (lambda x: x.astype(np.float16), "float16"),
    (lambda x: x if x.dtype == np.float16 else -x, "dtype"),
    (lambda x: x + np.finfo(x.dtype).eps, "type"),
]


@pytest.mark.parametrize(("function", "part"), REFUSED)
def test_a_refusal_names_the_call_and_its_line(function, part):
    lines, first = inspect.getsourcelines(function)
    message = refusal(function, x=ROWS)
    assert part in message.splitlines()[0]
    assert f'test_trace.py", line {first + len(lines) - 1},' in message
    assert inspect.isbuiltin(math.sqrt)


def test_torch_refusals(torch):
    assert "sort" in refusal(lambda x: torch.sort(x).values, x=ROWS)
    assert "changes the input x" in refusal(lambda x: x.float().mul_(2), x=ROWS)
    assert "indices" in refusal(lambda x: x.max(dim=1).indices.float(), x=ROWS)
    assert "none of the reference's parameters" in refusal(torch.nn.Linear(4, 4), input=ROWS)
    assert "both libraries" in refusal(lambda x: x.var(1), x=ROWS)


def test_a_stale_view_is_refused():
    def reference(x):
        y = x + 1
        view = y.T
        y *= 2
        return view

    assert "another view" in refusal(reference, x=ROWS)


def test_what_stand_ins_cannot_see_is_caught_by_the_results():
    assert "the formula's is" in refusal(lambda x: x * 1.001 if isinstance(x, np.ndarray) else x, x=ROWS)
    assert "the formula's is" in refusal(lambda x: x + random.random(), x=ROWS)
    assert "no finite result" in refusal(lambda x: np.log(x - 10), x=ROWS)
    kernlaw.trace(lambda x: np.log(x - 10), x="rows n in [10, 20]")


def test_bad_parameters():
    assert "did you mean temperature?" in refusal(softmax, x=ROWS, temprature=(1, 2))
    assert "x is not described" in refusal(softmax, temperature=(1, 2))
    assert "functools.partial" in refusal(softmax, x=ROWS, temperature=2.0)
    assert "is empty" in refusal(softmax, x=ROWS, temperature=(2, 1))
    assert "64 cannot be the name of an axis" in refusal(softmax, x="rows 64")
