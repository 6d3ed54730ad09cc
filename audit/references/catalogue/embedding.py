"""The gradient of an embedding with a padding row."""

from typing import Any

import kernlaw
import torch
import torch.nn.functional as F

from ..entry import Entry
from ..fused import Launch, fused

PADDING = 0


def embedding(table: Any, ids: Any) -> Any:
    return F.embedding(ids, table.float(), padding_idx=PADDING).to(table.dtype)


def forward(_: Launch, table: Any, ids: Any) -> Any:
    return table[ids]


def backward(launch: Launch, grad: Any, table: Any, ids: Any) -> tuple[Any, ...]:
    of_table = torch.zeros(table.shape)
    if launch.fault == "repeats-overwrite":
        of_table[ids] = grad
    elif launch.fault == "bfloat16-sum":
        for row, term in zip(ids.tolist(), grad, strict=True):
            of_table[row] = (of_table[row] + term).bfloat16()
    else:
        of_table.index_add_(0, ids.flip(0), grad.flip(0))
    if launch.fault != "padding-learns":
        of_table[PADDING] = 0
    return of_table, None


ENTRIES = [
    Entry(
        "embedding",
        embedding,
        fused(forward, backward),
        lambda: (torch.randn(512, 64), torch.randint(512, (256,))),
        faults=("repeats-overwrite", "padding-learns", "bfloat16-sum", "grad-strides"),
        gradients=(0,),
        descriptions=lambda dtype: (
            kernlaw.tensor("words width", dtype, requires_grad=True),
            kernlaw.indices("tokens", into="words"),
        ),
    )
]
