"""assert_conforms, expected and define."""

import os
import subprocess
import sys
from fractions import Fraction

import kernlaw
import numpy as np
import pytest
from conftest import PACKAGE_PATH

DOUBLE = "operation softmax(x[n]) -> out[n]:\n    out[n] = 2 * x[n]"


def normal(*shape, dtype="f4"):
    return np.random.default_rng(shape).normal(size=shape).astype(dtype)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def test_a_right_result_passes_and_a_wrong_one_is_an_assertion():
    a, b = normal(20, 30), normal(30, 10)
    kernlaw.assert_conforms("matmul", a @ b, a, b)
    wrong = a @ b
    wrong[3, 4] += 0.01
    with pytest.raises(AssertionError, match=r"out\[3, 4\] is") as caught:
        kernlaw.assert_conforms("matmul", wrong, a, b)
    assert isinstance(caught.value, kernlaw.Nonconformance) and caught.value.arguments[0] is a


def test_freedoms_are_named_as_keywords():
    x = np.float32([2**24, 1, 1])
    with pytest.raises(kernlaw.Nonconformance, match='allow="reorder"'):
        kernlaw.assert_conforms("sum_all", np.float32(2**24 + 2), x)
    kernlaw.assert_conforms("sum_all", np.float32(2**24 + 2), x, allow="fma, reorder")


def test_any_layout_byte_order_and_rank():
    a, b = normal(4, 6)[::-1, ::2], np.broadcast_to(normal(3).astype(">f4"), (4, 3))
    kernlaw.assert_conforms("add", np.asfortranarray(a + b), a, b)
    assert kernlaw.expected("add", np.float16(1), np.float16(2)).dtype == "f2"
    assert kernlaw.expected("sum_axis", np.zeros((0, 3), "f4"), -2, keepdim=False).tolist() == [0, 0, 0]
    assert (
        kernlaw.expected("softmax", np.zeros((2, 3, 4), "f4")).tolist() == np.full((2, 3, 4), 0.25).tolist()
    )


def test_arguments_of_every_kind():
    p, g = np.float32([1, 2]), np.float32([2, 2])
    assert kernlaw.expected("sgd_update", p, g, np.float32(0.5)).tolist() == [0, 1]
    assert kernlaw.expected("sgd_step", [{"value": p, "grad": g}], 0.5, [0]).tolist() == [0, 1]
    assert kernlaw.expected("permute", normal(2, 3), (1, 0)).shape == (3, 2)
    assert kernlaw.expected("adam_scalars", 1, Fraction(1, 2), 0, 0, 1) == (2, 0)
    loss = kernlaw.expected("cross_entropy", np.zeros((2, 1), "f4"), np.int32([0, -100]))
    assert loss.tolist() == [0, 0] and p.tolist() == [1, 2]
    dy, x, w = normal(3, 8), normal(3, 8)[::-1], normal(8)
    results = kernlaw.expected("rms_norm_backward", dy, x, w, eps=1e-5)
    kernlaw.assert_conforms("rms_norm_backward", results, dy, x, w, 1e-5)


@pytest.mark.parametrize(
    ("call", "options", "error", "message"),
    [
        (("sofmax", normal(2), normal(2)), {}, kernlaw.NotChecked, "did you mean 'softmax'"),
        (("softmax", normal(2), normal(2)), {"alow": "gpu"}, TypeError, "did you mean 'allow'"),
        (("softmax", normal(2), normal(2)), {"allow": "gpuu"}, kernlaw.NotChecked, "did you mean 'gpu'"),
        (("matmul", normal(2, 2), normal(2, 2)), {}, TypeError, r"missing b for matmul\(a"),
        (("matmul", normal(2, 2), normal(2, 3), normal(2, 2)), {}, kernlaw.NotChecked, "k is already 3"),
        (("add", normal(2), normal(2), normal(3)), {}, kernlaw.NotChecked, "incompatible-broadcast"),
        (("exp", normal(2), normal(2, dtype="f8")), {}, TypeError, "x is float64"),
        (("exp", normal(2, dtype="f8"), normal(2)), {}, TypeError, "the result is float64"),
        (("add", normal(2), normal(2), normal(2, dtype="f2")), {}, kernlaw.NotChecked, "one type"),
        (("exp", None, normal(2)), {}, TypeError, "not NoneType"),
        (("exp", normal(2), "/etc/passwd"), {}, TypeError, "not str"),
        (("exp", normal(3), normal(2)), {}, kernlaw.Nonconformance, "shape"),
        (("log", normal(2), -np.ones(2, "f4")), {}, kernlaw.Nonconformance, "gives NaN"),
    ],
)
def test_bad_input_is_never_a_pass(call, options, error, message):
    with pytest.raises(error, match=message):
        kernlaw.assert_conforms(*call, **options)
    assert not issubclass(kernlaw.NotChecked, AssertionError)


def test_a_definition_changes_no_other_call(tmp_path):
    x = np.float32([0, 0])
    mine = kernlaw.define(DOUBLE)
    assert str(mine) == DOUBLE + "\n"
    (tmp_path / "mine.kl").write_text("\ufeff" + DOUBLE.replace("2 *", "1 +"))
    for _ in range(2):
        assert kernlaw.expected(mine, x + 1).tolist() == [2, 2]
        assert kernlaw.expected("softmax", x, formulas=tmp_path / "mine.kl").tolist() == [1, 1]
        assert kernlaw.expected("softmax", x, dtype_of={"out": np.float16}).dtype == "f2"
        assert kernlaw.expected("softmax", x).dtype == "f4"
        assert kernlaw.expected("softmax", x).tolist() == [0.5, 0.5]
    with pytest.raises(kernlaw.NotChecked, match="2:18: unknown name 'y'"):
        kernlaw.define(DOUBLE.replace("* x", "* y"))
    with pytest.raises(kernlaw.NotChecked, match="2 operations"):
        kernlaw.define(DOUBLE + "\n" + DOUBLE.replace("softmax", "other"))


