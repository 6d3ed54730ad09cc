"""Carries over what was set at run time in installed packages."""

import contextlib
import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

SCALARS = (type(None), bool, int, float, str, bytes)
#: Their globals are their own bookkeeping.
LEFT_ALONE = {*sys.stdlib_module_names, "numpy", "torch", "kernlaw", "pytest", "cloudpickle"}
TORCH_FLAGS = (
    "cudnn.allow_tf32",
    "cuda.matmul.allow_fp16_reduced_precision_reduction",
    "cuda.matmul.allow_bf16_reduced_precision_reduction",
    "cuda.matmul.allow_fp16_accumulation",
    "cuda.matmul.fp32_precision",
    "mkldnn.enabled",
    "mkldnn.matmul.fp32_precision",
)
#: Each version of PyTorch lacks some settings, and refuses to mix others.
NO_SUCH_SETTING = (AttributeError, RuntimeError, TypeError)


class Settings(NamedTuple):
    #: The public globals that are plain data, by module.
    variables: dict[str, dict[str, object]]
    torch: dict[str, object]


def is_plain(value: Any, depth: int = 4) -> bool:
    if type(value) in (dict, list, tuple, set) and depth:
        parts = [*value, *value.values()] if type(value) is dict else value
        return all(is_plain(part, depth - 1) for part in parts)
    return type(value) in SCALARS


def torch_settings(torch: Any) -> Iterator[tuple[str, Callable[[], object], Callable[[Any], object]]]:
    """Those that change results, each with how to get and to set it."""
    yield "matmul", torch.get_float32_matmul_precision, torch.set_float32_matmul_precision
    yield "dtype", torch.get_default_dtype, torch.set_default_dtype
    yield "deterministic", torch.are_deterministic_algorithms_enabled, torch.use_deterministic_algorithms
    yield "grad", torch.is_grad_enabled, torch.set_grad_enabled
    for device in ("cpu", "cuda") if hasattr(torch, "get_autocast_dtype") else ():
        for get, put in [
            (torch.is_autocast_enabled, torch.set_autocast_enabled),
            (torch.get_autocast_dtype, torch.set_autocast_dtype),
        ]:
            yield f"{device} {get.__name__}", partial(get, device), partial(put, device)
    for flag in TORCH_FLAGS:
        path, _, name = flag.rpartition(".")
        with contextlib.suppress(AttributeError):
            owner = operator.attrgetter(path)(torch.backends)
            yield flag, partial(getattr, owner, name), partial(setattr, owner, name)


def gathered(used: Iterable[str], loaded: Mapping[str, ModuleType]) -> Settings:
    packages = {name.partition(".")[0] for name in used} - LEFT_ALONE
    variables = {
        name: {key: value for key, value in vars(module).items() if key[:1] != "_" and is_plain(value)}
        for name, module in loaded.items()
        if name.partition(".")[0] in packages
    }
    found = Settings(variables, {})
    for name, get, _ in torch_settings(sys.modules["torch"]) if "torch" in used else ():
        with contextlib.suppress(*NO_SUCH_SETTING):
            found.torch[name] = get()
    return found


def apply(settings: Settings) -> None:
    for name, variables in settings.variables.items():
        present = vars(sys.modules[name]) if name in sys.modules else {}
        for key, new in variables.items():
            if not is_plain(old := present.get(key)) or old != new:
                present[key] = new
    for name, get, put in torch_settings(sys.modules["torch"]) if settings.torch else ():
        with contextlib.suppress(*NO_SUCH_SETTING):
            if name in settings.torch and get() != settings.torch[name]:
                put(settings.torch[name])
