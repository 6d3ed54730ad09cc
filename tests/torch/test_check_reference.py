"""check on a reference, from its cases to a stored failure."""

import functools
import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import kernlaw
import pytest
import torch
from kernlaw import Nonconformance, NotChecked, check
from lowered import lowered, with_gradients
from rms_norms import fused_rms_norm, rms_norm


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(1)


def norm_examples():
    return torch.randn(4, 96, dtype=torch.bfloat16), torch.randn(96, dtype=torch.bfloat16)


def test_a_pass_says_which_laws_it_rests_on():
    report = check(rms_norm, fused_rms_norm, args=norm_examples(), backward=True, cases=60)
    assert "out, grad of x, grad of weight rest on both cells and accuracy" in str(report)


def test_without_a_rule_a_pass_rests_on_accuracy_and_a_fault_still_fails():
    x = kernlaw.tensor("rows n", torch.float32, range=(0.1, 30))
    report = check(torch.lgamma, lambda x: x.double().lgamma().float(), args=(x,), cases=60)
    assert "on accuracy alone" in str(report)
    assert "lgamma has no rule" in str(report)
    with pytest.raises(Nonconformance, match="accuracy"):
        check(torch.lgamma, lambda x: x.lgamma() * 1.001, args=(x,), cases=60)


def test_the_examples_are_the_first_case_whatever_their_size():
    x, seen = torch.randn(50, 70), []

    def kernel(x):
        seen.append(x.clone())
        return x.exp()

    check(torch.exp, kernel, args=(x,), cases=20, max_cells=64)
    assert torch.equal(seen[0], x)
    assert max(one.numel() for one in seen if not torch.equal(one, x)) <= 64


@pytest.mark.parametrize(("gain", "is_on_the_examples_alone"), [(1.01, True), (1.00005, False)])
def test_accuracy_judges_the_examples_and_their_shapes(gain, is_on_the_examples_alone):
    example = torch.rand(37, 101) + 0.5

    def kernel(x):
        is_wrong = x.shape == example.shape and torch.equal(x, example) == is_on_the_examples_alone
        return x.atan() * (gain if is_wrong else 1)

    with pytest.raises(Nonconformance, match="accuracy"):
        check(torch.atan, kernel, args=(example,), cases=10, law="*_accuracy")


def test_a_large_example_of_integers_reaches_an_isolated_kernel():
    ids = torch.randint(1000, 2000, (40_000,))
    check(
        lambda x, ids: x[ids] * 2,
        lambda x, ids: 2 * x[ids],
        args=(torch.randn(2000), ids),
        cases=4,
        isolate=True,
    )


def test_a_changed_input_comes_with_the_keyword_that_allows_it():
    with pytest.raises(Nonconformance, match=r'may_overwrite=\["x"\]'):
        check(lambda x: x * 2, lambda x: x.mul_(2), args=(torch.randn(4, 8),), cases=10, layouts="contiguous")


def test_a_case_on_which_the_reference_raises_is_never_sent():
    def reference(x):
        assert x.flatten()[0].item() > -0.5
        return x * 2

    def kernel(x):
        return x * 2 if x.flatten()[0] > -0.5 else None

    report = check(reference, kernel, args=(kernlaw.tensor("rows n", range=(-2, 2)),), cases=60)
    assert "of 60 cases, on which the reference raised" in str(report)


def test_a_kernel_that_takes_only_the_examples_width_gets_a_verdict():
    def kernel(x, weight, fault=None):
        assert x.shape[1] == 96
        return fused_rms_norm(x, weight, fault=fault)

    assert check(rms_norm, kernel, args=norm_examples(), backward=True, cases=100).conforms


def test_an_assertion_on_values_is_not_taken_for_a_refusal_of_extents():
    example = torch.randn(64, 4096)

    def kernel(x):
        assert x.shape == example.shape or x.exp().isfinite().all()
        return x.softmax(-1)

    with pytest.raises(Nonconformance, match="AssertionError"):
        check(lambda x: x.softmax(-1), kernel, args=(example,), cases=100)


def test_a_kernel_that_keeps_a_weight_from_call_to_call_fails_without_any_rule():
    kept = {}

    def kernel(x, weight):
        return x * kept.setdefault((weight.data_ptr(), weight.shape), weight.lgamma())

    weight = kernlaw.tensor("n", torch.float32, range=(0.1, 30))
    x = kernlaw.tensor("rows n", torch.float32)
    with pytest.raises(Nonconformance):
        check(lambda x, weight: x * weight.lgamma(), kernel, args=(x, weight), cases=60, law="*_same_bits")


