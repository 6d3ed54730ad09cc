"""C subjects in bfloat16 and float16, and the header's helpers."""

import ctypes

import numpy as np
import pytest
from c_subject import build, build_add, check_law
from half_c_subject import BOTH, RIGHT, build_half_add

CONVERT = """
void convert(void* from, int from_type, void* to, int to_type, int64_t n) {
  const kernlaw_tensor source = {from, from_type, 1, n, {n}, {1}}, target = {to, to_type, 1, n, {n}, {1}};
  for (int64_t i = 0; i < n; ++i) kernlaw_store(&target, i, kernlaw_load(&source, i));
}
"""


def statuses(kernlaw, *arguments, status):
    check_law(kernlaw, "subject.so", "--max-cells", 4096, *arguments, status=status)
    return {law["dtype"]: law["status"] for law in kernlaw.report()["laws"]}


@pytest.mark.parametrize(("element", "infinity"), [(2, 0x7F80), (4, 0x7C00)], ids=["bfloat16", "float16"])
def test_helpers_on_every_value_and_every_tie(kernlaw, element, infinity):
    library = ctypes.CDLL(str(kernlaw.folder / build(kernlaw, CONVERT)))

    def convert(cells, to):
        out = np.empty(len(cells), to)
        source, target = (
            (ctypes.c_void_p(a.ctypes.data), element if a.itemsize == 2 else 1) for a in (cells, out)
        )
        library.convert(*source, *target, ctypes.c_int64(len(cells)))
        return out

    every = np.arange(2**16, dtype=np.uint16)
    values = (every.astype("u4") << 16).view("f4") if element == 2 else every.view("f2").astype("f4")
    assert np.array_equal(convert(every, "f4"), values, equal_nan=True)
    assert np.array_equal(convert(every, "u2"), every)

    below = every[:infinity]
    steps = np.diff(values[:infinity])
    ties = values[:infinity] + np.append(steps, steps[-1]) / np.float32(2)
    for nudge, rounded in ((-1, below), (0, below + below % 2), (1, below + 1)):
        near = (ties.view("i4") + nudge).view("f4")
        assert np.array_equal(convert(near, "u2"), rounded)
        assert np.array_equal(convert(-near, "u2"), rounded | 0x8000)
    tiny, huge, nan = convert(np.uint32([1, 0x7F7FFFFF, 0x7F800001]), "u2")
    assert (tiny, huge) == (0, infinity) and infinity < nan < 0x8000


def test_declared_types_are_the_default(kernlaw):
    build_half_add(kernlaw)
    assert statuses(kernlaw, status=0) == {"bfloat16": "passed", "float16": "passed"}
    assert statuses(kernlaw, "--dtype", "float16", status=0) == {"float16": "passed"}


def test_a_fault_in_one_type_is_found_there(kernlaw):
    body = f"if (out->element == KERNLAW_BFLOAT16 && i == 2) continue; {RIGHT}"
    build_half_add(kernlaw, body, f"KERNLAW_FLOAT32 | {BOTH}")
    assert statuses(kernlaw, status=1) == {"float32": "passed", "bfloat16": "failed", "float16": "passed"}
    assert "never written" in kernlaw.last.stdout


def test_a_library_that_names_no_type_gets_only_float32(kernlaw):
    build_add(kernlaw, 'if (a->element != 1) fclose(fopen("sent", "w"));')
    kernlaw(
        "check", "--subject", "subject.so", "--law", "add_cells", "--cases", 40, "--dtype", "f32,bf16,f16"
    )
    assert [law["dtype"] for law in kernlaw.report("kernlaw-out")["laws"] if law["status"] == "passed"] == [
        "float32"
    ]
    assert not (kernlaw.folder / "sent").exists()


@pytest.mark.parametrize("dtypes", ["0", "KERNLAW_FLOAT16 | 8"])
def test_unknown_types_are_refused(kernlaw, dtypes):
    library = build_half_add(kernlaw, dtypes=dtypes)
    assert "kernlaw_dtypes takes" in kernlaw("check", "--subject", library, status=2).stderr


def test_gdb_gets_the_cells_of_the_case(kernlaw):
    build_half_add(kernlaw, f"if (a->element == KERNLAW_FLOAT16 && x == 1) abort(); {RIGHT}")
    case = kernlaw.case(check_law(kernlaw, "subject.so", "--dtype", "float16", status=1))
    done = kernlaw("replay", case, "--gdb", "--gdb-arg=-batch", "--gdb-arg=-ex=run", status=1)
    assert "Program received signal SIGABRT" in done.stdout
