#include "runner/export/export.hpp"

#include <fmt/format.h>

#include "core/dtype.hpp"
#include "core/text.hpp"
#include "formulas/reference.hpp"
#include "runner/cli/commands/tools.hpp"
#include "runner/formats/own_files.hpp"

namespace kernlaw::commands {

std::string string_literal(std::string_view text) {
  std::string literal = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') {
      literal.append({'\\', letter});
    } else if (letter < ' ' || letter > '~' || (letter == '?' && literal.back() == '?')) {
      // Two question marks may begin a trigraph.
      literal += fmt::format("\\{:03o}", static_cast<unsigned char>(letter));
    } else {
      literal += letter;
    }
  }
  return literal + '"';
}

std::string wrapped(const std::vector<std::string>& items, std::string_view indent) {
  constexpr std::size_t most_inline = 48;
  constexpr std::size_t width = 96;
  if (std::string flat = join(items, ", "); flat.size() <= most_inline) return flat;
  std::string text;
  std::size_t column = width;
  for (const std::string& item : items) {
    const bool breaks = column + item.size() > width;
    text.append(breaks ? fmt::format("\n{}", indent) : " ").append(item).push_back(',');
    column = (breaks ? 0 : column) + item.size() + 2;
  }
  text.pop_back();
  return text;
}

std::string literal_lines(std::string_view base64, std::string_view indent, std::string_view ending) {
  // C99 promises no more than 4,095 characters in a literal.
  constexpr std::size_t width = 4000;
  std::string text;
  for (std::size_t at = 0; at < base64.size(); at += width)
    text += fmt::format("\n{}\"{}\"{}", indent, base64.substr(at, width), ending);
  return text;
}

Word bits_in_program(Word word, Element element) {
  // A wrong int64 may be past int32, as its poison is.
  const bool is_past_int32 = element == Element::int64 && !(std::abs(float_of(word)) < 0x1p31F);
  return is_past_int32 ? bits_from_word(poison_word, Element::int32) : bits_from_word(word, element);
}

std::string bits_text(Word word, Element element) {
  return fmt::format("0x{:0{}x}", bits_in_program(word, element),
                     2 * std::min<Index>(dtype_of(element).bytes, 4));
}

std::vector<std::pair<std::string_view, std::string>> format_fields(Element element) {
  const DType& format = dtype_of(element);
  std::vector<std::pair<std::string_view, std::string>> fields{{"size", std::to_string(format.bytes)},
                                                               {"is_signed", format.is_signed ? "1" : "0"},
                                                               {"poison", bits_text(poison_word, element)}};
  if (!is_float(element)) return fields;
  fields.insert(fields.end(), {{"exponent_bits", std::to_string(format.exponent_bits)},
                               {"fraction_bits", std::to_string(format.fraction_bits)},
                               {"bias", std::to_string(format.bias())},
                               {"largest", hex(format.largest, element)},
                               {"least_nan", format.has_infinity()
                                                 ? fmt::format("{:#x}", bits_from_word(infinity, element) + 1)
                                                 : hex(quiet_nan, element)}});
  return fields;
}

std::string constant_name(Element element) {
  std::string name(name_of(element));
  for (char& letter : name) letter = static_cast<char>(std::toupper(letter));
  return name;
}

int export_case(const ExportOptions& options) {
  const std::vector<std::string> forms{"c", "python", "npy"};
  if (std::ranges::count(forms, options.form) == 0)
    throw InputError(unknown_name("form", options.form, forms));
  const Counterexample example = read_case_file(options.file, Carried::replaces);
  if (options.form == "npy") {
    const std::string folder = options.out.empty() ? example.law->name + "-npy" : options.out;
    const std::string command = write_arrays(example, folder, options.overwrite);
    fmt::print(
        "wrote {}\nSave your kernel's results there under the names below, and in that folder run:\n  {}\n",
        folder, command);
    return 0;
  }
  if (options.form == "c" && formulas::reference_of(*example.input.operation) != nullptr) {
    throw InputError(
        "this case is of a PyTorch reference, whose kernel takes Python's arguments and gives its "
        "gradients through autograd, so no C program can call it; use --as python or --as npy");
  }
  const Reproducer reproducer = reproducer_of(example);
  const std::string program =
      sealed(options.form == "c" ? c_program(reproducer) : python_program(reproducer));
  if (options.out.empty()) {
    fmt::print("{}", program);
  } else {
    if (!options.overwrite) check_unedited(options.out, "export");
    write_file(options.out, program);
    fmt::print("wrote {}\n", options.out);
  }
  return 0;
}

}  // namespace kernlaw::commands
