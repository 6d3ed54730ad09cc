"""How a reference's kernel is called from flat arguments."""

import collections
import json
import types

import pytest
import torch
from definitions import both_sides, defined, randn
from kernlaw import NotChecked, tensor
from kernlaw._host.adapting import by_convention
from kernlaw._host.errors import BadResult, CannotStart
from torch import nn
from torch.utils.checkpoint import checkpoint


def scaled(x, w):
    return x * w


def assert_sides_agree(definition):
    own, given = both_sides(definition)
    assert own
    torch.testing.assert_close(given, own)


def test_the_kernel_gets_the_engines_own_tensors():
    seen = []
    definition = defined(scaled, lambda x, w: seen.append(x) or x * w, args=(randn(4, 3), 2.0), backward=True)
    x, upstream = randn(3, 4).t(), randn(4, 3)
    out, gradient = definition.kernel(x, upstream)
    assert (seen[-1].data_ptr(), seen[-1].stride()) == (x.data_ptr(), x.stride())
    assert torch.equal(out, 2 * x) and torch.equal(gradient, 2 * upstream) and not x.requires_grad


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        (lambda x, w: (x * w, x), r"it returns out\[0\], out\[1\], and the reference returns out"),
        (lambda x, w: (x * w).half(), "out has dtype torch.float16"),
        (lambda x, w: 1.0, "should be a tensor"),
        (lambda x, w: (x * w).detach(), "out does not require a gradient"),
    ],
)
def test_a_result_of_another_kind_fails(kernel, words):
    with pytest.raises(BadResult, match=words):
        both_sides(defined(scaled, kernel, args=(randn(4), randn(4)), backward=True))


def test_a_missing_gradient_is_zeros():
    definition = defined(scaled, lambda x, w: x * w.detach(), args=(randn(4), randn(4)), backward=True)
    own, given = both_sides(definition)
    assert own[2].any() and not given[2].any()


def test_an_argument_that_is_written_and_has_a_gradient():
    def add_then_square(x, residual):
        return residual.add_(x).square()

    definition = defined(add_then_square, args=(randn(2), randn(2)), backward=True)
    flat = [torch.tensor([value]) for value in (1.0, 2.0, 10.0, 100.0)]
    own, given = both_sides(definition, flat)
    assert [one.item() for one in own] == [one.item() for one in given] == [9, 160, 160, 3]


def test_scratch_is_put_back_after_the_results_are_read():
    definition = defined(scaled, lambda x, w: x.mul_(w), args=(randn(4), randn(4)), may_overwrite="x")
    x, w = torch.tensor([1.0, 2]), torch.tensor([3.0, 4])
    assert definition.kernel(x, w)[0].tolist() == [3, 8] and x.tolist() == [1, 2]
    assert definition.kernel(x[:1].expand(2), w)[0].tolist() == [3, 4]
    twice = defined(scaled, lambda x, w: x.mul_(2) * w / 2, args=(randn(4), randn(4)), may_overwrite=True)
    assert twice.kernel(x, x.view(2))[0].tolist() == [1, 4]


def test_tensors_outside_the_engines_memory_are_guarded_too():
    def spoiling(x, w):
        out = x * w
        w.add_(1)
        return out

    for options in (
        {"args": (randn(4), torch.arange(4))},
        {"args": (randn(4), tensor("4", torch.int32))},
        {"args": (randn(4), randn(4)), "prepare": lambda x, w: (x, w.abs() + 1)},
    ):
        with pytest.raises(BadResult, match="it changed w"):
            both_sides(defined(scaled, spoiling, **options))
        assert_sides_agree(defined(scaled, spoiling, may_overwrite="w", **options))
        own, given = both_sides(defined(spoiling, scaled, **options))
        assert torch.equal(own[0], given[0]) and not torch.equal(own[1], given[1])


def test_gradients_are_of_what_prepare_gives():
    definition = defined(
        scaled, args=(randn(1),), kwargs={"w": randn(1)}, prepare=lambda x: x * 10, backward=True
    )
    own, given = both_sides(definition, [torch.tensor([value]) for value in (2.0, 3.0, 1.0)])
    assert [one.item() for one in own] == [one.item() for one in given] == [60, 3, 20]


def refusing(error, unless):
    def kernel(x):
        if not unless(x):
            raise error
        return x.relu()

    return kernel


@pytest.mark.parametrize("error", [AssertionError, ValueError, RuntimeError])
def test_a_refusal_of_our_extents_is_a_decline(error):
    narrow = refusing(error, lambda x: len(x) == 4)
    with pytest.raises(NotImplementedError):
        defined(torch.relu, narrow, args=(randn(4),)).kernel(randn(5))
    for options in (
        {"args": (randn(5),)},
        {"args": (tensor("n"),)},
        {"args": (randn(4),), "axes": {"input.0": 5}},
    ):
        with pytest.raises(error) as raised:
            defined(torch.relu, narrow, **options).kernel(randn(5))
        assert raised.type is error
    with pytest.raises(error) as raised:
        defined(torch.relu, refusing(error, torch.Tensor.is_contiguous), args=(randn(4),)).kernel(
            randn(10)[::2]
        )
    assert raised.type is error


