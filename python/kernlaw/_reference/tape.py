"""Runs a reference once, and lists the ops that it calls, so that they can be repeated in float64."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from .._errors import NotChecked

LIBRARY_FOLDERS = tuple(
    folder + os.sep
    for folder in (os.path.dirname(torch.__file__), os.path.dirname(os.path.dirname(__file__)))
)
#: The methods by which a tensor's cells leave PyTorch.
EXITS = frozenset(("numpy", "tolist", "data_ptr", "__array__", "__dlpack__"))


#: The ops that choose cells by their ranks. The last result of each holds the indices.
SELECTIONS = frozenset(("argmax", "argmin", "topk", "sort", "max.dim", "min.dim"))


class Unrecordable(NotChecked):
    """The reference does something that no recording can follow."""

    __module__ = "kernlaw"


class Place(NamedTuple):
    """A tensor on the tape: a view of the storage with that number."""

    storage: int
    dtype: Any
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    is_conjugate: bool


class Step(NamedTuple):
    """One op, with a Place for each tensor among its arguments and results."""

    op: Any
    args: list[Any]
    kwargs: dict[str, Any]
    results: list[Any]
    #: Of a selection, the indices that it gave. Noise must not change them.
    chosen: Any = None
    #: Where it takes its values from, if not from there.
    values_at: Any = None


@dataclass
class Storage:
    dtype: Any
    device: Any
    size_in_bytes: int
    #: What it held at the start, if no step made it.
    initial: Any = None
    is_input: bool = False

    def first_cells(self) -> Any:
        return torch.empty(0, dtype=self.dtype, device=self.device).set_(self.initial)


@dataclass
class Tape:
    storages: list[Storage] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    inputs: list[Place] = field(default_factory=list)
    results: list[Place] = field(default_factory=list)
    #: Whether Python read a cell, or a shape depended on one. Other values may then give other steps.
    reads_data: bool = False
    #: Whether it read a float, which then comes back in some step as a constant.
    reads_floats: bool = False
    #: Whether some step is a selection, and whether one is a top-k with sorted=False.
    selects: bool = False
    has_unordered_topk: bool = False

    def constants(self) -> set[float]:
        """The floats among its steps' arguments."""
        return {number for step in self.steps for number in floats_in([*step.args, *step.kwargs.values()])}


def floats_in(value: Any) -> Iterator[float]:
    if isinstance(value, float):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from floats_in(item)


class OpFacts(NamedTuple):
    name: str
    #: The place and the name of each argument that the op writes.
    written: tuple[tuple[int, str], ...]
    is_random: bool
    is_foreign: bool
    only_changes_a_view: bool
    has_dynamic_shape: bool
    is_selection: bool


@functools.cache
def facts_of(op: Any) -> OpFacts:
    name = op.overloadpacket.__name__
    # The schemas of the batch norms do not say that they update the running statistics.
    written = tuple(
        (place, argument.name)
        for place, argument in enumerate(op._schema.arguments)
        if (argument.alias_info and argument.alias_info.is_write)
        or (name.endswith("batch_norm") and argument.name.startswith("running_"))
    )
    return OpFacts(
        name=name.removesuffix("_"),
        written=written,
        is_random=torch.Tag.nondeterministic_seeded in op.tags,
        is_foreign=op.namespace not in ("aten", "prims", "prim", "profiler"),
        only_changes_a_view=torch.Tag.inplace_view in op.tags,
        has_dynamic_shape=torch.Tag.dynamic_output_shape in op.tags,
        is_selection=not written and bool(SELECTIONS & {name, f"{name}.{op._overloadname}"}),
    )


