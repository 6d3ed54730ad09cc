"""Makes an exported case's calls through the host, and holds the last one to its right answer."""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import os
from types import ModuleType
from typing import Any

import numpy as np

from .. import adapting, arrays, loading, settings
from ..allocators import allocators
from ..calls import Arguments, Caller
from ..dtypes import BY_NAME
from ..errors import REFUSALS, DeviceLost
from ..tape import Entry, WatchedTape
from ..ways import Way, ways_of
from ..wire import DECLINED, DEVICE_FULL, DONE, FAILED, REFUSED, Reply
from .case import Call, Case, Format, Node, Right, View, Whole

#: Past the buffer, so that a far stray write harms nothing.
SPARE_BYTES = 1 << 22


class Wrong(Exception):
    """The kernel is wrong, in the way that the message says."""


def tape_of(call: Call) -> list[Node] | None:
    return next((argument for argument in call.arguments.values() if isinstance(argument, list)), None)


def views_of(call: Call) -> list[View]:
    nodes = [view for node in tape_of(call) or [] for view in (node.value, node.grad)]
    return [view for view in (*call.results, *call.arguments.values(), *nodes) if isinstance(view, View)]


def rounded_to_page(size: int) -> int:
    return size + -size % mmap.PAGESIZE


def host_view(view: View) -> arrays.View:
    return view.first, view.shape, view.strides, BY_NAME[view.dtype.name]


def measure(name: str, got: Any, whole: Whole) -> None:
    """Raises Wrong if the values are inaccurate."""
    truth = np.array(whole.truth, np.uint32).view(np.float32)
    counts = np.isfinite(got) & np.isfinite(truth)
    truth = truth[counts].astype(np.float64)
    error = got[counts] - truth
    if not error.any():
        return
    for what, size, most in (
        ("the root mean square of its error", np.sqrt(np.mean(error**2)), whole.root_mean_square),
        ("its largest error", np.abs(error).max(), whole.worst),
        ("its gain", abs(error @ truth) / (truth @ truth) if truth.any() else 0, whole.gain),
    ):
        if size > most:
            raise Wrong(f"{name} is inaccurate: {what} is {size:.3g}, and may be {most:.3g}")


