"""Ten small models, each against torch.compile of itself."""

from typing import Any

import torch
from torch import nn

from ..entry import Entry, normal


def compiled(name: str, dtype: str, shape: tuple[int, ...], *layers: Any, backward: bool = False) -> Entry:
    model = nn.Sequential(*layers).to(getattr(torch, dtype)).eval().requires_grad_(backward)
    return Entry(
        f"compiled-{name}",
        model,
        torch.compile(model, fullgraph=True, dynamic=False),
        lambda: normal(shape),
        gradients=(0,) if backward else (),
        types=(dtype,),
        # Each other layout would be compiled anew.
        options={"vary": False, "layouts": "contiguous"},
    )


def models() -> list[Entry]:
    encoder = nn.TransformerEncoderLayer(16, 2, 32, dropout=0, norm_first=True)
    convolution = nn.Conv2d(3, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2)
    return [
        compiled("mlp", "bfloat16", (8, 32), nn.Linear(32, 48), nn.GELU(), nn.Linear(48, 16), backward=True),
        compiled("layer-norm", "float32", (8, 40), nn.LayerNorm(40), nn.SiLU(), backward=True),
        compiled("rms-norm", "bfloat16", (8, 40), nn.RMSNorm(40, 1e-6), nn.Linear(40, 16), backward=True),
        compiled("classifier", "float32", (8, 32), nn.Linear(32, 20), nn.LogSoftmax(-1), backward=True),
        compiled("glu", "bfloat16", (8, 32), nn.Linear(32, 48), nn.GLU(), nn.Softmax(-1)),
        compiled("convolution", "bfloat16", (2, 3, 8, 8), *convolution),
        compiled("group-norm", "float32", (2, 4, 20), nn.Conv1d(4, 8, 3), nn.GroupNorm(2, 8), nn.Mish()),
        compiled("pooling", "bfloat16", (2, 4, 8, 8), nn.Hardswish(), nn.AvgPool2d(2), nn.Tanh()),
        compiled(
            "upsampling", "float32", (2, 3, 10), nn.Upsample(scale_factor=2, mode="linear"), nn.Softplus()
        ),
        compiled("encoder", "bfloat16", (8, 2, 16), encoder),
    ]


with torch.random.fork_rng(devices=[]):
    torch.manual_seed(0)
    ENTRIES = models()
# The models share one frame's limit. Under fullgraph a second compilation of any is then an error.
torch._dynamo.config.recompile_limit = len(ENTRIES)
