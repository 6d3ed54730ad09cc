#include "runner/commands/export.hpp"

#include <fmt/core.h>

#include "core/text.hpp"
#include "runner/commands/tools.hpp"
#include "runner/files.hpp"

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

void check_exported(const std::filesystem::path& file) {
  std::error_code unknown;
  if (!std::filesystem::exists(file, unknown) || std::filesystem::file_size(file, unknown) == 0) return;
  if (start_of(file, 80).find(export_mark) != std::string::npos) return;
  throw InputError(
      fmt::format("{} exists, and export did not write it; give --out another path", file.string()));
}

int export_case(const ExportOptions& options) {
  const std::vector<std::string> forms{"c", "python", "npy"};
  if (std::ranges::count(forms, options.form) == 0)
    throw InputError(unknown_name("form", options.form, forms));
  const Counterexample example = read_case_file(options.file);
  if (options.form == "npy") {
    const std::string folder = options.out.empty() ? example.law->name + "-npy" : options.out;
    const std::string command = write_arrays(example, folder);
    fmt::print(
        "wrote {}\nSave your kernel's results there under the names below, and in that folder run:\n  {}\n",
        folder, command);
    return 0;
  }
  const Reproducer reproducer = reproducer_of(example);
  const std::string program = options.form == "c" ? c_program(reproducer) : python_program(reproducer);
  if (options.out.empty()) {
    fmt::print("{}", program);
  } else {
    check_exported(options.out);
    write_file(options.out, program);
    fmt::print("wrote {}\n", options.out);
  }
  return 0;
}

}  // namespace kernlaw::commands
