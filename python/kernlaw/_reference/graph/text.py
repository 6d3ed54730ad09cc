"""Writes the formula for some results."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ..._host.dtypes import dtype_named
from ..._tensors import dtype_name
from .indices import Term, bare_indices, head_of, positions_in
from .recurrences import ADDITION, regrouped_bodies
from .scaled_sums import bodies_of_scaled_sums
from .values import (
    HALF_TYPES,
    MOST_AXES,
    MOST_POSITIONS,
    POSITION,
    Constant,
    Input,
    Literal,
    Missing,
    NoRule,
    Origin,
    Ref,
    Shape,
    Step,
    Sum,
    Value,
)


@dataclass(frozen=True)
class Formula:
    #: Its parameters are the floating-point inputs that have cells, and then the constants.
    text: str
    #: Tensors on the CPU, of float32 or int64.
    constants: list[Any]


def live_values(results: Sequence[Value]) -> list[Value]:
    found = dict.fromkeys(results)
    pending = list(found)
    while pending:
        value = pending.pop()
        if isinstance(value, Missing):
            raise NoRule(value.reason)
        for read in value.reads if isinstance(value, Step) else ():
            if read not in found:
                found[read] = None
                pending.append(read)
    return list(found)


def may_be_regrouped(steps: Sequence[Step]) -> bool:
    """Whether one sum feeds another, and either is a matrix product. Before one, a + b is a sum too."""
    after_sum: set[Value] = set()
    after_product: set[Value] = set()
    for step in steps:
        follows_sum = not after_sum.isdisjoint(step.reads)
        follows_product = follows_sum and not after_product.isdisjoint(step.reads)
        if (step.sum and follows_product) or (step.sum == Sum.MATRIX_PRODUCT and follows_sum):
            return True
        if step.sum or follows_sum or ADDITION.fullmatch(step.body):
            after_sum.add(step)
        if step.sum == Sum.MATRIX_PRODUCT or follows_product:
            after_product.add(step)
    return False


def feeders_of_sums(steps: Sequence[Step]) -> set[Value]:
    feeders: set[Value] = set()
    for step in reversed(steps):
        if step.sum or step in feeders:
            feeders.update(step.reads)
    return feeders


def last_roundings(result: Value, dtype: Any) -> set[Value]:
    """The steps that round the result's own cells to its type, and the moves from there to the result."""
    met, pending = {result}, [result]
    while pending:
        value = pending.pop()
        if isinstance(value, Step) and value.is_move and not value.rounding:
            pending += set(value.reads) - met
            met.update(value.reads)
    found: set[Value] = set()
    for step in sorted((one for one in met if isinstance(one, Step)), key=lambda step: step.serial):
        if step.rounding == dtype or (
            step.is_move and not step.rounding and not found.isdisjoint(step.reads)
        ):
            found.add(step)
    return found