def test_a_freedom_that_explains_a_failure_comes_with_the_references_line():
    def reference(x):
        return (x.float().exp() + 1).log().to(x.dtype)

    with pytest.raises(Nonconformance, match=r"half-steps(.|\n)*test_check_reference.py:\d+"):
        x = kernlaw.tensor("rows n", torch.bfloat16, range=(-1, 1))
        check(reference, lambda x: (x.exp() + 1).log(), args=(x,), cases=60)


def test_a_range_that_explains_a_failure_comes_with_the_references_line():
    def reference(x):
        squares = x.float().square()
        return (squares / (squares + 1)).to(x.dtype)

    def kernel(x):
        return torch.where((x * x).isinf(), torch.nan, reference(x))

    line = reference.__code__.co_firstlineno
    with pytest.raises(
        Nonconformance, match=rf"\[-8, 8\] it passes(.|\n)*reference.py:({line + 1}|{line + 2})"
    ):
        check(reference, kernel, args=(torch.randn(4, 8, dtype=torch.float16),), cases=100)


def test_a_gradient_that_is_always_0_earns_a_pass_and_a_wrong_one_fails():
    def reference(x, bias):
        shifted = x + bias
        return shifted - shifted.mean(0)

    def leaks(x, bias):
        return reference(x, bias) + (bias - bias.detach()) / 100

    options = {"args": (torch.randn(16, 8), torch.randn(8)), "backward": True, "cases": 100}
    check(reference, reference, **options)
    with pytest.raises(Nonconformance, match="grad of bias"):
        check(reference, leaks, **options)


def test_each_of_several_types_is_checked():
    def kernel(x):
        return x.sigmoid() * (1.05 if x.dtype == torch.float16 else 1)

    options = {"args": (torch.randn(4, 8),), "cases": 20}
    report = check(torch.sigmoid, kernel, dtype=[torch.float32, torch.bfloat16], **options)
    assert {law["dtype"] for law in report.data["laws"] if law["cases"]} == {"float32", "bfloat16"}
    with pytest.raises(Nonconformance, match="float16"):
        check(torch.sigmoid, kernel, dtype=[torch.float32, torch.float16], **options)


def test_a_reference_that_is_random_on_some_cases_gets_no_verdict():
    def reference(x):
        return x + torch.rand(1) if x.numel() > 2000 else x + 1

    with pytest.raises(NotChecked, match="random"):
        check(reference, lambda x: x + 1, args=(torch.randn(4, 8),), cases=100)


def test_the_page_of_a_reference_speaks_of_no_other_operation(tmp_path):
    check(lambda x: x + 1, lambda x: x + 1, args=(torch.randn(4, 8),), cases=100, out=tmp_path)
    page = (tmp_path / "index.html").read_text()
    assert "Derived from the operation's definition" in page
    assert "operations that the subject does not offer" not in page


