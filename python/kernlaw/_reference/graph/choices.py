"""The places at which a reference's steps follow its own run, where another kernel may choose otherwise.

One is a *selection*, such as a top-k. The other is a *reading*: an op that needs the very cells of a rounded
tensor, as its bits or as positions. open_cells.py finds which choices are open, and what depends on those.
"""

import contextlib
import weakref
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from ..tape import tensors_in, users_line
from .storages import Dense, Known, Storages, cells_in_storage, fills_storage, same_view
from .values import Missing, Origin, Ref

#: The nodes of autograd that scatter a gradient to a maximum's index. Those have a rule for ties.
EXTREME_NODES = frozenset(("MaxBackward0", "MinBackward0"))

#: An op of the reference: its line, itself, and how often that line has called it before.
Occurrence = tuple[str, Any, int]


class Occurrences:
    """Names each op so that another run finds it again, though a choice has changed the ops before it."""

    def __init__(self) -> None:
        self.counts: Counter[tuple[str, Any]] = Counter()

    def next(self, op: Any) -> Occurrence:
        line = "gradient" if torch._C._current_autograd_node() is not None else users_line()
        self.counts[line, op] += 1
        return line, op, self.counts[line, op]


@dataclass(eq=False)
class Selection:
    among: Ref
    #: The reference's own cells that it chose among, as float32.
    own: Any
    dim: int
    is_largest: bool
    is_sorted: bool
    is_exact: bool
    #: If its values are rounded: how far each may be from its own cell, once that is known.
    slack: Any = None
    #: Its indices, as [rows, count], and the shape that they had.
    chosen: Any = None
    shape: tuple[int, ...] = ()
    occurrence: Occurrence = ("", None, 0)
    #: Whether any op has done more than to move its indices.
    is_used: bool = False

    def as_rows(self, cells: Any) -> Any:
        """Of a tensor that has the axes of `own`."""
        return torch.atleast_1d(cells).movedim(self.dim, -1).reshape(self.rows, -1)

    def from_rows(self, rows: Any) -> Any:
        """In the shape of its indices."""
        others = torch.atleast_1d(self.own).movedim(self.dim, -1).shape[:-1]
        return rows.reshape(*others, -1).movedim(-1, self.dim).reshape(self.shape)

    @property
    def rows(self) -> int:
        return int(self.own.numel() // torch.atleast_1d(self.own).shape[self.dim])


@dataclass(eq=False)
class Reading:
    cells: Ref
    #: The reference's own cells of the whole storage, in the type that they were made in.
    own: Any
    #: Each op that read them, with their place among its tensors.
    readers: list[tuple[Occurrence, int]] = field(default_factory=list)


class Rounding(NamedTuple):
    """An op that rounds a few inexact cells to whole numbers or to codes, as a quantiser does its scales."""

    operand: Reading
    apply: Callable[[Any], Any]


class Indices(NamedTuple):
    """A storage that holds indices of a selection."""

    selection: Selection
    #: For each cell, its place among `chosen`.
    places: Any


class Choices:
    def __init__(self, storages: Storages) -> None:
        self.storages = storages
        #: Of the running op.
        self.occurrence: Occurrence = ("", None, 0)
        self.selections: list[Selection] = []
        self.readings: list[Reading] = []
        self.roundings: list[Rounding] = []
        self.indices: weakref.WeakKeyDictionary[Any, Indices] = weakref.WeakKeyDictionary()
        #: For each storage, the selections whose indices went into its cells.
        self.sources: weakref.WeakKeyDictionary[Any, set[Selection]] = weakref.WeakKeyDictionary()

    def add_selection(self, selection: Selection, indices: Any) -> None:
        selection.occurrence, selection.shape = self.occurrence, tuple(indices.shape)
        kept = list(torch.atleast_1d(selection.own).shape)
        kept[selection.dim] = -1
        selection.chosen = selection.as_rows(indices.to("cpu", copy=True).reshape(kept))
        self.selections.append(selection)
        places = torch.arange(indices.numel(), device="cpu").view(selection.rows, -1)
        self.hold(indices, selection, selection.from_rows(places))

    def hold(self, tensor: Any, selection: Selection, places: Any) -> None:
        held = torch.empty(cells_in_storage(tensor), dtype=torch.int64, device="cpu")
        same_view(held, tensor).copy_(places)
        self.sources.setdefault(tensor.untyped_storage(), set()).add(selection)
        self.indices[tensor.untyped_storage()] = Indices(selection, held)

    def indices_in(self, tensor: Any) -> Indices | None:
        """With the places in the tensor's shape."""
        found = self.indices.get(tensor.untyped_storage())
        if found is None or len(found.places) != cells_in_storage(tensor):
            return None
        return found._replace(places=same_view(found.places, tensor))

    def selection_in(self, tensor: Any) -> Selection | None:
        found = self.indices.get(tensor.untyped_storage())
        return found.selection if found else None

    def sources_of(self, tensor: Any) -> set[Selection]:
        return self.sources.get(tensor.untyped_storage(), set())

    def follow_indices(
        self,
        name: str,
        args: Sequence[Any],
        operands: Sequence[Any],
        results: Sequence[Any],
        written: Sequence[Any],
    ) -> None:
        """After each op. Indices that are only converted or reordered are still judged as a selection's."""
        out: Any = results[0] if results else None
        source = args[1] if name == "copy" else args[0] if name in ("_to_copy", "clone", "gather") else None
        moved = self.indices_in(source) if isinstance(source, torch.Tensor) and out is not None else None
        if moved and (out.is_floating_point() or out.dtype == torch.bool or not fills_storage(out)):
            moved = None
        node = torch._C._current_autograd_node()
        for operand in operands if node is None or node.name() not in EXTREME_NODES else ():
            for tensor in tensors_in([*results, *written]) if self.sources_of(operand) else ():
                self.sources[tensor.untyped_storage()] = self.sources_of(tensor) | self.sources_of(operand)
            if (selection := self.selection_in(operand)) and not (moved and operand is source):
                selection.is_used = True
        for tensor in written:
            self.indices.pop(tensor.untyped_storage(), None)
        if moved:
            places = moved.places.gather(args[1], args[2].cpu()) if name == "gather" else moved.places
            self.hold(out, moved.selection, places)

    def reading_of(self, tensor: Any) -> Reading | None:
        """None if its cells have no rule."""
        return self.found_or_added(tensor, self.readings)

    def found_or_added(self, tensor: Any, readings: list[Reading]) -> Reading | None:
        content = self.storages.content_of(tensor)
        own = torch.empty(0, dtype=content.dtype, device=tensor.device).set_(tensor.untyped_storage())
        cells = self.storages.strictly_read(own)
        if isinstance(cells.value, Missing):
            return None
        if isinstance(content, Dense) and (known := [one for one in readings if one.cells == cells]):
            return known[0]
        readings.append(Reading(cells, own.to("cpu", copy=True)))
        return readings[-1]

    def add_rounding(self, operand: Any, place: int, apply: Callable[[Any], Any]) -> None:
        """Of the running op. Its intervals need no help, so only forks.py looks at it."""
        if reading := self.found_or_added(operand, []):
            reading.readers.append((self.occurrence, place))
            self.roundings.append(Rounding(reading, apply))

    @contextlib.contextmanager
    def as_they_stand(self, operands: Sequence[Any], places: Sequence[int]) -> Iterator[None]:
        """Takes the cells of those operands as exact, for the running op alone unless it writes them."""
        held = self.storages.held
        before: dict[Any, tuple[Any, Known]] = {}
        readings = {place: self.reading_of(operands[place]) for place in places}
        for place, reading in readings.items():
            if reading:
                reading.readers.append((self.occurrence, place))
                storage = operands[place].untyped_storage()
                before.setdefault(storage, (held[storage], Known(Origin.NUMBERS, operands[place].dtype)))
                held[storage] = before[storage][1]
        try:
            yield
        finally:
            held.update({storage: old for storage, (old, known) in before.items() if held[storage] is known})
