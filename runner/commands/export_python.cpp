// A case as a Python program. It treats a module as the Python host does.
#include <fmt/format.h>

#include <utility>

#include "core/text.hpp"
#include "runner/commands/export.hpp"
#include "subjects/files.hpp"

namespace kernlaw::commands {
namespace {

constexpr std::string_view preamble = R"(from __future__ import annotations

@hang import faulthandler
import os
import sys
import traceback
import types
from collections import namedtuple
@rational from fractions import Fraction


def cannot_run(kind, error, trace):
    """Python's own status for an uncaught error is 1, which here means that the kernel is wrong."""
    if isinstance(error, ModuleNotFoundError):
        print(f"this program needs {error.name}, which {sys.executable} does not have", file=sys.stderr)
    else:
        traceback.print_exception(kind, error, trace)
        print("this program could not run, so the kernel was not judged", file=sys.stderr)
    sys.exit(2)


sys.excepthook = cannot_run

import numpy as np

# A call's tensors lie in one buffer of guard words, aligned to 256 bytes. Places and strides count cells.
Call = namedtuple("Call", "operation buffer_cells arguments results")
View = namedtuple("View", "name writable first shape strides words")
@tape Node = namedtuple("Node", "operands value grad")
Right = namedtuple("Right", "name shape words also")
GUARD, POISON = 0x7fa5a5a5, 0x7f9badd1
ANY_NAN = (0x7fc00000, 0x7fc00000)


def f32(word):
    return np.array([word], np.uint32).view(np.float32)[0]


)";

constexpr std::string_view harness = R"python(

class Wrong(Exception):
    pass


def show(word):
    return f"{f32(word)!s} (0x{int(word):08x})"


def places(view):
    at = np.array([] if 0 in view.shape else [view.first], np.int64)
    for extent, stride in zip(view.shape, view.strides) if at.size else ():
        at = (at[:, None] + stride * np.arange(extent)).ravel()
    return at


def make_call(module, call):
    """Gives what the kernel raised, its answers, and a complaint about what else it wrote."""
    views = [view for view in call.arguments if isinstance(view, View)] + call.results
@tape     nodes = next((argument for argument in call.arguments if isinstance(argument, list)), [])
@tape     views += [view for node in nodes for view in (node.value, node.grad) if view]
    room = np.full(call.buffer_cells + 64, GUARD, np.uint32)
    words = room[-room.ctypes.data % 256 // 4 :][: call.buffer_cells]
    for view in views:
        words[places(view)] = np.array(view.words, np.uint32)
    before, floats, torch = words.copy(), words.view(np.float32), None
    if getattr(module, "ARRAYS", "numpy") == "torch":
        import torch

        memory = torch.from_numpy(floats).to(getattr(module, "DEVICE", "cpu"))

    def given(argument):
@tape         if isinstance(argument, list):
@tape             return tape
        if not isinstance(argument, View):
            return argument
        _, _, first, shape, strides, _ = argument
        if 0 in shape:
            return memory.new_empty(shape) if torch else np.ndarray(shape, np.float32, floats, 4 * first)
        if not torch:
            return np.ndarray(shape, np.float32, floats, 4 * first, [4 * stride for stride in strides])
        strides = [abs(stride) if extent == 1 else stride for extent, stride in zip(shape, strides)]
        return memory.new_empty(0).set_(memory.untyped_storage(), first, shape, strides)

@tape     tape = [types.SimpleNamespace(operands=n.operands, value=given(n.value), grad=given(n.grad)) for n in nodes]
@tape     slots = [(entry, entry.operands, entry.grad) for entry in tape]
    kernel = getattr(module, call.operation)
    arguments, outs = list(map(given, call.arguments)), tuple(map(given, call.results))
    raised, answers, complaint = None, outs, None
    fills_out = bool(outs) and has_out(kernel)
    try:
        if fills_out:
            kernel(*arguments, out=outs if len(outs) > 1 else outs[0])
        else:
            returned = kernel(*arguments)
            answers = returned if len(outs) > 1 else (returned,)
    except (Exception, SystemExit) as error:
        raised = error
    if torch:
        floats[:] = memory.cpu().numpy()
    if not outs:
        answers = tuple(floats[places(v)].reshape(v.shape) if 0 not in v.shape else given(v) for v in views if v.writable)
@tape     if nodes:
@tape         answers = tuple(entry.value for entry, _, _ in slots)
@tape         kept = [a is entry and a.operands == ids and a.grad is grad for a, (entry, ids, grad) in zip(tape, slots)]
@tape         if len(tape) != len(slots) or not all(kept):
@tape             complaint = "the tape's list, operands or gradients were replaced"

    changed = words != before
    for view in views:
        changed[places(view)] &= not view.writable
    for at in np.flatnonzero(changed)[:1]:
        view = min(views, key=lambda view: np.abs(places(view) - at).min(initial=len(words)))
        what = "the input was changed" if at in places(view) else "a guard was overwritten"
        complaint = f"{what}: {at - view.first:+} cells from {view.name} is {show(words[at])}, and was {show(before[at])}"
    return raised, answers, complaint


def has_out(kernel):
    import inspect

    try:
        return "out" in inspect.signature(kernel).parameters
    except (TypeError, ValueError):
        return False


def compare(answer, right):
    if str(getattr(answer, "dtype", "")) not in ("float32", "torch.float32"):
        raise Wrong(f"{right.name} is {getattr(answer, 'dtype', type(answer))}, and should be a float32 array")
    if tuple(answer.shape) != right.shape:
        raise Wrong(f"{right.name} has shape {list(answer.shape)}, and should have {list(right.shape)}")
    if not right.words:
        return
    got = np.array(answer.detach().cpu().numpy() if hasattr(answer, "detach") else answer).ravel().view(np.uint32)

    def passes(word, span):
        return word != POISON and np.isnan(f32(word)) if span == ANY_NAN else span[0] <= word <= span[1]

    differ = np.flatnonzero(got != np.array(right.words, np.uint32))
    wrong = [i for i in differ if not any(passes(int(got[i]), span) for span in right.also.get(i, ()))]
    for i in wrong[:1]:
        where = [int(k) for k in np.unravel_index(i, right.shape)] if right.shape else ""
        found = "was never written" if got[i] == POISON else f"is {show(got[i])}"
        count = f"wrong cells: {len(wrong)} of {len(got)}"
        raise Wrong(f"{right.name}{where} {found}, and should be {show(right.words[i])}\n{count}")


@changed-mode def float_mode(one=1.0, small=2.0**-60, least=sys.float_info.min):
@changed-mode     return one + small > one, -one - small < -one, one - small < one, least * 0.5 * 2.0 == least
@changed-mode
@changed-mode
def judge(module):
@before     for call in CALLS[:-1]:
@before         if hasattr(module, call.operation):
@before             make_call(module, call)
@changed-mode     mode = float_mode()
@hang     faulthandler.dump_traceback_later(10, exit=True)
    raised, answers, complaint = make_call(module, CALLS[-1])
@changed-mode     if float_mode() != mode:
@changed-mode         raise Wrong("the floating-point mode was left changed")
    if isinstance(raised, NotImplementedError):
        raise raised
    refusing = isinstance(raised, (ValueError, IndexError, RuntimeError, AssertionError))
    refused = hasattr(raised, "kind") or (refusing and not isinstance(raised, RecursionError))
    kind = getattr(raised, "kind", None)
    trace = "".join(traceback.format_exception(type(raised), raised, raised.__traceback__)) if raised else ""
    if raised and not refused:
        raise Wrong(f"{trace}the kernel failed")
    if complaint:
        raise Wrong(complaint)
@may-refuse     if refused:
@may-refuse         return print("the call was refused, which the freedom refuse-unusual permits")
    if refused != bool(REFUSALS) or kind not in (None, *REFUSALS):
        did = "accepted" if not refused else f"refused with {kind}" if kind else "refused"
        raise Wrong(f"{trace}the call was {did}, and should be " + (f"refused with {REFUSALS[0]}" if REFUSALS else "accepted"))
    if RIGHT and not (isinstance(answers, tuple) and len(answers) == len(RIGHT)):
        raise Wrong(f"the result should be a tuple of {len(RIGHT)}")
    for answer, right in zip(answers, RIGHT):
        compare(answer, right)


def load(path):
    module = sys.modules["subject"] = types.ModuleType("subject")
    module.__file__ = os.path.abspath(path)
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    sys.argv = [module.__file__]
    with open(path, "rb") as file:
        exec(compile(file.read(), module.__file__, "exec", dont_inherit=True), vars(module))
    return module


def main():
    path = sys.argv[1] if len(sys.argv) > 1 else SUBJECT
    if path is None:
        print(f"usage: {sys.argv[0]} MODULE.py", file=sys.stderr)
        return 2
@crash     # To debug the crash in this process, remove these lines.
@crash     reader, writer = os.pipe()
@crash     if os.fork():
@crash         os.close(writer)
@crash         ending = os.waitstatus_to_exitcode(os.wait()[1])
@crash         if os.read(reader, 1):
@crash             return ending
@crash         print(f"the kernel ended the process, with {'signal' if ending < 0 else 'status'} {abs(ending)}")
@crash         return 1
    np.seterr(all="ignore")
    try:
@adapter         judge(load(path) if path else sys.modules[__name__])
@module         judge(load(path))
    except Wrong as wrong:
        print(wrong)
        return 1
    except (Exception, SystemExit):
        traceback.print_exc()
        print("the kernel could not be called, or declined the case", file=sys.stderr)
        return 2
@crash     finally:
@crash         os.write(writer, b".")
    print("the kernel is right on this case")
    return 0


if __name__ == "__main__":
    sys.exit(main())
)python";

template <class List>
std::string tuple_of(const List& items) {
  return fmt::format("({}{})", fmt::join(items, ", "), items.size() == 1 ? "," : "");
}

std::string words_of(const std::vector<std::pair<Word, Index>>& runs) {
  std::vector<std::string> items;
  for (const auto& [word, count] : runs) {
    const std::string text = word == poison_word ? "POISON" : hex(word);
    items.push_back(count == 1 ? text : fmt::format("*[{}] * {}", text, count));
  }
  return "[" + wrapped(items, "            ") + "]";
}

std::string view_of(const Placed& tensor) {
  return fmt::format("View(\"{}\", {}, first={}, shape={}, strides={}, words={})", tensor.name,
                     tensor.role == Placed::Role::input ? "False" : "True", tensor.first,
                     tuple_of(tensor.shape), tuple_of(tensor.strides), words_of(tensor.runs));
}

struct ArgumentText {
  std::vector<Placed>::const_iterator next;
  bool is_flag = false;

