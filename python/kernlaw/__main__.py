"""The `kernlaw` command of an installed package."""

import os
import sys

from ._program import executable


def main() -> None:
    if sys.argv[1:2] == ["grade"]:
        from ._grade import command

        command.main(sys.argv[2:])
    # The program takes the first python3 on PATH that suits a subject, and this one has been chosen already.
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    os.execv(executable(), ["kernlaw", *sys.argv[1:]])


if __name__ == "__main__":
    main()
