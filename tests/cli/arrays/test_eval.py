"""eval and verify, on arrays that NumPy itself writes."""

import io
import json
import struct

import numpy as np
import pytest

F32 = np.float32
ARRAY = np.arange(24, dtype=F32).reshape(2, 3, 4) / F32(7)


def results(kernlaw, *arguments):
    return json.loads(kernlaw("eval", *arguments, "--json", status=0).stdout)["results"]


def words(array):
    return [f"0x{word:08x}" for word in np.array(array, "<f4").ravel().view("<u4")]


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def with_shape(shape):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}, }}\n".encode()
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("0.1", "0x3dcccccd"),
        ("9/10", "0x3f666666"),
        ("-0", "0x80000000"),
        ("0X7FA00001", "0x7fa00001"),
        ("-Infinity", "0xff800000"),
        ("nan", "0x7fc00000"),
        ("16777217", "0x4b800000"),
        # By way of a double, this lands on the tie and goes down.
        ("1.00000005960464477539062500000000000001", "0x3f800001"),
        ("1.000000059604644775390625", "0x3f800000"),
        ("340282356779733661637539395458142568447", "0x7f7fffff"),
        ("340282356779733661637539395458142568448", "0x7f800000"),
        ("7.1e-46", "0x00000001"),
        ("1e99999999999999999999999", "0x7f800000"),
        ("-1e-99999999999999999999999", "0x80000000"),
        ("0e99999999999", "0x00000000"),
        ("0." + "0" * 2999 + "1e3000", "0x3f800000"),
    ],
    ids=lambda value: value[:30],
)
def test_numbers_are_rounded_once_alone_and_in_lists(kernlaw, text, word):
    assert results(kernlaw, "flatten", f"x={text}")[0]["words"] == [word]
    assert results(kernlaw, "flatten", f'x=[[{text}], ["{text}"]]')[0]["words"] == [word, word]


def test_eval_prints_cells_and_refusals(kernlaw):
    assert "out[1] = 0.3 (0x3e99999a)" in kernlaw("eval", "add", "b=[1, 0.2]", "a=0.1", status=0).stdout
    assert (
        kernlaw("eval", "add", "a=[1,2]", "b=[1,2,3]", status=0).stdout == "refused: incompatible-broadcast\n"
    )
    assert results(kernlaw, "sum_axis", "x=[[],[]]", "axis=1", "keepdim=true")[0]["shape"] == [2, 1]


def test_adam_takes_decimals_exactly(kernlaw):
    def scalars(beta2):
        return results(kernlaw, "adam_scalars", "lr=0.001", "beta1=0.9", f"beta2={beta2}", "eps=1e-8", "t=1")

    assert scalars("0.999") == scalars("999/1000") != scalars("0x3f7fbe77")
    assert scalars("0.999")[0]["words"] == words(0.001 * 0.001**0.5 / 0.1)


def test_a_tape(kernlaw):
    np.save(kernlaw.folder / "g.npy", F32([2, 4]))
    tape = '[{"value": [1, 1], "grad": "g.npy"}, {"operands": [0], "value": 5, "grad": null}]'
    call = ("sgd_step", f"tape={tape}", "lr=1/2", "params=[0]")
    assert [entry["decimals"] for entry in results(kernlaw, *call, "--out", "o")] == [["0", "-1"], ["5"]]
    first, second = (("--result", f"o/expected.tape{i}.value.npy") for i in (0, 1))
    kernlaw("verify", *call, *first, *second, status=0)
    assert "tape[0].value has shape []" in kernlaw("verify", *call, *second, *first, status=1).stdout
    assert "tape[0].value, then tape[1].value" in kernlaw("verify", *call, *first, status=2).stderr


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("dtype", ["<f4", ">f4"])
def test_arrays_as_numpy_writes_them(kernlaw, version, dtype):
    for array in (ARRAY, np.asfortranarray(ARRAY), np.array(F32(0.1)), np.zeros((2, 0, 3), F32)):
        (kernlaw.folder / "x.npy").write_bytes(npy(array.astype(dtype), version))
        kernlaw("eval", "reshape", "x=x.npy", f"shape={array.shape}", "--out", ".", status=0)
        saved = np.load(kernlaw.folder / "expected.out.npy")
        assert (saved.shape, saved.dtype, words(saved)) == (array.shape, F32, words(array))


def test_eval_replaces_only_the_arrays_that_it_wrote(kernlaw):
    def save(value, status):
        call = ("add_backward", f"dz={value}", "a=0", "b=0", "ga=0", "gb=0")
        return kernlaw("eval", *call, "--out", ".", status=status).stderr

    ga, gb = (kernlaw.folder / f"expected.{name}.npy" for name in ("ga", "gb"))
    np.save(gb, F32(7))
    assert "expected.gb.npy exists" in save(1, 2)
    assert np.load(gb) == 7 and not ga.exists()
    gb.unlink()
    save(1, 0)
    kernlaw("eval", "flatten", "x=1", "--out", ".", status=0)
    save(2, 0)
    np.save(gb, F32(7))
    save(3, 2)
    assert (np.load(ga), np.load(gb)) == (2, 7)


