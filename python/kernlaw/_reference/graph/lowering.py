"""The dispatch mode. It runs each op as it is, and then says what the op's results hold."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ..._tensors import holds_floats
from ..tape import facts_of
from .call import Call, Inherited
from .choices import Choices, Occurrences
from .ops import Op, about, decompositions_of, functional_form, listed, tensors_among, written_by
from .rules import exact
from .rules.moves import converted
from .rules.triggers import needed_cells, rounding_by
from .steps import Steps
from .storages import Storages, cells_in_storage
from .text import Formula, formula_of
from .values import Input, Missing, NoRule, Origin, Ref

Keywords = dict[str, Any]


class Lowering(TorchDispatchMode):  # type: ignore[misc]
    """`inputs` are the tensors that the reference will read, and `working` is the working type."""

    def __init__(self, inputs: Sequence[Any], working: Any) -> None:
        super().__init__()
        self.steps = Steps()
        self.storages = Storages(self.steps, working)
        self.choices = Choices(self.storages)
        self.occurrences = Occurrences()
        #: The line at which Python first read a value that was rounded.
        self.inexact_read: str | None = None
        #: The op that the reference called, and under it those that are being decomposed.
        self.running: list[Any] = []
        #: Why no result can be trusted, if it is not known what some storage holds.
        self.lost_track: str | None = None
        self.inputs: list[Input] = []
        self.most_input_cells = max((tensor.numel() for tensor in inputs), default=0)
        for tensor in inputs:
            if holds_floats(tensor.dtype) and tensor.numel():
                self.inputs.append(Input(f"a{len(self.inputs)}", tensor))
                self.add_input(tensor, self.inputs[-1])

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """The default would import Dynamo, which takes seconds."""
        return False

    def add_input(self, tensor: Any, value: Input) -> None:
        if tensor.requires_grad:
            value.origin = Origin.DIFFERENTIABLE_TENSORS
        self.steps.line = "an argument"
        # A broadcast tensor has one cell for many.
        shape = [n if stride else 1 for n, stride in zip(tensor.shape, tensor.stride(), strict=True)]
        cells = Ref.whole(value, tensor.shape)._replace(shape=tuple(shape))
        with self.or_no_rule([]):
            self.storages.write(tensor.detach().as_strided(shape, tensor.stride()), cells)

    def formula(self, results: Sequence[Any]) -> Formula:
        """The results must have cells. Raises NoRule if one depends on an op with none."""
        self.steps.line, self.storages.is_backward = "a result", False
        try:
            refs = [self.storages.read(result) for result in results]
        except NoRule as error:
            raise NoRule(f"moving cells has no rule {error}") from None
        return self.formula_for(refs, [result.dtype for result in results])

    def formula_for(self, refs: Sequence[Ref], dtypes: Sequence[Any]) -> Formula:
        if self.lost_track:
            raise NoRule(self.lost_track)
        return formula_of(self.inputs, refs, dtypes, self.storages.working)

    def is_exact(self, tensor: Any) -> bool:
        """Whether no rounding went into the tensor, so that kernels which choose alike agree on it."""
        self.storages.is_backward = False
        try:
            return not self.lost_track and self.storages.is_exact(tensor)
        except NoRule:
            return False

    def __torch_dispatch__(
        self, op: Any, types: Any, args: Sequence[Any] = (), kwargs: Keywords | None = None
    ) -> Any:
        facts, kwargs = about(op), kwargs or {}
        if facts.is_view:
            return op(*args, **kwargs)
        if self.running:
            return self.run_op(op, facts, args, kwargs)
        self.storages.is_backward = torch._C._current_autograd_node() is not None
        line, *_ = self.choices.occurrence = self.occurrences.next(op)
        self.steps.line = line if line.isascii() and line.isprintable() else ascii(line)[1:-1]
        name, operands = facts.name.removesuffix("_"), tensors_among((*args, *kwargs.values()))
        with contextlib.ExitStack() as stack:
            with self.or_no_rule([]):
                if places := needed_cells(self.storages, name, args, operands):
                    stack.enter_context(self.choices.as_they_stand(operands, places))
                elif rounding := rounding_by(name, args, kwargs):
                    self.note_rounding(operands, *rounding)
            result = self.run_op(op, facts, args, kwargs)
        if self.choices.selections and not (
            name in exact.SHAPE_QUERIES or name.endswith("_like") or name.startswith("new_")
        ):
            self.choices.follow_indices(name, args, operands, listed(result), written_by(facts, args, kwargs))
        return result

    def note_rounding(self, operands: Sequence[Any], place: int, apply: Callable[[Any], Any]) -> None:
        operand = operands[place]
        if holds_floats(operand.dtype) and self.is_per_group(operand) and not self.storages.is_exact(operand):
            self.choices.add_rounding(operand, place, apply)

    def is_per_group(self, tensor: Any) -> bool:
        """Whether its storage has far fewer cells than some input, as scales have and codes do not."""
        return 0 < 4 * cells_in_storage(tensor) <= self.most_input_cells

    def run_op(self, op: Any, facts: Op, args: Sequence[Any], kwargs: Keywords) -> Any:
        self.running.append(op)
        try:
            return (self.run_in_place if facts.written else self.run)(op, facts, args, kwargs)
        finally:
            self.running.pop()

    @contextlib.contextmanager
    def or_no_rule(self, results: Sequence[Any]) -> Iterator[None]:
        """No failure of ours may reach the reference. The results then have no rule."""
        try:
            yield
        except Exception as error:
            name = self.running[0].overloadpacket.__name__ if self.running else "an argument"
            cause = str(error) if isinstance(error, NoRule) else f"for these arguments ({error!r:.200})"
            reason = f"{f'{name} has no rule {cause}'.rstrip()}, at {self.steps.line}"
            missing = error.missing if isinstance(error, Inherited) else Missing(reason)
            try:
                for result in results:
                    if result is not None:
                        self.storages.write_missing(result, missing)
            except Exception:
                results = []
            if not results:
                self.lost_track = self.lost_track or reason

    def run(self, op: Any, facts: Op, args: Sequence[Any], kwargs: Keywords) -> Any:
        result = op(*args, **kwargs)
        results = listed(result)
        operands = tensors_among((*args, *kwargs.values()))
        if not any(one is not None for one in results):
            self.note_read(operands if isinstance(result, (int, float, complex)) else [], facts)
        elif any(one is not None and one.numel() for one in results):
            with self.or_no_rule(results):
                self.steps.latest = None
                call = Call(self.storages, self.choices, op, results)
                self.bind(call, self.lowered(call, facts, operands, args, kwargs))
                exact.settle_masks(call, facts, operands)
        return result

    def note_read(self, operands: Sequence[Any], facts: Op) -> None:
        if facts.name in exact.SHAPE_QUERIES:
            return
        is_backward = self.storages.is_backward
        is_exact = all(map(self.is_exact, operands))
        self.storages.is_backward = is_backward
        if not is_exact and len(self.running) > 1:
            raise NoRule("that does not read its operand's cells")
        if not is_exact:
            self.inexact_read = self.inexact_read or self.steps.line

    def lowered(
        self, call: Call, facts: Op, operands: Sequence[Any], args: Sequence[Any], kwargs: Keywords
    ) -> Any:
        """What each result holds, as a rule gives it."""
        origin = exact.origin_if_known(call, facts, operands, args, kwargs)
        if origin is not None:
            return [origin] * len(call.results)
        if facts_of(call.op).is_selection and len(self.running) > 1:
            raise NoRule("that chooses among its operand's cells")
        if facts.rule:
            exact.require_real_numbers(call, operands)
            values = facts.rule.lower(call, *args, **kwargs)
            if values is not NotImplemented:
                return values
        storages = [operand.untyped_storage() for operand in operands]
        if all(one is None or one.untyped_storage() in storages for one in call.results):
            return [None] * len(call.results)  # They are views after all.
        return self.decomposed(call, args, kwargs)

    def decomposed(self, call: Call, args: Sequence[Any], kwargs: Keywords) -> list[Any]:
        # PyTorch's decompositions lead from an op to a primitive, and from that back to the op.
        for decomposition in decompositions_of(call.op) if call.op not in self.running[:-1] else ():
            with self:
                stand_ins = decomposition(*args, **kwargs)
            if stand_ins is not NotImplemented:
                pairs = zip(listed(stand_ins), call.results, strict=True)
                return [
                    converted(call, own, real.dtype) if real is not None and real.numel() else None
                    for own, real in pairs
                ]
        raise NoRule

    def bind(self, call: Call, values: Any) -> None:
        is_several = isinstance(values, (list, tuple)) and not isinstance(values, Ref)
        for result, value in zip(call.results, values if is_several else [values], strict=True):
            if result is None or value is None or not result.numel():
                continue
            shape = tuple(result.shape)
            if isinstance(value, Origin):
                self.storages.write_known(result, value)
            elif isinstance(value, Missing):
                self.storages.write_missing(result, value)
            elif isinstance(value, Ref):
                self.storages.write(result, self.steps.fitted(self.steps.stored(value, result.dtype), shape))
            else:
                self.storages.write(result, value.reshape(shape))

    def run_in_place(self, op: Any, facts: Op, args: Sequence[Any], kwargs: Keywords) -> Any:
        """Works out the new cells first, since the op destroys the old ones."""
        written = written_by(facts, args, kwargs)
        operands = tensors_among((*args, *kwargs.values()))
        call, failure, values = Call(self.storages, self.choices, op, written), None, None
        self.steps.latest = None
        try:
            values = self.lowered_in_place(call, facts, operands, args, kwargs)
        except Exception as error:
            failure = error
        result = op(*args, **kwargs)
        if "batch_norm" in facts.name:
            call.results = [*listed(result), *written]
        with self.or_no_rule([*written, *listed(result)]):
            if failure:
                raise failure
            self.bind(call, values)
        return result

    def lowered_in_place(
        self, call: Call, facts: Op, operands: Sequence[Any], args: Sequence[Any], kwargs: Keywords
    ) -> Any:
        if "batch_norm" in facts.name:
            call.out = args[0]
        elif (
            origin := exact.origin_if_known(call, facts, operands, args, kwargs, has_run=False)
        ) is not None:
            return [origin] * len(call.results)
        if facts.rule:
            exact.require_real_numbers(call, operands)
            values = facts.rule.lower(call, *args, **kwargs)
            if values is not NotImplemented:
                return values
        functional = functional_form(call.op)
        if functional is None or torch.Tag.nondeterministic_seeded in functional.tags:
            raise NoRule
        outs = {argument.name for argument in call.op._schema.arguments if argument.is_out}
        with self:
            fresh = functional(*args, **{name: kwargs[name] for name in kwargs.keys() - outs})
        return [
            converted(call, own, real.dtype) for own, real in zip(listed(fresh), call.results, strict=True)
        ]
