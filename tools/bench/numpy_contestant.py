"""NumPy as a contestant. Every result and temporary is allocated before the timing."""

import math
import mmap
import sys
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from timing import best_seconds

Array = NDArray[np.float32]
Work = Callable[[], object]
RATE = np.float32(0.01)


class Arena:
    """The same cells at the same distances as in contestant.hpp."""

    def __init__(self) -> None:
        memory = mmap.mmap(-1, 1 << 29, mmap.MAP_PRIVATE)
        memory.madvise(mmap.MADV_HUGEPAGE)
        self.cells = np.frombuffer(memory, np.float32)
        mixed = np.arange(65521) ** 2 * 40503 % 65521
        self.values = ((1024 + mixed % 2048) / np.where(mixed // 2048 % 2, -2048, 2048)).astype(np.float32)

    def fill(self, shapes: list[list[int]]) -> Iterator[Array]:
        start = 0
        for place, shape in enumerate(shapes):
            cells = self.cells[start : start + math.prod(shape)]
            start += (cells.size + 15) // 16 * 16 + 272
            values = self.values[1000 * place :]
            for done in range(0, cells.size, values.size):
                cells[done : done + values.size] = values[: cells.size - done]
            yield cells.reshape(shape)


def prepare(name: str, n: list[int], t: list[Array]) -> Work:
    x, y, out = t[0], t[1], t[-1]
    room, sums = np.empty_like(x), np.empty_like(out)

    def along(*limits: int | None) -> tuple[slice, ...]:
        return (slice(None),) * n[0] + (slice(*limits),)

    def slice_backward() -> None:
        if n[3] == 1:
            out[along(n[1])] = out[along(n[2], None)] = 0
        else:
            out.fill(0)
        out[along(*n[1:])] = x

    def mul_backward() -> None:
        np.add(t[3], np.multiply(x, t[2], out=room), out=t[3])
        np.add(out, np.einsum("ij,ij->j", x, y, out=sums), out=out)

    works: dict[str, Work] = {
        "sgd_update": lambda: np.subtract(out, np.multiply(x, RATE, out=room), out=out),
        "slice": lambda: np.copyto(out, x[along(*n[1:])]),
        "slice_backward": slice_backward,
        "add": lambda: np.add(x, y, out=out),
        "div": lambda: np.divide(x, y, out=out),
        "mul_backward": mul_backward,
        "sum_axis": lambda: np.add.reduce(x, n[0], out=out),
        "sum_all": lambda: np.add.reduce(x, None, out=out),
        "conv_bias_backward": lambda: np.add.reduce(x, (0, 2, 3), out=out),
        "transpose": lambda: np.copyto(out, x.T),
        "permute": lambda: np.copyto(out, x.transpose(n)),
        "cat": lambda: np.concatenate((x, y), n[0], out=out),
        "bmm": lambda: np.matmul(x, y, out=out),
        "bmm_dx": lambda: np.matmul(x, y.mT, out=out),
        "bmm_dy": lambda: np.matmul(x.mT, y, out=out),
    }
    return works[name]


def counted(words: Iterator[int]) -> list[int]:
    return list(islice(words, next(words)))


def main() -> None:
    arena = Arena()
    work: Work
    for line in sys.stdin:
        name, *rest = line.split()
        if name != "time":
            words = map(int, rest)
            count, numbers = next(words), counted(words)
            operands = list(arena.fill([counted(words) for _ in range(count)]))
            work = prepare(name, numbers, operands)
            work()
            places = np.arange(256) * 2654435761
            print(*(cell for t in operands for cell in t.reshape(-1)[places % t.size]), flush=True)
        else:
            print(best_seconds(work, float(rest[0])), flush=True)


if __name__ == "__main__":
    main()