  std::string operator()(Index index) const {
    return !is_flag ? std::to_string(index) : index != 0 ? "True" : "False";
  }
  std::string operator()(Scalar scalar) const { return "f32(" + hex(scalar.word) + ")"; }
  std::string operator()(const Shape& shape) const { return tuple_of(shape); }
  std::string operator()(const Ids& ids) const { return tuple_of(ids); }
  std::string operator()(const Natural& number) const { return number.get_str(); }
  std::string operator()(const Rational& number) const {
    return fmt::format("Fraction({}, {})", number.get_num().get_str(), number.get_den().get_str());
  }
  std::string operator()(const Tensor& /*tensor*/) { return view_of(*next++); }
  std::string operator()(const Tape& tape) {
    std::string text = "[\n";
    for (const Entry& entry : tape) {
      text += fmt::format("            Node({}, {},\n", tuple_of(entry.operands), view_of(*next++));
      text += fmt::format("                 {}),\n", entry.grad ? view_of(*next++) : "None");
      next += std::ssize(entry.saved);
    }
    return text + "        ]";
  }
};

std::string call_text(const PlacedCall& placed) {
  const Operation& operation = *placed.call->operation;
  std::string text = fmt::format("    Call(\"{}\", {}, [\n", operation.name, placed.buffer_cells);
  ArgumentText argument{placed.tensors.begin()};
  for (std::size_t i = 0; i < operation.parameters.size(); ++i) {
    const Parameter& parameter = operation.parameters[i];
    const Value& value = placed.call->arguments[i];
    argument.is_flag = parameter.kind == Kind::flag;
    const bool names_itself = std::holds_alternative<Tensor>(value) || std::holds_alternative<Tape>(value);
    text += fmt::format("        {},{}\n", std::visit(argument, value),
                        names_itself ? "" : fmt::format("  # {}", parameter.name));
  }
  text += "    ], results=[";
  // A tape's values are assigned, so they need no room of their own.
  for (std::size_t i = 0; i < operation.results.size(); ++i)
    text += fmt::format("\n        {},{}", view_of(placed.results[i]),
                        i + 1 == operation.results.size() ? "\n    " : "");
  return text + "]),\n";
}

std::string right_text(const RightTensor& right) {
  std::vector<std::string> cells;
  for (const auto& [position, ranges] : right.also) {
    std::vector<std::string> spans;
    for (const auto& [low, high] : ranges)
      spans.push_back(is_nan(low) ? "ANY_NAN" : fmt::format("({}, {})", hex(low), hex(high)));
    cells.push_back(fmt::format("{}: [{}]", position, join(spans, ", ")));
  }
  return fmt::format("    Right(\"{}\", shape={}, words={}, also={{{}}}),\n", right.name,
                     tuple_of(right.shape), words_of(right.runs), wrapped(cells, "        "));
}

bool is_name_letter(unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; }

/// Whether the code has the name, other than as an attribute or as part of a longer one.
bool mentions(std::string_view code, std::string_view name) {
  for (std::size_t at = code.find(name); at != std::string_view::npos; at = code.find(name, at + 1)) {
    const std::size_t end = at + name.size();
    const bool starts = at == 0 || (!is_name_letter(code[at - 1]) && code[at - 1] != '.');
    if (starts && (end == code.size() || !is_name_letter(code[end]))) return true;
  }
  return false;
}

/// The imports of a shipped adapter, and those of its definitions that the code in `uses` leads to.
std::string adapter_excerpt(std::string_view source, std::string uses) {
  struct Statement {
    std::string_view text;
    bool kept = false;
  };
  std::vector<Statement> statements;
  for (std::size_t start = 0, end = 0; start < source.size(); start = end) {
    do {
      end = std::min(source.find('\n', end), source.size() - 1) + 1;
    } while (end < source.size() && !is_name_letter(source[end]));
    const std::string_view text = source.substr(start, end - start);
    const bool is_import = text.starts_with("import ") || text.starts_with("from ");
    statements.push_back({text, is_import && !mentions(text, "__future__")});
  }
  for (bool grew = true; std::exchange(grew, false);) {
    for (Statement& statement : statements) {
      const std::string_view text = statement.text;
      const std::string_view head = text.substr(text.starts_with("def ") ? 4 : 0);
      const std::string_view name(head.begin(), std::ranges::find_if_not(head, is_name_letter));
      const bool defines = text.starts_with("def ") || head.substr(name.size()).starts_with(" = ");
      if (statement.kept || !defines || !mentions(uses, name)) continue;
      uses += text;
      statement.kept = grew = true;
    }
  }
  std::string kept;
  for (const Statement& statement : statements) kept += statement.kept ? statement.text : "";
  return kept.substr(0, kept.find_last_not_of('\n') + 1) + "\n";
}

std::optional<std::string> adapter_of(const Reproducer& reproducer) {
  const std::string& subject = reproducer.example.subject;
  const std::set<std::string> shipped{"numpy", "torch", "torch:foreach", "torch:fused"};
  if (!shipped.contains(subject)) return std::nullopt;
  const std::string library = subject.substr(0, subject.find(':'));
  const std::string choice =
      subject == library ? "" : fmt::format("choose_sgd(\"{}\")\n", subject.substr(library.size() + 1));
  std::string uses = "ARRAYS " + choice;
  for (const PlacedCall& placed : reproducer.calls) uses += fmt::format(" {} ", placed.call->operation->name);
  return adapter_excerpt(subject_file("python/" + library + "_adapter.py"), uses) + choice;
}

}  // namespace

