"""Calls the subject's function for one request, and puts what it gives into the buffer."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Optional

from .allocations import Allocations
from .allocators import allocators
from .arrays import NumpyArrays, View, type_name
from .errors import BadResult, DeviceFailed, Unrepresentable, reply_to, reply_to_device
from .float_mode import FloatMode
from .loading import Offer
from .request import decode
from .tape import WatchedTape
from .ways import Way, ways_of
from .wire import CHANGED_MODE, DECLINED, DEVICE_FULL, DONE, FAILED, REFUSED, STRAY_WRITE, Reply, Shape

ALL_DONE = Reply(DONE)
#: The arguments, the buffers for the results, and the tape among the arguments if there is one.
Arguments = tuple[list[Any], list[View], Optional[WatchedTape]]


class Caller:
    def __init__(self, offers: list[Offer], arrays: NumpyArrays) -> None:
        self.offers = [(offer, ways_of(offer, arrays)) for offer in offers]
        self.arrays = arrays
        self.mode = FloatMode()
        #: Whether an exception ends the whole check, as an interrupt does in the user's own process.
        self.ends_check: Callable[[BaseException], bool] = lambda error: False
        #: What the kernel raised in the present call, if anything.
        self.raised = ""

    def call(self, fields: tuple[int, ...]) -> Reply:
        offer, ways = self.offers[fields[1] & 0xFFFFFFFF]
        way = ways[fields[1] >> 32]
        return self.call_with(offer, way, partial(decode, fields, self.arrays, offer.is_formula))

    def call_with(self, offer: Offer, way: Way, make_arguments: Callable[[], Arguments]) -> Reply:
        """The arguments are made once the buffer is where the kernel runs. Raises DeviceLost if it is."""
        self.raised = ""
        try:
            reply = self.answer(offer, way, make_arguments)
        except DeviceFailed as failure:
            reply = reply_to_device(failure, self.raised, self.arrays.is_alive())
        # It is our own holes that have filled the device.
        if reply.status == DEVICE_FULL and self.arrays.segments:
            return Reply(DECLINED, reply.text)
        return reply

    def answer(self, offer: Offer, way: Way, make_arguments: Callable[[], Arguments]) -> Reply:
        arrays = self.arrays
        try:
            arrays.send()
            arguments, buffers, tape = make_arguments()
            # Only an empty shape can be too large for a library.
            outs = [arrays.tensor(view) for view in buffers if way.takes_out or 0 in view[1]]
        except Unrepresentable as error:
            return Reply(DECLINED, str(error))
        if way.on_side_stream and not arrays.suits_side_stream():
            return Reply(DECLINED)

        reply = ALL_DONE
        returned: object = None
        allocations = Allocations(arrays.is_on_cpu)
        with arrays.calling(way.on_side_stream):
            try:
                allocators.begin_call(allocations)
                if way.takes_out:
                    returned = outs[0] if len(outs) == 1 else tuple(outs)
                    offer.function(*arguments, out=returned)
                else:
                    returned = offer.function(*arguments)
            except BaseException as error:
                if self.ends_check(error):
                    self.mode.undo_change()
                    raise
                reply = reply_to(error, not arrays.is_on_cpu)
                self.raised = reply.text
            finally:
                allocators.end_call()
        change = self.mode.undo_change()
        arrays.fetch()
        if change:
            return Reply(CHANGED_MODE, change)
        status, text, refusal, _ = reply
        if status <= DECLINED and allocations.blocks and (stray := allocations.stray_write()):
            return Reply(FAILED, stray, STRAY_WRITE)
        if status > REFUSED:
            return reply

        try:
            if tape:
                shapes, writes = tape.collect(buffers)
            elif buffers and status == DONE:
                shapes, writes = self.collect(offer, returned, buffers)
            else:
                return reply
        except BadResult as error:
            return Reply(FAILED, str(error))
        for view, cells in writes:
            arrays.write(view, cells)
        return Reply(status, text, refusal, shapes)

    def collect(
        self, offer: Offer, returned: Any, buffers: list[View]
    ) -> tuple[list[Shape | None], list[tuple[View, Any]]]:
        if len(buffers) == 1 and not isinstance(returned, tuple):
            (buffer,) = buffers
            shape, cells = self.arrays.read(returned, "the result", buffer[3])
            return [shape], [(buffer, cells)] if shape == buffer[1] else []
        if not isinstance(returned, tuple) or len(returned) != len(buffers):
            found = f"a tuple of {len(returned)}" if isinstance(returned, tuple) else type_name(returned)
            wanted = f"a tuple ({', '.join(offer.results)})" if len(buffers) > 1 else "one tensor"
            raise BadResult(f"the result is {found}, and should be {wanted}")
        shapes: list[Shape | None] = []
        writes = []
        for name, value, buffer in zip(offer.results, returned, buffers):
            shape, cells = self.arrays.read(value, name, buffer[3])
            shapes.append(shape)
            if shape == buffer[1]:
                writes.append((buffer, cells))
        return shapes, writes
