"""Reads the examples, the descriptions and the module into the parameters of a heading, and templates."""

from __future__ import annotations

import base64
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import torch

from .._errors import NotChecked
from .._host.dtypes import PAIR, dtype_named, unknown_type
from .._host.modules import members_of, module_of
from .._host.settings import MAX_RANK
from .._host.templates import Template
from .._host.trees import Arguments, labelled_arguments, labelled_results, name_at, parts_of
from .._options import mapping, several
from .._tensors import dtype_name, holds_floats, require_one_device
from . import descriptions
from .names import Names, unknown

MOST_WHOLE = 2**24


@dataclass
class Slot:
    """A parameter of the heading."""

    label: str
    name: str
    kind: Literal["float", "whole", "index", "offsets", "lengths", "scalar", "choice", "extent", "upstream"]
    dtype: Any = None
    #: For each axis, an expression of the variables of `Inputs`.
    axes: list[str] = field(default_factory=list)
    #: Our own contiguous copy.
    example: Any = None
    range: tuple[float, float] | None = None
    also: float | None = None
    into: str = ""
    is_distinct: bool = False
    #: Its last axis holds the bytes of a wide integer.
    is_bytes: bool = False
    choices: tuple[Any, ...] = ()
    role: Literal["argument", "parameter", "buffer"] = "argument"

    @property
    def is_tensor(self) -> bool:
        return self.dtype is not None


def torch_type(dtype: Any, of: str = "the dtype") -> Any:
    if (found := dtype_named(dtype)) is None:
        raise TypeError(f"{of} is {unknown_type(dtype)}")
    if not hasattr(torch, found.name):
        raise TypeError(f"{of} is {found.name}, which this PyTorch lacks")
    return getattr(torch, found.name)


def limits_of(dtype: Any) -> tuple[int, int]:
    """Of a type whose cells are held as whole numbers."""
    if dtype == torch.bool:
        return 0, 1
    info = torch.iinfo(torch.uint8 if dtype.is_floating_point else dtype)
    return info.min, info.max


def is_drawn(value: Any) -> bool:
    return isinstance(value, (torch.Tensor, *descriptions.DESCRIPTIONS))


