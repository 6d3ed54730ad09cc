# test_norm.py
import kernlaw, torch


def reference(x, w, eps):
    y = x.float()
    return (y * torch.rsqrt(y.pow(2).mean(-1, keepdim=True) + eps)).to(x.dtype) * (1 + w.float())


gemma_norm = kernlaw.trace(reference, x="rows n", w="n", eps=(1e-8, 1e-3))


def my_norm(x, w, eps):
    y = torch.nn.functional.rms_norm(x.float(), w.shape, eps=eps).to(x.dtype)
    return (y * (1 + w.float())).to(x.dtype)


def test_norm():
    print(gemma_norm)
    kernlaw.check(gemma_norm, my_norm, dtype=torch.bfloat16)
