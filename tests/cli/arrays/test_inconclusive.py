"""verify on long sums: the usual error passes, and the rest of the sound bound is inconclusive."""

import numpy as np
import pytest

FILLS = {
    "normal": lambda rng, shape: rng.standard_normal(shape, dtype=np.float32),
    "uniform": lambda rng, shape: rng.random(shape, dtype=np.float32),
    "constant": lambda rng, shape: np.full(shape, 0.1, np.float32),
}


def products(x, y):
    return x[:, :, None, :] * y.transpose(0, 2, 1)[:, None, :, :]


def four_lanes(x, y):
    terms = products(x, y)
    lanes = [np.cumsum(terms[..., lane::4], -1)[..., -1] for lane in range(4)]
    return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3])


def pairwise(x, y):
    terms = products(x, y)
    while terms.shape[-1] > 1:
        terms = np.pad(terms, [(0, 0)] * 3 + [(0, terms.shape[-1] % 2)])
        terms = terms[..., ::2] + terms[..., 1::2]
    return terms[..., 0]


ORDERS = {"blas": np.matmul, "four lanes": four_lanes, "pairwise": pairwise}


def operands(fill, k):
    rng = np.random.default_rng(k)
    return FILLS[fill](rng, (1, 16, k)), FILLS[fill](rng, (1, k, 16))


def verify(kernlaw, operation, result, *options, status=None, **arrays):
    for name, array in {**arrays, "result": result}.items():
        np.save(kernlaw.folder / f"{name}.npy", array)
    arguments = [f"{name}={name}.npy" for name in arrays]
    return kernlaw("verify", operation, *arguments, "--result", "result.npy", *options, status=status)


@pytest.mark.parametrize("k", [1024, 14336])
@pytest.mark.parametrize("order", ORDERS)
def test_usual_orders_pass_and_a_dropped_term_does_not(kernlaw, order, k):
    for fill in FILLS:
        x, y = operands(fill, k)
        verify(kernlaw, "bmm", ORDERS[order](x, y), "--allow", "common", x=x, y=y, status=0)
    x, y = operands("normal", k)
    short = ORDERS[order](x[:, :, :-1], y[:, :-1])
    done = verify(kernlaw, "bmm", short, "--allow", "common", x=x, y=y)
    assert done.returncode != 0
    assert done.stdout.startswith(("inconclusive", "does not conform"))


def test_an_offset_within_the_sound_bound_is_inconclusive(kernlaw):
    x, y = operands("normal", 14336)
    said = verify(kernlaw, "bmm", x @ y + 5, "--allow", "common", x=x, y=y, status=2).stdout
    for part in (
        "inconclusive",
        "is 5 from the exact value",
        "256 of 256 cells",
        "kernlaw check",
        "--worst-case",
    ):
        assert part in said
    verify(kernlaw, "bmm", x @ y + 5, "--allow", "common", "--worst-case", x=x, y=y, status=0)
    verify(kernlaw, "bmm", x @ y + 50, "--allow", "common", "--worst-case", x=x, y=y, status=1)
    # No freedom is advised that would not give a pass.
    assert "it conforms with" not in verify(kernlaw, "bmm", x @ y + 5, x=x, y=y, status=1).stdout


@pytest.mark.parametrize("cells", [200, 2**20])
@pytest.mark.parametrize("operation", ["sum_all", "mean_all"])
def test_sums_and_means_of_every_length(kernlaw, operation, cells):
    x = FILLS["normal"](np.random.default_rng(1), cells)
    divisor = cells if operation == "mean_all" else 1
    sound_bound = (cells - 1) * 2.0**-24 * np.abs(x).sum()
    for error, status in [(0, 0), (0.8 * sound_bound, 2), (1.2 * sound_bound, 1)]:
        result = np.float32((x.sum(dtype=np.float64) + error) / divisor)
        verify(kernlaw, operation, result, "--allow", "reorder", x=x, status=status)


def test_a_freedom_that_changes_the_terms_moves_the_usual_range(kernlaw):
    x, y = operands("uniform", 1024)
    cut = [(array.view(np.uint32) & np.uint32(0xFFFFE000)).view(np.float32) for array in (x, y)]
    verify(kernlaw, "bmm", cut[0] @ cut[1], "--allow", "common,tf32", x=x, y=y, status=0)
    verify(kernlaw, "bmm", cut[0] @ cut[1], "--allow", "common", x=x, y=y, status=1)


def test_terms_of_one_sign_fix_the_sign_of_their_sum(kernlaw):
    x = np.full(12_500_000, 0.1, np.float32)
    verify(kernlaw, "sum_all", np.float32(-1), "--allow", "reorder", "--worst-case", x=x, status=1)
