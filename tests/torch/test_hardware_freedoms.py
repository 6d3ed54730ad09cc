"""A kernel on the hardware's tanh, or on a matrix unit that changes its factors, needs just that freedom."""

import json
import math
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import kernlaw
import pytest
import torch
from kernlaw import Nonconformance, assert_conforms, check
from kernlaw._reference.model import noisy_values, op_freedoms, true_values
from kernlaw._reference.tanh_forms import FORMS
from kernlaw._reference.tape import facts_of, record
from torch.nn import functional


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(1)


class CutTanh(torch.autograd.Function):
    """With 12 bits, it is as far off as PTX permits, and always toward zero."""

    @staticmethod
    def forward(ctx, x, bits):
        exact = x.float().tanh()
        cut = (exact.view(torch.int32) & -(1 << 24 - bits)).view(torch.float32)
        cut = torch.where(exact.abs() >= 2.0**-126, cut, exact)
        ctx.save_for_backward(cut)
        return cut

    @staticmethod
    def backward(ctx, grad):
        (cut,) = ctx.saved_tensors
        return grad * (1 - cut * cut), None


def fast_sigmoid(x, bits=12):
    return 0.5 + 0.5 * CutTanh.apply(x / 2, bits)


def fast_silu(x, bits=12):
    return x * fast_sigmoid(x, bits)


def fast_gelu(x, bits=12):
    return 0.5 * x * (1 + CutTanh.apply(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3), bits))


def gelu_tanh(x):
    return functional.gelu(x, approximate="tanh")


def mlp(x, w, v, activation=functional.silu):
    return activation(x @ w) @ v


def flushed(x, least):
    return x.float().masked_fill(x.abs() < least, 0)


def flushing_product(a, b, least=2.0**-14):
    return (flushed(a, least) @ flushed(b, least)).to(a.dtype)


def needs(freedom, run, fault):
    with pytest.raises(Nonconformance, match=f"explained by {freedom}\n") as caught:
        run(allow="gpu")
    assert "loses accuracy" in str(caught.value)
    run(allow=f"gpu,{freedom}")
    with pytest.raises(Nonconformance):
        fault(allow=f"gpu,{freedom}")


@pytest.mark.parametrize(
    ("reference", "kernel"),
    [(torch.sigmoid, fast_sigmoid), (functional.silu, fast_silu), (gelu_tanh, fast_gelu)],
)
def test_an_activation_and_its_gradient(reference, kernel):
    x = kernlaw.tensor("rows n", torch.float32, range=(-100, 100))
    run = partial(check, reference, args=(x,), backward=True, cases=24)
    needs("approx-tanh", partial(run, kernel), partial(run, partial(kernel, bits=9)))


def test_the_accuracy_of_a_deep_reference():
    args = torch.randn(16, 32), torch.randn(32, 48) / 6, torch.randn(48, 32) / 7
    run = partial(check, mlp, args=args, backward=True, cases=12, law="*_accuracy")
    kernel, fault = (partial(mlp, activation=partial(fast_silu, bits=bits)) for bits in (12, 9))
    needs("approx-tanh", partial(run, kernel), partial(run, fault))


