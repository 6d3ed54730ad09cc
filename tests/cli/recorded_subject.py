"""Plays back a recorded subject: recorded_subject.py RECORDING LOG.

It reads version 1 of the protocol and dies of anything else, so it must learn nothing that came later.
Where a tensor lies in the buffer is the checker's choice. A request therefore matches a recorded one if its
arguments do, and the recorded cells are moved to where today's views are. Other requests are declined.
"""

import io
import itertools
import json
import struct
import sys
from pathlib import Path

INDEX, SCALAR, SHAPE, IDS, RATIONAL, TENSOR, TAPE, FLAG = range(1, 9)
DECLINED = 2
CELLS_IN_256_BYTES = 64


def read(stream, code, count):
    form = struct.Struct(f"<{count}{code}")
    return list(form.unpack(stream.read(form.size)))


def positions(view):
    origin, extents, strides = view
    if 0 in extents:
        return []
    steps = [[i * stride for i in range(extent)] for extent, stride in zip(extents, strides, strict=True)]
    return [origin + sum(offsets) for offsets in itertools.product(*steps)]


class Request:
    def __init__(self, stream):
        header_size, cells = read(stream, "q", 2)
        self.header = iter(read(stream, "q", header_size))
        self.buffer = read(stream, "I", cells)
        self.views = []
        self.serial = self.field()
        self.operation = self.field()
        self.arguments = self.list_of(self.argument)
        self.result_shapes = [extents for _, extents, _ in self.list_of(self.view)]
        assert next(self.header, None) is None, "the header goes on after the result views"

    def field(self):
        return next(self.header)

    def list_of(self, item):
        return [item() for _ in range(self.field())]

    def view(self):
        origin = self.field()
        extents = self.list_of(self.field)
        self.views.append((origin, extents, [self.field() for _ in extents]))
        assert all(0 <= at < len(self.buffer) for at in positions(self.views[-1]))
        return self.views[-1]

    def tensor(self):
        view = self.view()
        origin, extents, strides = view
        words = [self.buffer[at] for at in positions(view)]
        return extents, words, (origin % CELLS_IN_256_BYTES, strides) if words else None

    def tape_entry(self):
        operands = self.list_of(self.field)
        recorded_shape = self.list_of(self.field)
        return operands, recorded_shape, self.tensor(), self.list_of(self.tensor), self.list_of(self.tensor)

    def argument(self):
        tag = self.field()
        if tag in (INDEX, SCALAR, FLAG):
            return tag, self.field()
        if tag in (SHAPE, IDS):
            return tag, self.list_of(self.field)
        if tag == RATIONAL:
            return tag, self.field(), self.list_of(self.field), self.list_of(self.field)
        if tag == TENSOR:
            return tag, self.tensor()
        assert tag == TAPE, f"version 1 has no tag {tag}"
        return tag, self.list_of(self.tape_entry)

    def call(self):
        return self.operation, self.arguments, self.result_shapes

    def form(self):
        return self.operation, [argument[0] for argument in self.arguments]


class Reply:
    def __init__(self, stream):
        header_size, text_size, cells = read(stream, "q", 3)
        self.header = read(stream, "q", header_size)
        self.text = stream.read(text_size)
        self.buffer = read(stream, "I", cells)


def messages(kind, stream):
    while stream.peek(1):
        yield kind(stream)


def exchange(recording):
    requests = messages(Request, io.BufferedReader(io.BytesIO((recording / "requests.bin").read_bytes())))
    replies = messages(Reply, io.BufferedReader(io.BytesIO((recording / "replies.bin").read_bytes())))
    return list(zip(requests, replies, strict=True))


def encoded(header, text, buffer):
    fields = [len(header), len(text), len(buffer), *header]
    return struct.pack(f"<{len(fields)}q", *fields) + text + struct.pack(f"<{len(buffer)}I", *buffer)


def moved_reply(request, recorded, reply):
    buffer = list(request.buffer)
    for view, old_view in zip(request.views, recorded.views, strict=True):
        for at, old in zip(positions(view), positions(old_view), strict=True):
            if reply.buffer[old] != recorded.buffer[old]:
                buffer[at] = reply.buffer[old]
    return encoded([request.serial, *reply.header[1:]], reply.text, buffer)


def serve(recording, log):
    pairs = exchange(recording)
    out = sys.stdout.buffer
    out.write((recording / "greeting.bin").read_bytes())
    out.flush()
    for request in messages(Request, sys.stdin.buffer):
        same = [number for number, (recorded, _) in enumerate(pairs) if recorded.call() == request.call()]
        print(json.dumps({"form": request.form(), "recorded_as": same}), file=log, flush=True)
        if same:
            out.write(moved_reply(request, *pairs[same[0]]))
        else:
            out.write(encoded([request.serial, DECLINED, 0, 0, 0], b"", []))
        out.flush()


if __name__ == "__main__":
    with open(sys.argv[2], "a") as log:
        serve(Path(sys.argv[1]), log)
