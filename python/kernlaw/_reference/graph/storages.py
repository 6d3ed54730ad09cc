"""What each storage holds. Views need no rules, since a tensor is read through its own strides."""

import weakref
from dataclasses import dataclass, field
from typing import Any

import torch

from ..._tensors import holds_floats
from .addresses import AddressSpace, without_broadcast
from .steps import Steps, order_of
from .values import (
    FP8_TYPES,
    HALF_TYPES,
    ZERO,
    Constant,
    Missing,
    NoRule,
    Origin,
    Ref,
    Value,
    fits_of,
    literal,
)


@dataclass
class Known:
    """The real cells are right as they stand, since no rounding of the reference's went into them."""

    origin: Origin
    #: The type that they were made in.
    dtype: Any
    reads: dict[Any, Ref] = field(default_factory=dict)


@dataclass
class Dense:
    """A value's cells in their order. A value of one cell fills the storage."""

    dtype: Any
    value: Value


@dataclass
class Mapped:
    """An address for each cell."""

    dtype: Any
    addresses: Any
    reads: dict[Any, Ref] = field(default_factory=dict)


def cells_in_storage(tensor: Any) -> int:
    return int(tensor.untyped_storage().nbytes() // tensor.element_size())


def fills_storage(tensor: Any) -> bool:
    if tensor.numel() != cells_in_storage(tensor):
        return False
    return bool(tensor.is_contiguous() or tensor.permute(order_of(tensor.stride())).is_contiguous())


def whole_storage(tensor: Any) -> Any:
    return tensor.as_strided((cells_in_storage(tensor),), (1,), 0)


def same_view(cells: Any, tensor: Any) -> Any:
    return cells.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


class Storages:
    def __init__(self, steps: Steps, working: Any) -> None:
        self.steps = steps
        self.working = working
        self.space = AddressSpace(steps)
        #: A storage that is not here is known: it holds integers, or the reference closes over it.
        self.held: weakref.WeakKeyDictionary[Any, Known | Dense | Mapped] = weakref.WeakKeyDictionary()
        self.is_backward = False

    def content_of(self, tensor: Any) -> Known | Dense | Mapped:
        storage = tensor.untyped_storage()
        content = self.held.get(storage)
        if content is None:
            origin = Origin.GIVEN_TENSORS if holds_floats(tensor.dtype) else Origin.NUMBERS
            content = self.held[storage] = Known(origin, tensor.dtype)
        return content

    def has_loose_form(self, tensor: Any) -> bool:
        return not isinstance(self.content_of(tensor), Known) and bool(self.strictly_read(tensor).value.loose)

    def is_made_of_bits(self, tensor: Any) -> bool:
        """Whether it is a view of exact integers as floats."""
        content = self.content_of(tensor)
        return (
            isinstance(content, Known) and holds_floats(tensor.dtype) and not content.dtype.is_floating_point
        )

    def is_bits_of_rounded(self, tensor: Any) -> bool:
        """Whether it is a view, in another type, of cells that depend on rounding."""
        content = self.content_of(tensor)
        return not isinstance(content, Known) and content.dtype != tensor.dtype and not self.is_exact(tensor)

    def is_mapped(self, tensor: Any) -> bool:
        content = self.content_of(tensor)
        return isinstance(content, Mapped) and content.dtype == tensor.dtype

    def is_exact(self, tensor: Any) -> bool:
        """Whether every right kernel has just these cells."""
        content = self.content_of(tensor)
        if isinstance(content, Mapped):
            return self.strictly_read(tensor).value.is_exact
        return isinstance(content, Known) or content.value.is_exact or tensor.numel() == 0

    def origin_if_constant(self, tensor: Any) -> Origin | None:
        """None if the tensor may hold a cell of an input, a rounded one, or a mask with kinks."""
        content = self.content_of(tensor)
        if isinstance(content, Known):
            return content.origin
        if isinstance(content, Mapped) or not content.value.is_exact or content.value.loose:
            return None
        value = content.value
        return value.origin if value.origin == Origin.NUMBERS or isinstance(value, Constant) else None

    def read(self, tensor: Any) -> Ref:
        ref = self.strictly_read(tensor)
        if tensor.requires_grad and ref.value.origin == Origin.GIVEN_TENSORS:
            ref.value.origin = Origin.DIFFERENTIABLE_TENSORS
        return ref.of(ref.value.loose) if self.is_backward and ref.value.loose else ref

    def strictly_read(self, tensor: Any) -> Ref:
        content, shape = self.content_of(tensor), tuple(tensor.shape)
        if 0 in shape:
            return Ref.whole(ZERO, shape)
        if isinstance(content, Known):
            key = (tensor.dtype, shape, tensor.stride(), tensor.storage_offset())
            if key not in content.reads:
                content.reads[key] = self.snapshot(tensor, content.origin)
            return content.reads[key]
        if content.dtype != tensor.dtype:
            return self.reinterpreted(tensor, content)
        if isinstance(content, Dense):
            if content.value.size == 1:
                return Ref.whole(content.value, shape)
            return Ref(content.value, shape, tensor.stride(), tensor.storage_offset())
        key = (self.is_backward, shape, tensor.stride(), tensor.storage_offset())
        if key not in content.reads:
            content.reads[key] = self.space.cells_at(self.addresses_of(tensor), self.is_backward)
        return content.reads[key]

    def reinterpreted(self, tensor: Any, content: Dense | Mapped) -> Ref:
        is_dense = isinstance(content, Dense)
        value = content.value if is_dense else self.space.cells_at(content.addresses, False).value  # type: ignore[union-attr]
        if value.is_exact:
            return self.snapshot(tensor, Origin.NUMBERS)
        reason = f"the bits of a rounded value have no rule, at {self.steps.line}"
        return Ref.whole(value if isinstance(value, Missing) else Missing(reason), tensor.shape)

    def snapshot(self, tensor: Any, origin: Origin) -> Ref:
        if tensor.is_complex():
            raise NoRule("on complex numbers")
        shape = tuple(tensor.shape)
        real = without_broadcast(tensor.detach()).cpu()
        cells = real.to(torch.float32, memory_format=torch.contiguous_format, copy=True)
        is_wide = real.dtype in (torch.float64, torch.int32, torch.int64, torch.uint32, torch.uint64)
        is_exact = not is_wide or bool(((cells.double() == real.double()) | cells.isnan()).all())
        first = cells.view(-1)[0]
        if is_exact and bool((cells == first).all()):
            return literal(first.item()).expand(shape)
        fits = HALF_TYPES if real.dtype == torch.bool else fits_of(real.dtype)
        if self.working in HALF_TYPES - fits and torch.equal(cells.to(self.working).float(), cells):
            fits |= {self.working}
        ref = Ref.whole(Constant(cells, fits, origin), cells.shape)
        if origin == Origin.NUMBERS:
            ref.value.is_whole = not real.is_floating_point() or torch.equal(cells, cells.floor())
            # A mask is no quantised tensor.
            ref.value.has_codes = real.dtype != torch.bool and not (
                ref.value.is_whole and 0 <= cells.min() <= cells.max() <= 1
            )
        if real.dtype in FP8_TYPES and real.dtype.is_signed:
            ref = self.steps.quantised(
                ref, real.dtype, only_selects=True
            )  # So that the program knows its type.
        if not is_exact:
            ref = self.steps.define("within({0}, 6e-8, 1e-45)", [ref])
            self.steps.latest = None
        return ref.expand(shape)

    def addresses_of(self, tensor: Any) -> Any:
        """Not to be written to."""
        if self.is_mapped(tensor):
            return same_view(self.mapped(tensor).addresses, tensor)
        return self.space.addresses_of(self.read(tensor))

    def mapped(self, tensor: Any) -> Mapped:
        content, size = self.content_of(tensor), cells_in_storage(tensor)
        if isinstance(content, Mapped) and content.dtype == tensor.dtype:
            if len(content.addresses) == size:
                return content
            addresses = content.addresses
        elif isinstance(content, Dense) and content.dtype == tensor.dtype and content.value.size > 1:
            addresses = self.space.addresses_of(Ref.whole(content.value, (content.value.size,)))
        else:
            addresses = self.space.addresses_of(self.strictly_read(whole_storage(tensor)))
        if len(addresses) < size:  # It was resized.
            unwritten = self.space.address_of(self.unwritten())
            addresses = torch.nn.functional.pad(addresses, (0, size - len(addresses)), value=unwritten)
        content = self.held[tensor.untyped_storage()] = Mapped(tensor.dtype, addresses.contiguous())
        return content

    def addresses_to_write(self, tensor: Any) -> Any:
        content = self.mapped(tensor)
        content.reads.clear()
        return same_view(content.addresses, tensor)

    def unwritten(self) -> Missing:
        return Missing(f"memory that was never written has no rule, at {self.steps.line}")

    def write(self, tensor: Any, cells: Any) -> None:
        """`cells` is a Ref or a tensor of addresses, of the tensor's shape."""
        if not fills_storage(tensor):
            addresses = self.space.addresses_of(cells) if isinstance(cells, Ref) else cells.clone()
            self.addresses_to_write(tensor).copy_(addresses)
        elif isinstance(cells, Ref):
            self.held[tensor.untyped_storage()] = Dense(tensor.dtype, self.laid_out(cells, tensor.stride()))
        else:
            addresses = torch.empty(tensor.numel(), dtype=torch.int64, device="cpu")
            same_view(addresses, tensor).copy_(cells)
            self.held[tensor.untyped_storage()] = Mapped(tensor.dtype, addresses)

    def laid_out(self, ref: Ref, strides: tuple[int, ...]) -> Value:
        """A value whose cells lie as those of a tensor that has these strides and fills its storage."""
        size, is_alike = 1, ref.offset == 0
        for extent, own, wanted in zip(ref.shape, ref.strides, strides, strict=True):
            size *= extent
            is_alike = is_alike and (own == wanted or extent == 1)
        if ref.value.size == 1 or (is_alike and ref.value.size == size):
            return ref.value
        return self.steps.copied(ref, order_of(strides)).value

    def write_known(self, tensor: Any, origin: Origin) -> None:
        """Takes the cells that the tensor has now as they stand."""
        content = self.held.get(tensor.untyped_storage())
        if content is None or fills_storage(tensor):
            self.held[tensor.untyped_storage()] = Known(origin, tensor.dtype)
        elif isinstance(content, Known):
            self.held[tensor.untyped_storage()] = Known(max(origin, content.origin), content.dtype)
        else:
            self.write(tensor, self.snapshot(tensor, origin))

    def settle(self, mask: Any) -> None:
        """Takes an exact mask as it stands, but keeps its loose form for the backward pass."""
        content = self.content_of(mask)
        if isinstance(content, Dense) and content.value.loose and content.value.size == mask.numel():
            value = Constant(whole_storage(mask).to("cpu", torch.float32, copy=True), HALF_TYPES)
            value.loose = content.value.loose
            content.value = value
        else:
            self.write_known(mask, Origin.NUMBERS)

    def write_missing(self, tensor: Any, missing: Missing) -> None:
        if tensor.numel():
            self.write(tensor, Ref.whole(missing, tensor.shape))
