"""eval and verify on 16-bit dumps. PyTorch and ml_dtypes wrote the two fixtures."""

import json
import struct
import subprocess

import numpy as np
import pytest
from conftest import ROOT
from test_eval import npy, results

TORCH = ROOT / "tests/fixtures/torch.safetensors"
ML_DTYPES = ROOT / "tests/fixtures/array-ml-dtypes.npy"
# In both, [[1, 2.5, -0], [256, 0.1, inf]] in bfloat16.
A = ["0x3f80", "0x4020", "0x8000", "0x4380", "0x3dcd", "0x7f80"]
EVERY = np.arange(2**16, dtype="<u2").reshape(16, 64, 64)


def flat(kernlaw, value, *more):
    (result,) = results(kernlaw, "flatten", f"x={value}", *more)
    return result["dtype"], result["words"]


def safetensors(header, data=bytes(4)):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def entry(**changes):
    return {"dtype": "BF16", "shape": [2], "data_offsets": [0, 4], **changes}


@pytest.mark.parametrize(
    ("dtype", "cells"),
    [
        # By way of a float32, the second of each lands on the tie and goes down.
        ("bfloat16", {"1.00390625": "0x3f80", "1.00390625000001": "0x3f81", "3.4e38": "0x7f80"}),
        ("float16", {"2049": "0x6800", "2049.0000001": "0x6801", "65519.9999": "0x7bff", "65520": "0x7c00"}),
        ("bfloat16", {"1/3": "0x3eab", "-1e-50": "0x8000", "nan": "0x7fc0", "0xFF81": "0xff81"}),
        ("float16", {"3e-8": "0x0001", "-inf": "0xfc00", "nan": "0x7e00", "0x7c01": "0x7c01"}),
    ],
)
def test_numbers_are_rounded_once_to_the_type(kernlaw, dtype, cells):
    assert flat(kernlaw, f"[{', '.join(cells)}]", "--dtype", dtype) == (dtype, list(cells.values()))


def test_scalars_stay_float32(kernlaw):
    # 1 + 2^-10 is no bfloat16. Rounded to one, it would leave 0.
    np.save(kernlaw.folder / "lr.npy", np.float32(1 + 2**-10))
    for lr in ("1.0009765625", "0x3f802000", "lr.npy"):
        text = kernlaw("eval", "sgd_update", "p=1", "g=1", f"lr={lr}", "--dtype", "bf16", status=0).stdout
        assert text == "dtype: bfloat16\np = -0.0009765625 (0xba80)\n"


@pytest.mark.parametrize(
    ("code", "dtype", "saved_as"),
    [("f2", None, "<f2"), ("i2", "torch.bfloat16", "<u2"), ("u2", "half", "<f2"), ("u2", "bf16", "<u2")],
)
def test_every_bit_survives_reading_and_saving(kernlaw, code, dtype, saved_as):
    option = ("--dtype", dtype) if dtype else ()
    call = ("reshape", "x=x.npy", f"shape={EVERY.shape}", *option)
    for array in (EVERY.view(f"<{code}"), np.asfortranarray(EVERY.byteswap().view(f">{code}"))):
        np.save(kernlaw.folder / "x.npy", array)
        kernlaw("eval", *call, "--out", ".", status=0)
        saved = np.load(kernlaw.folder / "expected.out.npy")
        assert saved.dtype == saved_as and np.array_equal(saved.view("<u2"), EVERY)
    kernlaw("verify", *call, "--result", "expected.out.npy", status=0)


def test_bits_of_no_type_need_the_option(kernlaw):
    np.save(kernlaw.folder / "again.npy", np.load(ML_DTYPES))
    np.save(kernlaw.folder / "bits.npy", np.load(ML_DTYPES).view(np.uint16))
    for file in (ML_DTYPES, "again.npy", "bits.npy", f"{TORCH}:bits"):
        assert flat(kernlaw, file, "--dtype", "bfloat16") == ("bfloat16", A)
        assert "--dtype bfloat16" in kernlaw("eval", "flatten", f"x={file}", status=2).stderr
        assert "bfloat16" in kernlaw("eval", "flatten", f"x={file}", "--dtype", "float32", status=2).stderr
    assert "is bfloat16" in kernlaw("eval", "flatten", f"x={ML_DTYPES}", "--dtype", "half", status=2).stderr


def test_safetensors_by_name(kernlaw):
    assert flat(kernlaw, f"{TORCH}:a") == ("bfloat16", A)
    assert flat(kernlaw, f"{TORCH}:wide") == ("float32", [word + "0000" for word in A])
    assert flat(kernlaw, f"{TORCH}:layer.0/half")[1][:4] == ["0x3c00", "0x4100", "0x8000", "0x5c00"]
    assert flat(kernlaw, f"{TORCH}:none") == ("float16", [])
    text = kernlaw("verify", "add", f"a={TORCH}", f"b={TORCH}", "--result", TORCH, status=0).stdout
    assert text == "conforms: 6 cells checked in bfloat16\n"
    for value in (TORCH, f"{TORCH}:A", f"{TORCH}:"):
        assert "from 'a', 'b', 'bits', 'ids'," in kernlaw("eval", "flatten", f"x={value}", status=2).stderr
    assert "I64" in kernlaw("eval", "flatten", f"x={TORCH}:ids", status=2).stderr


