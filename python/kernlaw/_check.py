"""Runs an operation's laws on a kernel."""

from __future__ import annotations

import contextlib
import json
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _context
from ._errors import Nonconformance, NotChecked
from ._isolation.receiving import Loading, ReachedCheck
from ._memory_files import file_with
from ._operation import Operation, operation_of
from ._options import (
    CheckOptions,
    check_arguments,
    module_settings,
    narrowing_arguments,
    reject_unknown,
    several,
)
from ._report import Report
from ._runs import run

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._reference.serving import ReferenceServer

Kernel = Callable[..., object]


def name_of(kernel: Kernel) -> str:
    named = getattr(kernel, "func", kernel)  # That of a partial.
    if isinstance(owner := getattr(named, "__self__", None), type) and named.__name__ == "apply":
        named = owner  # An autograd.Function.
    return re.sub(r"\W", "", getattr(named, "__name__", type(named).__name__), flags=re.ASCII) or "kernel"


@dataclass
class Standard:
    """What a kernel is held to."""

    name: str
    #: The program's options that define it.
    arguments: list[str]
    with_advice: Callable[[str], str]
    reference: ReferenceServer | None = None


class Check:
    def __init__(self, standard: Standard, kernel: Kernel, options: dict[str, Any]) -> None:
        self.standard = standard
        self.kernel = standard.reference.definition.kernel if standard.reference else kernel
        self.kernel_name = name_of(self.kernel)
        self.options = options
        self.settings = module_settings(standard.name, options)
        context = _context.current
        context.count += 1
        kept = options.get("out") or (context.store and context.store / str(context.count))
        self.out = Path(kept).absolute() if kept else None
        self.common = [f"--op={standard.name}", *standard.arguments]
        #: The text of each case file, and why the files could not be written, if they could not.
        self.cases: dict[str, str] = {}
        self.unsaved = ""

    def offering(self, kernel: Kernel) -> dict[str, Any]:
        return {**self.settings, "OPERATIONS": {self.standard.name: kernel}}

    def run(self) -> Report:
        isolate = bool(self.options.get("isolate"))
        # An isolated run keeps its cases apart, or a crash that was saved unshrunk would stay so.
        subject = f"isolated_{self.kernel_name}.py" if isolate else self.kernel_name
        arguments = ["check", *self.common, *check_arguments(self.options), f"--subject={subject}"]
        if self.out:
            arguments.append(f"--{'out' if self.options.get('out') else 'cache'}={self.out}")
        if _context.current.advises_flags:
            arguments.append("--advise-flags")
        if isolate:
            arguments.append(f"--python={sys.executable}")
        output, error = run(arguments, self.offering(self.kernel), isolate, self.standard.reference)
        if error or not output.endswith(b"\n"):
            cause = error.removeprefix("the subject did not start: ")
            no_verdict = NotChecked(cause or "kernlaw ended without a report")
            no_verdict._did_not_start = cause != error
            raise no_verdict
        findings = json.loads(output)
        self.cases, self.unsaved = findings["cases"], findings["unsaved"]
        return Report(findings["report"], findings["page"])

    def arguments_of(self, case: str) -> tuple[Any, ...]:
        """The program lays the case out again, for a kernel that only keeps what it is given."""
        calls: list[tuple[Any, ...]] = [()]

        def keep(*arguments: Any) -> None:
            calls.append(arguments)
            raise NotImplementedError

        vars(keep)["takes_flat_arguments"] = True
        arguments = ["--subject=kernel", *self.common, *narrowing_arguments(self.options)]
        # A limit on the size of files must not cost the failure itself.
        with contextlib.suppress(OSError), file_with(case.encode()) as file:
            run(["replay", file, *arguments], self.offering(keep))
        reference = self.standard.reference
        return reference.definition.users_arguments(calls[-1]) if reference and calls[-1] else calls[-1]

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
        reference = self.standard.reference
        error: Nonconformance | NotChecked
        if report.conforms:
            if not reference or not reference.has_taken_too_few():
                return NotChecked(self.unsaved) if self.unsaved and self.options.get("out") else None
            advice = "That leaves too few to judge. Describe the arguments, or make them valid with prepare=."
            error = NotChecked("\n".join([*reference.reasons_for_no_verdict(), advice]))
        elif failures := report._failures():
            error = Nonconformance(self.standard.with_advice(self.failure_text(report)))
            error.arguments = self.arguments_of(self.cases[failures[0]["counterexample"]["file"]])
        else:
            reasons = [f"{item['operation']}: {item['reason']}" for item in report.data["not_checked"]]
            reasons += report._notes() if report.data["incomplete"] else []
            reasons += reference.reasons_for_no_verdict() if reference else []
            reasons += [line for line in report.data["summary"] if line.startswith(("Note", "Next"))]
            error = NotChecked(
                "\n".join([*dict.fromkeys(reasons), *filter(None, str(report).splitlines()[:2])])
            )
        error.report = report
        return error


def prepared(
    stack: contextlib.ExitStack, op: str | Operation | Kernel, kernel: Kernel, options: dict[str, Any]
) -> Check:
    """The stack must stay open while the check runs."""
    if not callable(op):
        operation = operation_of(op, options.get("formulas", ()))
        formula = stack.enter_context(file_with(operation._formula.encode()))
        arguments = [f"--formulas={formula}"] if operation._formula else []
        return Check(Standard(operation.name, arguments, operation._with_advice), kernel, options)
    from ._reference.definition import define_reference
    from ._reference.serving import ReferenceServer
    from ._reference.untouched import untouched

    if options.get("batch_invariant"):
        raise TypeError(
            "batch_invariant needs a named operation, since a reference does not say what its batch is"
        )
    stack.enter_context(untouched())
    server = ReferenceServer(define_reference(op, kernel, options))
    return Check(Standard(server.definition.name, [], str, server), kernel, server.definition.options)


def checked(op: str | Operation | Kernel, kernel: Kernel, given: dict[str, Any]) -> Report:
    __tracebackhide__ = True
    context = _context.current
    report = None
    error: Exception | None
    title = f"{name_of(op) if callable(op) else getattr(op, 'name', op)} on {name_of(kernel)}"
    with contextlib.ExitStack() as stack:
        try:
            one = prepared(stack, op, kernel, given)
            report = one.run()
            error = one.error_of(report)
        except NotChecked as cause:
            error = cause.with_traceback(None)
    if context.checks is not None:
        verdict = report.data["verdict"] if report and not isinstance(error, NotChecked) else "Not checked"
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


def check(op: str | Operation | Kernel, kernel: Kernel, /, **options: Unpack[CheckOptions]) -> Report:
    """Runs the laws of `op` on `kernel`, on inputs that kernlaw chooses, and returns the report.

    `op` is a PyTorch function or module that does what the kernel should. Both are called with arguments like
    `args` and `kwargs`, and with `backward=True` their gradients are compared too. Or `op` is an operation,
    whose arguments the kernel takes by position, as `kernlaw ops NAME` shows them.

    The kernel runs in this process, unless `isolate` is true. The other keywords are the command's options
    and a module's settings, such as `dtype`, `device`, `allow`, `layouts`, `axes`, `shapes` and `seed`.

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
    dtypes = several(given.get("dtype", [])) or several(given.get("dtypes", []))
    if not callable(op) or len(dtypes) < 2:
        return checked(op, kernel, given)
    # A reference may take other shapes and values in another type.
    given.pop("dtypes", None)
    return Report.of_several([checked(op, kernel, given | {"dtype": dtype}) for dtype in dtypes])
