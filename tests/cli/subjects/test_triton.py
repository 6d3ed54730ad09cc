"""The Triton example, in Triton's interpreter."""

from conftest import TORCH_PYTHON, needs_torch

pytestmark = needs_torch


def check(kernlaw, subject, *arguments, status):
    options = ("--python", TORCH_PYTHON, "--allow", "gpu", "--jobs", 1, "--max-cells", 20_000)
    kernlaw.check("--subject", subject, *options, *arguments, status=status, env={"TRITON_INTERPRET": "1"})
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