std::string python_program(const Reproducer& reproducer) {
  const std::string& subject = reproducer.example.subject;
  const std::optional<std::string> adapter = adapter_of(reproducer);
  std::set<std::string_view> features = reproducer.features();
  features.insert(adapter ? "adapter" : "module");

  // Python looks for an encoding in the first two lines, so no text of the user's is there.
  std::string program = fmt::format("# {}\n# Run it with: python3 THIS.py [MODULE.py]\n", export_mark);
  for (const std::string& line : reproducer.notes()) program += "# " + line + "\n";
  program += select_lines(preamble, features);
  if (adapter) program += "# How kernlaw calls the library.\n" + *adapter + "\n\n";
  const bool is_module = subject.ends_with(".py") && !subject.starts_with("cmd:");
  program += fmt::format("SUBJECT = {}\n", adapter     ? "\"\"  # The functions above."
                                           : is_module ? "os.fsdecode(b" + string_literal(subject) + ")"
                                                       : "None");
  program += reproducer.calls.size() > 1 ? "# The last call is judged.\nCALLS = [\n" : "CALLS = [\n";
  for (const PlacedCall& call : reproducer.calls) program += call_text(call);
  std::vector<std::string> refusals;
  for (const Refusal refusal : reproducer.refusals) refusals.push_back(string_literal(name_of(refusal)));
  program += "]\n# If there are any, the call must be refused, with one of these kinds or with none.\n";
  program += "REFUSALS = [" + join(refusals, ", ") + "]\nRIGHT = [\n";
  for (const RightTensor& right : reproducer.right) program += right_text(right);
  return program + "]\n" + select_lines(harness, features);
}

}  // namespace kernlaw::commands
