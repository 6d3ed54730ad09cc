"""What the reference gets in place of tensors, scalars, sizes and dtypes."""

from __future__ import annotations

import contextlib
import math
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from . import functions, layout
from .calls import CALLS, follow
from .graph import recording
from .refusal import Refusal
from .values import Precision, Value, size

_CONVERSIONS = ("to", "type", "type_as", "astype", "float", "double")


@dataclass
class Storage:
    """The memory that views share, so that a change in place is not missed by one of them."""

    input: str | None = None
    changes: int = 0


class Dispatcher:
    """Takes over the libraries' functions when it is among their arguments."""

    @classmethod
    def __torch_function__(
        cls,
        function: Any,
        types: object,
        args: Sequence[object] = (),
        kwargs: dict[str, object] | None = None,
    ) -> Any:
        name = function.__name__.removeprefix("special_")
        return _call(name.strip("_") if name.startswith("__") else name, args, kwargs or {})

    def __array_ufunc__(self, ufunc: Any, method: str, *args: object, **kwargs: object) -> Any:
        recording().calls_numpy = True
        # PyTorch's `equal` is another thing.
        name = "eq" if ufunc.__name__ == "equal" else ufunc.__name__
        return _call(name if method == "__call__" else f"{name}.{method}", args, kwargs)

    def __array_function__(
        self, function: Any, types: object, args: Sequence[object], kwargs: dict[str, object]
    ) -> Any:
        recording().calls_numpy = True
        return _call(("linalg_" if "linalg" in function.__module__ else "") + function.__name__, args, kwargs)


class DType(Dispatcher):
    """A formula holds for every dtype of the run, so this can only be converted to."""

    def __init__(self, precision: Precision) -> None:
        self.precision = precision

    def __eq__(self, other: object) -> bool:
        if isinstance(other, DType) and self.precision == other.precision == Precision.RUN:
            return True
        raise Refusal("a branch on a dtype: one formula holds for every dtype")

    def __hash__(self) -> int:
        raise Refusal("a look-up by dtype: one formula holds for every dtype")

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise Refusal("a property of a dtype: one formula holds for every dtype")


class Unfollowed:
    """A result that may be ignored, but not used."""

    def __init__(self, refusal: Refusal) -> None:
        self.refusal = refusal

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(name) if name.startswith("_") else self.refusal


class StandIn(Dispatcher):
    def __init__(self, value: Value, storage: Storage | None = None) -> None:
        self._value = value
        self._storage = storage or Storage()
        self._changes = self._storage.changes

    def __repr__(self) -> str:
        return f"<traced [{', '.join(axis or '1' for axis in self._value.shape)}]>"

    def __hash__(self) -> int:
        raise Refusal("a look-up by a traced value: a formula has one path for all inputs")

    @property
    def shape(self) -> tuple[StandIn | int, ...]:
        return tuple(1 if axis is None else StandIn(size(axis)) for axis in self._value.shape)

    @property
    def size(self) -> object:
        if recording().is_torch:
            return lambda dim=None: self.shape if dim is None else self.shape[dim]
        return StandIn(functions.count(self._value))

    @property
    def ndim(self) -> int:
        return self._value.rank

    def dim(self) -> int:
        return self._value.rank

    @property
    def dtype(self) -> DType:
        if self._value.is_condition:
            raise Refusal("the dtype of a truth value")
        return DType(self._value.precision)

    @property
    def device(self) -> object:
        return sys.modules["torch"].device("cpu") if recording().is_torch else "cpu"

    @property
    def T(self) -> StandIn:
        return StandIn(layout.reverse(unwrap(self)), self._storage)

    @property
    def mT(self) -> StandIn:
        return StandIn(layout.swap(unwrap(self)), self._storage)

    def where(self, condition: object, other: object) -> Any:
        return _call("where", (condition, self, other), {})

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        if name.removesuffix("_") not in CALLS:
            raise Refusal(f"{name}: a formula has no such step")
        return lambda *args, **kwargs: _call(name, (self, *args), kwargs)

    def __getitem__(self, key: object) -> Any:
        return _call("getitem", (self, key), {})

    def __pos__(self) -> StandIn:
        return self

    def __bool__(self) -> bool:
        node = self._value.node
        # As in `assert x.shape[-1] == w.shape[0]`, which the axes' names settle.
        if node.op in ("==", "!=") and node.operands[0] is node.operands[1] and node.operands[0].op == "size":
            return node.op == "=="
        raise Refusal("a branch on data or on a size: a formula has one path for all inputs; use where")

    def _change(self, name: str, result: Value) -> StandIn:
        storage = self._storage
        if storage.input is not None:
            raise Refusal(f"{name}: it changes the input {storage.input} in place; return a new tensor")
        if result.shape != self._value.shape:
            raise Refusal(f"{name}: in place, it cannot change the shape")
        storage.changes += 1
        self._value, self._changes = replace(result, precision=self._value.precision), storage.changes
        return self


