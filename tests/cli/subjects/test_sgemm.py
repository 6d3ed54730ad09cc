"""The blocked sgemm of examples/ passes, and fails with any of a dozen ordinary mistakes planted in it."""

from pathlib import Path
from typing import NamedTuple

import pytest
from c_subject import build
from conftest import ROOT

SOURCE = (ROOT / "examples" / "sgemm" / "subject.c").read_text()


class Mistake(NamedTuple):
    right: str
    wrong: str
    # The sides of the square products, of 512, 1,000 and 2,048, at which assert_close catches it.
    # soak_sgemm.py measures them.
    caught_by_assert_close: tuple[int, ...]


PACK_A = "pack_a(from(a, ic, pc), mc, kc);"
PACK_B = "pack_b(from(b, pc, jc), kc, nc);"

# Each comment says what the mistake needs in order to show.
MISTAKES = {
    # k past KC.
    "later_panels_overwrite": Mistake("kc, pc > 0);", "kc, 0);", (512, 1000, 2048)),
    # k past KC, and a ragged tile.
    "edge_tiles_overwrite": Mistake("tile, mr, nr, accumulate);", "tile, mr, nr, 0);", (512, 1000, 2048)),
    # k past KC, and no multiple of it.
    "panel_count_rounded_down": Mistake(
        "pc < k; pc += KC", "pc < k && (!pc || pc + KC <= k); pc += KC", (1000,)
    ),
    # k a multiple of KC.
    "last_panel_is_remainder": Mistake("min(KC, k - pc)", "k - pc > KC ? KC : k % KC", (512, 2048)),
    # A short panel of k, and n past NR.
    "short_panels_spaced_as_whole": Mistake("packed_b + jr * kc", "packed_b + jr * KC", (1000,)),
    # m past MC.
    "a_block_ignores_its_row": Mistake(PACK_A, "pack_a(from(a, 0, pc), mc, kc);", (512, 1000, 2048)),
    # n past NC, and k past KC.
    "b_block_loses_its_panel": Mistake(
        PACK_B, "pack_b(jc ? from(b, 0, jc) : from(b, pc, 0), kc, nc);", (2048,)
    ),
    # n past NC, and m past MC or k past KC.
    "a_packed_for_first_columns_only": Mistake(PACK_A, "if (jc == 0) " + PACK_A, (2048,)),
    # k past KC, and an A whose rows are not dense.
    "a_panel_offset_ignores_stride": Mistake(
        PACK_A, "matrix block = from(a, ic, 0); block.data += pc; pack_a(block, mc, kc);", ()
    ),
    # n past NC, and a B whose rows are not dense.
    "b_block_offset_ignores_stride": Mistake(
        PACK_B, "matrix block = from(b, pc, 0); block.data += jc; pack_b(block, kc, nc);", ()
    ),
    # A ragged last row of tiles. The result itself is right.
    "edge_tiles_store_every_row": Mistake("tile, mr, nr, accumulate);", "tile, MR, nr, accumulate);", ()),
    # k of 0.
    "empty_sum_unwritten": Mistake("if (k == 0) clear(c, m, n);", "", ()),
}


def build_sgemm(kernlaw, mistake=None):
    source = SOURCE
    if mistake:
        assert source.count(mistake.right) == 1
        source = source.replace(mistake.right, mistake.wrong)
    # -O3 takes seconds to unroll the tiles, which is longer than most of the checks.
    return build(kernlaw, source, "-O2", "-march=native")


def check_product(kernlaw, subject, *arguments, status):
    laws = kernlaw.check(
        "--subject", subject, "--allow", "common", "--law", "bmm_cells", *arguments, status=status
    )
    return laws["bmm_cells"]


def test_the_example_passes(kernlaw):
    subject = Path(kernlaw.program).with_name("sgemm.so")
    assert check_product(kernlaw, subject, status=0)["status"] == "passed"


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_fails(kernlaw, name):
    assert check_product(kernlaw, build_sgemm(kernlaw, MISTAKES[name]), status=1)["status"] == "failed"