@pytest.mark.parametrize("error", [TypeError(), IndexError(), RuntimeError("CUDA error: misaligned address")])
def test_any_other_error_is_no_decline(error):
    with pytest.raises(type(error)) as raised:
        defined(torch.relu, refusing(error, lambda x: len(x) == 4), args=(randn(4),)).kernel(randn(5))
    assert raised.value is error


class Renamed(nn.Module):
    def __init__(self):
        super().__init__()
        self.gamma, self.beta = nn.Parameter(torch.ones(4)), nn.Parameter(torch.zeros(4))
        self.cache = {}

    def forward(self, x):
        self.last = self.cache["gamma"] = self.gamma
        return checkpoint(
            lambda x: nn.functional.layer_norm(x, (4,), self.gamma, self.beta), x, use_reentrant=False
        )


def test_modules_match_by_name_or_by_order_and_keep_nothing_of_ours():
    kernel = Renamed()
    assert_sides_agree(defined(nn.LayerNorm(4), kernel, args=(randn(3, 4),), backward=True))
    assert kernel.cache == {} and not hasattr(kernel, "last") and kernel.gamma.tolist() == [1] * 4
    reordered = nn.LayerNorm(4)
    reordered._parameters["weight"] = reordered._parameters.pop("weight")
    assert_sides_agree(defined(nn.LayerNorm(4), reordered, args=(randn(3, 4),), backward=True))


def test_a_module_that_is_an_argument_keeps_its_buffers():
    norm = nn.BatchNorm1d(4)
    defined(lambda x, layer: layer(x), args=(randn(3, 4), norm)).kernel(randn(3, 4))
    assert norm.num_batches_tracked == 0 and not norm.running_mean.any()


def test_tied_weights_are_one_parameter():
    layers = nn.Sequential(nn.Linear(4, 4, bias=False), nn.Tanh(), nn.Linear(4, 4, bias=False))
    layers[2].weight = layers[0].weight
    definition = defined(layers, args=(randn(3, 4),), backward=True)
    assert definition.document["convention"]["gradients"] == ["input", "0.weight"]
    assert_sides_agree(definition)
    assert layers[2].weight is layers[0].weight


def test_a_buffer_that_is_replaced_counts_as_written():
    class Average(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("mean", torch.zeros(4))

        def forward(self, x):
            self.mean = self.mean / 2 + x
            return x + 1

    definition = defined(Average(), Average(), args=(randn(4),))
    own, given = both_sides(definition, [torch.ones(4), torch.ones(4)])
    assert own[1].tolist() == given[1].tolist() == [1.5] * 4


@pytest.mark.parametrize("kernel", [nn.LayerNorm(4, bias=False), torch.relu])
def test_modules_that_do_not_match(kernel):
    with pytest.raises(
        NotChecked, match=r"reference: weight\[4\], bias\[4\]\n  kernel: +(weight\[4\]|none)$"
    ):
        defined(nn.LayerNorm(4), kernel, args=(randn(3, 4),))


def stored(definition, kernel, **variables):
    module = types.ModuleType("kernels")
    vars(module).update(variables)
    description = json.loads(json.dumps(definition.document["convention"], sort_keys=True, allow_nan=False))
    return by_convention(module, "op", kernel, description)


def test_a_stored_convention_calls_the_kernel_alone():
    def reference(pair, table, floor, dtype):
        return (pair.x * pair.w)[table].clamp(floor).to(dtype)

    pair = collections.namedtuple("Pair", "x w")(randn(4), randn(4))
    definition = defined(
        reference, args=(pair, torch.tensor([3, 1]), -torch.inf), kwargs={"dtype": torch.half}
    )
    flat = definition.ordinary({})
    assert torch.equal(stored(definition, reference)(*flat)[0], (flat[0] * flat[1])[[3, 1]].half())
    assert stored(definition, definition.kernel) is definition.kernel


def test_a_stored_convention_says_what_it_lacks():
    with pytest.raises(CannotStart, match=r"cannot hold: act \(builtin"):
        stored(defined(lambda x, act: act(x), args=(randn(2), torch.relu)), scaled)
    definition = defined(torch.relu, args=(randn(2),), prepare=torch.neg)
    with pytest.raises(CannotStart, match="needs that function, as `prepare`"):
        stored(definition, torch.relu)
    assert stored(definition, torch.relu, prepare=torch.neg)(torch.tensor([-2.0]))[0].item() == 2
