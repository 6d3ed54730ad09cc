# test_eager.py
import kernlaw, torch


def eager_softmax(x):
    e = torch.exp(x - x.amax(-1, keepdim=True))
    return e / e.sum(-1, keepdim=True)


def test_eager():
    kernlaw.check("softmax", eager_softmax, dtype=torch.bfloat16)
