"""Wrong kernels that get no pass. Each has a right twin that does."""

import inspect
import sys

import kernlaw as package
import numpy as np
import pytest
from kernlaw._operation import described

NOT_CHECKED = 2
ERRORS = {1: package.Nonconformance, NOT_CHECKED: package.NotChecked}
FLAGS = {"shapes": "shape", "max_shapes": "max-shapes", "max_cells": "max-cells"}


#: One engine judges for the package and the command. These tests are of options, which each reads for itself.
both_ways = pytest.mark.parametrize("check", ["package", "command"], indirect=True)


@pytest.fixture
def check(request, kernlaw):
    """Checks a function that needs only NumPy, asserts the status, and gives what the user reads."""

    def in_process(op, kernel, status, **options):
        if status == 0:
            return str(package.check(op, kernel, **options))
        with pytest.raises(ERRORS[status]) as caught:
            package.check(op, kernel, **options)
        return str(caught.value)

    def by_command(op, kernel, status, layouts=None, **options):
        settings = "import numpy as np\nVALIDATES = False\n" + (f"LAYOUTS = {layouts}\n" if layouts else "")
        (kernlaw.folder / "k.py").write_text(settings + inspect.getsource(kernel))
        if not isinstance(op, str):
            (kernlaw.folder / "k.kl").write_text(str(op))
            op, options["formulas"] = op.name, "k.kl"
        flags = [f"--{FLAGS.get(key, key)}={value}" for key, value in options.items()]
        subject = ("--subject", "k.py", "--python", sys.executable, "--op", f"{op}={kernel.__name__}")
        return kernlaw("check", *subject, *flags, status=status).stdout

    run = by_command if getattr(request, "param", None) == "command" else in_process
    return lambda op, kernel, status, **options: run(op, kernel, status, **{"cases": 100, **options})


def softmax(x):
    e = np.exp(x.astype("f4") - x.max(-1, keepdims=True))
    return (e / e.sum(-1, keepdims=True)).astype(x.dtype)


def uniform(x):
    return np.full_like(x, 1 / x.shape[1])


def choosy(x):
    if x.shape[1] == 77 or x.dtype == np.float16 or not x.flags.c_contiguous:
        raise NotImplementedError
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


@pytest.mark.parametrize("most", [1, 2])
@both_ways
def test_the_first_shapes_are_ordinary(check, most):
    check("softmax", uniform, 1, max_shapes=most, cases=10)
    check("softmax", softmax, 0, max_shapes=most, cases=10)


def test_calls_that_could_not_show_a_fault_earn_no_pass(kernlaw):
    with pytest.raises(package.NotChecked, match="could have shown a fault"):
        package.check("softmax", softmax, max_cells=1, cases=50)
    (kernlaw.folder / "k.py").write_text("VALIDATES = False\ndef add(a, b):\n    return a + b\n")
    kernlaw("check", "--subject", "k.py", "--max-cells", 1, "--cases", 50, status=NOT_CHECKED)


@pytest.mark.parametrize(
    ("named", "said"),
    [
        ({"shapes": "n=77"}, "the shape n=77 was not judged"),
        ({"layouts": ["contiguous", "permuted"]}, "the layout 'permuted' was not judged"),
        ({"dtype": "float32,float16"}, "softmax in float16"),
    ],
)
@both_ways
def test_what_was_named_must_be_judged(check, named, said):
    assert said in check("softmax", choosy, NOT_CHECKED, **named)
    check("softmax", softmax, 0, **named)


@both_ways
def test_what_was_not_named_may_be_declined(check):
    check("softmax", choosy, 0)


@both_ways
def test_one_shape_of_the_users_own_is_enough(check):
    check("softmax", softmax, 0, max_shapes=1, shapes="rows=3,n=77")
    check("softmax", uniform, 1, max_shapes=1, shapes="rows=3,n=77")


def with_junk(x):
    return 2 * x, x[:, 0] + 1


@pytest.mark.parametrize("value", ["within(x[rows, 0], 100, 100)", "(1 / 0) * x[rows, 0] - 1 / 0"])
def test_each_result_earns_its_own_pass(check, value):
    pair = package.define(
        f"operation pair(x[rows, n]) -> large[rows, n], small[rows]:\n"
        f" large[rows, n] = 2 * x[rows, n]\n small[rows] = {value}"
    )
    assert "most cells of small" in check(pair, with_junk, NOT_CHECKED)
    x = np.ones((4, 64), np.float32)
    with pytest.raises(package.NotChecked, match="small: "):
        package.assert_conforms(pair, with_junk(x), x)


def hiding_matmul(a, b):
    return np.nan_to_num(a @ b, nan=123, posinf=np.inf, neginf=-np.inf)


def hiding_silu(x):
    return np.where(np.isnan(x), np.float32(0), x / (1 + np.exp(-x)))


def dropping_relu(x):
    return np.fmax(x, 0)


def keeping_relu(x):
    return np.maximum(x, 0)


def fussy_tanh(x):
    return np.tanh(np.asarray_chkfinite(x))


RELU = "operation relu(x[n]) -> out[n]:\n out[n] = maximum(x[n], 0)"


@pytest.mark.parametrize(("op", "kernel"), [("matmul", hiding_matmul), ("silu", hiding_silu)])
def test_a_nan_may_not_be_hidden(check, op, kernel):
    assert "should be nan" in check(op, kernel, 1)


@pytest.mark.parametrize("kernel", [dropping_relu, keeping_relu])
def test_a_maximum_may_drop_a_nan_or_keep_it(check, kernel):
    check(package.define(RELU), kernel, 0)