@pytest.mark.parametrize("law", ["cells", "accuracy"])
def test_a_stored_case_replays_without_the_reference(law, tmp_path):
    wrong = partial(fused_rms_norm, fault="64 rows")
    with pytest.raises(Nonconformance, match="grad of weight") as caught:
        check(rms_norm, wrong, args=norm_examples(), backward=True, cases=200, law=f"*_{law}", out=tmp_path)
    assert len(caught.value.arguments[0]) == 65
    (case,) = tmp_path.glob("cases/*/*.json")
    operation = json.loads(case.read_text())["input"]["operation"]
    (tmp_path / "mine.py").write_text(
        f"import sys\nsys.path.append({str(Path(__file__).parent)!r})\n"
        "from rms_norms import fused_rms_norm as mended\n"
        "def wrong(x, weight):\n    return mended(x, weight, fault='64 rows')\n"
    )
    for function, status in (("wrong", 1), ("mended", 0)):
        command = [os.environ["KERNLAW"], "replay", case, "--subject", "mine.py", "--python", sys.executable]
        done = subprocess.run(
            [*command, "--op", f"{operation}={function}"], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr


def attention(q, k, v):
    return (q @ k.T).softmax(-1) @ v


class Flash(torch.autograd.Function):
    @staticmethod
    def forward(ctx, q, k, v):
        scores = q.float() @ k.float().T
        out = (scores.softmax(-1) @ v.float()).to(q.dtype)
        ctx.save_for_backward(q, k, v, out, scores.logsumexp(-1, keepdim=True))
        return out

    @staticmethod
    def backward(ctx, grad):
        q, k, v, out, log_total, g = (one.float() for one in (*ctx.saved_tensors, grad))
        # The scores again, in another order.
        shares = (q.flip(1) @ k.flip(1).T - log_total).exp()
        ds = shares * (g @ v.T - (g * out).sum(-1, keepdim=True))
        return tuple(one.to(grad.dtype) for one in (ds @ k, ds.T @ q, shares.T @ g))


def test_a_gradient_may_work_out_huge_scores_again():
    # The first score is 2^25 in one order, and 2^25 + 4 in the other.
    q, k = torch.tensor([[4096.0, 1.5, 1.5]]), torch.tensor([[8192.0, 1, 1], [0, 0, 0]])
    arguments = [one.requires_grad_() for one in (q, k, torch.ones(2, 3))]
    answer = with_gradients(Flash.apply, arguments)[1]()
    assert lowered(attention, *arguments).verdict([one.detach() for one in answer]) in ("right", "blunt")


def test_a_gradient_may_take_a_rows_sum_from_the_rounded_result():
    # Keys with a common part add that one rounding up, where they would average others out.
    q, k, v = (kernlaw.tensor(axes, torch.bfloat16, range=(0, 1)) for axes in ("n d", "m d", "m d"))

    def in_float32(q, k, v):
        return attention(q.float(), k.float(), v.float()).to(q.dtype)

    options = {"args": (q, k, v), "backward": True, "axes": {"n": 16, "m": 12, "d": 8}, "cases": 16}
    check(in_float32, Flash.apply, **options)


def test_a_reference_that_raises_on_every_drawn_case_gives_no_verdict():
    x = torch.randn(3)

    def picky(y):
        if not torch.equal(y, x):
            raise ValueError("not the example")
        return y * 2

    with pytest.raises(
        NotChecked, match=r"ValueError: not the example, at test_check_reference\.py:"
    ) as caught:
        check(picky, lambda y: y * 2, args=(x,), cases=16)
    assert "Traceback" not in str(caught.value)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_factor_may_move_inside_a_sum_and_no_term_may_be_lost(dtype):
    def reference(a, b):
        return (a @ b + a.sum(-1, keepdim=True)) * 0.3

    def inside(a, b, most_terms=None):
        scaled = a.float()[:, :most_terms] * 0.3
        return (scaled @ b.float()[:most_terms] + scaled.sum(-1, keepdim=True)).to(dtype)

    options = {"args": (torch.randn(4, 96, dtype=dtype), torch.randn(96, 8, dtype=dtype)), "cases": 100}
    check(reference, inside, **options)
    with pytest.raises(Nonconformance):
        check(reference, lambda a, b: inside(a, b, 4096), shapes={"a.1": 4097}, law="*_cells", **options)


def test_layouts_of_a_result_are_refused_since_a_reference_returns_its_own():
    with pytest.raises(NotChecked, match="out_layouts cannot be tried"):
        check(
            torch.exp,
            lambda x, out=None: torch.exp(x, out=out),
            args=(torch.randn(3, 5),),
            out_layouts=["aliased"],
        )


def test_a_shape_that_memory_cannot_hold_is_refused_before_any_call():
    def never(x):
        raise AssertionError("called")

    with pytest.raises(NotChecked, match=r"need about 513 GiB\. The free memory is enough for \d+ cells"):
        check(torch.exp, never, args=(torch.randn(3, 5),), shapes={"input.0": 2**16, "input.1": 2**16})


def test_a_function_whose_forward_is_decorated_takes_its_arguments():
    def decorated(forward):
        return functools.wraps(forward)(lambda *args, **kwargs: forward(*args, **kwargs))

    class Doubling(torch.autograd.Function):
        forward = staticmethod(decorated(lambda ctx, x: x + x))

    assert kernlaw.check(lambda x: 2 * x, Doubling.apply, args=(torch.randn(3),), cases=20).conforms


def test_a_gradient_may_scale_each_of_its_shares_before_it_adds_them():
    def reference(x, w, a, b):
        y = x * w
        return y * a + y * b

    class Distributed(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, w, a, b):
            ctx.save_for_backward(w, a, b)
            return reference(x, w, a, b)

        @staticmethod
        def backward(ctx, grad):
            w, a, b = ctx.saved_tensors
            return grad * a * w + grad * b * w, None, None, None

    x, w, a = torch.randn(3, 64)
    examples = (x.requires_grad_(), w, a, -a * 1.01)
    assert kernlaw.check(reference, Distributed.apply, args=examples, cases=100, law="*_cells").conforms