def test_a_stored_case_keeps_the_noise_of_its_tanh(tmp_path):
    options = {"cases": 12, "law": "*_accuracy", "allow": "approx-tanh", "out": tmp_path}
    with pytest.raises(Nonconformance):
        check(torch.sigmoid, partial(fast_sigmoid, bits=6), args=(torch.randn(4, 8),), **options)
    (case,) = tmp_path.glob("cases/*/*.json")
    operation = json.loads(case.read_text())["input"]["operation"]
    (tmp_path / "mine.py").write_text(
        f"import sys\nsys.path += {[str(Path(__file__).parent), str(Path(kernlaw.__file__).parents[1])]}\n"
        "import torch\nfrom test_hardware_freedoms import fast_sigmoid as mended\n"
    )
    command = [os.environ["KERNLAW"], "replay", case, "--subject", "mine.py", "--python", sys.executable]
    done = subprocess.run(
        [*command, "--op", f"{operation}=mended", "--allow", "approx-tanh"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_an_lstm_that_is_one_op():
    lstm = torch.nn.LSTM(8, 12).requires_grad_(False)

    def kernel(x, bits=12):
        hidden = state = x.new_zeros(x.shape[1], 12)
        steps = []
        for cells in x:
            gates = cells @ lstm.weight_ih_l0.T + hidden @ lstm.weight_hh_l0.T
            i, f, g, o = (gates + lstm.bias_ih_l0 + lstm.bias_hh_l0).chunk(4, 1)
            state = fast_sigmoid(f, bits) * state + fast_sigmoid(i, bits) * CutTanh.apply(g, bits)
            hidden = fast_sigmoid(o, bits) * CutTanh.apply(state, bits)
            steps.append(hidden)
        return torch.stack(steps)

    run = partial(check, lambda x: lstm(x)[0], args=(torch.randn(5, 3, 8),), cases=24, max_cells=500)
    needs("approx-tanh", partial(run, kernel), partial(run, partial(kernel, bits=8)))


def test_an_overflow_of_float16_is_not_taken_for_a_tanh():
    with pytest.raises(Nonconformance, match="half-overflow") as caught:
        check("sigmoid", lambda x: 1 / (1 + (-x).exp()), dtype=torch.float16, cases=100, allow="gpu")
    assert "approx-tanh" not in str(caught.value)


def test_the_tanh_form_is_no_gelu():
    x = torch.linspace(-4, 4, 256)
    with pytest.raises(Nonconformance, match="no freedom explains it"):
        assert_conforms(functional.gelu, fast_gelu(x), x, allow="gpu,approx-tanh")


def test_each_tanh_form_is_its_op():
    x = torch.linspace(-6, 6, 48).reshape(6, 8).requires_grad_()
    activations = (torch.tanh, torch.sigmoid, gelu_tanh, functional.silu, functional.mish, functional.glu)
    seen = set()
    for activation in (*activations, functional.logsigmoid, partial(functional.softplus, beta=4)):

        def run(activation=activation):
            out = activation(x)
            return [out, *torch.autograd.grad(out, x, torch.ones_like(out))]

        tape = record(run, [x])[0]
        assert op_freedoms(tape, torch.float32) == ["approx-tanh"]
        seen |= {facts_of(step.op).name for step in tape.steps}
        noisy = noisy_values(tape, 1, torch.float32, ["approx-tanh"])
        errors = [(one - true).abs().max() for one, true in zip(noisy, true_values(tape), strict=True)]
        assert 1e-4 < max(errors) < 2e-2, activation
    assert seen >= FORMS.keys()


@pytest.mark.parametrize("operation", ["bmm", "matmul"])
def test_a_shipped_product(operation):
    run = partial(check, operation, dtype=torch.float16, cases=200, max_cells=4096)
    fault = partial(flushing_product, least=2.0**-13)
    needs("half-flush", partial(run, flushing_product), partial(run, fault))


def test_a_product_in_a_reference():
    a, b = (torch.randn(12, 16) / 4096).half(), (torch.randn(16, 20) * 64).half()
    run = partial(check, torch.mm, args=(a, b), cases=40)
    fault = partial(flushing_product, least=2.0**-12)
    needs("half-flush", partial(run, flushing_product), partial(run, fault))


def test_half_flush_permits_nothing_in_bfloat16():
    a, b = (torch.randn(12, 16) / 4096).bfloat16(), torch.randn(16, 20).bfloat16()
    with pytest.raises(Nonconformance):
        assert_conforms(torch.mm, flushing_product(a, b), a, b, allow="gpu,half-flush")


@pytest.mark.parametrize(("rows", "terms", "columns"), [(1, 1, 1), (5, 1, 6), (1, 3, 6)])
def test_tf32_acts_on_a_product_with_a_side_of_one(rows, terms, columns):
    a, b = torch.full((rows, terms), 1 + 2.0**-11), torch.ones(terms, columns)
    with pytest.raises(Nonconformance, match="explained by tf32"):
        assert_conforms(torch.mm, a.floor() @ b, a, b)
    assert_conforms(torch.mm, a.floor() @ b, a, b, allow="tf32")