def test_the_stored_array_is_still_read(kernlaw, root):
    (result,) = results(kernlaw, "flatten", f"x={root}/tests/fixtures/array-version-2.npy")
    assert result["decimals"] == ["1", "2", "3", "-0", "0.1", "inf"]


@pytest.mark.parametrize(
    ("cause", "content"),
    [
        ("float64", npy(np.zeros(2))),
        ("int32", npy(np.zeros(2, np.int32))),
        ("structured", npy(np.zeros(2, [("a", F32)]))),
        ("truncated", npy(ARRAY)[:-1]),
        ("truncated", npy(ARRAY)[:20]),
        ("truncated", with_shape((2**28,))),
        ("trailing", npy(ARRAY) + b"\0"),
        ("version 4.0", b"\x93NUMPY\x04" + npy(ARRAY)[7:]),
        ("2^32", with_shape((2**31, 2**31, 4))),
        ("rank 8", npy(np.zeros((1,) * 9, F32))),
        ("whole numbers", with_shape((-1,))),
        ("empty", b""),
        ("does not begin", b"1.0, 2.0\n"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_arrays(kernlaw, cause, content):
    (kernlaw.folder / "bad.npy").write_bytes(content)
    error = kernlaw("eval", "flatten", "x=bad.npy", status=2).stderr
    assert "bad.npy" in error and cause in error


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("flaten x=1", "did you mean 'flatten'"),
        ("sum_axis x=[1] axis=0 keepdims=1", "did you mean 'keepdim'"),
        ("add a=1", "'b' is missing"),
        ("add a=1 a=1 b=1", "'a' is given twice"),
        ("add 1 2", "NAME=VALUE"),
        ("flatten x=[[1,2],[3]]", "ragged"),
        ("flatten x=[1,[2]]", "ragged"),
        ("flatten x=[1,2", "expected"),
        ("flatten x=1,5", "expected"),
        ("flatten x=0x10", "eight digits"),
        ("flatten x=1/0", "denominator of 0"),
        ("flatten x=absent.npy", "No such file"),
        ("flatten x=" + "[" * 65 + "]" * 65, "64"),
        ("mean_axis x=[1] axis=-1", "whole number"),
        ("mean_axis x=[1] axis=4294967296", "2^32"),
        ("sum_all_backward dy=1 shape=[65536,65537]", "2^32"),
        ("adam_scalars lr=1e-99999999999 beta1=0 beta2=0 eps=0 t=1", "4,096 bits"),
        ("adam_scalars lr=1 beta1=0 beta2=0 eps=0 t=1000000001", "10^9"),
        ("bounds extent=1 start=0 stop=1", "inner definition"),
    ],
)
def test_bad_arguments(kernlaw, arguments, cause):
    assert cause in kernlaw("eval", *arguments.split(), status=2).stderr


def test_verify_shows_the_first_wrong_cell_and_counts_them(kernlaw):
    np.save(kernlaw.folder / "a.npy", ARRAY)
    out = ARRAY + F32(1)
    call = ("verify", "add", "a=a.npy", "b=1", "--result", "out.npy")
    np.save(kernlaw.folder / "out.npy", out)
    assert "24 cells" in kernlaw(*call, status=0).stdout
    out[0, 1, 3:] = out[1, 2, 2:] = 9
    np.save(kernlaw.folder / "out.npy", out)
    text = kernlaw(*call, "--allow", "common", status=1).stdout
    assert "out[0, 1, 3] is 9 (0x41100000), and should be 2 (0x40000000)" in text
    assert "3 of 24" in text and "no freedom" in text


def test_verify_names_the_smallest_set_of_freedoms(kernlaw):
    # The product is 1 + 2^-11 + 2^-24, whose last bit only a fused update keeps.
    call = ("verify", "sgd_update", "p=[1, 1e-45]", "g=[0x3f800800, 0]", "lr=0x3f800800", "--result")
    assert "--allow fma\n" in kernlaw(*call, "[0xba000400, 1e-45]", status=1).stdout
    assert "--allow fma,flush\n" in kernlaw(*call, "[0xba000400, 0]", status=1).stdout
    kernlaw(*call, "[0xba000400, 0]", "--allow", "fma,flush", status=0)
    kernlaw(*call, "[0xba000000, 1e-45]", status=0)


def test_verify_on_nans_shapes_and_refused_calls(kernlaw):
    kernlaw("verify", "add", "a=nan", "b=1", "--result", "0xffc00001", status=0)
    kernlaw("verify", "flatten", "x=nan", "--result", "[0xffc00001]", status=1)
    assert "should have []" in kernlaw("verify", "sum_all", "x=[1]", "--result", "[1]", status=1).stdout
    refused = kernlaw("verify", "sgd_update", "p=1", "g=0", "lr=-1", "--result", "1", status=1)
    assert "invalid-learning-rate" in refused.stdout
