"""Runs one check of the trial. Each has a process of its own, so it may change settings and imports."""

import importlib
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import kernlaw
import torch
from torch_kernels import plain_rms_norm

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parent.parent / "examples"
#: A text in an example, and the mistake that takes its place.
Edit = tuple[str, str] | None


class Place(NamedTuple):
    has_gpu: bool
    cases: int
    #: An empty one.
    folder: Path

    @property
    def device(self) -> str:
        return "cuda" if self.has_gpu else "cpu:0"

    def options(self, **others: Any) -> dict[str, Any]:
        return {"device": self.device, "allow": "gpu", "cases": self.cases} | others


def pytorch(
    op: str, kernel: Callable[..., object], place: Place, is_strict: bool = True, **given: Any
) -> object:
    if is_strict:
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    return kernlaw.check(op, kernel, **place.options(dtype="bfloat16") | given)


def rms_norm(kernel: Callable[..., object], place: Place) -> object:
    torch.manual_seed(0)
    args = torch.randn(8, 256, device=place.device), torch.randn(256, device=place.device)
    return kernlaw.check(plain_rms_norm, kernel, args=args, backward=True, **place.options())


def example(folder: str, module: str, place: Place, edit: Edit) -> Any:
    """Imports it from a copy of its folder."""
    texts = {file.name: file.read_text() for file in (EXAMPLES / folder).iterdir() if file.is_file()}
    if edit and not any(edit[0] in text for text in texts.values()):
        raise LookupError(f"examples/{folder} has no {edit[0]!r} to replace")
    for name, text in texts.items():
        (place.folder / name).write_text(text.replace(*edit) if edit else text)
    if not place.has_gpu:
        shutil.copy(HERE / "host_launcher.py", place.folder / "launcher.py")
    sys.path.insert(0, str(place.folder))
    return importlib.import_module(module)


def silu_mul(place: Place, edit: Edit = None, alignment: int = 16) -> object:
    module = example("cuda", "test_silu_mul", place, edit)
    return kernlaw.check("silu_mul", module.silu_mul, alignment=alignment, **place.options())


def triton(op: str, module: Any, place: Place, **given: Any) -> object:
    # Nearly every case is compiled on a GPU, and the interpreter is slower still.
    options = place.options(dtype="float16", device=module.DEVICE, cases=place.cases // 4)
    return kernlaw.check(op, getattr(module, op), law=f"{op}_cells", max_cells=1 << 18, **options | given)


def softmax(place: Place, edit: Edit = None) -> object:
    module = example("triton", "test_softmax", place, edit)
    return triton("softmax", module, place, axes=module.AXES)


def add(place: Place, edit: Edit = None) -> object:
    module = example("triton", "add_and_bmm", place, edit)
    return triton("add", module, place, limits=module.LIMITS)


def bmm(place: Place, edit: Edit = None, **given: Any) -> object:
    module = example("triton", "add_and_bmm", place, edit)
    return triton("bmm", module, place, limits=module.LIMITS, **given)