@pytest.mark.parametrize(
    "content", [DOUBLE.encode("utf-16"), DOUBLE.capitalize().encode(), b"operation other(x[n]) ->"], ids=len
)
def test_every_file_of_formulas_is_parsed(content, tmp_path):
    bad, good, x = tmp_path / "bad.kl", tmp_path / "good.kl", np.float32([0, 0])
    bad.write_bytes(content)
    good.write_text(DOUBLE)
    for op, files in [("softmax", bad), ("softmax", [bad, good]), (kernlaw.define(DOUBLE), [bad])]:
        with pytest.raises(kernlaw.NotChecked, match=r"bad\.kl(:1:| .*UTF-16)"):
            kernlaw.assert_conforms(op, x + 0.5, x, formulas=files)
        with pytest.raises(kernlaw.NotChecked, match=r"bad\.kl(:1:| .*UTF-16)"):
            kernlaw.check(op, np.copy, formulas=files)


def test_a_later_file_of_formulas_wins(tmp_path):
    first, second, x = tmp_path / "first.kl", tmp_path / "second.kl", np.float32([1])
    first.write_text(f"{DOUBLE}\n{DOUBLE.replace('softmax', 'helper')}")
    second.write_text(DOUBLE.replace("2 *", "3 *"))
    assert kernlaw.expected("softmax", x, formulas=[first, second]) == 3
    assert kernlaw.expected("softmax", x, formulas=[second, first]) == 2
    assert kernlaw.expected("helper", x, formulas=[first, second]) == 2
    assert kernlaw.expected("softmax", x) == 1


@pytest.mark.parametrize("libraries", ["numpy numpy", "torch torch", "numpy torch", "torch numpy"])
def test_a_result_in_an_arguments_memory_is_not_checked(libraries):
    of_result, of_argument = (
        pytest.importorskip("torch").from_numpy if name == "torch" else np.asarray
        for name in libraries.split()
    )
    x = np.full((4, 4), 0.5, "f4")
    for result, argument in [(x, x), (x[:, :2], x[:, 1:3]), (x.T, x), (x[:2, :2], x[1:3, 1:3])]:
        with pytest.raises(kernlaw.NotChecked, match="shares memory with x.*copy of its old values"):
            kernlaw.assert_conforms("softmax", of_result(result), of_argument(argument))
    for result, argument in [(x[:, :2], x[:, 2:]), (x[:, ::2], x[:, 1::2]), (x[:2, :2], x[2:, :2])]:
        kernlaw.assert_conforms("softmax", of_result(result), of_argument(argument))
    kernlaw.assert_conforms("transpose", of_result(x.T), of_argument(x), 0, 1)
    kernlaw.assert_conforms("slice", of_result(x[1:3]), of_argument(x), 0, 1, 3, 1)


def test_an_updated_tensor_needs_a_copy_of_its_old_values():
    p, g = np.float32([1, 2]), np.float32([0, 0])
    with pytest.raises(kernlaw.NotChecked, match="result 0 shares memory with p"):
        kernlaw.assert_conforms("sgd_update", (p,), p, g, 0.5)
    with pytest.raises(kernlaw.NotChecked, match=r"shares memory with tape\[0\].value"):
        kernlaw.assert_conforms("sgd_step", p, [{"value": p, "grad": g}], 0.5, [0])
    kernlaw.assert_conforms("sgd_update", (p,), p.copy(), g, 0.5)


def test_one_result_may_come_in_a_tuple():
    x = normal(3)
    kernlaw.assert_conforms("tanh", (np.tanh(x),), x)
    with pytest.raises(kernlaw.Nonconformance):
        kernlaw.assert_conforms("tanh", (x + 5,), x)


def test_a_view_past_the_limit_is_refused_uncopied(torch):
    for huge in np.broadcast_to(np.float32(1), (2**24, 2**24)), torch.ones(1).expand(2**24, 2**24):
        with pytest.raises(kernlaw.NotChecked, match=r"x has shape .* limit. That is 2\^32 cells"):
            kernlaw.expected("exp", huge)
        with pytest.raises(kernlaw.NotChecked, match="the result has shape"):
            kernlaw.assert_conforms("exp", huge, normal(2))


def test_tensors_with_gradients_in_bfloat16(torch):
    x = torch.randn(5, 40).bfloat16().requires_grad_()
    view = x.t()[::2]
    kernlaw.assert_conforms("softmax", torch.softmax(view, -1), view)
    right = kernlaw.expected("softmax", view)
    assert right.dtype == torch.bfloat16 and right.shape == view.shape
    with pytest.raises(kernlaw.Nonconformance):
        kernlaw.assert_conforms("softmax", right * 1.02, view)
    with pytest.raises(TypeError, match="the result is on meta"):
        kernlaw.assert_conforms("softmax", right.to("meta"), view)


def test_a_forked_process_has_its_own_oracle_and_none_is_left():
    script = """
import os, sys, kernlaw, numpy as np
from kernlaw._oracle import Shared
assert "torch" not in sys.modules
one = np.float32(1)
kernlaw.expected("add", one, one)
if os.fork() == 0:
    sys.exit(0 if kernlaw.expected("add", one, one) == 2 else 1)
assert os.wait()[1] == 0 and kernlaw.expected("sub", one, one) == 0
print(Shared.oracle.process.pid)
"""
    env = {**os.environ, "PYTHONPATH": PACKAGE_PATH}
    pid = subprocess.check_output([sys.executable, "-B", "-c", script], env=env, text=True)
    assert not os.path.exists(f"/proc/{pid.strip()}")
