"""Ops that only move cells, convert them or fill them in. Run on addresses, they say where each goes."""

from typing import Any

import torch

from ...._host.dtypes import dtype_named
from ...._tensors import holds_floats
from ..call import Call, rule
from ..values import HALF_TYPES, NoRule, Origin, Ref
from .elementwise import TRUNCATED, where
from .kinks import as_mask
from .scatter import index_put_adding, scatter_adding, scatter_at_selection

#: The ops that PyTorch has only for floats. Those hold an address exactly too.
FLOAT_MOVES = {"im2col"} | {
    f"{kind}{rank}d" for kind in ("upsample_nearest", "_upsample_nearest_exact") for rank in (1, 2, 3)
}
#: For each op, the places of the arguments whose cells it moves. Any other tensor holds positions.
MOVES = {
    **dict.fromkeys(
        ("cat", "stack", "index", "_unsafe_index", "index_select", "gather", "take", "masked_select", "flip",
         "roll", "rot90", "repeat", "tril", "triu", "embedding", "diag_embed", "pixel_shuffle",
         "pixel_unshuffle", "channel_shuffle", "select_backward", "slice_backward", "diagonal_backward",
         "reflection_pad1d", "reflection_pad2d", "reflection_pad3d", "replication_pad1d", "replication_pad2d",
         "replication_pad3d", *FLOAT_MOVES),
        (0,),
    ),
    **dict.fromkeys(("slice_scatter", "select_scatter", "diagonal_scatter"), (0, 1)),
    **dict.fromkeys(("constant_pad_nd", "masked_scatter", "index_put", "_unsafe_index_put"), (0, 2)),
    **dict.fromkeys(("index_copy", "index_fill", "scatter"), (0, 3)),
}  # fmt: skip
MOVED = frozenset((*MOVES, "clone"))
FILLS = {
    **dict.fromkeys(("zeros", "zeros_like", "new_zeros", "zero", "zero_", "_efficientzerotensor"), 0),
    **dict.fromkeys(("ones", "ones_like", "new_ones"), 1),
    **dict.fromkeys(
        ("empty", "empty_like", "new_empty", "empty_strided", "new_empty_strided", "empty_permuted")
    ),
}


def converted(call: Call, x: Any, dtype: Any) -> Any:
    """What a tensor of that type holds once x is copied into it, but for rounding to 16 bits."""
    storages = call.storages
    if x.is_complex() or dtype.is_complex:
        raise NoRule("on complex numbers")
    if (
        not holds_floats(dtype)
        and storages.is_exact(x)
        and not storages.has_loose_form(x)
        and is_in_range(x, dtype)
    ):
        return Origin.NUMBERS
    if x.dtype == dtype:
        return storages.addresses_of(x) if storages.is_mapped(x) else call.read(x)
    if dtype == torch.bool:
        return as_mask(call, x)
    if dtype.is_floating_point:
        return call.steps.rounded(call.read(x), dtype)
    cells = call.read(x)
    if x.is_floating_point():
        whole = cells if cells.value.is_whole else call.steps.define(TRUNCATED, [cells]).expand(cells.shape)
        return call.steps.quantised(whole, dtype if dtype_named(dtype) else torch.int64)
    if x.dtype == torch.bool or dtype.itemsize > 2:
        return cells
    codes, least = 256**dtype.itemsize, torch.iinfo(dtype).min
    wrapped = call.steps.define(
        f"round({{0}} - {codes} * floor(({{0}} - ({least}) + 0.5) / {codes}))", [cells]
    )
    return call.steps.quantised(wrapped.expand(cells.shape), dtype)


def is_in_range(x: Any, dtype: Any) -> bool:
    """Kernels differ on what a float becomes in an integer type that cannot hold it."""
    if not holds_floats(x.dtype) or dtype == torch.bool or not x.numel():
        return True
    low, high = x.detach().float().aminmax()
    return bool(torch.iinfo(dtype).min - 1 < low.item() and high.item() < torch.iinfo(dtype).max + 1)


@rule("_to_copy clone lift_fresh_copy prims.convert_element_type")
def to_copy(call: Call, x: Any, *dtype: Any, **options: Any) -> Any:
    return converted(call, x, call.out.dtype)


