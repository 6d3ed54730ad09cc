"""Runs an operation's laws on a kernel."""

from __future__ import annotations

import contextlib
import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _context
from ._errors import Nonconformance, NotChecked, in_keywords
from ._isolation import subject_text
from ._operation import Operation, operation_of
from ._options import CheckOptions, check_arguments, module_settings, narrowing_arguments, reject_unknown
from ._report import Report
from ._runs import run

if TYPE_CHECKING:
    from typing_extensions import Unpack

Kernel = Callable[..., object]


def name_of(kernel: Kernel) -> str:
    named = getattr(kernel, "func", kernel)  # That of a partial.
    return re.sub(r"\W", "", getattr(named, "__name__", type(named).__name__), flags=re.ASCII) or "kernel"


class Check:
    def __init__(self, operation: Operation, kernel: Kernel, options: dict[str, Any], scratch: Path) -> None:
        self.operation = operation
        self.kernel = kernel
        self.options = options
        self.scratch = scratch
        self.settings = module_settings(operation.name, options)
        context = _context.current
        context.count += 1
        kept = options.get("out") or (context.store and context.store / str(context.count))
        self.is_kept = bool(kept)
        self.out = Path(kept or scratch / "out").absolute()
        self.common = [f"--op={operation.name}"]
        if operation._formula:
            (scratch / f"{operation.name}.kl").write_text(operation._formula, encoding="utf-8")
            self.common.append(f"--formulas={scratch / f'{operation.name}.kl'}")

    def offering(self, kernel: Kernel) -> dict[str, Any]:
        return {**self.settings, "OPERATIONS": {self.operation.name: kernel}}

    def run(self) -> Report:
        arguments = ["check", *self.common, *check_arguments(self.options), f"--out={self.out}"]
        variables = self.offering(self.kernel)
        if self.options.get("isolate"):
            module = self.scratch / f"isolated_{name_of(self.kernel)}.py"
            module.write_text(subject_text(variables), encoding="ascii")
            error = run([*arguments, f"--subject={module}", f"--python={sys.executable}"], None, -1)
        else:
            error = run(
                [*arguments, f"--subject={name_of(self.kernel)}"], variables, _context.current.terminal
            )
        # The program sets an earlier report aside before anything else.
        if error or not (self.out / "report.json").exists():
            cause = error.removeprefix("the subject did not start: ").replace(f"{self.scratch}/", "")
            raise NotChecked(in_keywords(cause) or "kernlaw ended without a report")
        return Report(self.out)

    def arguments_of(self, case: Path) -> tuple[Any, ...]:
        """The program lays the case out again, for a kernel that only keeps what it is given."""
        calls: list[tuple[Any, ...]] = [()]

        def keep(*arguments: Any) -> None:
            calls.append(arguments)
            raise NotImplementedError

        arguments = [
            "replay",
            str(case),
            "--subject=kernel",
            *self.common,
            *narrowing_arguments(self.options),
        ]
        run(arguments, self.offering(keep), _context.current.terminal)
        return calls[-1]

    def failure_text(self, report: Report) -> str:
        first, *others = report._failures()
        example = first["counterexample"]
        lines = [line for line in example["text"].splitlines() if not line.startswith("  law:")]
        lines[0] = lines[0].replace(f"{self.scratch}/isolated_", "").replace(".py:", ":")
        if first["status"] == "flaky":
            lines.append("  It did not fail again, so this is the case as it was first seen.")
        if self.is_kept:
            lines.append(f"  case:    {self.out / example['file']}")
        if others:
            lines.append("Also failed: " + ", ".join(f"{law['name']}[{law['dtype']}]" for law in others))
        lines += [note for note in report._notes() if note.startswith("Every failure")]
        got_numpy = self.settings["ARRAYS"] == "numpy" and "arrays" not in self.options
        if got_numpy and "torch" in sys.modules and example["kind"] == "error":
            lines.append(
                'The kernel was given NumPy arrays. For tensors, add arrays="torch" or a torch dtype.'
            )
        if self.options.get("seed", 1) != 1:
            lines.append(f"The seed was {report.data['seed']}.")
        return "\n".join(lines)

    def error_of(self, report: Report) -> Nonconformance | NotChecked | None:
        if report.conforms:
            return None
        error: Nonconformance | NotChecked
        if failures := report._failures():
            error = Nonconformance(self.operation._with_advice(self.failure_text(report)))
            error.arguments = self.arguments_of(self.out / failures[0]["counterexample"]["file"])
        else:
            reasons = [f"{item['operation']}: {item['reason']}" for item in report.data["not_checked"]]
            reasons += [line for line in report.data["summary"] if line.startswith("Next")]
            error = NotChecked(
                in_keywords("\n".join([*dict.fromkeys(reasons), *filter(None, str(report).splitlines()[:2])]))
            )
        error.report = report
        return error


def check(op: str | Operation, kernel: Kernel, /, **options: Unpack[CheckOptions]) -> Report:
    """Runs the laws of `op` on `kernel`, on inputs that kernlaw chooses, and returns the report.

    The kernel takes the operation's arguments by position, as `kernlaw ops NAME` shows them. It runs in this
    process, unless `isolate` is true. The keywords are the command's options and a module's settings, such as
    `dtype`, `device`, `allow`, `layouts`, `axes`, `shapes`, `set`, `cases` and `seed`.

    Raises Nonconformance, with the shrunk case, if the kernel is wrong, or NotChecked if there is no verdict.
    """
    __tracebackhide__ = True
    reject_unknown("check", options, CheckOptions.__annotations__)
    if not callable(kernel):
        raise TypeError(
            f"check takes a kernel to call, not {type(kernel).__name__}; assert_conforms takes a result"
        )
    context = _context.current
    given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    if "cases" in context.options:
        given.pop("time", None)
    given |= context.options
    operation = operation_of(op, given.get("formulas", ()))
    report = None
    error: Exception | None
    with contextlib.ExitStack() as stack:
        scratch = Path(tempfile.mkdtemp(prefix="kernlaw-"))
        stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        one = Check(operation, kernel, given, scratch)
        try:
            report = one.run()
            error = one.error_of(report)
        except NotChecked as cause:
            error = cause.with_traceback(None)
    if context.checks is not None:
        verdict = report.data["verdict"] if report and not isinstance(error, NotChecked) else "Not checked"
        title = f"{operation.name} on {name_of(kernel)}"
        context.checks.append(
            {
                "title": title,
                "verdict": verdict,
                "text": str(error or report),
                "page": report.html if report else "",
            }
        )
    if error:
        raise error
    assert report is not None
    return report