class Judge:
    def __init__(self, case: Case, module: ModuleType) -> None:
        arrays.silence_warnings()
        self.case = case
        self.module = module
        # A convention chooses the module's arrays, so the offer comes first.
        self.offer = self.offer_for(case.calls[-1])
        self.arrays = settings.array_library(module)
        self.caller = Caller([], self.arrays)
        # Every call is made in the same memory, since a kernel may remember an address.
        size = 4 * max(sum(call.segments[-1]) for call in case.calls) // 8 * 8 + SPARE_BYTES
        # The pages of a file in memory exist only once they are touched, which shows an access to a hole.
        self.file = -1
        if any(len(call.segments) > 1 for call in case.calls):
            self.file = ctypes.CDLL(None).memfd_create(b"kernlaw", 0)
            os.ftruncate(self.file, size)
        self.pages = mmap.mmap(self.file, size)
        if self.file >= 0:
            with contextlib.suppress(OSError):
                self.pages.madvise(mmap.MADV_NOHUGEPAGE)
        self.unjudged = 0

    def words(self, dtype: Format) -> Any:
        return np.frombuffer(self.pages, f"u{dtype.size}")

    def live_cells(self, call: Call, dtype: Format) -> Any:
        """A copy of the segments, end to end."""
        words = np.frombuffer(self.pages, np.uint32)
        live = np.concatenate([words[first : first + count] for first, count in call.segments])
        return live.view(f"u{dtype.size}")

    def touched_hole(self, call: Call) -> int | None:
        """The first byte of the first page that exists between the segments or after them."""
        ends = [4 * first for first, _ in call.segments[1:]]
        for segment, end in zip(call.segments, [*ends, len(self.pages)] if ends else []):
            # It is an error if no page follows.
            with contextlib.suppress(OSError):
                if (
                    page := os.lseek(self.file, rounded_to_page(4 * sum(segment)), os.SEEK_DATA)
                ) + mmap.PAGESIZE <= end:
                    return page
        return None

    def offer_for(self, call: Call) -> loading.Offer:
        listed = getattr(self.module, "OPERATIONS", None)
        kernel = listed.get(call.operation) if isinstance(listed, dict) else None
        kernel = kernel if callable(kernel) else getattr(self.module, call.operation)
        results = [view.name for view in call.results] if tape_of(call) is None else []
        ways = loading.ways_to_call(kernel, {"parameters": call.arguments, "results": results})
        offer = loading.Offer(call.operation, kernel, ways, call.arguments, results, is_formula=False)
        updated = [name for name, view in call.arguments.items() if isinstance(view, View) and view.writable]
        entry = {"parameters": call.arguments, "updated": updated, "convention": self.case.convention}
        return adapting.adapted(self.module, offer, entry)

    def lay_out(self, call: Call) -> None:
        is_sparse = len(call.segments) > 1
        if is_sparse:
            self.pages.madvise(mmap.MADV_REMOVE)
        done = 0
        for first, count in call.segments:
            np.frombuffer(self.pages, np.uint32)[first : first + count] = call.guards[done : done + count]
            done += count
        for view in views_of(call):
            # A word has 32 bits at most, so an int64's sign is extended.
            self.words(view.dtype)[view.places()] = np.array(view.words, np.int64).astype(np.int32)
        if self.touched_hole(call) is not None:
            raise NotImplementedError("this system's memory files have no holes")
        self.arrays.use(self.pages, sum(call.segments[-1]), call.segments if is_sparse else ())

    def arguments_of(self, call: Call) -> Arguments:
        def given(argument: Any) -> Any:
            if tape and isinstance(argument, list):
                return tape.entries
            return self.arrays.tensor(host_view(argument)) if isinstance(argument, View) else argument

        tape = None
        if (nodes := tape_of(call)) is not None:
            entries = [(Entry(n.operands, given(n.value), given(n.grad)), host_view(n.value)) for n in nodes]
            tape = WatchedTape(entries, self.arrays)
        return list(map(given, call.arguments.values())), list(map(host_view, call.results)), tape

    def make(self, call: Call, offer: loading.Offer, way: Way) -> Reply:
        try:
            with allocators:
                return self.caller.call_with(offer, way, lambda: self.arguments_of(call))
        except DeviceLost as lost:
            return Reply(FAILED, str(lost))

    def make_earlier_calls(self) -> None:
        for call in self.case.calls[:-1]:
            try:
                offer = self.offer_for(call)
            except AttributeError:
                continue
            for way in ways_of(offer, self.arrays):
                self.lay_out(call)
                self.make(call, offer, way)

    def judge_last_call(self) -> str:
        """Says what was found. Raises Wrong, or NotImplementedError if every way to call is declined."""
        call, offer = self.case.calls[-1], self.offer
        replies = []
        for way in ways_of(offer, self.arrays):
            self.lay_out(call)
            before = self.live_cells(call, call.narrowest)
            reply = self.make(call, offer, way)
            if reply.status in (DECLINED, DEVICE_FULL):
                continue
            replies.append(reply)
            try:
                self.check_reply(call, reply, before)
            except Wrong as wrong:
                how = f"\nthe kernel was called {way.phrase}" if way.phrase else ""
                raise Wrong(f"{wrong}{how}") from None
        if not replies:
            raise NotImplementedError(reply.text)
        if self.case.may_refuse and any(reply.status == REFUSED for reply in replies):
            return "the call was refused, which the freedom refuse-unusual permits"
        if self.unjudged:
            unjudged = f"{self.unjudged} were not judged; kernlaw replay judges them"
            return f"no cell is known to be wrong, but {unjudged}"
        return "the kernel is right on this case"

    def check_reply(self, call: Call, reply: Reply, before: Any) -> None:
        if reply.status not in (DONE, REFUSED):
            raise Wrong(reply.text)
        self.check_other_words(call, before)
        refused, refusals = reply.status == REFUSED, self.case.refusals
        if refused and self.case.may_refuse:
            return
        kind = REFUSALS[reply.refusal - 1] if reply.refusal else None
        if refused != bool(refusals) or kind not in (None, *refusals):
            did = "accepted" if not refused else f"refused with {kind}" if kind else "refused"
            should = f"refused with {refusals[0]}" if refusals else "accepted"
            raise Wrong(f"{reply.text}\nthe call was {did}, and should be {should}".lstrip())

        # An output stays in its usual place, unless the reply gives it a shape.
        outputs = [view for view in views_of(call) if view.writable]
        outputs = outputs if tape_of(call) is None else outputs[len(call.results) :]
        for i, right in enumerate(self.case.right):
            shape = reply.shapes[i] if i < len(reply.shapes) else None
            view = outputs[i] if shape is None else call.results[i]._replace(shape=shape)
            if view.shape != right.shape:
                raise Wrong(f"{right.name} has shape {list(view.shape)}, and should have {list(right.shape)}")
            self.compare(view, right)

    def check_other_words(self, call: Call, before: Any) -> None:
        """The inputs and the guards must be as they were."""
        unit, views = call.narrowest, views_of(call)

        def cells_under(view: View) -> Any:
            count = view.dtype.size // unit.size
            return (count * view.places()[:, None] + np.arange(count)).ravel()

        def nearest_view(at: int) -> tuple[View, str]:
            view = min(views, key=lambda view: np.abs(cells_under(view) - at).min(initial=2**62))
            return view, f"{at * unit.size // view.dtype.size - view.first:+} cells from {view.name}"

        words = self.live_cells(call, unit)
        changed = np.flatnonzero(words != before)
        firsts, counts = np.array(call.segments).T * (4 // unit.size)
        segment = np.searchsorted(np.cumsum(counts), changed, side="right")
        places = changed + (firsts + counts - np.cumsum(counts))[segment]
        writable = [cells_under(view) for view in views if view.writable]
        for i in np.flatnonzero(~np.isin(places, np.concatenate([places[:0], *writable])))[:1]:
            view, where = nearest_view(places[i])
            what = "the input was changed" if places[i] in cells_under(view) else "a guard was overwritten"
            now, was = unit.show(int(words[changed[i]])), unit.show(int(before[changed[i]]))
            raise Wrong(f"{what}: {where} is {now}, and was {was}")
        if (page := self.touched_hole(call)) is not None:
            raise Wrong(
                f"a hole was read or written, in the page that starts {nearest_view(page // unit.size)[1]}"
            )

    def compare(self, view: View, right: Right) -> None:
        dtype = view.dtype
        got = self.words(dtype)[view.places()]
        if dtype.size == 8:
            got = np.where(got.view(np.int64) == got.astype(np.int32), got, dtype.poison)
        got = got.astype(np.uint32)
        unwritten = (got == dtype.poison) & (not right.input_holds_poison)
        is_written_nan = dtype.is_nan(got) & ~unwritten

        passes = got == np.array(right.words, np.uint32)
        if right.whole is not None:
            is_finite = np.isfinite(dtype.values(got))
            passes = ~unwritten & (is_finite | (np.array(right.whole.must_be_finite) == 0))
        if right.second is not None:
            second = np.array(right.second, np.uint32)
            passes |= (second != dtype.poison) & np.where(dtype.is_nan(second), is_written_nan, got == second)
        for i, ranges in right.also.items():
            for low, high in ranges:
                passes[i] |= is_written_nan[i] if dtype.is_nan(low) else low <= got[i] <= high
        if right.rejected is not None:
            judged = unwritten | ((got != dtype.poison) & (got == np.array(right.rejected, np.uint32)))
            judged[list(right.also)] = True
            self.unjudged += int(np.count_nonzero(~passes & ~judged))
            passes |= ~judged

        wrong = np.flatnonzero(~passes)
        for first in wrong[:1]:
            where = [int(k) for k in np.unravel_index(first, right.shape)] if right.shape else ""
            found = "was never written" if unwritten[first] else f"is {dtype.show(int(got[first]))}"
            should = dtype.show(int(right.words[first]))
            count = f"wrong cells: {len(wrong)} of {len(got)}"
            raise Wrong(f"{right.name}{where} {found}, and should be {should}\n{count}")
        if right.rows is not None and len(set(zip(right.rows, got))) < len(set(zip(right.rows, right.words))):
            raise Wrong(f"{right.name} has an index twice in one row")
        if right.whole is not None:
            measure(right.name, dtype.values(got), right.whole)
