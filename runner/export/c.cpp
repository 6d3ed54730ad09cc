// A case as a C99 program. It treats a subject as the host of shared libraries does.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "core/dtype.hpp"
#include "core/text.hpp"
#include "runner/export/c_text.hpp"
#include "runner/export/export.hpp"
#include "runner/formats/own_files.hpp"
#include "subjects/c/library.hpp"
#include "subjects/c/nearest_double.hpp"
#include "subjects/files.hpp"

namespace kernlaw::commands {
namespace {

/// The types and constants of kernlaw/subject.h, one to a line, so that the program needs no header of ours.
std::string subject_declarations() {
  std::string header(subject_file("include/kernlaw/subject.h"));
  for (std::size_t at = 0; (at = header.find("/*", at)) != std::string::npos;)
    header.erase(at, header.find("*/", at) + 2 - at);
  std::string declarations =
      "// From kernlaw/subject.h.\n" + fmt::format("#define KERNLAW_MAX_RANK {}\n", max_rank);
  for (std::size_t at = 0;
       (at = std::min(header.find("\ntypedef ", at), header.find("\nenum ", at))) != std::string::npos;) {
    for (int depth = 0; header.at(++at) != ';' || depth > 0;) {
      const char letter = header[at] == '\n' ? ' ' : header[at];
      depth += letter == '{' ? 1 : letter == '}' ? -1 : 0;
      if (letter != ' ' || declarations.back() != ' ') declarations += letter;
    }
    declarations += ";\n";
  }
  return declarations;
}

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
  return items.empty() ? "{NULL, NULL}" : "{(const run[]){" + wrapped(items, "    ") + "}, NULL}";
}

/// For example KERNLAW_BFLOAT16.
std::string c_name(Element element) {
  std::string name = fmt::format("KERNLAW_{}", name_of(element));
  for (char& letter : name) letter = static_cast<char>(std::toupper(letter));
  return name;
}

std::string tensor_of(const Placed& tensor) {
  const Element element = tensor.element;
  return fmt::format("{{buffer.{} + {}, {}, .rank = {}, .cells = {}, .shape = {}, .strides = {}}}",
                     is_half(element)            ? "halves"
                     : element == Element::int64 ? "integers"
                                                 : "words",
                     tensor.first, c_name(element), tensor.shape.size(), cell_count(tensor.shape),
                     braced(tensor.shape), braced(tensor.strides));
}

/// An argument's type and the address of its value.
struct CArgument {
  const PlacedCall& placed;
  std::size_t step = 0;
  std::size_t next = 0;

  std::string next_tensor() { return fmt::format("&views{}[{}].tensor", step, next++); }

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
      std::vector<std::string> saved;
      while (saved.size() < entry.saved.size()) saved.push_back(tensor_of(placed.tensors[next++]));
      entries += fmt::format("\n    {{{}, {}, {}, {}, {}, {}}},", list_of(entry.operands),
                             list_of(entry.recorded_shape), value, grad, saved.size(),
                             saved.empty() ? "NULL" : "(const kernlaw_tensor[])" + braced(saved));
    }
    return fmt::format("KERNLAW_TAPE, &(const kernlaw_tape){{{}, {}}}", tape.size(),
                       tape.empty() ? "NULL" : "(const kernlaw_entry[]){" + entries + "}");
  }
};

std::string c_call(const PlacedCall& placed, std::size_t step) {
  const Operation& operation = *placed.call->operation;
  std::string text = fmt::format("static view views{}[] = {{\n", step);
  for (const std::vector<Placed>* tensors : {&placed.tensors, &placed.results}) {
    for (const Placed& tensor : *tensors) {
      text += fmt::format("  {{\"{}\", {:d}, {},\n   {}, 0}},\n", tensor.name,
                          tensor.role != Placed::Role::input, tensor_of(tensor), c_words(tensor.words));
    }
  }
  text += fmt::format("  {{0}}}};\nstatic const argument arguments{}[] = {{\n", step);
  CArgument argument{placed, step};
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
        spans.push_back(
            fmt::format("{{{}, {}}}", position,
                        is_nan(low) ? "QUIET_NAN, 0"
                                    : hex(low, reproducer.element) + ", " + hex(high, reproducer.element)));
    }
    spans.emplace_back("{-1, 0, 0}");
    text += fmt::format("  {{&views{}[{}], {:d}, {}, {}, {}, (const span[]){{{}}}}},\n",
                        reproducer.calls.size() - 1, moves ? judged.tensors.size() + i : homes[i], moves,
                        c_words(right.words), c_words(right.second.value_or(Words{})),
                        c_words(right.rejected.value_or(Words{})), wrapped(spans, "    "));
  }
  std::string kinds;
  for (const Refusal refusal : reproducer.refusals) kinds += fmt::format("{}, ", static_cast<int>(refusal));
  return text +
         fmt::format(
             "  {{0}}}};\nstatic const int refusals[] = {{{}0}};\nstatic const char verdict[] = \"{}\";\n",
             kinds,
             kinds.empty() ? "accepted" : fmt::format("refused with {}", name_of(reproducer.refusals[0])));
}

}  // namespace

std::string c_program(const Reproducer& reproducer) {
  const std::string& subject = reproducer.example.subject;
  std::string program = fmt::format("// {} ({})\n{}", export_mark, blank_seal, c_text::usage);
  for (const std::string& line : reproducer.notes()) program += "// " + line + "\n";
  program += select_lines(c_text::includes, reproducer.features()) + subject_declarations();
  program += c_text::types;
  std::vector<std::string> constants;
  for (const auto& [name, value] : reproducer.constants())
    constants.push_back(fmt::format("{} = {}", name, value));
  program += "enum { " + join(constants, ", ") + " };\n\n";
  const bool is_loadable = is_library(subject) && !subject.starts_with("cmd:");
  program +=
      fmt::format("static const char* const library = {};\n", is_loadable ? string_literal(subject) : "NULL");
  Index bytes = 0;
  for (const PlacedCall& placed : reproducer.calls)
    bytes = std::max(bytes, placed.buffer_cells * format_of(placed.element).bytes);
  program += fmt::format(
      "typedef union {{ uint32_t words[{}]; uint16_t halves[{}]; int64_t integers[{}]; }} memory;\n"
      "static memory buffer __attribute__((aligned(256))), before;\n",
      bytes / sizeof(Word), bytes / sizeof(HalfBits), bytes / sizeof(std::int64_t));
  const Element taken = element_of(*reproducer.calls.back().call);
  program += fmt::format("static const int run_type = {};\nstatic const char run_type_name[] = \"{}\";\n",
                         c_name(taken), name_of(taken));
  std::string steps = "// The last call is judged.\nstatic const step steps[] = {\n";
  for (std::size_t step = 0; step < reproducer.calls.size(); ++step) {
    const PlacedCall& placed = reproducer.calls[step];
    program += c_call(placed, step);
    steps += fmt::format("  {{\"{0}\", {5}, {{{6}, {7}}}, {8}, {1}, views{2}, {3}, {4}, arguments{2}}},\n",
                         placed.call->operation->name, placed.buffer_cells, step, placed.tensors.size(),
                         placed.results.size(), c_name(placed.element), hex(guard_word, placed.element),
                         hex(result_guard_word, placed.element), placed.results_from);
  }
  return program + steps + "};\n" + answers_text(reproducer) +
         select_lines(c_text::harness, reproducer.features());
}

}  // namespace kernlaw::commands
