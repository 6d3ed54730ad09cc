"""Recording a reference's ops, and repeating them in float64."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from kernlaw._reference.model import noisy_values, true_values
from kernlaw._reference.tape import Unrecordable, record


def written_in_parts(x):
    out = torch.empty_like(x)
    out[:2] = x[2:].exp()
    out[2:] = x[:2].sin()
    return out.t().mul_(3)


def rotated(x):
    turns = torch.polar(x[:, :4], x[:, 4:]).conj()
    return torch.view_as_real(torch.view_as_complex(x.reshape(4, 4, 2)) * turns)


REFERENCES = {
    "writes in place": written_in_parts,
    "a product": lambda x: F.softmax(x @ x.T / 8, -1),
    "a mask": lambda x: x[x > 0].sum(),
    "nonzero": lambda x: x.flatten()[(x.flatten() * 3 > 1).nonzero()],
    "complex numbers": rotated,
    "attention": lambda x: F.scaled_dot_product_attention(x[None], x[None], x[None], is_causal=True),
    "an out argument": lambda x: x * torch.exp(x.detach(), out=torch.empty(0, dtype=x.dtype)),
    "abs": lambda x: x.abs().max(1).values,
    "dropout that is off": lambda x: F.rrelu(F.dropout(x, training=False)),
}


def with_gradient(reference, x):
    out = reference(x)
    return [out, *torch.autograd.grad(out, x, torch.arange(out.numel(), dtype=x.dtype).view(out.shape))]


def example():
    return torch.randn(4, 8, generator=torch.Generator().manual_seed(1)).requires_grad_()


@pytest.mark.parametrize("name", REFERENCES)
def test_the_true_values_are_those_of_the_reference_in_float64(name):
    x = example()
    tape, _ = record(lambda: with_gradient(REFERENCES[name], x), [x])
    truth = true_values(tape)
    torch.testing.assert_close(truth, with_gradient(REFERENCES[name], x.double()), rtol=1e-12, atol=1e-12)
    for run in (0, 1):
        error = (noisy_values(tape, run, torch.float32, [])[0] - truth[0]).abs().max()
        assert 0 < error < 1e-3 * truth[0].abs().max()


def test_a_step_in_16_bits_is_not_rounded_and_one_in_8_bits_is():
    x = example().detach()
    tape, _ = record(lambda: [x.bfloat16().float(), x.to(torch.float8_e5m2).float()], [x])
    wide, narrow = true_values(tape)
    assert torch.equal(wide, x.double())
    assert torch.equal(narrow, x.to(torch.float8_e5m2).double())


def test_a_cell_that_is_never_written_has_no_true_value():
    x = example().detach()
    tape, _ = record(lambda: [torch.empty_like(x).index_fill_(0, torch.tensor(1), 2)], [x])
    assert true_values(tape)[0].isnan().all(1).tolist() == [True, False, True, True]


def test_the_users_tensors_get_their_cells_back():
    norm, x = torch.nn.BatchNorm1d(8), example()
    _, (_, mean) = record(lambda: [norm(x), norm.running_mean], [x])
    torch.testing.assert_close(mean, 0.1 * x.mean(0))
    assert not norm.running_mean.any()
    assert norm.num_batches_tracked == 0


class GradientFromNumpy(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return 2 * x

    @staticmethod
    def backward(ctx, grad):
        return torch.from_numpy(2 * grad.numpy())


def hides_the_error(x):
    try:
        return torch.from_numpy(np.exp(x.detach().numpy())) * x
    except Exception:
        return x + 0


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        (lambda x: F.dropout(x), "is random"),
        (lambda x: x * torch.tensor(x.tolist()), "outside PyTorch"),
        (lambda x: x + x.data_ptr(), "launches a kernel"),
        (hides_the_error, "outside PyTorch"),
        (GradientFromNumpy.apply, "gradient comes from NumPy"),
    ],
)
def test_what_cannot_be_followed_is_refused_with_its_line(reference, cause):
    x, state = example(), torch.get_rng_state()
    with pytest.raises(Unrecordable, match=rf"{cause}.* at test_tape.py:\d+"):
        record(lambda: with_gradient(reference, x), [x])
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(("allowed", "noise"), [((), 2**-16), (("half-steps",), 2**-8)])
def test_the_model_kernel_rounds_the_mean_that_a_norms_gradient_takes_off(allowed, noise):
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(64, 8, generator=generator).bfloat16().requires_grad_()
    grad = torch.ones_like(x)
    tape, _ = record(
        lambda: torch.autograd.grad(F.batch_norm(x, None, None, training=True), x, grad), [x, grad]
    )
    # In this run equal values round alike, so the noise in the inputs leaves the true value, 0.
    (of_x,) = noisy_values(tape, 1, torch.bfloat16, allowed)
    assert noise / 2 < of_x.mean().abs() < 2 * noise