@rule("copy_ copy fill_.Tensor fill.Tensor", always=True)
def copy(call: Call, into: Any, x: Any, non_blocking: bool = False) -> Any:
    if not into.numel():
        return None
    cells = converted(call, x.reshape(x.shape[-into.ndim :]) if x.ndim > into.ndim > 0 else x, into.dtype)
    return cells.expand(into.shape) if isinstance(cells, torch.Tensor) else cells


def filled(call: Call, number: Any) -> Any:
    return call.read(number) if holds_floats(call.out.dtype) else Origin.NUMBERS


@rule(" ".join(FILLS), always=True)
def fill_with_own_number(call: Call, *args: Any, **options: Any) -> Any:
    number = FILLS[call.op.overloadpacket.__name__]
    if number is None:
        return call.storages.unwritten() if holds_floats(call.out.dtype) else Origin.NUMBERS
    return filled(call, number)


@rule("full full_like new_full scalar_tensor fill_.Scalar fill.Scalar", always=True)
def fill(call: Call, *args: Any, **options: Any) -> Any:
    return filled(call, args[-1])


def on_addresses(call: Call, moved: tuple[int, ...], args: tuple[Any, ...]) -> list[Any]:
    dtype = call.out.dtype

    def replaced(value: Any, is_moved: bool) -> Any:
        if isinstance(value, (list, tuple)):
            return [replaced(item, is_moved) for item in value]
        if not isinstance(value, torch.Tensor):
            return call.address(value, dtype) if is_moved else value
        if not is_moved:
            return call.positions(value)
        needs_rounding = dtype in HALF_TYPES and value.dtype != dtype
        return call.addresses(call.narrowed(value, dtype) if needs_rounding else value)

    return [replaced(value, place in moved) for place, value in enumerate(args)]


@rule(" ".join(MOVES))
def move(call: Call, *args: Any, **options: Any) -> Any:
    name = call.op.overloadpacket.__name__
    first, *others = on_addresses(call, MOVES[name], args)
    if name in FLOAT_MOVES:
        return call.op(first.double(), *others, **options).long()
    return call.op(first.contiguous() if MOVES[name] != (0,) else first, *others, **options)


@rule("index_copy_ index_fill_ masked_scatter_")
def move_in_place(call: Call, x: Any, *args: Any) -> None:
    """Takes time for the cells that it writes, and not for all, so that a loop of these is linear."""
    moved = MOVES[call.op.overloadpacket.__name__.removesuffix("_")]
    others = on_addresses(call, moved, (0, *args))[1:]
    apart = [one.clone() if isinstance(one, torch.Tensor) else one for one in others]
    call.op(call.storages.addresses_to_write(x), *apart)


def is_masked_fill(indices: Any, values: Any) -> bool:
    """As in x[x > 1] = 0."""
    return len(indices) == 1 and indices[0].dtype == torch.bool and values.numel() == 1


@rule("index_put _unsafe_index_put index_put_")
def index_put(call: Call, x: Any, indices: Any, values: Any, accumulate: bool = False) -> Any:
    if accumulate:
        return index_put_adding(call, x, indices, values)
    if is_masked_fill(indices, values) and not call.storages.is_exact(indices[0]):
        mask = call.read(indices[0])
        return where(call, mask.unsqueeze(-1, x.ndim - len(mask.shape)), values.reshape(()), x)
    return (move_in_place if call.op._schema.is_mutable else move)(call, x, indices, values)


@rule("_index_put_impl_")
def index_put_impl(
    call: Call, x: Any, indices: Any, values: Any, accumulate: bool = False, unsafe: bool = False
) -> Any:
    call.op = torch.ops.aten.index_put_.default
    return index_put(call, x, indices, values, accumulate)


@rule("scatter scatter_")
def scatter(call: Call, x: Any, dim: int, index: Any, source: Any, reduce: str | None = None) -> Any:
    if reduce == "add":
        return scatter_adding(call, x, dim, index, source)
    if reduce:
        raise NoRule(f"with reduce={reduce!r}")
    gradient: Ref | None = scatter_at_selection(call, x, dim, index, source)
    return gradient or (move_in_place if call.op._schema.is_mutable else move)(call, x, dim, index, source)
