"""Keeps the values of our options out of pytest's choice of a rootdir and a settings file.

pytest chooses before it loads plug-ins, so it takes the DIR of `--kernlaw-report DIR` for a folder of tests.
"""

from __future__ import annotations

import inspect
import os
import shlex
from collections.abc import Collection, Iterable

import pytest


def joined(arguments: Iterable[object], options: Collection[str]) -> list[str]:
    """With each of the options and its value as one word."""
    words = map(str, arguments)
    return [f"{word}={next(words, '')}" if word in options else word for word in words]


def was_misled(config: pytest.Config) -> bool:
    from _pytest.config.findpaths import determine_setup

    known = {
        "inifile": config.option.inifilename,
        "override_ini": config.option.override_ini,
        "args": config.option.file_or_dir,
        "rootdir_cmd_arg": config.option.rootdir or None,
        "invocation_dir": config.invocation_params.dir,
    }
    # Each version of pytest takes other ones.
    taken = inspect.signature(determine_setup).parameters
    chosen = determine_setup(**{name: value for name, value in known.items() if name in taken})
    return (chosen[0], chosen[1]) != (config.rootpath, config.inipath)


def run_again_if_misled(config: pytest.Config, options: Collection[str]) -> int | None:
    """The exit status of the run that the user meant, or None if this one is that."""
    arguments = config.invocation_params.args
    added = shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))
    if not any(word in options for word in (*added, *arguments)) or not was_misled(config):
        return None
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTEST_ADDOPTS", shlex.join(joined(added, options)))
        return pytest.main(joined(arguments, options), list(config.invocation_params.plugins or ()))
