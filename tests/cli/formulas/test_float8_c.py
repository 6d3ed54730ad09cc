"""float8_e5m2 with C subjects, case files, and arrays on disk."""

import json
import struct

import numpy as np
import pytest
from c_subject import build
from float8_subjects import SCALE, SCALE_C
from formula_subjects import write

RIGHT = "kernlaw_store(out, i, y)"
BYTE = "*(uint8_t*)kernlaw_cell(out, i)"
PAST_OUT = "((uint8_t*)out->data)[out->cells]"


def check(kernlaw, *arguments, status, store=RIGHT, epilogue=""):
    write(kernlaw, f_kl=SCALE)
    subject = build(kernlaw, SCALE_C.replace("STORE", store).replace("EPILOGUE", epilogue))
    options = ("--formulas", "f.kl", "--law", "scale_cells", "--cases", 200, "--max-cells", 4096)
    return kernlaw.check("--subject", subject, *options, *arguments, status=status)["scale_cells"]


def test_a_right_kernel_passes_beside_each_run_type(kernlaw):
    check(kernlaw, "--fence", status=0)
    laws = kernlaw.report()["laws"]
    assert [law["dtype"] for law in laws] == ["float32", "bfloat16", "float8_e5m2"]
    assert all(law["accuracy"]["sharp"] > 10 * law["accuracy"]["blunt"] for law in laws)


@pytest.mark.parametrize(
    ("store", "epilogue", "says"),
    [
        (f"{RIGHT}; if (fabsf(kernlaw_load(out, i)) > fabsf(y)) --{BYTE}", "", "wrong-value"),
        ("kernlaw_store(out, i, fabsf(y) > 448 ? copysignf(448, y) : y)", "", "448 (0x"),
        ("kernlaw_store(out, i, fabsf(y) < 0x1p-14f ? 0 : y)", "", "wrong-value"),
        (f"if (i < 5) {RIGHT}", "", "was never written"),
        # The poison must not pass for the infinity or the NaN that belongs there.
        (f"if (!(fabsf(y) >= 61440)) {RIGHT}", "", "was never written"),
        (f"if (y == y) {RIGHT}", "", "was never written"),
        # What a kernel may make of the guard past its input: each of the type's NaNs.
        *(
            (RIGHT, f"{PAST_OUT} = {code}", "1 cell past the end of out")
            for code in (0, 0x7D, 0x7E, 0x7F, 0xFD, 0xFE, 0xFF)
        ),
    ],
)
def test_a_wrong_kernel_fails_and_its_shrunk_case_replays(kernlaw, store, epilogue, says):
    law = check(kernlaw, "--dtype", "float32", status=1, store=store, epilogue=epilogue)
    assert says in kernlaw.last.stdout
    assert law["counterexample"]["cells"] <= 12
    case = kernlaw.case(law)
    assert json.loads(case.read_text())["input"]["arguments"]["x"]["dtype"] == "float8_e5m2"
    assert says in kernlaw("replay", case, status=1).stdout
    build(kernlaw, SCALE_C.replace("STORE", RIGHT).replace("EPILOGUE", ""))
    kernlaw("replay", case, status=0)


@pytest.mark.parametrize("code", [0x03, 0x75, 0xF9])
def test_a_kernel_that_misreads_one_rare_code_fails(kernlaw, code):
    store = f"kernlaw_store(out, i, *(uint8_t*)kernlaw_cell(x, i) == {code} ? y / 2 : y)"
    check(kernlaw, "--dtype", "float32", status=1, store=store)
    assert f"({code:#04x})" in kernlaw.last.stdout


def test_eval_and_verify_with_files(kernlaw):
    write(kernlaw, f_kl=SCALE)
    np.save(kernlaw.folder / "x.npy", np.array([[0x3C, 0x3D, 0x7B]], np.uint8))  # 1, 1.25 and 57344
    call = ("scale", "--formulas", "f.kl", "x=x.npy", "w=[1.125, 1.125, 1.5]")
    assert "as uint8" in kernlaw("eval", *call, "--out", "a", status=0).stdout
    # A tie goes to even, 1.40625 goes up, and 86016 overflows.
    assert np.load(kernlaw.folder / "a/expected.out.npy").tolist() == [[0x3C, 0x3E, 0x7C]]
    total = ("--result", "a/expected.total.npy")
    kernlaw("verify", *call, "--result", "a/expected.out.npy", *total, status=0)
    header = json.dumps({"out": {"dtype": "F8_E5M2", "shape": [1, 3], "data_offsets": [0, 3]}}).encode()
    for cells, status in (
        (b"\x3c\x3e\x7c", 0),
        (b"\x3c\x3e\x7b", 0),
        (b"\x3c\x3e\x7a", 1),
        (b"\x3c\x3f\x7c", 1),
    ):
        (kernlaw.folder / "r.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + cells)
        kernlaw("verify", *call, "--result", "r.safetensors", *total, status=status)


def test_bit_exact_operations_refuse_it(kernlaw):
    dtype = ("--dtype", "float8_e5m2")
    assert "other types are for formulas" in kernlaw("eval", "add", "a=1", "b=1", *dtype, status=2).stderr
    for subject in ("impl", "oracle"):
        done = kernlaw("check", "--subject", subject, "--op", "add", *dtype, status=2)
        assert "other types are for formulas" in done.stdout + done.stderr