def arguments_by_name(op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    given = {argument.name: argument.default_value for argument in op._schema.arguments}
    return given | dict(zip(given, args, strict=False)) | kwargs


def users_line() -> str:
    """The innermost line that is neither PyTorch's nor ours, or else that of a module of torch.nn."""
    frame = sys._getframe(1)
    in_a_layer = ""
    while frame.f_back and frame.f_code is not record.__code__:
        file = frame.f_code.co_filename
        if not file.startswith((*LIBRARY_FOLDERS, contextlib.__file__)):
            return f"{os.path.basename(file)}:{frame.f_lineno}"
        if not in_a_layer and frame.f_code.co_name == "forward":
            in_a_layer = f"{os.path.basename(file)}:{frame.f_lineno}"
        frame = frame.f_back
    return in_a_layer or ("its gradient" if torch._C._current_autograd_node() else "a call of PyTorch")


def draws_random_numbers(op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    """Dropout and its like are tagged as random even where they are turned off."""
    given = arguments_by_name(op, args, kwargs)
    return not any(given.get(switch) in (False, 0) for switch in ("train", "training", "dropout_p"))


def tensors_in(value: Any) -> list[Any]:
    values = value if isinstance(value, (list, tuple)) else [value]
    return [one for one in values if isinstance(one, torch.Tensor)]


class Recorder(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, inputs: Sequence[Any], read_factor: float) -> None:
        super().__init__()
        self.tape = Tape()
        self.read_factor = read_factor
        self.numbers: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
        #: The storages that were there before the run and have been written, by their numbers.
        self.overwritten: dict[int, Any] = {}
        #: Kept, since the reference may catch what we raise.
        self.refusal: Unrecordable | None = None
        self.tape.inputs = [self.place_of(tensor) for tensor in inputs]
        for place in self.tape.inputs:
            self.tape.storages[place.storage].is_input = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """The default would import Dynamo, which takes seconds."""
        return False

    def refuse(self, cause: str) -> NoReturn:
        self.refusal = self.refusal or Unrecordable(f"{cause}, at {users_line()}")
        raise self.refusal

    def place_of(self, tensor: Any, is_result: bool = False) -> Place:
        if tensor.layout != torch.strided or tensor.is_nested or tensor.is_quantized:
            self.refuse("the reference uses a sparse, nested or quantized tensor")
        storage = tensor.untyped_storage()
        number = self.numbers.get(storage)
        if number is None:
            number = self.numbers[storage] = len(self.tape.storages)
            self.tape.storages.append(Storage(tensor.dtype, tensor.device, 0, None if is_result else storage))
        # An `out` argument may have grown.
        self.tape.storages[number].size_in_bytes = storage.nbytes()
        return Place(
            number, tensor.dtype, tensor.shape, tensor.stride(), tensor.storage_offset(), tensor.is_conj()
        )

    def taped(self, value: Any, keeps_masks: bool = False) -> Any:
        if isinstance(value, torch.Tensor):
            return copy_of(value) if keeps_masks and value.dtype == torch.bool else self.place_of(value)
        if isinstance(value, (list, tuple)):
            return [self.taped(item, keeps_masks) for item in value]
        return value

    def keep_initial_cells(self, tensor: Any) -> None:
        number = self.place_of(tensor).storage
        storage = self.tape.storages[number]
        if storage.initial is not None and number not in self.overwritten:
            self.overwritten[number] = storage.initial
            storage.initial = copy_of(storage.initial)

    def restore_users_tensors(self) -> None:
        for number, storage in self.overwritten.items():
            saved = self.tape.storages[number]
            if not saved.is_input and saved.initial.nbytes() == storage.nbytes():
                storage.copy_(saved.initial)

    def check(self, op: Any, facts: OpFacts, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        if facts.is_random and draws_random_numbers(op, args, kwargs):
            self.refuse(f"the reference is random (a module may need .eval()): it calls {op}")
        if facts.is_foreign:
            self.refuse(f"the reference computes outside PyTorch: it calls the custom op {op}")
        # ExitGuard does not see the backward pass, but an array that comes back from NumPy shows here.
        is_made_in_backward = facts.name == "lift_fresh" and torch._C._current_autograd_node()
        if is_made_in_backward and args[0].is_floating_point() and not args[0].untyped_storage().resizable():
            self.refuse("the reference computes outside PyTorch: its gradient comes from NumPy")

    def __torch_dispatch__(
        self, op: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if op is torch.ops.aten._efficientzerotensor.default:
            op = torch.ops.aten.zeros.default  # The efficient one has no storage.
        facts = facts_of(op)
        self.check(op, facts, args, kwargs)
        for place, name in () if facts.only_changes_a_view else facts.written:
            for tensor in tensors_in(args[place] if place < len(args) else kwargs.get(name)):
                self.keep_initial_cells(tensor)
        result = op(*args, **kwargs)

        keeps_masks = facts.has_dynamic_shape
        taped_args = self.taped(args, keeps_masks)
        taped_kwargs = {name: self.taped(value) for name, value in kwargs.items()}
        known = len(self.tape.storages)
        results = [
            self.place_of(one, is_result=True) if isinstance(one, torch.Tensor) else None
            for one in (result if isinstance(result, (list, tuple)) else [result])
        ]
        if isinstance(result, (bool, int, float, complex)):
            self.tape.reads_data = True
            self.tape.reads_floats |= isinstance(result, float)
            return result * self.read_factor if isinstance(result, float) else result
        if facts.has_dynamic_shape:
            self.tape.reads_data = True
        if facts.name == "nonzero":
            # Noise could change how many positions there are.
            self.tape.steps.append(Step(torch.ops.aten.clone.default, [copy_of(result)], {}, results))
        elif facts.is_selection:
            self.tape.selects = True
            self.tape.has_unordered_topk |= not arguments_by_name(op, args, kwargs).get("sorted", True)
            chosen = copy_of(tensors_in(result)[-1])
            self.tape.steps.append(Step(op, taped_args, taped_kwargs, results, chosen))
        elif len(self.tape.storages) > known or (facts.written and not facts.only_changes_a_view):
            self.tape.steps.append(Step(op, taped_args, taped_kwargs, results))
        return result


def copy_of(cells: Any) -> Any:
    """Of a tensor or a storage, unseen by the modes."""
    with _disable_current_modes():
        return cells.clone()


def scaled_product(
    a: Any,
    b: Any,
    scale_a: Any,
    scale_b: Any,
    bias: Any = None,
    scale_result: Any = None,
    out_dtype: Any = None,
    use_fast_accum: bool = False,
) -> Any:
    """torch._scaled_mm, which has no float64 form, with scales by tensor or by row."""
    if (
        scale_result is not None
        or not {scale_a.numel(), scale_b.numel()} <= {1, len(a), b.shape[1]}
        or scale_a.itemsize == 1
    ):
        raise Unrecordable(
            f"_scaled_mm has a rule only with float32 scales by tensor or row, at {users_line()}"
        )
    product = (a.float() @ b.float()) * scale_a.reshape(-1, 1) * scale_b.reshape(1, -1)
    return (product if bias is None else product + bias.float()).to(out_dtype or a.dtype)


class ExitGuard(TorchFunctionMode):  # type: ignore[misc]
    """Refuses a reference that hands its floats to NumPy, to Python's lists or to a kernel."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self.recorder = recorder

    def __torch_function__(
        self, function: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        name = getattr(function, "__name__", "")
        if name in EXITS and args and isinstance(args[0], torch.Tensor):
            recorder = self.recorder
            storage = recorder.tape.storages[recorder.place_of(args[0]).storage]
            recorder.tape.reads_data = True
            if args[0].is_floating_point() and (storage.is_input or storage.initial is None):
                how = "launches a kernel, or takes" if name == "data_ptr" else "takes"
                recorder.refuse(f"the reference computes outside PyTorch: it {how} a tensor's {name}()")
        return (scaled_product if name == "_scaled_mm" else function)(*args, **(kwargs or {}))


@contextlib.contextmanager
def plain_ops() -> Iterator[None]:
    """Fused attention has no float64 form on a GPU, and compiled code would show us no ops."""
    is_compiling = "torch._dynamo" in sys.modules
    with (
        sdpa_kernel(SDPBackend.MATH),
        torch.compiler.set_stance("force_eager") if is_compiling else contextlib.nullcontext(),
    ):
        yield


def record(
    run: Callable[[], Sequence[Any]], inputs: Sequence[Any], lowering: Any = None, read_factor: float = 1
) -> tuple[Tape, list[Any]]:
    """Calls `run`, which reads `inputs` and gives tensors. `lowering` is another mode that sees each op.

    Each float that the reference reads with .item() is multiplied by `read_factor`. Any tensor that it writes
    and did not make, but for the inputs, gets its cells back.
    """
    recorder = Recorder(inputs, read_factor)
    try:
        with plain_ops(), lowering or contextlib.nullcontext(), recorder, ExitGuard(recorder):
            results = list(run())
        recorder.tape.results = [recorder.place_of(result) for result in results]
        # A result may be a tensor that is about to be restored.
        return recorder.tape, [
            result.detach().clone() if place.storage in recorder.overwritten else result.detach()
            for result, place in zip(results, recorder.tape.results, strict=True)
        ]
    finally:
        recorder.restore_users_tensors()
        if recorder.refusal:
            raise recorder.refusal from None
