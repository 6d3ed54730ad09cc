"""Starts a subject and answers the checker until its input ends."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

from .compiling import recompile_limit_lifted
from .errors import CannotStart, DeviceLost, require
from .memory import Memory
from .wire import DECLINED, TAKES_FENCES, Channel, Reply

if TYPE_CHECKING:
    from .calls import Caller


def prepare(load: Callable[[], ModuleType], table: str, dtypes: list[str]) -> tuple[Caller, dict[str, Any]]:
    # Everything of ours is imported before the user's folder joins the import path.
    require("numpy")
    from . import adapting, arrays, calls, details, loading, settings

    arrays.silence_warnings()
    module = load()
    known = json.loads(table)
    offers = [adapting.adapted(module, offer, known[offer.name]) for offer in loading.offers(module, known)]
    operations = settings.declarations(module, offers, known)
    library = settings.array_library(module)
    taken = settings.taken_dtypes(module, dtypes)
    for dtype in taken:
        if not dtypes or dtype.name in dtypes:
            library.prepare_for(dtype)
    caller = calls.Caller(offers, library)
    for operation, (_, ways) in zip(operations, caller.offers):
        if len(ways) > 1:
            operation["ways"] = [way.phrase for way in ways]
    return caller, {
        "operations": operations,
        "dtypes": [dtype.name for dtype in taken],
        "details": details.gather() | library.details() | settings.details(module),
    }


def answer_calls(caller: Caller, greeting: dict[str, Any], channel: Channel, memory: Memory) -> None:
    from .allocators import allocators

    with recompile_limit_lifted, allocators:
        channel.greet(greeting, memory.abilities & ~(0 if caller.arrays.is_on_cpu else TAKES_FENCES))
        answer_requests(caller, channel, memory)


def answer_requests(caller: Caller, channel: Channel, memory: Memory) -> None:
    while header := channel.read_header():
        fields, cells, shared_cells, first_unmapped, unmapped_cells, segments = header
        try:
            pages = memory.pages_for(cells, shared_cells)
        except OSError as error:
            if not segments:
                raise
            channel.reply(fields[0], Reply(DECLINED, f"the sparse buffer cannot be mapped: {error}"), b"")
            continue
        caller.arrays.use(pages, cells, segments)
        sent: memoryview | bytes = b""
        if not shared_cells:
            sent = memoryview(pages)[: 4 * cells]
            channel.read_into(sent)
        if unmapped_cells:
            memory.set_fence(pages, first_unmapped, unmapped_cells, True)
        try:
            reply = caller.call(fields)
        finally:
            if unmapped_cells:
                memory.set_fence(pages, first_unmapped, unmapped_cells, False)
        channel.reply(fields[0], reply, sent)


def serve(subject: str, table: str, dtypes: str) -> None:
    """As a process of its own."""
    from . import loading

    memory = Memory.as_inherited()
    channel = Channel.on_standard_streams()
    try:
        caller, greeting = prepare(lambda: loading.load(subject), table, dtypes.split())
    except CannotStart as error:
        channel.greet({"error": str(error)})
        sys.exit(2)
    try:
        answer_calls(caller, greeting, channel, memory)
    except DeviceLost as lost:
        print(lost, file=sys.stderr, flush=True)
        os._exit(1)
