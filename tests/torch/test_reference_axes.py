"""Which extents of the examples and descriptions vary, and together with which."""

import pytest
import torch
import torch.nn.functional as F
from definitions import defined, heading, notes, randn
from kernlaw import NotChecked, indices, one_of, scalar, size, tensor
from torch import nn


def product(a, b):
    return a @ b


def attention(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, enable_gqa=True)


def test_two_square_matrices_give_three_axes():
    definition = defined(product, args=(randn(64, 64), randn(64, 64)))
    assert heading(product, args=(randn(64, 64), randn(64, 64))) == [
        "(a[a_0, a_1], b[a_1, b_1]) -> out[a_0, b_1]:"
    ]
    assert definition.document["example_extents"] == {"a_0": 64, "a_1": 64, "b_1": 64}
    assert definition.document["labels"] == {"a_0": "a.0", "a_1": "a.1", "b_1": "b.1"}
    assert len(set(definition.free_axes.values())) == 3


def test_a_modules_parameters_fix_only_the_axis_that_meets_them():
    assert heading(nn.Linear(32, 8, bias=False), args=(randn(32, 32),)) == [
        "(input[input_0, 32], weight[8, 32]) -> out[input_0, 8]:"
    ]


def test_an_axis_that_a_loop_runs_over_is_free():
    def recurrence(x, decay):
        states = [x[0]]
        for step in range(1, len(x)):
            states.append(states[-1] * decay[step] + x[step])
        return torch.stack(states)

    assert heading(recurrence, args=(randn(16, 16), randn(16, 16))) == [
        "(x[x_0, x_1], decay[x_0, x_1]) -> out[x_0, x_1]:"
    ]


def test_multiples_ratios_and_differences():
    def gated(x):
        gate, up = x.chunk(2, -1)
        return gate * up

    assert heading(gated, args=(randn(64),))[1:] == ["axis out_0 = x_0 // 2", "require x_0 % 2 == 0"]
    assert heading(lambda x, c: x * torch.cat([c, c]), args=(randn(64), randn(32)))[1:] == [
        "axis x_0 = 2 * c_0"
    ]
    assert heading(lambda x, y: x[1:] * y, args=(randn(18), randn(17)))[1:] == ["axis x_0 = y_0 + 1"]


def test_groups_of_heads():
    lines = heading(attention, args=(randn(2, 8, 32, 32), randn(2, 2, 32, 32), randn(2, 2, 32, 32)))
    assert lines == [
        "(q[q_0, q_1, q_2, q_3], k[q_0, k_1, k_2, q_3], v[q_0, k_1, k_2, v_3]) -> out[q_0, q_1, q_2, v_3]:",
        "require q_1 % k_1 == 0",
    ]


def test_equal_batches_that_never_meet_are_one():
    def rotated(q, k, cos):
        return q * cos, k * cos

    (line,) = heading(rotated, args=(randn(2, 8, 4), randn(2, 8, 4), randn(4)))
    assert line.startswith("(q[q_0, q_1, q_2], k[q_0, k_1, q_2]")
    assert "weight[weight_0," in heading(F.conv1d, args=(randn(4, 3, 16), randn(4, 3, 5)))[0]


def test_a_name_that_no_shape_gives_away_is_a_parameter():
    options = {"args": (tensor("k+5"), size("k"))}
    assert heading(lambda x, k: x[:k], **options) == [
        "(x[x_0], k: integer in [1, 16]) -> out[out_0]:",
        "axis x_0 = k+5",
        "axis out_0 = k",
    ]


def test_the_first_extents_suit_every_choice():
    options = {"args": (tensor("n"), one_of(1, 4))}
    assert heading(lambda x, groups: x.view(groups, -1).flatten(), **options)[0].startswith("(x[n], groups")


def test_the_gradient_follows_an_axis_with_listed_extents():
    options = {"args": (tensor("n"),), "axes": {"n": [64, 128]}, "backward": True}
    assert "grad[n]" in heading(lambda x: x.view(-1, 64).flatten() * 2, **options)[0]


def test_least_and_greatest_extents():
    table = randn(50)
    assert heading(lambda x: x + table[: len(x)], args=(randn(20),))[1:] == ["require x_0 <= 50"]
    assert heading(nn.Conv1d(2, 2, 7, stride=3), args=(randn(2, 40),))[1:] == [
        "axis out_1 = (input_1 - 4) // 3",
        "require input_1 >= 7",
    ]
    assert "require weight_2 <= input_2" in heading(F.conv1d, args=(randn(2, 3, 16), randn(4, 3, 5)))


