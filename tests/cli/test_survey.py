"""How the survey sorts failures and counts operations, and that its page has its findings."""

from conftest import ROOT
from survey_library import libraries, unexplained
from survey_tables import Standing, finding_tables

KERNELS = """
import numpy as np

VALIDATES = False

def add(a, b): return a + b
def sub(a, b): return b - a
def div(a, b): return a * (np.float32(1) / b)
def mul(a, b): raise NotImplementedError
def exp(x): return np.where(x > 88, np.float32("inf"), np.exp(x))
def log(x): return -np.log(x)
"""


def test_operations_are_counted_and_only_a_matching_failure_is_sorted(kernlaw):
    (kernlaw.folder / "k.py").write_text(KERNELS)
    options = ("--op", "all", "--law", "*_cells", "--cases", 200, "--max-cells", 256)
    laws = kernlaw.check("--subject", "k.py", *options, status=1)
    standing = Standing(list(laws.values()))
    assert (standing.conforming, standing.departing) == ({"add"}, {"sub", "exp", "log"})
    assert standing.needs == {"div": {"reciprocal"}}
    mlx = libraries()["mlx"]
    assert [law["name"] for law in unexplained(list(laws.values())) if mlx.finding_of(law)] == ["exp_cells"]
    assert mlx.finding_of(laws["log_cells"] | {"name": "exp_cells"}) is None


def test_the_page_has_every_finding():
    assert (ROOT / "docs/findings.md").read_text().endswith(finding_tables(list(libraries().values())))
