# test_softmax.py
import kernlaw, torch


def softmax(x):
    y = x.float()
    e = torch.exp(y - y.amax(-1, keepdim=True))
    return (e / e.sum(-1, keepdim=True)).to(x.dtype)


def test_softmax():
    print(kernlaw.check("softmax", softmax, dtype=torch.bfloat16))
