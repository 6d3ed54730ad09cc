# test_online.py
import kernlaw, torch


def online_softmax(x, start=-torch.inf):
    top, total = torch.full((len(x), 1), start), 0
    for tile in x.float().split(8, dim=1):
        new_top = torch.maximum(top, tile.amax(1, keepdim=True))
        total = total * torch.exp(top - new_top) + torch.exp(tile - new_top).sum(1, keepdim=True)
        top = new_top
    return (torch.exp(x.float() - top) / total).to(x.dtype)


def test_online():
    kernlaw.check("softmax", online_softmax, dtype=torch.bfloat16, axes={"n": "1..64"})
# test_online.py, continued
def test_mended():
    lowest = torch.finfo(torch.float32).min
    kernlaw.check("softmax", lambda x: online_softmax(x, lowest), dtype=torch.bfloat16, axes={"n": "1..64"})
