"""Follows docs/formulas.md as a reader would."""

import re

from conftest import ROOT

PAGE = (ROOT / "docs/formulas.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_the_kernel_fails_as_shown_and_passes_once_mended(kernlaw):
    kernel, mended = blocks("python")
    command, *shown = blocks("console")[0].splitlines()
    arguments = (*command.split()[2:], "--cases", 200)
    (kernlaw.folder / "add_norm.kl").write_text(blocks("text")[0])
    (kernlaw.folder / "kernels.py").write_text(kernel)
    printed = kernlaw(*arguments, "--law", "*_cells", status=1).stdout
    # Which case is found depends on the generators, so the one shown is judged by itself.
    assert shown[0] in printed and shown[-1] in printed
    call = ("add_norm", "x=0", "residual=1", "w=0", "eps=0x38800000", "--formulas", "add_norm.kl")
    judged = kernlaw(
        "verify", *call, "--result", "[[0x3f7ffc00]]", "--result", "[[1]]", "--allow", "gpu", status=1
    ).stdout
    assert re.search(r"should be 0.9999695 .* permitted error", shown[-3]).group() in judged
    (kernlaw.folder / "kernels.py").write_text(re.sub(r"    scale = .*\n", mended, kernel))
    kernlaw(*arguments, "--dtype", "float32,float16", status=0)


def test_one_axis_as_two(kernlaw):
    (kernlaw.folder / "f.kl").write_text(blocks("text")[2])
    printed = kernlaw(
        "eval", "block_means", "x=[1, 3, 5, 9]", "blocks=2", "--formulas", "f.kl", status=0
    ).stdout
    assert re.findall(r"= (\S+)", printed) == ["2", "7"]


def test_every_shipped_formula_is_listed():
    files = (ROOT / "formulas/library").glob("*.kl")
    shipped = {name for file in files for name in re.findall(r"^operation (\w+)", file.read_text(), re.M)}
    assert len(shipped) == 28
    assert shipped == set(re.findall(r"`(\w+)\(", PAGE.partition("## The shipped formulas")[2]))
