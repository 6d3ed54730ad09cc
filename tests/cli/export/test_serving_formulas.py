"""Integers, pairs of 4-bit floats and index structures in formulas: in C, in NumPy, and in files."""

import json
import struct
import sys

import kernlaw as package
import numpy as np
import pytest
import test_export
from c_subject import build
from formula_subjects import write

c = test_export.c
SMALL = ("--cases", 150, "--max-cells", 2048)

PACK = """\
operation pack(x[rows, n] in [-8, 8], shift[rows]: int8 in [-3, 3], keep[n]: bool) -> (
        pairs[rows, half]: float4_e2m1fn_x2, codes[rows, n]: int8, total[rows]: int32):
    axis n = 2 * half
    pairs[rows, half, i in 2] = x[rows, 2 * half + i]
    codes[rows, n] = cast(x[rows, n], int8) + shift[rows]
    total[rows] = sum(n: keep[n] * shift[rows])
"""
PACK_C = """
static int pack(kernlaw_call* call) {
  const kernlaw_tensor *x = kernlaw_get_tensor(call, "x"), *shift = kernlaw_get_tensor(call, "shift");
  const kernlaw_tensor *keep = kernlaw_get_tensor(call, "keep"), *pairs = kernlaw_get_tensor(call, "pairs");
  const kernlaw_tensor *codes = kernlaw_get_tensor(call, "codes"), *total = kernlaw_get_tensor(call, "total");
  const kernlaw_tensor half = {.element = KERNLAW_FLOAT4_E2M1FN};
  for (int64_t i = 0; i < pairs->cells; ++i) {
    const uint32_t first = kernlaw_encode(kernlaw_format_of(&half), kernlaw_load(x, 2 * i));
    const uint32_t second = kernlaw_encode(kernlaw_format_of(&half), kernlaw_load(x, 2 * i + 1));
    *(uint8_t*)kernlaw_cell(pairs, i) = first | second << 4;
  }
  for (int64_t i = 0; i < x->cells; ++i)
    kernlaw_store(codes, i, rintf(kernlaw_load(x, i)) + kernlaw_i64(shift, i / keep->cells));
  for (int64_t row = 0; row < total->cells; ++row) {
    int64_t sum = 0;
    for (int64_t i = 0; i < keep->cells; ++i) sum += kernlaw_i64(keep, i) * kernlaw_i64(shift, row);
    kernlaw_store(total, row, sum);
  }
  return KERNLAW_DONE;
}
KERNLAW_SUBJECT(subject) {
  kernlaw_dtypes(subject, KERNLAW_FLOAT32 | KERNLAW_BFLOAT16);
  kernlaw_offer(subject, "pack", pack)->alignment = 16;
}
"""
RAGGED = """\
operation ragged(x[total], starts[bounds]: offsets(total, int32), lens[batch]: lengths(total) in [1, inf],
                 slots[batch]: index(total, int32, distinct)) -> sums[batch], heads[batch], taken[batch]:
    axis bounds = batch + 1
    sums[batch] = sum(total: where(segment(starts, total) == batch, x[total], 0))
    heads[batch] = sum(total: where(total < lens[batch], x[total], 0))
    taken[batch] = x[slots[batch]]
"""


def ragged(x, starts, lens, slots):
    sums = [x[first:end].sum() for first, end in zip(starts, starts[1:], strict=False)]
    return np.array(sums), np.array([x[:length].sum() for length in lens]), x[slots]


def test_a_c_kernel_of_mixed_types_passes(kernlaw):
    write(kernlaw, f_kl=PACK)
    kernlaw.check("--subject", build(kernlaw, PACK_C), "--formulas", "f.kl", *SMALL, status=0)


@pytest.mark.parametrize(
    ("right", "wrong", "says"),
    [
        ("first | second << 4", "second | first << 4", "pairs[0, 0]"),
        ("rintf(", "roundf(", "codes[0, "),
        ("kernlaw_i64(shift, row)", "(uint8_t)kernlaw_i64(shift, row)", "total[0]"),
        (
            "  return KERNLAW_DONE",
            "((int8_t*)codes->data)[codes->cells] = 0; return 0",
            "past the end of codes",
        ),
    ],
)
def test_a_wrong_one_fails_and_so_does_its_reproducer(kernlaw, c, right, wrong, says):
    write(kernlaw, f_kl=PACK)
    mended = "#include <math.h>\n#include <kernlaw/subject.h>\n" + PACK_C
    buggy = mended.replace(right, wrong)
    c.library(buggy)
    options = ("--formulas", "f.kl", "--law", "pack_cells", "--dtype", "float32", *SMALL)
    case = kernlaw.case(kernlaw.check("--subject", "subject.so", *options, status=1)["pack_cells"])
    assert says in kernlaw("replay", case, status=1).stdout
    c(case, buggy, 1)
    c(case, mended, 0)


def safetensors(path, **tensors):
    header, cells = {}, b""
    for name, (dtype, shape, own) in tensors.items():
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [len(cells), len(cells) + len(own)]}
        cells += own
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + cells)


