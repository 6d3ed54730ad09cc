"""One address space for the cells of all values, so that PyTorch can say where an op moves each cell."""

import array
import bisect
import math
from typing import Any

import torch

from .indices import bare_indices, layout_of, positions_in
from .steps import Steps
from .values import MOST_POSITIONS, ZERO, Constant, NoRule, Ref, Step, Value, row_major


def numbered(shape: tuple[int, ...], start: int = 0) -> Any:
    """Each cell's row-major position."""
    return torch.arange(start, start + math.prod(shape), device="cpu").view(shape)


def without_broadcast(tensor: Any) -> Any:
    strides = tensor.stride()
    if 0 not in strides:
        return tensor
    shape = [n if stride else min(n, 1) for n, stride in zip(tensor.shape, strides, strict=True)]
    return tensor.as_strided(shape, strides)


class AddressSpace:
    """Address 0 is the literal zero, so that an op which fills with zeros needs no help."""

    def __init__(self, steps: Steps) -> None:
        self.steps = steps
        self.values: list[Value] = [ZERO]
        self.starts = array.array("q", [0])
        self.start_of: dict[Value, int] = {ZERO: 0}
        #: Copies of inputs, constants and literals, since `pick` takes only assigned tensors.
        self.assigned: dict[Value, Value] = {}

    def address_of(self, value: Value) -> int:
        if value not in self.start_of:
            self.start_of[value] = self.starts[-1] + self.values[-1].size
            self.starts.append(self.start_of[value])
            self.values.append(value)
        return self.start_of[value]

    def addresses_of(self, ref: Ref) -> Any:
        first = self.address_of(ref.value) + ref.offset
        if ref.strides == row_major(ref.shape):
            return numbered(ref.shape, first)
        addresses = torch.full((), first, device="cpu")
        for extent, stride in zip(ref.shape, ref.strides, strict=True):
            addresses = addresses.unsqueeze(-1)
            if stride and extent > 1:
                addresses = addresses + torch.arange(0, extent * stride, stride, device="cpu")
        return addresses.expand(ref.shape)

    def cells_at(self, addresses: Any, is_backward: bool) -> Ref:
        shape = tuple(addresses.shape)
        if 0 in shape:
            return Ref(ZERO).expand(shape)
        addresses = without_broadcast(addresses).contiguous()
        return (self.as_view(addresses) or self.picked(addresses, is_backward)).expand(shape)

    def as_view(self, addresses: Any) -> Ref | None:
        shape, flat = tuple(addresses.shape), addresses.view(-1)
        first, last = int(flat[0]), int(flat[-1])
        place = bisect.bisect_right(self.starts, first) - 1
        value, start = self.values[place], self.starts[place]
        strides = tuple(
            int(flat[unit]) - first if n > 1 else 0 for n, unit in zip(shape, row_major(shape), strict=True)
        )
        reaches = [stride * (n - 1) for n, stride in zip(shape, strides, strict=True)]
        least, most = (first + sum(end(reach, 0) for reach in reaches) for end in (min, max))
        if first + sum(reaches) != last or least < start or most >= start + value.size:
            return None
        ref = Ref(value, shape, strides, first - start)
        return ref if torch.equal(self.addresses_of(ref), addresses) else None

    def picked(self, addresses: Any, is_backward: bool) -> Ref:
        flat = addresses.view(-1)
        starts = torch.frombuffer(self.starts, dtype=torch.int64)
        owners = torch.searchsorted(starts, flat, right=True).sub_(1)
        used = owners.unique_consecutive().unique()
        sources = [self.values[place] for place in used.tolist()]
        sizes = torch.tensor([source.size for source in sources], device="cpu")
        if int(sizes.sum()) > MOST_POSITIONS:
            raise NoRule("on more than 2^24 cells")
        shifts = sizes.cumsum(0) - sizes - starts[used]
        table = Constant(flat + shifts[torch.searchsorted(used, owners)])
        table.fits = ZERO.fits

        shape = tuple(addresses.shape)
        layout = layout_of(shape, tuple(range(len(shape))), (), (), (((), row_major(shape)),))
        names = [self.as_assigned((is_backward and source.loose) or source) for source in sources]
        step = self.steps.add(
            layout.shape,
            f"pick({', '.join(f'{{{n}}}' for n in range(len(names) + 1))})",
            [table, *names],
            [positions_in(table.shape, layout.terms[0], 0), *[None] * len(names)],
            only_selects=True,
        )
        step.is_move = True
        self.steps.latest = None
        return Ref.whole(step, shape)

    def as_assigned(self, value: Value) -> Value:
        if isinstance(value, Step):
            return value
        if value not in self.assigned:
            positions = [bare_indices(len(value.shape))]
            self.assigned[value] = self.steps.add(value.shape, "{0}", [value], positions, only_selects=True)
        return self.assigned[value]