def test_the_only_tensor_needs_no_name_and_a_tape_takes_names(kernlaw):
    (kernlaw.folder / "g.safetensors").write_bytes(safetensors({"w:0": entry()}, b"\x80\x3f\x00\x40"))
    assert flat(kernlaw, "g.safetensors") == ("bfloat16", ["0x3f80", "0x4000"])
    kernlaw("eval", "flatten", "x=g.safetensors:x", status=2)
    tape = ' [{"value": [0.1, 3], "grad": "g.safetensors:w:0"}]'
    (value,) = results(kernlaw, "sgd_step", f"tape={tape}", "lr=0", "params=[0]")
    assert value["words"] == ["0x3dcd", "0x4040"]


def test_one_tensor_of_a_large_file(kernlaw):
    size = 2**34
    header = {"big": entry(shape=[2**16, 2**17], data_offsets=[0, size])}
    header |= {f"t{i}": entry(data_offsets=[size + 4 * i, size + 4 * i + 4]) for i in range(50000)}
    with open(kernlaw.folder / "m.safetensors", "wb") as file:
        file.write(safetensors(header, b""))
        file.seek(size, 1)
        file.write(np.arange(50000, dtype="<u4").tobytes())
    assert flat(kernlaw, "m.safetensors:t258")[1] == ["0x0102", "0x0000"]
    assert "2^32" in kernlaw("eval", "flatten", "x=m.safetensors:big", status=2).stderr
    assert "and 49981 more" in kernlaw("eval", "flatten", "x=m.safetensors", status=2).stderr
    (kernlaw.folder / "m.safetensors").unlink()


def test_an_array_from_a_pipe_gives_the_type(kernlaw):
    command = [kernlaw.program, "eval", "add", "a=0.1", "b=/dev/stdin"]
    done = subprocess.run(command, input=npy(np.zeros((), np.float16)), capture_output=True, check=True)
    assert b"(0x2e66)" in done.stdout


BAD_FILES = [
    ("empty", b""),
    ("truncated within", safetensors({"x": entry()})[:30]),
    ("is truncated", safetensors({"x": entry()}, b"123")),
    ("trailing", safetensors({"x": entry()}, b"12345")),
    ("16 MiB", b"\xff" * 20),
    ("Git LFS", b"version https://example.org/spec/v1\n"),
    ("torch.save", b"PK\x03\x04" + bytes(20)),
    ("is a .npy file", npy(np.zeros(1, np.float16))),
    ("not a JSON object", safetensors(b'{"x": ')),
    ("not a JSON object", safetensors(b"[" * 200000 + b"]" * 200000)),
    ("no tensor", safetensors({"__metadata__": {}}, b"")),
    ("data_offsets", safetensors({"x": 7})),
    ("data_offsets", safetensors({"x": entry(data_offsets=[4, 0])})),
    ("overlap", safetensors({"x": entry(), "y": entry()})),
    ("gap", safetensors({"x": entry(data_offsets=[2, 6])}, bytes(6))),
    ("takes 6 bytes", safetensors({"x": entry(shape=[3])})),
    ("whole numbers", safetensors({"x": entry(shape=[-2])})),
    ("2^32", safetensors({"x": entry(shape=[2**31, 2**31, 4])})),
    ("rank 8", safetensors({"x": entry(shape=[1] * 8 + [2])})),
    ("no dtype", safetensors({"x": entry(dtype=None)})),
    ("'?[2J'", safetensors({"\x1b[2J": entry(dtype="F8_E4M3")})),
]


@pytest.mark.parametrize(("cause", "content"), BAD_FILES, ids=[cause for cause, _ in BAD_FILES])
def test_bad_safetensors(kernlaw, cause, content):
    (kernlaw.folder / "bad.safetensors").write_bytes(content)
    error = kernlaw("eval", "flatten", "x=bad.safetensors", status=2).stderr
    assert "bad.safetensors" in error and cause in error


@pytest.mark.parametrize(
    ("arguments", "causes"),
    [
        ("a=T:a b=T:wide", ("is float32, but a", "is bfloat16")),
        ("a=1 b=T:a --dtype float16", ("is bfloat16, but --dtype is float16",)),
        ("a=1 b=0x3f800000 --dtype bf16", ("four digits, such as 0x3f80",)),
        ("a=1 b=0x3f80", ("eight digits", "--dtype")),
        ("a=1 b=1 --dtype float64", ("float32, bfloat16, float16",)),
        ("a=1 b=1 --dtype bfloat16,float16", ("only one",)),
    ],
)
def test_types_that_do_not_fit(kernlaw, arguments, causes):
    arguments = [word.replace("T:", f"{TORCH}:") for word in arguments.split()]
    error = kernlaw("eval", "add", *arguments, status=2).stderr
    assert all(cause in error for cause in causes), error


def test_a_result_of_another_type_fails(kernlaw):
    call = ("verify", "reshape", "shape=[2,3]")
    for x, result in (("a", "wide"), ("wide", "a")):
        text = kernlaw(*call, f"x={TORCH}:{x}", "--result", f"{TORCH}:{result}", status=1).stdout
        assert "bfloat16" in text and "float32" in text
    listed = (*call, "x=[1, 2.5, -0, 256, 0.1, inf]", "--result", f"{TORCH}:a")
    assert "in bfloat16" in kernlaw(*listed, status=0).stdout
    kernlaw(*listed, "--dtype", "float32", status=1)


def test_a_sum_kept_in_half_is_named_with_a_warning(kernlaw):
    call = ("verify", "sum_all", "x=[256, 1, 1]", "--dtype", "bfloat16", "--allow", "gpu", "--result")
    kernlaw(*call, "258", status=0)
    text = kernlaw(*call, "256", status=1).stdout
    assert "is 256 (0x4380), and should be 258 (0x4381)" in text
    assert "half-sums" in text and "loses accuracy" in text
