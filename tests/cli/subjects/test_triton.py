"""The Triton example, in Triton's interpreter."""

import json

from conftest import TORCH_PYTHON, needs_torch

pytestmark = needs_torch
INTERPRET = {"TRITON_INTERPRET": "1"}


def check(kernlaw, subject, *arguments, status):
    options = ("--python", TORCH_PYTHON, "--allow", "gpu", "--jobs", 1, "--max-cells", 20_000)
    kernlaw.check("--subject", subject, *options, *arguments, status=status, env=INTERPRET)
    return {(law["name"], law["dtype"]): law for law in kernlaw.report()["laws"]}


def planted(kernlaw, root, right, wrong):
    source = (root / "examples/triton/add_and_bmm.py").read_text()
    assert source.count(right) == 1
    (kernlaw.folder / "wrong.py").write_text(source.replace(right, wrong))
    return "wrong.py"


def test_example_conforms(kernlaw, root):
    laws = check(
        kernlaw, root / "examples/triton/add_and_bmm.py", "--require", "add,bmm", "--cases", 30, status=0
    )
    for name in ("add_cells", "bmm_cells"):
        assert laws[name, "float32"]["status"] == laws[name, "float16"]["status"] == "passed"


def test_accumulating_in_the_element_type_is_caught(kernlaw, root):
    right = 'input_precision="ieee")'
    subject = planted(kernlaw, root, right, right + ".to(out.dtype.element_ty).to(tl.float32)")
    # Two steps of the kernel's loop, in few cells, since each call of the shrinker is slow here.
    sizes = ("--axis", "batch=1", "--axis", "n=1..4", "--axis", "k=40", "--axis", "m=1..4")
    laws = check(
        kernlaw, subject, "--law", "bmm_cells", "--dtype", "float16", *sizes, "--cases", 40, status=1
    )
    assert "half-sums" in laws["bmm_cells", "float16"]["explained_by"]


def test_offsets_in_32_bits_fail_on_a_far_stride(kernlaw, root):
    source = (root / "examples/triton/add_and_bmm.py").read_text()
    (kernlaw.folder / "wrong.py").write_text(source.replace(".to(tl.int64)", ""))
    ones, axis = ["0x3f800000"] * 3, {"depth": 0, "step": 1, "gap": 0}
    layout = {"offset": 0, "axes": [axis, {**axis, "pitch_log2": 30}, axis]}
    x = {"dtype": "float32", "shape": [1, 3, 1], "words": ones, "layout": layout}
    y = {"dtype": "float32", "shape": [1, 1, 3], "words": ones}
    failure = {"kind": "wrong-value", "message": "", "allowed": [], "explained_by": [], "classes": []}
    call = {"operation": "bmm", "arguments": {"x": x, "y": y}}
    case = {"format": 3, "law": "bmm_cells", "subject": "", "input": call, "before": [], "failure": failure}
    (kernlaw.folder / "case.json").write_text(json.dumps(case))
    replay = ("replay", "case.json", "--python", TORCH_PYTHON, "--subject")
    assert "out[0, 2, 0] is nan" in kernlaw(*replay, "wrong.py", status=1, env=INTERPRET).stdout
    kernlaw(*replay, root / "examples/triton/add_and_bmm.py", status=0, env=INTERPRET)
