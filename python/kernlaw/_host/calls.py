"""Calls the subject's function for one request, and puts what it gives into the buffer."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Optional

from .arrays import NumpyArrays, View, type_name
from .errors import BadResult, Unrepresentable, reply_to
from .float_mode import FloatMode
from .loading import Offer
from .request import decode
from .tape import WatchedTape
from .wire import CHANGED_MODE, DECLINED, DONE, FAILED, REFUSED, Reply, Shape

ALL_DONE = Reply(DONE)
#: The arguments, the buffers for the results, and the tape among the arguments if there is one.
Arguments = tuple[list[Any], list[View], Optional[WatchedTape]]


class Caller:
    def __init__(self, offers: list[Offer], arrays: NumpyArrays) -> None:
        self.offers = offers
        self.arrays = arrays
        self.mode = FloatMode()
        #: Whether an exception ends the whole check, as an interrupt does in the user's own process.
        self.ends_check: Callable[[BaseException], bool] = lambda error: False

    def call(self, fields: tuple[int, ...]) -> Reply:
        """Raises DeviceFailed if the device does."""
        offer = self.offers[fields[1] & 0xFFFFFFFF]
        takes_out = offer.ways[fields[1] >> 32]
        return self.call_with(offer, takes_out, partial(decode, fields, self.arrays, offer.is_formula))

    def call_with(self, offer: Offer, takes_out: bool, make_arguments: Callable[[], Arguments]) -> Reply:
        """The arguments are made once the buffer is where the kernel runs."""
        arrays = self.arrays
        arrays.send()
        try:
            arguments, buffers, tape = make_arguments()
            # Only an empty shape can be too large for a library.
            outs = [arrays.tensor(view) for view in buffers if takes_out or 0 in view[1]]
        except Unrepresentable as error:
            return Reply(DECLINED, str(error))

        reply = ALL_DONE
        returned: object = None
        try:
            if takes_out:
                returned = outs[0] if len(outs) == 1 else tuple(outs)
                offer.function(*arguments, out=returned)
            else:
                returned = offer.function(*arguments)
        except BaseException as error:
            if self.ends_check(error):
                self.mode.undo_change()
                raise
            reply = reply_to(error, not arrays.is_on_cpu)
        change = self.mode.undo_change()
        arrays.fetch()
        if change:
            return Reply(CHANGED_MODE, change)
        status, text, refusal, _ = reply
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