class Inputs:
    """A *variable* is an extent that may vary: one of an example, or a name in a description."""

    def __init__(self, reference: Any, given: Arguments, positional: list[str], options: Mapping[str, Any]):
        self.names = Names()
        self.slots: list[Slot] = []
        self.live: list[Any] = []
        #: The variables of the examples with their extents, and the others.
        self.example_extents: dict[str, int] = {}
        self.described: list[str] = []
        self.sizes: list[str] = []
        #: The examples that keep their values, and those that the user marked as needing a gradient.
        self.kept: dict[str, Any] = {}
        self.marked: list[str] = []
        self.frozen: list[str] = []
        self.is_described = False

        values = labelled_arguments(given, positional)
        self.whole_numbers = {label: value for label, value in values.items() if type(value) is int}
        members = self.members_by_label(reference, values)
        examples = {label: value for label, value in values.items() if isinstance(value, torch.Tensor)}
        self.device = self.device_of(examples | {label: one for label, (_, one) in members.items()}, options)
        asked = several(options.get("dtype", []))
        if len(asked) > 1:
            raise TypeError("a reference is checked in one dtype at a time, so call check once for each")
        self.asked_type = torch_type(asked[0]) if asked else None
        self.types_apart = {label: torch_type(one) for label, one in mapping(options, "dtype_of").items()}

        args = [self.template(value, name_at(positional, place)) for place, value in enumerate(given.args)]
        keywords = [self.template(value, name) for name, value in given.kwargs.items()]
        self.arguments = [
            "list",
            [["tuple", args], ["dict", [["literal", repr(k)] for k in given.kwargs], keywords]],
        ]
        self.members = [[label, self.member(label, *one), *one[0]] for label, one in members.items()]
        self.free_counts_of_sequences(options)
        self.described = [name for name in self.names.axes.values() if name not in self.example_extents]
        self.dtype = self.run_type(options)

    def free_counts_of_sequences(self, options: Mapping[str, Any]) -> None:
        """If only offsets have a name, as in batch+1, their own axis is drawn in its place."""
        counts = [slot for slot in self.slots if slot.kind == "offsets"]
        others = [text for slot in self.slots if slot.kind != "offsets" for text in slot.axes]
        used = descriptions.AXIS_NAME.findall(
            " ".join([*others, *self.sizes, *(slot.into for slot in self.slots)])
        )
        asked = descriptions.AXIS_NAME.findall(str([options.get("axes"), options.get("shapes")]))
        for label, name in self.names.axes.copy().items():
            own = [slot for slot in counts if name in descriptions.AXIS_NAME.findall(slot.axes[0])]
            if (
                own
                and name not in used
                and label not in asked
                and all(slot.axes == [f"{name}+1"] for slot in own)
            ):
                del self.names.axes[label]
                for slot in own:
                    slot.axes = [self.names.axis(f"{label}+1")]

    def members_by_label(self, reference: Any, taken: Mapping[str, Any]) -> dict[str, Any]:
        module = module_of(torch, reference)
        if module is not None and any(map(torch.nn.parameter.is_lazy, module.parameters())):
            raise NotChecked("the reference is a lazy module with no parameters yet; call it once first")
        return {
            f"self.{member.names[0]}" if member.names[0] in taken else member.names[0]: (member, tensor)
            for member, tensor in members_of(module)
        }

    def device_of(self, tensors: dict[str, Any], options: Mapping[str, Any]) -> str:
        if "device" not in options:
            require_one_device(tensors)
        found = [str(one.device) for one in tensors.values() if one.device.type != "cpu"]
        device = str(options.get("device", found[0] if found else "cpu"))
        try:
            torch.zeros(1, device=device).cpu()
        except Exception as error:
            raise NotChecked(f"the device is {device!r}, which PyTorch cannot use: {error}") from None
        return device

    def run_type(self, options: Mapping[str, Any]) -> Any:
        floats = {slot.label: slot.dtype for slot in self.slots if slot.kind == "float"}
        if not any(slot.is_tensor for slot in self.slots):
            raise NotChecked(
                "there is no tensor to draw: give args= floating-point examples of PyTorch's, or "
                "descriptions such as kernlaw.tensor('rows n'). For a NumPy reference there is trace"
            )
        for label in self.types_apart.keys() - floats.keys():
            raise unknown("dtype_of", "floating-point argument or parameter", label, floats)
        if self.asked_type and floats and self.asked_type not in floats.values():
            raise TypeError(f"dtype is {self.asked_type}, but every tensor is given a type of its own")
        dtype = next(
            (one for one in (torch.bfloat16, torch.float16) if one in floats.values()), torch.float32
        )
        if "dtypes" in options and dtype not in map(torch_type, several(options["dtypes"])):
            raise TypeError(f"the examples are {dtype}, which is not among dtypes; dtype= converts them")
        return dtype

    def add(self, label: str, kind: Any, **fields: Any) -> int:
        self.slots.append(Slot(label, self.names.fresh(label), kind, **fields))
        return len(self.slots) - 1

    def float_type(self, label: str, dtype: Any) -> Any:
        found = torch_type(self.types_apart.get(label, dtype), label)
        if not holds_floats(found):
            raise TypeError(f"{label} holds floats, so it cannot be made {dtype_name(found)}")
        return found

    def expression(self, text: str) -> str:
        return descriptions.AXIS_NAME.sub(lambda name: self.names.axis(name[0]), text)

    def member(self, label: str, member: Any, tensor: Any) -> Template:
        template = self.example(label, tensor, "parameter" if member.is_parameter else "buffer")
        if member.is_parameter and template[0] == "flat" and not tensor.requires_grad:
            self.frozen.append(label)
        return template

    def example(self, label: str, tensor: Any, role: str = "argument") -> Template:
        if tensor.layout != torch.strided or tensor.is_nested or tensor.is_quantized or tensor.is_meta:
            raise TypeError(
                f"{label} is a sparse, nested, quantized or meta tensor, and examples must be dense"
            )
        if tensor.ndim > MAX_RANK:
            raise TypeError(f"{label} has {tensor.ndim} axes, and the limit is {MAX_RANK}")
        if holds_floats(tensor.dtype) or tensor.is_complex():
            # A quantised tensor stays so, whatever type the rest is checked in.
            is_converted = tensor.is_floating_point() and tensor.itemsize > 1
            dtype = self.float_type(label, (is_converted and self.asked_type) or tensor.dtype)
        else:
            dtype = tensor.dtype
        copy = tensor.detach().to(self.device, dtype, copy=True, memory_format=torch.contiguous_format)
        if not dtype.is_floating_point or tensor.numel() == 0:
            if role == "argument":
                self.kept[label] = copy
            cells = copy.cpu().flatten().view(torch.uint8).numpy().tobytes() if copy.numel() else b""
            return [
                "tensor",
                dtype_name(dtype),
                list(copy.shape),
                base64.b64encode(zlib.compress(cells, 1)).decode(),
            ]
        place = self.add(
            label, "float", dtype=dtype, example=copy, role=role, axes=list(map(str, copy.shape))
        )
        if dtype_name(dtype) == PAIR.name:
            self.slots[place].kind, self.slots[place].range = "whole", limits_of(dtype)
        if role == "argument":
            axes = self.slots[place].axes = [self.names.axis(f"{label}.{axis}") for axis in range(copy.ndim)]
            self.example_extents |= dict(zip(axes, copy.shape, strict=True))
            self.marked += [label] if tensor.requires_grad else []
        return ["flat", place]

    def structure(self, label: str, given: descriptions.Structure) -> Template:
        dtype = torch_type(given.dtype, label)
        if dtype.is_floating_point or dtype == torch.bool:
            raise TypeError(
                f"{label} is described as {dtype_name(dtype)}, and positions need an integer type"
            )
        place = self.add(
            label, given.kind, dtype=dtype, also=given.also, range=(given.least, limits_of(dtype)[1])
        )
        slot = self.slots[place]
        slot.into, slot.is_distinct = self.expression(given.into), given.is_distinct
        slot.axes = [self.expression(axis) for axis in given.axes]
        return ["flat", place]

    def whole_tensor(self, label: str, given: descriptions.Tensor, dtype: Any) -> Template:
        name, (least, most) = dtype_name(dtype), limits_of(dtype)
        low, high = given.range or ((-4096, 4096) if dtype == torch.int64 else (least, most))
        axes = [self.expression(axis) for axis in given.axes]
        if (low, high) == (least, most) and most > MOST_WHOLE and given.also is None and len(axes) < MAX_RANK:
            axes.append(str(dtype.itemsize))
            place = self.add(label, "whole", dtype=torch.uint8, range=(0, 255), axes=axes, is_bytes=True)
            return ["bytes", place, name]
        fits = max(least, -MOST_WHOLE) <= low and high <= min(most, MOST_WHOLE)
        if not fits or (low, high) != (int(low), int(high)) or given.requires_grad:
            raise TypeError(
                f"{label} is {name}: it has no gradient, and its range is all of that type, "
                "or of its values up to 2^24"
            )
        if name == PAIR.name and (given.range or given.also is not None):
            raise TypeError(f"{label} is {name}, which takes no range or also")
        return ["flat", self.add(label, "whole", dtype=dtype, also=given.also, range=(low, high), axes=axes)]

    def description(self, label: str, given: Any) -> Template:
        self.is_described = True
        if isinstance(given, descriptions.Size):
            self.sizes.append(self.expression(given.expression))
            return ["size", self.sizes[-1]]
        if isinstance(given, descriptions.Scalar):
            return ["flat", self.add(label, "scalar", range=(given.low, given.high))]
        if isinstance(given, descriptions.OneOf):
            if any(map(is_drawn, labelled_results(given.values, label).values())):
                raise TypeError(f"{label}: one_of takes Python values, and no tensors or descriptions")
            place = self.add(label, "choice", choices=given.values)
            return ["choice", place, [self.template(value, label) for value in given.values]]
        dtype = torch_type(given.dtype or self.asked_type or torch.float32, label)
        if not holds_floats(dtype) and given.also is not None:
            least, most = limits_of(dtype)
            if not (least <= given.also <= most and given.also == int(given.also)):
                raise TypeError(f"{label}: also={given.also} is no value of {dtype_name(dtype)}")
        if isinstance(given, descriptions.Structure):
            return self.structure(label, given)
        if not holds_floats(dtype):
            return self.whole_tensor(label, given, dtype)
        dtype = self.float_type(label, dtype)
        place = self.add(label, "float", dtype=dtype, range=given.range, also=given.also)
        self.slots[place].axes = [self.expression(axis) for axis in given.axes]
        self.marked += [label] if given.requires_grad else []
        return ["flat", place]

    def template(self, value: Any, label: str) -> Template:
        if isinstance(value, torch.Tensor):
            return self.example(label, value)
        if isinstance(value, descriptions.DESCRIPTIONS):
            return self.description(label, value)
        if (parts := parts_of(value)) is not None:
            items = [self.template(item, f"{label}[{key!r}]") for key, item in parts]
            plain: Template = ["list" if isinstance(value, list) else "tuple", items]
            if isinstance(value, dict):
                plain = ["dict", [self.template(key, label) for key, _ in parts], items]
            if type(value) in (list, tuple, dict):
                return plain
            self.live.append(value)
            return ["subclass", len(self.live) - 1, list(getattr(value, "_fields", ())), plain]
        texts: dict[type, tuple[str, Callable[[Any], str]]] = {
            float: ("float", repr),
            torch.dtype: ("dtype", dtype_name),
            torch.device: ("device", str),
        }
        if value is None or type(value) in (bool, int, str, bytes):
            return ["literal", ascii(value)]
        if type(value) in texts:
            kind, text_of = texts[type(value)]
            return [kind, text_of(value)]
        self.live.append(value)
        return ["live", len(self.live) - 1, f"{label} ({type(value).__name__})"]
