#include "runner/export/export.hpp"

#include <fmt/format.h>

#include "core/text.hpp"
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

std::string select_lines(std::string_view text, const std::set<std::string_view>& features) {
  std::string selected;
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.starts_with('@')) {
      const std::string_view tag = line.substr(0, line.find(' '));
      if (!features.contains(tag.substr(1))) continue;
      line.remove_prefix(std::min(tag.size() + 1, line.size()));
    }
    selected.append(line).push_back('\n');
  }
  return selected;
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