def test_eval_and_verify_with_files(kernlaw):
    write(kernlaw, f_kl=PACK)
    np.save(kernlaw.folder / "shift.npy", np.array([-2], np.int8))
    np.save(kernlaw.folder / "keep.npy", np.array([True, False, True, True]))
    call = ("pack", "--formulas", "f.kl", "x=[[0.75, -7, 2.5, 1.4]]", "shift=shift.npy", "keep=keep.npy")
    kernlaw("eval", *call, "--out", "a", status=0)
    assert "total[0] = -6" in kernlaw("eval", *call[:-1], "keep=[true, false, True, 1]", status=0).stdout
    assert "shift holds -200, which" in kernlaw("eval", *call[:-2], "shift=[-200]", call[-1], status=2).stderr
    files = [f"a/expected.{name}.npy" for name in ("pairs", "codes", "total")]
    saved = [np.load(kernlaw.folder / file) for file in files]
    assert [one.tolist() for one in saved] == [[[0xF2, 0x34]], [[-1, -9, 0, -1]], [-6]]
    assert [one.dtype for one in saved] == [np.uint8, np.int8, np.int32]
    kernlaw("verify", *call, *(word for file in files for word in ("--result", file)), status=0)
    for pairs, status in ((b"\xf2\x34", 0), (b"\x2f\x43", 1)):
        safetensors(
            kernlaw.folder / "r.safetensors",
            pairs=("F4", [1, 4], pairs),
            codes=("I8", [1, 4], saved[1].tobytes()),
            total=("I32", [1], saved[2].tobytes()),
        )
        kernlaw("verify", *call, *["--result", "r.safetensors"] * 3, status=status)


def test_the_structures_are_valid_and_reach_their_edges():
    seen = set()

    def watched(x, starts, lens, slots):
        sizes = np.diff(starts)
        assert starts.dtype == slots.dtype == np.int32 and lens.dtype == np.int64
        assert starts[0] == 0 and starts[-1] == len(x) and (sizes >= 0).all()
        assert 1 <= lens.min() <= lens.max() <= len(x) and len(set(slots)) == len(slots)
        if len(sizes) > 2:
            places = {"first": sizes[0] == 0, "last": sizes[-1] == 0, "middle": (sizes[1:-1] == 0).any()}
            seen.update(
                name for name, holds in (places | {"full": lens.max() == len(x) > 8}).items() if holds
            )
        return ragged(x, starts, lens, slots)

    package.check(package.define(RAGGED), watched, cases=150, max_cells=2048, seed=1)
    assert seen == {"first", "middle", "last", "full"}


def test_a_failure_shrinks_to_a_valid_structure():
    def reduceat(x, starts, lens, slots):
        """NumPy gives an empty segment its first cell."""
        return np.add.reduceat(x, starts[:-1].clip(max=len(x) - 1)), *ragged(x, starts, lens, slots)[1:]

    with pytest.raises(package.Nonconformance, match="sums") as failure:
        package.check(package.define(RAGGED), reduceat, cases=150, max_cells=2048, seed=1)
    x, starts, *_ = failure.value.arguments
    assert len(x) <= 2 and len(starts) == 3 and 0 in np.diff(starts)


@pytest.mark.parametrize(
    ("name", "cells", "says"),
    [
        ("starts", [1, 2, 3], r"starts\[0\] is 1"),
        ("starts", [0, 4, 3], r"starts\[[12]\] is"),
        ("starts", [0, 1, 2], r"starts\[2\] is 2"),
        ("lens", [1, 0], r"lens\[1\] is 0"),
        ("lens", [4, 1], r"lens\[0\] is 4"),
        ("slots", [2, 2], r"slots\[1\] is 2"),
    ],
)
def test_a_given_structure_that_is_broken_gets_its_position(name, cells, says):
    given = {"starts": [0, 1, 3], "lens": [1, 3], "slots": [0, 2]} | {name: cells}
    with pytest.raises(package.NotChecked, match=says):
        package.expected(package.define(RAGGED), np.ones(3, np.float32), *map(np.array, given.values()))


def test_more_distinct_indices_than_positions_are_refused_by_name():
    with pytest.raises(package.NotChecked, match="slots"):
        package.check(package.define(RAGGED), ragged, axes={"total": 3, "batch": 4})


def test_a_formula_may_keep_a_name_that_is_now_a_function():
    text = "operation f(x[n], lengths[n]) -> out[n]:\n" + "".join(
        f"    {name}[n] = x[n] + lengths[n]\n" for name in ("ceil", "log2", "exp2", "segment", "int8")
    )
    operation = package.define(text + "    out[n] = ceil[n] + log2[n] + exp2[n] + segment[n] + int8[n]")
    assert package.expected(operation, np.ones(1, np.float32), np.ones(1, np.float32)) == 10


def test_a_shipped_product_beside_any_run_type(kernlaw):
    pytest.importorskip("ml_dtypes")
    kernel = """
import ml_dtypes, numpy as np
DTYPES = ["bfloat16"]
def scaled_matmul(a, b, a_scales, b_scales):
    right = b.astype(np.float32) * b_scales.repeat(128, 0)[: len(b)].repeat(128, 1)
    return ((a.astype(np.float32) * a_scales.repeat(128, 1)) @ right.T).astype(ml_dtypes.bfloat16)
"""
    write(kernlaw, k_py=kernel)
    kernlaw.check(
        "--subject", "k.py", "--python", sys.executable, "--cases", 60, "--max-cells", 8192, status=0
    )
