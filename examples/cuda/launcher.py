"""Compiles a CUDA kernel with the NVRTC that comes with PyTorch, and launches it. It needs no toolkit."""

import ctypes
import functools
from pathlib import Path

import torch

DEVICE = "cuda"


def compiled(source: Path, architecture: str) -> bytes:
    major = torch.version.cuda and torch.version.cuda.partition(".")[0]
    nvrtc = ctypes.CDLL(f"libnvrtc.so.{major}" if major else "libnvrtc.so")
    program, size = ctypes.c_void_p(), ctypes.c_size_t()

    def part(name: str) -> bytes:
        getattr(nvrtc, f"nvrtcGet{name}Size")(program, ctypes.byref(size))
        content = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{name}")(program, content)
        return content.raw

    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.read_bytes(), source.name.encode(), 0, None, None)
    try:
        options = (ctypes.c_char_p * 1)(f"--gpu-architecture={architecture}".encode())
        if nvrtc.nvrtcCompileProgram(program, len(options), options) != 0:
            raise RuntimeError(f"NVRTC could not compile {source}:\n{part('ProgramLog')[:-1].decode()}")
        return part("CUBIN")
    finally:
        nvrtc.nvrtcDestroyProgram(ctypes.byref(program))


@functools.cache
def driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def call_driver(name: str, *arguments: object) -> None:
    if status := getattr(driver(), name)(*arguments):
        text = ctypes.c_char_p()
        driver().cuGetErrorString(status, ctypes.byref(text))
        raise RuntimeError(f"CUDA error in {name}: {text.value.decode() if text.value else status}")


@functools.cache
def loaded(source: Path, device: int) -> ctypes.c_void_p:
    """The kernel that is named after its file."""
    major, minor = torch.cuda.get_device_capability(device)
    module, function = ctypes.c_void_p(), ctypes.c_void_p()
    call_driver("cuModuleLoadData", ctypes.byref(module), compiled(source, f"sm_{major}{minor}"))
    call_driver("cuModuleGetFunction", ctypes.byref(function), module, source.stem.encode())
    return function


def launch(source: Path, blocks: int, threads: int, *arguments: torch.Tensor | int) -> None:
    """On the current device and stream. A tensor is passed as its address, and an int as a long long."""
    values = [ctypes.c_int64(one if isinstance(one, int) else one.data_ptr()) for one in arguments]
    addresses = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
    function = loaded(source, torch.cuda.current_device())
    stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
    call_driver("cuLaunchKernel", function, blocks, 1, 1, threads, 1, 1, 0, stream, addresses, None)
