// A case as a C99 program: kernlaw/subject.h, then programs/reproducer.c, and then the case's data.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "core/dtype.hpp"
#include "core/text.hpp"
#include "runner/export/export.hpp"
#include "runner/files.hpp"
#include "runner/formats/own_files.hpp"
#include "subjects/c/library.hpp"
#include "subjects/c/nearest_double.hpp"
#include "subjects/files.hpp"

namespace kernlaw::commands {
namespace {

/// C has no empty initialiser.
template <class List>
std::string braced(const List& items, std::string_view suffix = "") {
  if (items.empty()) return "{0}";
  return fmt::format("{{{}{}}}", fmt::join(items, fmt::format("{}, ", suffix)), suffix);
}

template <class List>
std::string list_of(const List& items) {
  return fmt::format("{{{}, (const uint64_t[]){}}}", items.size(), braced(items, "u"));
}

std::string digits_of(const mpz_class& number) {
  return list_of(std::span(mpz_limbs_read(number.get_mpz_t()), mpz_size(number.get_mpz_t())));
}

std::string c_words(const Words& words) {
  if (!words.packed.empty())
    return "{NULL, (const char* const[]){" + literal_lines(words.packed, "    ", ",") + " NULL}}";
  std::vector<std::string> items;
  for (const auto& [word, count] : words.runs) items.push_back(fmt::format("{{{}, {}}}", word, count));
  return items.empty() ? "{NULL, NULL}" : "{(const int64_t[][2]){" + wrapped(items, "    ") + "}, NULL}";
}

std::string tensor_of(const Placed& tensor) {
  return fmt::format("{{NULL, {:#x}, .rank = {}, .cells = {}, .shape = {}, .strides = {}}}",
                     c_dtype(tensor.element), tensor.shape.size(), cell_count(tensor.shape),
                     braced(tensor.shape), braced(tensor.strides));
}

/// An argument's type and the address of its value.
struct CArgument {
  std::size_t step = 0;
  std::size_t next = 0;

  std::string next_tensor() { return fmt::format("&tensors{}[{}]", step, next++); }

