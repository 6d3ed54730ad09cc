"""Runs an operation's laws on a kernel."""

from __future__ import annotations

import contextlib
import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _context
from ._errors import Nonconformance, NotChecked
from ._isolation.receiving import Loading, ReachedCheck
from ._memory_files import file_with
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
    def __init__(self, operation: Operation, kernel: Kernel, options: dict[str, Any], formula: str) -> None:
        """`formula` is the path of a file with the operation's formula."""
        self.operation = operation
        self.kernel = kernel
        self.options = options
        self.settings = module_settings(operation.name, options)
        context = _context.current
        context.count += 1
        kept = options.get("out") or (context.store and context.store / str(context.count))
        self.out = Path(kept).absolute() if kept else None
        self.common = [f"--op={operation.name}", *([f"--formulas={formula}"] if operation._formula else [])]
        #: The text of each case file, and why the files could not be written, if they could not.
        self.cases: dict[str, str] = {}
        self.unsaved = ""

    def offering(self, kernel: Kernel) -> dict[str, Any]:
        return {**self.settings, "OPERATIONS": {self.operation.name: kernel}}

    def run(self) -> Report:
        isolate = bool(self.options.get("isolate"))
        # An isolated run keeps its cases apart, or a crash that was saved unshrunk would stay so.
        subject = f"isolated_{name_of(self.kernel)}.py" if isolate else name_of(self.kernel)
        arguments = ["check", *self.common, *check_arguments(self.options), f"--subject={subject}"]
        if self.out:
            arguments.append(f"--{'out' if self.options.get('out') else 'cache'}={self.out}")
        if isolate:
            arguments.append(f"--python={sys.executable}")
        output, error = run(arguments, self.offering(self.kernel), isolate)
        if error or not output.endswith(b"\n"):
            cause = error.removeprefix("the subject did not start: ")
            raise NotChecked(cause or "kernlaw ended without a report")
        findings = json.loads(output)
        self.cases, self.unsaved = findings["cases"], findings["unsaved"]
        return Report(findings["report"], findings["page"])

    def arguments_of(self, case: str) -> tuple[Any, ...]:
        """The program lays the case out again, for a kernel that only keeps what it is given."""
        calls: list[tuple[Any, ...]] = [()]

        def keep(*arguments: Any) -> None:
            calls.append(arguments)
            raise NotImplementedError

        arguments = ["--subject=kernel", *self.common, *narrowing_arguments(self.options)]
        # A limit on the size of files must not cost the failure itself.
        with contextlib.suppress(OSError), file_with(case.encode()) as file:
            run(["replay", file, *arguments], self.offering(keep))
        return calls[-1]

    def failure_text(self, report: Report) -> str:
        first, *others = report._failures()
        example = first["counterexample"]
        lines = [line for line in example["text"].splitlines() if not line.startswith("  law:")]
        lines[0] = re.sub(r" on isolated_(\w+)\.py:", r" on \1:", lines[0])
        if first["status"] == "flaky":
            lines.append("  It did not fail again, so this is the case as it was first seen.")
        if self.unsaved:
            lines.append(f"  case:    not saved: {self.unsaved}")
        elif self.out:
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
            return NotChecked(self.unsaved) if self.unsaved and self.options.get("out") else None
        error: Nonconformance | NotChecked
        if failures := report._failures():
            error = Nonconformance(self.operation._with_advice(self.failure_text(report)))
            error.arguments = self.arguments_of(self.cases[failures[0]["counterexample"]["file"]])
        else:
            reasons = [f"{item['operation']}: {item['reason']}" for item in report.data["not_checked"]]
            reasons += report._notes() if report.data["incomplete"] else []
            reasons += [line for line in report.data["summary"] if line.startswith("Next")]
            error = NotChecked(
                "\n".join([*dict.fromkeys(reasons), *filter(None, str(report).splitlines()[:2])])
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
    if Loading.is_under_way:
        raise ReachedCheck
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
    with file_with(operation._formula.encode()) as formula:
        one = Check(operation, kernel, given, formula)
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
                "page": report.html if report and context.wants_pages else "",
                "left_out": report._left_out() if report and not error else "",
            }
        )
    if error:
        raise error
    assert report is not None
    return report
