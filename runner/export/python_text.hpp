// The parts of an exported Python program that are the same for every case.
#pragma once

#include <string_view>

namespace kernlaw::python_text {

inline constexpr std::string_view preamble = R"(from __future__ import annotations

@packed import base64
@hang import faulthandler
import os
import sys
import traceback
import types
@packed import zlib
from collections import namedtuple
@rational from fractions import Fraction


def cannot_run(kind, error, trace):
    """Python's own status for an uncaught error is 1, which here means that the kernel is wrong."""
    if isinstance(error, ModuleNotFoundError):
        print(f"this program needs {error.name}, which {sys.executable} does not have", file=sys.stderr)
    else:
        traceback.print_exception(kind, error, trace)
        print("this program could not run, so the kernel was not judged", file=sys.stderr)
    sys.exit(2)


sys.excepthook = cannot_run

import numpy as np

# A call's tensors lie in one buffer of guard words, aligned to 256 bytes.
# A word is the bits of a cell. Places and strides count cells. A call's dtype is that of its guards.
# has_own_out says that a parameter of the operation is called out, so that no result goes by that name.
Call = namedtuple("Call", "operation dtype guards second_guard_from buffer_cells arguments results has_own_out", defaults=[False])
View = namedtuple("View", "name dtype writable first shape strides words")
@tape Node = namedtuple("Node", "operands value grad")
@second # second holds, for each cell, another word that passes, or POISON.
@sampled # rejected holds, for each cell, the word that the check rejected, or POISON.
Right = namedtuple("Right", "name dtype shape words also second rejected", defaults=[None, None])
Updated = namedtuple("Updated", "dtype shape words")


def f32(word):
    return np.array([word], np.uint32).view(np.float32)[0]


@packed def unpack(text):
@packed     return np.frombuffer(zlib.decompress(base64.b64decode(text)), "<u4")
@packed
@packed
# Results start as POISON. That means UNWRITTEN unless an input holds it too.
)";

inline constexpr std::string_view harness = R"python(

class Wrong(Exception):
    pass