@both_ways
def test_a_nan_may_be_refused(check):
    assert "declined" in check("tanh", fussy_tanh, 0)


def test_a_tensor_with_a_range_gets_no_nan(check):
    ranged = "operation f(x[n] in [-80, 80]) -> out[n]:\n out[n] = x[n] / (1 + exp(-x[n]))"
    check(package.define(ranged), hiding_silu, 0)


def test_nan_in_the_users_own_data():
    a, b = np.ones((4, 3), np.float32), np.ones((3, 2), np.float32)
    a[1:, 0] = np.nan
    package.assert_conforms("matmul", a @ b, a, b)
    for wrong in (hiding_matmul(a, b), np.full((4, 2), np.nan, np.float32)):
        with pytest.raises(package.Nonconformance):
            package.assert_conforms("matmul", wrong, a, b)
    x = np.array([np.nan, 1, 2], np.float32)
    for kernel in (dropping_relu, keeping_relu):
        package.assert_conforms(package.define(RELU), kernel(x), x)
    with pytest.raises(package.Nonconformance, match="permits only 0, or NaN"):
        package.assert_conforms(package.define(RELU), np.nan_to_num(x, nan=123), x)


def fused_attention(q, k, v, scale, causal):
    k, v = (np.repeat(t, q.shape[1] // t.shape[1], 1) for t in (k, v))
    s, c = q @ k.swapaxes(2, 3), np.float32(scale * np.log2(np.e))
    if causal:
        s = np.where(np.tri(*s.shape[2:], dtype=bool), s, -np.inf).astype("f4")
    e = np.exp2((s.astype("f8") * c - s.max(-1, keepdims=True) * c).astype("f4"))
    return e @ v / e.sum(-1, keepdims=True)


@pytest.mark.parametrize("check", ["command"], indirect=True)
def test_nan_on_large_scores_fails_and_the_range_that_is_named_passes(check):
    options = {"allow": "gpu", "max_cells": 512, "law": "*_cells"}
    check("attention", fused_attention, 1, **options)
    # The command now starts from its stored case.
    said = check("attention", fused_attention, 1, **options)
    limit = said.split("With every input in [-")[1].split(",")[0]
    text = described("attention")._formula
    ranged = package.define(text.replace("1e15", limit).replace("1e30", limit))
    check(ranged, fused_attention, 0, **options, seed=2)


def overflowing_norm(x, w, eps):
    scale = 1 / np.sqrt((x * x).astype("f4").mean(-1, keepdims=True) + np.float32(eps))
    return (x * scale * w).astype(x.dtype)


def test_overflow_in_a_step_needs_its_own_freedom(check):
    options = {"dtype": "float16", "max_cells": 4096}
    said = check("rms_norm", overflowing_norm, 1, allow="half-steps,half-sums", **options)
    assert "only half-overflow would permit" in said and "explained by" not in said
    check("rms_norm", overflowing_norm, 0, allow="half-steps,half-overflow", **options)


def loses_last_row(a, b):
    out = (a.astype("f4") @ b.astype("f4")).astype(a.dtype)
    out[-1] *= a.shape[1] < 2048
    return out


def test_rows_left_at_zero_are_explained_by_nothing():
    a, b = (np.random.default_rng(1).standard_normal(shape).astype("f2") for shape in [(4, 2048), (2048, 4)])
    out = loses_last_row(a, b)
    for call in [("matmul", out, a, b), ("bmm", out[None], a[None], b[None])]:
        with pytest.raises(package.Nonconformance, match="no freedom explains it$"):
            package.assert_conforms(*call, allow="common")


def test_a_fault_that_only_a_blunt_freedom_permits_is_unexplained():
    def loses_ordinary_rows(x):
        out = np.cumsum(x, 1, "f4").astype(x.dtype)
        out[:, -1] *= x.shape[1] < 2048 or not 0.5 < x.astype("f4").std() < 2 or (x == x.round()).all()
        return out

    options = {"dtype": "float16", "shapes": "rows=1,n=2048", "max_shapes": 1, "law": "*_cells"}
    with pytest.raises(package.Nonconformance, match="no freedom explains it\n?$"):
        package.check("cumsum", loses_ordinary_rows, **options)


def rounds_its_products(dy, y):
    dot = (dy * y).astype("f4").sum(-1, keepdims=True)
    return (y.astype("f4") * (dy - dot)).astype(y.dtype)


@both_ways
def test_a_rounded_product_is_no_tf32_and_its_cast_is_named(check):
    options = {"dtype": "float16", "max_cells": 256, "law": "*_cells"}
    said = check("softmax_backward", rounds_its_products, 1, **options)
    assert "explained by half-steps" in said and "tf32" not in said
    assert "cast(dy[rows, n] * y[rows, n]) in dot" in said
    text = described("softmax_backward")._formula
    with_cast = package.define(text.replace("dy[rows, n] * y[rows, n]", "cast(dy[rows, n] * y[rows, n])"))
    check(with_cast, rounds_its_products, 0, **options)


def test_a_cast_is_named_on_the_users_own_data():
    dy, y = (np.random.default_rng(seed).random((64, 4)).astype("f2") for seed in (1, 2))
    with pytest.raises(package.Nonconformance, match=r"cast\(dy\[rows, n\] \* y\[rows, n\]\) in dot"):
        package.assert_conforms("softmax_backward", rounds_its_products(dy, y), dy, y)
