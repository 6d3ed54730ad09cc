"""The user's arrays as bytes for the program, and its answers as arrays."""

import functools
import io
import sys
from typing import Any

import numpy as np

from ._host.dtypes import BY_NAME, PAIR, numpy_dtype, unknown_type


def is_torch_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_array(value: object) -> bool:
    return isinstance(value, (np.ndarray, np.generic)) or is_torch_tensor(value)


def device_of(array: Any) -> str:
    return str(array.device) if is_torch_tensor(array) else "cpu"


def require_one_device(arrays: dict[str, Any]) -> None:
    # As in PyTorch, a single number on the CPU may meet tensors on any device.
    devices = {
        name: device_of(array) for name, array in arrays.items() if array.ndim or device_of(array) != "cpu"
    }
    if len(set(devices.values())) > 1:
        where = ", ".join(f"{name} is on {device}" for name, device in devices.items())
        raise TypeError(f"the tensors must be on one device, but {where}")


@functools.cache
def dtype_name(dtype: Any) -> str:
    """Cached, since NumPy takes microseconds to work it out."""
    return str(getattr(dtype, "name", dtype)).removeprefix("torch.")


def holds_floats(dtype: Any) -> bool:
    """Of PyTorch's types. It calls a pair of 4-bit floats one too, but can only move those."""
    return bool(dtype.is_floating_point) and dtype_name(dtype) != PAIR.name


def is_quantised(dtype: Any) -> bool:
    """Of PyTorch's types: an integer, or a float of 8 bits or fewer."""
    return bool(not dtype.is_floating_point or dtype.itemsize == 1) and not dtype.is_complex


def packed(name: str, array: Any) -> tuple[dict[str, Any], memoryview]:
    """Its type and shape, and its cells in row-major order."""
    is_torch = is_torch_tensor(array)
    dtype = dtype_name(array.dtype)
    if dtype not in BY_NAME:
        raise TypeError(f"{name} is {unknown_type(dtype)}")
    if is_torch:
        carrier = BY_NAME[dtype].carrier_name
        cells = array.detach().resolve_neg().view(getattr(sys.modules["torch"], carrier)).numpy(force=True)
    else:
        cells = np.asarray(array, None if array.dtype.isnative else array.dtype.newbyteorder("="))
    row_major = np.ascontiguousarray(cells).reshape(-1)
    return {"dtype": dtype, "shape": tuple(array.shape)}, row_major.view(np.uint8).data


def unpacked(file: bytearray, dtype: str, like: Any) -> Any:
    """A .npy file, in the library and on the device of `like`."""
    cells = np.load(io.BytesIO(file))
    if not is_torch_tensor(like):
        return cells.view(numpy_dtype(BY_NAME[dtype]))
    torch = sys.modules["torch"]
    tensor = torch.from_numpy(cells.view(BY_NAME[dtype].carrier))
    return tensor.view(getattr(torch, dtype)).to(like.device)