# Every call is made in the same memory, since a kernel may remember an address.
ROOM = np.empty(max(call.buffer_cells for call in CALLS) + 64, np.uint32)
BUFFER = ROOM[-ROOM.ctypes.data % 256 // 4 :]
ON_DEVICE = []
@sampled UNJUDGED = []


def show(word):
@float32     value = f32(word)
@bfloat16     value = f32(int(word) << 16)
@float16     value = np.array([word], np.uint16).view(np.float16).astype(np.float32)[0]
    return f"{value!s} (0x{int(word):0{DIGITS}x})"


def is_nan(words):
    return (words & MAGNITUDE) > INFINITE


def numpy_type(name):
@any-bfloat16     if name == "bfloat16":
@any-bfloat16         import ml_dtypes
@any-bfloat16
@any-bfloat16         return ml_dtypes.bfloat16
    return np.dtype(name)


def bits_of(dtype):
    return np.dtype({"float32": np.uint32, "int64": np.uint64}.get(dtype, np.uint16))


def compared(words, dtype):
@mixed     if dtype == "float16":
@mixed         return words.view(np.float16).astype(np.float32).view(np.uint32)
@mixed     if dtype == "bfloat16":
@mixed         return words.astype(np.uint32) << 16
    return words.astype(np.uint32)


def places(view):
    at = np.array([] if 0 in view.shape else [view.first], np.int64)
    for extent, stride in zip(view.shape, view.strides) if at.size else ():
        at = (at[:, None] + stride * np.arange(extent)).ravel()
    return at


def kernel_of(module, call):
    listed = getattr(module, "OPERATIONS", None)
    kernel = listed.get(call.operation) if isinstance(listed, dict) else None
    return kernel if callable(kernel) else getattr(module, call.operation)


def make_call(module, call, fills_out):
    """Gives what the kernel raised, its answers, and a complaint about what else it wrote."""
    views = [view for view in call.arguments if isinstance(view, View)] + call.results
@tape     nodes = next((argument for argument in call.arguments if isinstance(argument, list)), [])
@tape     views += [view for node in nodes for view in (node.value, node.grad) if view]
    bits = bits_of(call.dtype)
    ROOM.view(bits)[:] = call.guards[0]
    BUFFER.view(bits)[call.second_guard_from :] = call.guards[1]
    words = BUFFER.view(bits)[: call.buffer_cells]
    for view in views:
        words.view(bits_of(view.dtype))[places(view)] = np.array(view.words, np.int64).astype(np.int32)
    before, torch = words.copy(), None
    if getattr(module, "ARRAYS", "numpy") == "torch":
        import torch

        whole = torch.from_numpy(BUFFER.view(np.float32))
        if not ON_DEVICE:
            ON_DEVICE.append(whole.to(getattr(module, "DEVICE", "cpu")))
        memory = ON_DEVICE[0].copy_(whole).view(getattr(torch, call.dtype))[: len(words)]

    def given(argument):
@tape         if isinstance(argument, list):
@tape             return tape
        if not isinstance(argument, View):
            return argument
        _, dtype, _, first, shape, strides, _ = argument
        if not torch:
            size = bits_of(dtype).itemsize
            steps = None if 0 in shape else [size * stride for stride in strides]
            return np.ndarray(shape, numpy_type(dtype), words, size * first, steps)
        if 0 in shape:
            return memory.new_empty(shape)
        strides = [abs(stride) if extent == 1 else stride for extent, stride in zip(shape, strides)]
        return memory.new_empty(0, dtype=getattr(torch, dtype)).set_(memory.untyped_storage(), first, shape, strides)

    def cells_under(view):
        count = bits_of(view.dtype).itemsize // bits.itemsize
        return (count * places(view)[:, None] + np.arange(count)).ravel()

@tape     tape = [types.SimpleNamespace(operands=n.operands, value=given(n.value), grad=given(n.grad)) for n in nodes]
@tape     slots = [(entry, entry.operands, entry.grad) for entry in tape]
    kernel = kernel_of(module, call)
    arguments, outs = list(map(given, call.arguments)), tuple(map(given, call.results))
    raised, answers, complaint = None, outs, None
    try:
        if fills_out:
            kernel(*arguments, out=outs if len(outs) > 1 else outs[0])
        else:
            returned = kernel(*arguments)
            answers = () if not outs else returned if len(outs) > 1 or isinstance(returned, tuple) else (returned,)
    except (Exception, SystemExit) as error:
        raised = error
    if torch:
        words[:] = words_of(memory)
    if isinstance(answers, tuple):
        in_place = [view for view in call.arguments if isinstance(view, View) and view.writable]
        answers += tuple(Updated(v.dtype, v.shape, words.view(bits_of(v.dtype))[places(v)]) for v in in_place)
@tape     if nodes:
@tape         answers = tuple(entry.value for entry, _, _ in slots)
@tape         kept = [a is entry and a.operands == ids and a.grad is grad for a, (entry, ids, grad) in zip(tape, slots)]
@tape         if len(tape) != len(slots) or not all(kept):
@tape             complaint = "the tape's list, operands or gradients were replaced"

    changed = words != before
    for view in views:
        changed[cells_under(view)] &= not view.writable
    for at in np.flatnonzero(changed)[:1]:
        view = min(views, key=lambda view: np.abs(cells_under(view) - at).min(initial=len(words)))
        what = "the input was changed" if at in cells_under(view) else "a guard was overwritten"
        distance = at * bits.itemsize // bits_of(view.dtype).itemsize - view.first
        now, was = map(show, compared(np.array([words[at], before[at]]), call.dtype))
        complaint = f"{what}: {distance:+} cells from {view.name} is {now}, and was {was}"
    return raised, answers, complaint


def ways_to_call(module, call):
    """For each, whether the kernel is given out."""
    import inspect

    try:
        out = inspect.signature(kernel_of(module, call)).parameters["out"]
    except (TypeError, ValueError, KeyError):
        return [False]
    return [False] if call.has_own_out or not call.results else [True] if out.default is out.empty else [True, False]


def words_of(array):
    if isinstance(array, Updated):
        return array.words
    if hasattr(array, "detach"):
        import torch

        array = array.detach().cpu().view(torch.int32 if array.element_size() == 4 else torch.int16).numpy()
    array = np.array(array).ravel()
    return array.view(f"u{array.itemsize}")


def compare(answer, right):
    dtype = right.dtype
    if str(getattr(answer, "dtype", "")) not in (dtype, f"torch.{dtype}"):
        raise Wrong(f"{right.name} is {getattr(answer, 'dtype', type(answer))}, and should be a {dtype} array")
    if tuple(answer.shape) != right.shape:
        raise Wrong(f"{right.name} has shape {list(answer.shape)}, and should have {list(right.shape)}")
    if 0 in right.shape:
        return
    got = compared(words_of(answer), dtype)

    def passes(word, span):
        return word != UNWRITTEN and is_nan(word) if span == ANY_NAN else span[0] <= word <= span[1]

    differs = got != np.array(right.words, np.uint32)
@second     if right.second is not None:
@second         second = np.array(right.second, np.uint32)
@second         is_second = np.where(second == QUIET_NAN, is_nan(got) & (got != UNWRITTEN), got == second)
@second         differs &= ~is_second | (second == POISON)
@sampled     if right.rejected is not None:
@sampled         judged = (got == UNWRITTEN) | ((got != POISON) & (got == np.array(right.rejected, np.uint32)))
@sampled         judged[list(right.also)] = True
@sampled         UNJUDGED.append(np.count_nonzero(differs & ~judged))
@sampled         differs &= judged
    for i, spans in right.also.items():
        differs[i] = differs[i] and not any(passes(int(got[i]), span) for span in spans)
    wrong = np.flatnonzero(differs)
    for i in wrong[:1]:
        where = [int(k) for k in np.unravel_index(i, right.shape)] if right.shape else ""
        found = "was never written" if got[i] == UNWRITTEN else f"is {show(got[i])}"
        count = f"wrong cells: {len(wrong)} of {len(got)}"
        raise Wrong(f"{right.name}{where} {found}, and should be {show(right.words[i])}\n{count}")


@changed-mode def float_mode(one=1.0, small=2.0**-60, least=sys.float_info.min):
@changed-mode     return one + small > one, -one - small < -one, one - small < one, least * 0.5 * 2.0 == least
@changed-mode
@changed-mode
def judge(module):
@before     for call in CALLS[:-1]:
@before         if hasattr(module, call.operation):
@before             for fills_out in ways_to_call(module, call):
@before                 make_call(module, call, fills_out)
    ways, declined = ways_to_call(module, CALLS[-1]), 0
    for fills_out in ways:
        try:
            judge_call(module, fills_out)
        except NotImplementedError:
            declined += 1
            if declined == len(ways):
                raise
        except Wrong as wrong:
            way = f"\nthe kernel was called {'with' if fills_out else 'without'} out"
            raise Wrong(f"{wrong}{way if len(ways) > 1 else ''}") from None


def judge_call(module, fills_out):
@changed-mode     mode = float_mode()
@hang     faulthandler.dump_traceback_later(10, exit=True)
    raised, answers, complaint = make_call(module, CALLS[-1], fills_out)
@changed-mode     if float_mode() != mode:
@changed-mode         raise Wrong("the floating-point mode was left changed")
    if isinstance(raised, NotImplementedError):
        raise raised
    refusing = isinstance(raised, (ValueError, IndexError, RuntimeError, AssertionError))
    refused = hasattr(raised, "kind") or (refusing and not isinstance(raised, RecursionError))
    kind = getattr(raised, "kind", None)
    trace = "".join(traceback.format_exception(type(raised), raised, raised.__traceback__)) if raised else ""
    if raised and not refused:
        raise Wrong(f"{trace}the kernel failed")
    if complaint:
        raise Wrong(complaint)
@may-refuse     if refused:
@may-refuse         return print("the call was refused, which the freedom refuse-unusual permits")
    if refused != bool(REFUSALS) or kind not in (None, *REFUSALS):
        did = "accepted" if not refused else f"refused with {kind}" if kind else "refused"
        raise Wrong(f"{trace}the call was {did}, and should be " + (f"refused with {REFUSALS[0]}" if REFUSALS else "accepted"))
    if RIGHT and not (isinstance(answers, tuple) and len(answers) == len(RIGHT)):
        raise Wrong(f"the result should be a tuple of {len(RIGHT)}")
    for answer, right in zip(answers, RIGHT):
        compare(answer, right)


def load(path):
    module = sys.modules["subject"] = types.ModuleType("subject")
    module.__file__ = os.path.abspath(path)
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    sys.argv = [module.__file__]
    with open(path, "rb") as file:
        exec(compile(file.read(), module.__file__, "exec", dont_inherit=True), vars(module))
    return module


def main():
    path = sys.argv[1] if len(sys.argv) > 1 else SUBJECT
    if path is None:
        print(f"usage: {sys.argv[0]} MODULE.py", file=sys.stderr)
        return 2
@crash     # To debug the crash in this process, remove these lines.
@crash     reader, writer = os.pipe()
@crash     if os.fork():
@crash         os.close(writer)
@crash         ending = os.waitstatus_to_exitcode(os.wait()[1])
@crash         if os.read(reader, 1):
@crash             return ending
@crash         print(f"the kernel ended the process, with {'signal' if ending < 0 else 'status'} {abs(ending)}")
@crash         return 1
    np.seterr(all="ignore")
    try:
@adapter         judge(load(path) if path else sys.modules[__name__])
@module         judge(load(path))
    except Wrong as wrong:
        print(wrong)
        return 1
@any-bfloat16     except ModuleNotFoundError as missing:
@any-bfloat16         cannot_run(None, missing, None)
    except (Exception, SystemExit):
        traceback.print_exc()
        print("the kernel could not be called, or declined the case", file=sys.stderr)
        return 2
@crash     finally:
@crash         os.write(writer, b".")
@sampled     if sum(UNJUDGED):
@sampled         print(f"no cell is known to be wrong, but {sum(UNJUDGED)} were not judged; kernlaw replay judges them")
@sampled         return 0
    print("the kernel is right on this case")
    return 0


if __name__ == "__main__":
    sys.exit(main())
)python";

}  // namespace kernlaw::python_text
