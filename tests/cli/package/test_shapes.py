"""The shapes that a check sends: pairs of classes, repeated rows, and few for a kernel that compiles."""

import json
import time

import kernlaw as package
import numpy as np
import pytest


def tanh(x):
    return np.tanh(x)


def test_a_fault_of_two_axes_is_found_and_written_out(tmp_path):
    def kernel(x):
        out = tanh(x)
        if x.shape[1] == 96 and len(x) > 5000:
            out[-1, -1] += 1
        return out

    with pytest.raises(package.Nonconformance, match=r"(?s)shape \[5001, 96\].*out\[5000, 95\]") as failed:
        package.check("tanh", kernel, law="tanh_cells", max_cells=1 << 21, out=tmp_path)
    assert "repeated" not in str(failed.value)


def test_the_report_has_the_pairs_that_were_met(tmp_path):
    def pairs(cases):
        package.check("tanh", tanh, law="tanh_cells", max_cells=1 << 14, cases=cases, out=tmp_path)
        return json.loads((tmp_path / "report.json").read_text())["laws"][0]["sizes"]["pairs"]

    short, nearly, full = pairs(300), pairs(999), pairs(1000)
    assert [factor["name"] for factor in full["factors"]] == ["rows", "n", "layout"]
    assert 0 < short["met"] < full["met"] / 2 and nearly["met"] > 0.98 * full["met"]
    assert full["met"] == full["due"] > 600
    assert f"Pairs of classes met: {full['met']} of" in (tmp_path / "index.html").read_text()


def test_a_shape_past_the_limit_is_refused_at_once():
    with pytest.raises(package.NotChecked, match=r"past the limit of 2\^32 cells"):
        package.check("tanh", tanh, shapes={"rows": 1 << 17, "n": 1 << 16})


def shapes_sent(busy_for, sleep_for=0.0):
    seen = set()

    def kernel(x):
        end = time.process_time() + (busy_for if (x.shape, x.strides) not in seen else 0)
        seen.add((x.shape, x.strides))
        while time.process_time() < end:
            pass
        time.sleep(sleep_for)
        return tanh(x)

    report = package.check("tanh", kernel, cases=60, max_cells=1 << 14)
    return seen, str(report)


def test_a_kernel_that_compiles_gets_the_same_few_shapes_at_any_speed():
    (quick, said), (slow, _) = shapes_sent(0.02), shapes_sent(0.05)
    assert quick == slow and len(quick) < 42
    assert "compiles tanh for each shape" in said


def test_a_kernel_that_is_merely_slow_gets_every_shape():
    (quick, _), (slow, said) = shapes_sent(0), shapes_sent(0, 0.003)
    assert quick == slow and len(quick) > 60
    assert "compiles" not in said


NORM = """
operation norm(x[batch, tokens, heads, d] in [-1e15, 1e15]) -> out[batch, tokens, heads, d]:
    centre[batch, tokens, heads] = mean(d: x[batch, tokens, heads, d])
    spread[batch, tokens, heads] = mean(d: square(x[batch, tokens, heads, d] - centre[batch, tokens, heads]))
    out[batch, tokens, heads, d] = ((x[batch, tokens, heads, d] - centre[batch, tokens, heads])
                                    * rsqrt(spread[batch, tokens, heads] + 1e-5))
"""


@pytest.mark.parametrize("seed", range(1, 9))
def test_a_variance_in_one_pass_shows_within_30_cases(seed):
    def one_pass(x):
        centre = x.mean(-1, keepdims=True)
        spread = np.maximum((x * x).mean(-1, keepdims=True) - centre * centre, 0)
        return (x - centre) / np.sqrt(spread + np.float32(1e-5))

    with pytest.raises(package.Nonconformance, match="wrong-value"):
        package.check(package.define(NORM), one_pass, cases=30, seed=seed, law="norm_cells")