  std::string operator()(Index index) const {
    return fmt::format("KERNLAW_INDEX, &(const int64_t){{{}}}", index);
  }
  std::string operator()(Scalar scalar) const {
    return fmt::format("KERNLAW_SCALAR, &(const uint32_t){{{}}}", hex(scalar.word));
  }
  std::string operator()(const Shape& shape) const { return (*this)(Ids(shape.begin(), shape.end())); }
  std::string operator()(const Ids& ids) const {
    return "KERNLAW_LIST, &(const kernlaw_list)" + list_of(ids);
  }
  std::string operator()(const Natural& number) const {
    return "KERNLAW_LIST, &(const kernlaw_list)" + digits_of(number);
  }
  std::string operator()(const Rational& number) const {
    const double size = nearest_double(abs(number));
    return fmt::format("KERNLAW_RATIONAL, &(const kernlaw_rational){{{}{}, {:d},\n    {}, {}}}",
                       number < 0 ? "-" : "", std::isinf(size) ? "HUGE_VAL" : fmt::format("{:.17e}", size),
                       number < 0, digits_of(number.get_num()), digits_of(number.get_den()));
  }
  std::string operator()(const Tensor& /*tensor*/) { return "KERNLAW_TENSOR, " + next_tensor(); }
  std::string operator()(const Tape& tape) {
    std::string entries;
    for (const Entry& entry : tape) {
      const std::string value = next_tensor();
      const std::string grad = entry.grad ? next_tensor() : "NULL";
      const std::string saved = entry.saved.empty() ? "NULL" : fmt::format("&tensors{}[{}]", step, next);
      next += entry.saved.size();
      entries += fmt::format("\n    {{{}, {}, {}, {}, {}, {}}},", list_of(entry.operands),
                             list_of(entry.recorded_shape), value, grad, entry.saved.size(), saved);
    }
    return fmt::format("KERNLAW_TAPE, &(const kernlaw_tape){{{}, {}}}", tape.size(),
                       tape.empty() ? "NULL" : "(const kernlaw_entry[]){" + entries + "}");
  }
};

std::string c_call(const PlacedCall& placed, std::size_t step) {
  const Operation& operation = *placed.call->operation;
  std::string tensors;
  std::string views;
  std::size_t next = 0;
  for (const std::vector<Placed>* list : {&placed.tensors, &placed.results}) {
    for (const Placed& tensor : *list) {
      tensors += fmt::format("  {},\n", tensor_of(tensor));
      views += fmt::format("  {{\"{}\", &{}, {:d}, &tensors{}[{}], {},\n   {}, 0}},\n", tensor.name,
                           constant_name(tensor.element), tensor.role != Placed::Role::input, step, next++,
                           tensor.first, c_words(tensor.words));
    }
  }
  std::string text = fmt::format(
      "static kernlaw_tensor tensors{0}[] = {{\n{1}  {{0}}}};\nstatic view views{0}[] = {{\n{2}  {{0}}}};\n"
      "static const argument arguments{0}[] = {{\n",
      step, tensors, views);
  CArgument argument{step};
  for (std::size_t i = 0; i < operation.parameters.size(); ++i) {
    text += fmt::format("  {{\"{}\", {}}},\n", operation.parameters[i].name,
                        std::visit(argument, placed.call->arguments[i]));
  }
  for (const std::string_view name : operation.results)
    text += fmt::format("  {{\"{}\", KERNLAW_TENSOR, {}}},\n", name, argument.next_tensor());
  return text + "  {0}};\n";
}

std::string answers_text(const Reproducer& reproducer) {
  const PlacedCall& judged = reproducer.calls.back();
  // For each output, the view that holds it unless it moves.
  std::vector<std::size_t> homes;
  for (std::size_t i = 0; i < judged.call->operation->results.size(); ++i)
    homes.push_back(judged.tensors.size() + i);
  for (std::size_t i = 0; i < judged.tensors.size(); ++i) {
    if (judged.tensors[i].role == Placed::Role::updated) homes.push_back(i);
  }
  std::string text = "static const answer answers[] = {\n";
  for (std::size_t i = 0; i < reproducer.right.size(); ++i) {
    const RightTensor& right = reproducer.right[i];
    const bool moves = homes[i] < judged.tensors.size() && judged.tensors[homes[i]].shape != right.shape;
    std::vector<std::string> spans;
    for (const auto& [position, ranges] : right.also) {
      for (const auto& [low, high] : ranges)
        spans.push_back(fmt::format("{{{}, {}, {}}}", position, bits_text(low, right.element),
                                    bits_text(high, right.element)));
    }
    spans.emplace_back("{-1, 0, 0}");
    text += fmt::format("  {{&views{}[{}], {}, .also = (const int64_t[][3]){{{}}}",
                        reproducer.calls.size() - 1, moves ? judged.tensors.size() + i : homes[i],
                        c_words(right.words), wrapped(spans, "    "));
    if (right.second) text += ", .second = " + c_words(*right.second);
    if (right.rejected) text += ", .rejected = " + c_words(*right.rejected);
    if (const std::optional<RightAsAWhole>& whole = right.whole) {
      text += fmt::format(", .truth = {}, .must_be_finite = {}, .most = {{{:.17e}, {:.17e}, {:.17e}}}",
                          c_words(whole->truth), c_words(whole->must_be_finite), whole->most.root_mean_square,
                          whole->most.worst, whole->most.gain);
    }
    text +=
        fmt::format(", .must_claim = {:d}, .input_holds_poison = {:d}}},\n", moves, right.input_holds_poison);
  }
  return text + "  {0}};\n";
}

/// Defines the `kernlaw_case` that programs/reproducer.c declares.
std::string case_definition(const Reproducer& reproducer) {
  std::string text;
  for (const Element element : reproducer.dtypes()) {
    text += fmt::format("static const format {0} = {{\"{1}\", {2:#x}", constant_name(element),
                        name_of(element), c_dtype(element));
    for (const auto& [field, value] : format_fields(element)) text += fmt::format(", .{} = {}", field, value);
    text += "};\n";
  }
  Index bytes = 0;
  std::string steps = "static step steps[] = {\n";
  for (std::size_t step = 0; step < reproducer.calls.size(); ++step) {
    const PlacedCall& placed = reproducer.calls[step];
    text += c_call(placed, step);
    std::vector<std::string> segments;
    for (const auto& [first, count] : placed.segments) {
      segments.push_back(fmt::format("{{{}, {}}}", first, count));
      bytes = std::max(bytes, (first + count) * sizeof(Word));
    }
    steps += fmt::format(
        "  {{\"{}\", &{}, {}, (const int64_t[][2]){{{}}}, {}, views{}, {}, {}, arguments{}, NULL}},\n",
        placed.call->operation->name, constant_name(placed.element), segments.size(),
        wrapped(segments, "    "), c_words(placed.guards), step, placed.tensors.size(), placed.results.size(),
        step);
  }
  std::string kinds;
  for (const Refusal refusal : reproducer.refusals) kinds += fmt::format("{}, ", static_cast<int>(refusal));
  const std::string& subject = reproducer.example.subject;
  const bool is_loadable = is_library(subject) && !subject.starts_with("cmd:");
  return text + steps + "};\n" + answers_text(reproducer) +
         fmt::format(
             "const stored_case kernlaw_case = {{\n  {}, \"{}\", &{}, {}, steps, steps + {},\n"
             "  \"{}\", (const int[]){{{}0}}, .may_refuse = {:d}, .answers = answers}};\n",
             is_loadable ? string_literal(subject) : "NULL", name_of(reproducer.example.failure.kind),
             constant_name(element_of(*reproducer.calls.back().call)), bytes, reproducer.calls.size() - 1,
             kinds.empty() ? "accepted" : fmt::format("refused with {}", name_of(reproducer.refusals[0])),
             kinds, reproducer.may_refuse);
}

}  // namespace

std::string c_program(const Reproducer& reproducer) {
  std::string program = fmt::format(
      "// {} ({})\n"
      "// Build it with your subject's sources:  cc -g -ffp-contract=off THIS.c subject.c && ./a.out\n"
      "// or alone, to load a shared library:    cc -g THIS.c && ./a.out [subject.so]\n",
      export_mark, blank_seal);
  for (const std::string& line : reproducer.notes()) program += "// " + line + "\n";
  program +=
      "// The case is at the end of this file.\n#pragma GCC diagnostic ignored \"-Wunused-function\"\n";
  return program + fmt::format("\n{}\n{}\n// The case.\n{}", subject_file("include/kernlaw/subject.h"),
                               runner_file("export/programs/reproducer.c"), case_definition(reproducer));
}

}  // namespace kernlaw::commands
