# test_softmax.py
import kernlaw, torch


def my_softmax(x):
    e = torch.exp(x.float())  # The bug: the maximum is not taken off.
    return (e / e.sum(-1, keepdim=True)).to(x.dtype)


def test_softmax():
    kernlaw.check("softmax", my_softmax, dtype=torch.bfloat16)  # On a GPU, add device="cuda", allow="gpu".
