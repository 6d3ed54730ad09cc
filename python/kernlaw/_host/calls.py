"""Calls the subject's function for one request, and puts what it gives into the buffer."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .arrays import NumpyArrays, View, type_name
from .errors import BadResult, DeviceFailed, Unrepresentable, reply_to, reply_to_device
from .float_mode import FloatMode
from .loading import Offer
from .request import Request
from .wire import CHANGED_MODE, DECLINED, DONE, FAILED, REFUSED, Reply, Shape


class Caller:
    def __init__(self, offers: list[Offer], arrays: NumpyArrays) -> None:
        self.offers = offers
        self.arrays = arrays
        self.mode = FloatMode()
        #: Whether an exception ends the whole check, as an interrupt does in the user's own process.
        self.ends_check: Callable[[BaseException], bool] = lambda error: False

    def answer(self, fields: tuple[int, ...]) -> Reply:
        try:
            return self.call(fields)
        except DeviceFailed as failure:
            return reply_to_device(failure)

    def call(self, fields: tuple[int, ...]) -> Reply:
        offer, arrays = self.offers[fields[1]], self.arrays
        arrays.send()
        try:
            request = Request(fields, arrays, offer.is_formula)
            # Only an empty shape can be too large for a library.
            outs = [arrays.tensor(view) for view in request.results if offer.takes_out or 0 in view[1]]
        except Unrepresentable as error:
            return Reply(DECLINED, str(error))

        reply = Reply(DONE)
        returned: object = None
        try:
            if offer.takes_out:
                returned = outs[0] if len(outs) == 1 else tuple(outs)
                offer.function(*request.arguments, out=returned)
            else:
                returned = offer.function(*request.arguments)
        except BaseException as error:
            if self.ends_check(error):
                self.mode.undo_change()
                raise
            reply = reply_to(error, not arrays.is_on_cpu)
        change = self.mode.undo_change()
        arrays.fetch()
        if change:
            return Reply(CHANGED_MODE, change)
        if reply.status > REFUSED:
            return reply

        try:
            if request.tape:
                shapes, writes = request.tape.collect(request.results)
            elif offer.results and reply.status == DONE:
                shapes, writes = self.collect(offer, returned, request.results)
            else:
                return reply
        except BadResult as error:
            return Reply(FAILED, str(error))
        for view, cells in writes:
            arrays.write(view, cells)
        return Reply(reply.status, reply.text, reply.refusal, shapes)

    def collect(
        self, offer: Offer, returned: Any, rooms: list[View]
    ) -> tuple[list[Shape | None], list[tuple[View, Any]]]:
        if len(rooms) == 1:
            named = [("the result", returned)]
        elif isinstance(returned, tuple) and len(returned) == len(rooms):
            named = list(zip(offer.results, returned))
        else:
            found = f"a tuple of {len(returned)}" if isinstance(returned, tuple) else type_name(returned)
            raise BadResult(f"the result is {found}, and should be a tuple ({', '.join(offer.results)})")
        shapes: list[Shape | None] = []
        writes = []
        for (name, value), room in zip(named, rooms):
            shape, cells = self.arrays.read(value, name, room[3])
            shapes.append(shape)
            if shape == room[1]:
                writes.append((room, cells))
        return shapes, writes
