"""Files with no name, which need no disk and cannot be left behind."""

import contextlib
import ctypes
import os
from collections.abc import Iterator

libc = ctypes.CDLL(None, use_errno=True)
MFD_CLOEXEC = 1


def new_file() -> int:
    # Not every build of Python has os.memfd_create.
    descriptor: int = libc.memfd_create(b"kernlaw", MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


@contextlib.contextmanager
def file_with(content: bytes) -> Iterator[str]:
    """Gives a path by which the user's other processes can read it."""
    with open(new_file(), "wb") as file:
        file.write(content)
        file.flush()
        yield f"/proc/{os.readlink('/proc/self')}/fd/{file.fileno()}"