def _refusing(reason: str) -> Callable[..., NoReturn]:
    def method(*args: object, **kwargs: object) -> NoReturn:
        raise Refusal(reason)

    return method


def _operator(name: str, reflected: bool = False) -> Callable[..., Any]:
    return lambda *operands: _call(name, operands[::-1] if reflected else operands, {})


def _augmented(name: str) -> Callable[..., Any]:
    # A Python number is replaced, where a tensor is changed.
    return lambda x, other: _call(
        name if x._value.precision is Precision.NUMBER else name + "_", (x, other), {}
    )


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor"):
    setattr(StandIn, f"__{_name}__", _operator(_name))
    setattr(StandIn, f"__r{_name}__", _operator(_name, reflected=True))
    setattr(StandIn, f"__i{_name}__", _augmented(_name))
for _name in ("lt", "le", "gt", "ge", "eq", "ne", "neg", "abs", "invert", "round"):
    setattr(StandIn, f"__{_name}__", _operator(_name))
for _name, _reason in {
    "float": "float(), or a call that needs a plain number: a traced value has none; use it as it is",
    "int": "int(): a traced value has no one number",
    "index": "a size or value as a plain integer, as in range() or a new array's shape: it has no one number",
    "len": "len(): an extent has no one number; use shape[0]",
    "iter": "a loop over a tensor: an extent has no one number",
    "array": "a conversion such as np.asarray() or np.float32(): use the value as it is, or its astype",
    "setitem": "an assignment to cells: use where",
}.items():
    setattr(StandIn, f"__{_name}__", _refusing(_reason))


def unwrap(given: object) -> Any:
    if isinstance(given, StandIn):
        if given._changes != given._storage.changes:
            raise Refusal("a tensor that was changed in place through another view of it")
        return given._value
    if isinstance(given, DType):
        return given.precision
    if isinstance(given, Unfollowed):
        raise given.refusal
    return tuple(map(unwrap, given)) if isinstance(given, tuple | list) else given


def _call(name: str, args: Sequence[object], kwargs: Mapping[str, object]) -> Any:
    in_place = name.endswith("_") or kwargs.get("inplace") is True
    plain = name.removesuffix("_")
    try:
        keywords = {key: unwrap(given) for key, given in kwargs.items() if key != "inplace"}
        result = follow(plain, unwrap(args), keywords)
    except Refusal as refusal:
        raise Refusal(f"{'indexing' if name == 'getitem' else name}: {refusal}") from None
    if isinstance(result, functions.Extremes):
        return functions.Extremes(StandIn(result.values), Unfollowed(result.indices))  # type: ignore[arg-type]
    assert isinstance(result, Value)
    first = args[0] if args else kwargs.get("input")
    if not isinstance(first, StandIn):
        if in_place:
            raise Refusal(f"{name}: it changes an array that is not traced")
        return StandIn(result)
    if in_place:
        return first._change(name, result)
    copies = kwargs.get("copy", name in ("clone", "copy", "astype"))
    # A conversion to the dtype that a tensor already has gives that very tensor.
    shares = not copies and (result.node is first._value.node or name in _CONVERSIONS)
    return StandIn(result, first._storage if shares else None)


def variables() -> Iterator[tuple[str, Value]]:
    """The reference's variables as it left them."""
    for frame in list(recording().frames):
        for name, held in list(frame.f_locals.items()):
            if type(held) is StandIn:
                yield name, held._value


_MATH = threading.RLock()


@contextlib.contextmanager
def symbolic_math() -> Iterator[None]:
    """Lets `math.sqrt(d)` take a stand-in. It has no hook, and `__float__` would bake in one size."""

    def widened(name: str, plain: Callable[..., float]) -> Callable[..., Any]:
        return lambda *args: _call(name, args, {}) if StandIn in map(type, args) else plain(*args)

    with _MATH:
        originals = {name: getattr(math, name) for name in ("sqrt", "exp", "log", "pow")}
        vars(math).update({name: widened(name, plain) for name, plain in originals.items()})
        try:
            yield
        finally:
            vars(math).update(originals)
