"""The memory that a default check gives a kernel in the test's own process."""

import ctypes
import json
import os
import subprocess
import sys

import kernlaw as package
import numpy as np
import pytest
from conftest import PACKAGE_PATH

FEW = {"cases": 100, "law": "*_cells"}


def softmax(x, out=None):
    e = np.exp(x - x.max(-1, keepdims=True))
    return np.divide(e, e.sum(-1, keepdims=True, dtype=np.float64).astype(x.dtype), out=out)


def into(x, out):
    softmax(x, out)


def test_a_result_used_as_scratch_fails_in_an_inputs_buffer():
    def scratch(x, out):
        out[...] = x.max(-1, keepdims=True)
        out[...] = np.exp(x - out)
        out /= out.sum(-1, keepdims=True)

    package.check("softmax", scratch, **FEW)
    package.check("softmax", into, out_layouts=["aliased"], **FEW)
    with pytest.raises(package.Nonconformance, match="out lies in the buffer of x"):
        package.check("softmax", scratch, out_layouts=["aliased"], **FEW)


def reads_one_more(x):
    if x.flags.c_contiguous:
        ctypes.string_at(x.ctypes.data + x.nbytes, x.itemsize)
    return softmax(x)


def test_a_read_past_the_end_fails_and_the_process_lives():
    with pytest.raises(package.Nonconformance, match="a cell was read.* 1 cell past the end of x") as failed:
        package.check("softmax", reads_one_more, **FEW)
    assert "shape [1, 1]" in str(failed.value)
    package.check("softmax", reads_one_more, fence=False, **FEW)


def test_a_read_before_the_start_fails():
    def reads_one_before(x):
        if x.flags.c_contiguous:
            ctypes.string_at(x.ctypes.data - x.itemsize, x.itemsize)
        return softmax(x)

    with pytest.raises(package.Nonconformance, match="the page that ends 1 cell before x"):
        package.check("softmax", reads_one_before, **FEW)


@pytest.mark.parametrize("alignment", [4, 16])
def test_padded_rows_have_a_unit_stride_and_are_aligned(alignment):
    gaps = set()

    def kernel(x, out):
        for tensor in x, out:
            assert tensor.strides[1] == 4 and tensor.strides[0] % alignment == 0
            assert tensor.ctypes.data % alignment == 0
        gaps.add(x.strides[0] // 4 - x.shape[1])
        softmax(x, out)

    package.check(
        "softmax", kernel, layouts=["padded"], out_layouts=["padded"], alignment=alignment, cases=300
    )
    assert {0, 8, 64} <= gaps


def test_padded_rows_taken_as_packed_fail():
    def packed(x):
        return softmax(np.lib.stride_tricks.as_strided(x, strides=(4 * x.shape[1], 4)))

    package.check("softmax", packed, layouts=["contiguous"], **FEW)
    with pytest.raises(package.Nonconformance, match=r"passes on contiguous copies.*layouts=\["):
        package.check("softmax", packed, layouts=["contiguous", "padded"], cases=7)


def test_a_misaligned_start_is_named_with_its_keyword():
    def vectorised(x):
        x = np.ascontiguousarray(x)
        if x.ctypes.data % 16:
            raise RuntimeError("misaligned address")
        return softmax(x)

    def aligned(x):
        return vectorised(x) if x.flags.c_contiguous else softmax(x)

    with pytest.raises(package.Nonconformance, match="passes on aligned copies.*alignment=16"):
        package.check("softmax", aligned, **FEW)
    package.check("softmax", aligned, alignment=16, **FEW)


def wraps(x):
    out = softmax(x)
    out[np.arange(len(x)) * (x.strides[0] // 4) >= 2**31] = 0
    return out


def test_far_offsets_are_tried_unless_ruled_out():
    with pytest.raises(package.Nonconformance, match=r"(?s)strides \[1073741824, 1\].*max_index"):
        package.check("softmax", wraps, **FEW)
    package.check("softmax", wraps, max_index=2**31 - 1, **FEW)


def test_far_offsets_are_reported_as_not_tried_under_a_cap(tmp_path):
    code = (
        "import resource; resource.setrlimit(resource.RLIMIT_AS, (16 << 30, 16 << 30))\n"
        "import kernlaw, test_kernel_memory as t\n"
        "print(kernlaw.check('softmax', t.wraps, out='out', **t.FEW))"
    )
    path = os.pathsep.join([PACKAGE_PATH, *sys.path])
    done = subprocess.run(
        [sys.executable, "-B", "-c", code],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert "far offsets, since the address space is capped" in done.stdout, done.stderr
    (law,) = json.loads((tmp_path / "out/report.json").read_text())["laws"]
    assert "a far stride on axis 0 of x" in law["sizes"]["unmapped"]


def test_layouts_of_a_result_that_the_kernel_never_gets_are_refused():
    with pytest.raises(package.NotChecked, match="out_layouts cannot be tried"):
        package.check("softmax", lambda x: softmax(x), out_layouts=["aliased"], **FEW)


def test_a_pass_says_if_it_had_no_fences_or_no_far_offsets():
    whole = str(package.check("softmax", into, **FEW))
    assert "fences" not in whole and "2^31" not in whole
    narrowed = str(package.check("softmax", into, layouts=["contiguous"], fence=False, **FEW))
    assert "offsets past 2^31; fences, which show a stray read" in narrowed


def test_a_named_shape_that_is_declined_is_said_to_be():
    def kernel(x):
        if x.shape[1] == 777:
            raise NotImplementedError
        return softmax(x)

    with pytest.raises(package.NotChecked, match="n=777 was not judged, as the subject declined it"):
        package.check("softmax", kernel, shapes={"n": 777}, **FEW)


def test_one_row_is_priced_as_a_row_that_cannot_repeat():
    with pytest.raises(package.NotChecked, match="need about 64 GiB"):
        package.check("softmax", into, shapes={"rows": 1, "n": 2**32 - 1})