def test_extents_that_follow_no_rule_are_listed():
    def powers_of_two(x):
        assert len(x).bit_count() == 1
        return x + 1

    (condition,) = heading(powers_of_two, args=(randn(64),))[1:]
    extents = [int(part.split()[-1]) for part in condition.split(" or ")]
    assert 64 in extents and len(extents) > 3 and all(extent.bit_count() == 1 for extent in extents)


def test_a_batch_of_one_grows_and_a_one_that_broadcasts_stays():
    def scaled(x, cos):
        return x * cos

    assert heading(scaled, args=(randn(4, 8), randn(1, 8)))[0].startswith("(x[x_0, x_1], cos[1, x_1])")
    assert heading(scaled, args=(randn(1, 4, 8), randn(1, 8)))[0].startswith(
        "(x[x_0, x_1, x_2], cos[1, x_2])"
    )


def test_what_keeps_the_examples_shapes():
    loss, x = nn.CrossEntropyLoss(), randn(6, 9)
    assert heading(loss, args=(x, torch.arange(6))) == ["(input[6, 9]) -> out[]:"]
    assert "indices()" in notes(loss, args=(x, torch.arange(6)))
    assert heading(torch.relu, args=(x,), vary=False) == ["(input[6, 9]) -> out[6, 9]:"]
    assert heading(lambda x, keep: x * keep, args=(x, x[0] > 0)) == ["(x[x_0, 9]) -> out[x_0, 9]:"]
    assert heading(lambda x, columns: x + 1, args=(x, 9)) == ["(x[x_0, 9]) -> out[x_0, 9]:"]


def test_descriptions():
    def gather(cache, q, table, count, gain, mode):
        assert count == 2 * len(q) and table.dtype == torch.int32
        return q * cache[table].sum() * gain

    arguments = (
        tensor("pool kv", torch.float16, range=(0, 1)),
        tensor("kv*group", torch.float32, also=-torch.inf),
        indices("in", into="pool", dtype=torch.int32, also=-1),
        size("2*kv*group"),
        scalar(0.5, 2),
        one_of("a", None),
    )
    assert heading(gather, args=arguments) == [
        "(cache[pool, kv] in [0, 1], q[q_0]: float32 or -inf, table[in_2]: index(pool, int32) or -1, "
        "gain: scalar in [0.5, 2], mode: integer in [0, 1]) -> out[q_0]: float32:",
        "axis q_0 = kv*group",
    ]
    definition = defined(gather, args=arguments, set={"mode": None})
    assert definition.examples is None and definition.document["example_extents"] == {}
    assert definition.document["draws"]["mode"] == {"choices": ["'a'", "None"]}
    assert definition.options["set"] == {"mode": 1}


def test_a_description_is_tied_to_what_the_reference_ties_it_to():
    assert heading(nn.Linear(48, 2, bias=False), args=(tensor("rows n"),))[0].startswith("(input[rows, 48]")
    loss = nn.CrossEntropyLoss()
    assert heading(loss, args=(randn(6, 9), indices("input.0", into="input.1"))) == [
        "(input[input_0, input_1], target[input_0]: index(input_1, int64)) -> out[]:"
    ]


def test_axes_and_shapes_go_by_any_label_of_an_axis():
    examples = (randn(8, 8), randn(8, 8))
    definition = defined(product, args=examples, axes={"b.0": [64, 128], "a.0": 4}, shapes={"b.1": 100})
    assert "require a_1 == 64 or a_1 == 128" in definition.document["heading"]
    assert definition.options["axes"] == {"a.0": 4}
    assert definition.options["shapes"] == [{"a.1": 64}, {"a.1": 128}, {"b.1": 100}]
    assert definition.document["convention"]["ours"] == [[1, 1, [8, 100]]]
    with pytest.raises(TypeError, match="no axis 'a.2'"):
        defined(product, args=examples, axes={"a.2": 4})
    with pytest.raises(TypeError, match="a.0 is always 8"):
        defined(product, args=examples, axes={"a.0": 4}, vary=False)


@pytest.mark.parametrize(
    "make",
    [
        lambda: tensor("a/2"),
        lambda: tensor("0 n"),
        lambda: tensor((2, 3)),
        lambda: tensor("n", range=(1, 0)),
        lambda: indices("n", into="a b"),
        lambda: size("f(n)"),
        lambda: one_of(),
    ],
)
def test_a_bad_description_is_a_type_error(make):
    with pytest.raises(TypeError):
        make()


def test_descriptions_that_the_reference_never_takes():
    with pytest.raises(NotChecked, match="raises on every size that was tried.*cannot be multiplied"):
        defined(product, args=(tensor("n 3"), tensor("4 n")))
