"""Builds a C subject in a test's folder."""

import subprocess

from conftest import ROOT

HEADERS = ("math", "signal", "stdio", "stdlib", "string", "unistd", "fenv", "kernlaw/subject")

# PROLOGUE runs before the sum, with n its number of cells.
ADD = """
static int add(kernlaw_call* call) {
  const kernlaw_tensor *a = kernlaw_get_tensor(call, "a"), *b = kernlaw_get_tensor(call, "b");
  const kernlaw_tensor* out = kernlaw_get_tensor(call, "out");
  const int64_t n = out->cells;
  PROLOGUE
  for (int64_t i = 0; i < n; ++i) *kernlaw_f32(out, i) = *kernlaw_f32(a, i) + *kernlaw_f32(b, i);
  return KERNLAW_DONE;
}
KERNLAW_SUBJECT(subject) {
  kernlaw_limits* limits = kernlaw_offer(subject, "add", add);
  limits->same_shape = 1;
  limits->validates = 0;
  ENTRY
}
"""


def build(kernlaw, source, *flags, name="subject.so"):
    subprocess.run(
        ["cc", "-O1", "-w", "-shared", "-fPIC", f"-I{ROOT}/subjects/include", *flags]
        + ["-x", "c", "-", "-o", name, "-lm"],
        input="".join(f"#include <{header}.h>\n" for header in HEADERS) + source,
        text=True,
        cwd=kernlaw.folder,
        check=True,
    )
    return name


def build_add(kernlaw, prologue="", entry="", name="subject.so"):
    return build(kernlaw, ADD.replace("PROLOGUE", prologue).replace("ENTRY", entry), name=name)


def check_law(kernlaw, subject, *arguments, status, law="add_cells", cases=40):
    return kernlaw.check("--subject", subject, "--law", law, "--cases", cases, *arguments, status=status)[law]
