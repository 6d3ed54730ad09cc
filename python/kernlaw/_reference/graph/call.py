"""What a rule gets, and the table of rules."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import torch

from .choices import Choices
from .steps import broadcast, order_of
from .storages import Storages
from .values import HALF_TYPES, Missing, NoRule, Origin, Ref, Shape, literal

Function = TypeVar("Function", bound=Callable[..., Any])


class Rule(NamedTuple):
    #: Takes a Call and the op's arguments. For each result it gives a Ref, a tensor of addresses, an Origin
    #: if the real cells are right as they stand, or None if it has seen to that result itself.
    lower: Callable[..., Any]
    #: Whether it is asked even if the operands are exact and no result is a float.
    always: bool


#: By an op's name, or by its name and overload, as in "max.dim".
RULES: dict[str, Rule] = {}


def rule(names: str, always: bool = False) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        RULES.update(dict.fromkeys(names.split(), Rule(function, always)))
        return function

    return register


def dims_of(dims: int | Sequence[int] | None, rank: int) -> Shape:
    """As PyTorch's reductions take them: none means all."""
    listed = [dims] if isinstance(dims, int) else dims or range(rank)
    return tuple(sorted(dim % rank for dim in listed)) if rank else ()


class Call:
    """One op of the reference. An *operand* is a tensor, a number or a Ref."""

    def __init__(self, storages: Storages, choices: Choices, op: Any, results: Sequence[Any]) -> None:
        self.choices = choices
        self.storages = storages
        self.steps = storages.steps
        self.space = storages.space
        self.is_backward = storages.is_backward
        self.op = op
        #: The real ones. For an op that writes in place the rule runs first, and these are to be written.
        self.results = results
        self.out: Any = next((result for result in results if result is not None), None)

    @property
    def node(self) -> str:
        """The name of autograd's running node, if any."""
        return str(torch._C._current_autograd_node().name()) if self.is_backward else ""

    def read(self, operand: Any) -> Ref:
        if isinstance(operand, Ref):
            return operand
        if isinstance(operand, torch.Tensor):
            return self.storages.read(operand)
        if isinstance(operand, complex):
            raise NoRule("on complex numbers")
        return literal(operand)

    def step(self, template: str, *operands: Any, over: Shape = (), **options: Any) -> Ref:
        """See Steps.define. In the template, {i} is the i-th operand."""
        refs = [self.read(operand) for operand in operands]
        out = self.out
        if not out.is_contiguous() and not over and broadcast(*[ref.shape for ref in refs]) == out.shape:
            options["order"] = order_of(out.stride())
        return self.steps.define(template, refs, over, **options)

    def select(self, template: str, *operands: Any, over: Shape = ()) -> Ref:
        """A step that rounds nothing."""
        return self.step(template, *operands, over=over, only_selects=True)

    def truth(self, condition: str, *operands: Any, over: Shape = ()) -> Ref:
        """1 where the condition holds, and 0 elsewhere."""
        ref = self.select(f"where({condition}, 1, 0)", *operands, over=over)
        ref.value.fits, ref.value.is_whole = HALF_TYPES, True
        return ref

    def has_kinks(self, *operands: Any) -> bool:
        return any(self.read(operand).value.origin == Origin.DIFFERENTIABLE_TENSORS for operand in operands)

    def shaped(self, operand: Any, shape: Sequence[int]) -> Ref:
        return self.steps.reshaped(self.read(operand), tuple(shape))

    def factor(self, operand: Any) -> Ref:
        """An operand of a matrix product, which may be rounded to the working type."""
        ref = self.read(operand)
        if (
            self.storages.working == torch.float32
            and ref.value.has_codes
            and not ref.value.is_exact
            and not ref.value.fits
        ):
            # A kernel may apply the scale of quantised cells to their sum instead.
            return self.steps.define("within({0}, 2e-7, 0)", [ref]).expand(ref.shape)
        return self.steps.rounded(ref, self.storages.working)

    def narrowed(self, operand: Any, dtype: Any) -> Any:
        """PyTorch rounds some numbers to the type of the tensor that they meet."""
        if dtype not in HALF_TYPES or (isinstance(operand, torch.Tensor) and operand.dtype == dtype):
            return operand
        return self.steps.rounded(self.read(operand), dtype)

    def addresses(self, operand: Any) -> Any:
        if isinstance(operand, torch.Tensor):
            return self.storages.addresses_of(operand)
        return self.space.addresses_of(self.read(operand))

    def address(self, number: Any, dtype: Any) -> int:
        """Of one number, as a tensor of that type holds it."""
        if not dtype.is_floating_point:
            number = bool(number) if dtype == torch.bool else int(number)
        return self.space.address_of(self.steps.rounded(self.read(number), dtype).value)

    def at(self, addresses: Any) -> Ref:
        return self.space.cells_at(addresses, self.is_backward)

    def positions(self, tensor: Any) -> Any:
        """The real cells of a tensor that says where other cells go."""
        if not self.storages.is_exact(tensor):
            value = self.read(tensor).value
            if isinstance(value, Missing):
                raise Inherited(value)
            raise NoRule("at positions that depend on rounding")
        return tensor.cpu()

    def unjudged_indices(self) -> Missing:
        """For those of a pool or a median, since another kernel may break a tie otherwise."""
        name = self.op.overloadpacket.__name__
        return Missing(f"the indices that {name} gives have no rule, at {self.steps.line}")


class Inherited(Exception):
    """An op needs the real cells of a tensor that has no rule."""

    def __init__(self, missing: Missing) -> None:
        self.missing = missing
