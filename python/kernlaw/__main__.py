"""The `kernlaw` command of an installed package."""

import os
import sys

from ._program import executable


def main() -> None:
    # The program takes the first python3 on PATH that suits a subject, and this one has been chosen already.
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    os.execv(executable(), ["kernlaw", *sys.argv[1:]])


if __name__ == "__main__":
    main()