class Writer:
    def __init__(self, results: Sequence[Ref], dtypes: Sequence[Any], working: Any) -> None:
        self.working = working
        live = live_values([result.value for result in results])
        self.steps = sorted(
            (value for value in live if isinstance(value, Step)), key=lambda step: step.serial
        )
        self.names: dict[Value, str] = {step: f"t{n}" for n, step in enumerate(self.steps)}
        #: A result is rounded anyway. If it read these steps as rounded, either neighbour would pass.
        self.unrounded: set[Value] = set()
        for result, dtype in zip(results, dtypes, strict=True):
            if dtype == working and dtype in HALF_TYPES:
                self.unrounded |= last_roundings(result.value, dtype)
        #: The values that may be off by one rounding of the working type.
        self.regrouped: set[Value] = set()
        if may_be_regrouped(self.steps):
            self.regrouped = {value for value in live if isinstance(value, Input)} | {
                value
                for value in feeders_of_sums(self.steps)
                if isinstance(value, Constant) and value.origin != Origin.NUMBERS
            }
        self.bodies = regrouped_bodies(self.steps)
        if not self.regrouped:
            self.bodies = bodies_of_scaled_sums(self.steps) | self.bodies
        #: Constants lie end to end in a few parameters, since a loop may make one at each step.
        self.pools: list[list[Any]] = []
        self.starts: dict[Value, int] = {}
        for dtype in (torch.float32, torch.int64):
            self.pool([one for one in live if isinstance(one, Constant) and one.cells.dtype == dtype])

    def pool(self, constants: Sequence[Constant]) -> None:
        size = MOST_POSITIONS
        for constant in constants:
            if size + constant.size > MOST_POSITIONS:
                self.pools.append([])
                size = 0
            self.names[constant], self.starts[constant] = f"c{len(self.pools) - 1}", size
            self.pools[-1].append(constant.cells)
            size += constant.size

    def declared(self, name: str, shape: Shape, dtype: Any) -> str:
        if len(shape) > MOST_AXES:
            raise NoRule(f"a tensor of more than {MOST_AXES} axes has no rule")
        if not dtype_named(dtype):
            raise NoRule(f"a tensor of {dtype} has no rule")
        annotation = "" if dtype == self.working else f": {dtype_name(dtype)}"
        return f"{name}[{', '.join(map(str, shape))}]{annotation}"

    def read(self, value: Value, positions: tuple[str, ...] | None) -> str:
        if isinstance(value, Step):
            return f"{self.names[value]}[{', '.join(positions)}]" if positions else self.names[value]
        if isinstance(value, Literal):
            return value.text
        assert positions is not None
        if value is POSITION:
            return positions[0] if positions[0].isalnum() else f"({positions[0]})"
        if isinstance(value, Input):
            left = iter(positions)
            cell = f"{value.name}[{', '.join('0' if n == 1 else next(left) for n in value.declared_shape)}]"
        else:
            cell = f"{self.names[value]}[{' + '.join([*positions, str(self.starts[value])])}]"
        return f"within({cell}, roundoff, 0)" if value in self.regrouped else cell

    def read_unrounded(self, value: Value, positions: tuple[str, ...] | None) -> str:
        return ("u" if value in self.unrounded else "") + self.read(value, positions)

    def statements(self, step: Step) -> Iterator[str]:
        name, head, template = self.names[step], head_of(step.shape), self.bodies.get(step, step.body)
        body = template.format(*map(self.read, step.reads, step.positions))
        if step in self.unrounded and step.rounding:
            yield f"    u{name}{head} = {body}  # {step.line}"
            body = self.read_unrounded(step, bare_indices(len(step.shape)))
        elif step in self.unrounded:
            moved = template.format(*map(self.read_unrounded, step.reads, step.positions))
            yield f"    u{name}{head} = {moved}  # {step.line}"
        if step.rounding:
            body = f"{dtype_name(step.rounding)}({body})"
        yield f"    {name}{head} = {body}  # {step.line}"

    def result(self, name: str, ref: Ref, dtype: Any) -> str:
        dims = enumerate(zip(ref.shape, ref.strides, strict=True))
        terms = tuple(Term(f"i{dim}", n, stride) for dim, (n, stride) in dims if n > 1 and stride)
        read = self.read_unrounded if dtype == self.working else self.read
        cell = read(ref.value, positions_in(ref.value.shape, terms, ref.offset))
        return f"    {name}{head_of(ref.shape)} = {cell}"


def formula_of(
    inputs: Sequence[Input], results: Sequence[Ref], dtypes: Sequence[Any], working: Any
) -> Formula:
    writer = Writer(results, dtypes, working)
    constants = [torch.cat(pool) for pool in writer.pools]
    if not inputs and not constants:
        constants = [torch.zeros(1, dtype=torch.float32, device="cpu")]  # A formula needs a parameter.
    parameters = [writer.declared(one.name, one.declared_shape, one.dtype) for one in inputs]
    # A table's range only says what `define` may draw to try the formula, and 0 is a position in every pick.
    parameters += [
        writer.declared(f"c{n}", (len(cells),), cells.dtype)
        if cells.is_floating_point()
        else f"c{n}[{len(cells)}]: int64 in [0, 0]"
        for n, cells in enumerate(constants)
    ]
    declared = [
        writer.declared(f"r{n}", result.shape, torch.float32 if dtype == torch.float64 else dtype)
        for n, (result, dtype) in enumerate(zip(results, dtypes, strict=True))
    ]
    lines = [f"operation recorded({', '.join(parameters)}) -> {', '.join(declared)}:"]
    lines += (line for step in writer.steps for line in writer.statements(step))
    lines += (writer.result(f"r{n}", result, dtypes[n]) for n, result in enumerate(results))
    return Formula("\n".join(lines) + "\n", constants)
