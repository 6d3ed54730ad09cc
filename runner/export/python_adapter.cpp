#include "runner/export/python_adapter.hpp"

#include <fmt/format.h>

#include <sstream>
#include <utility>

#include "subjects/files.hpp"
#include "subjects/python/libraries.hpp"

namespace kernlaw::commands {
namespace {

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

/// An adapter that is a table of FUNCTIONS has no excerpt. Its modules become one, with a namespace of its
/// own.
std::string whole_adapter(const PythonLibrary& library) {
  std::string code;
  for (const std::string& module : library.modules) {
    std::istringstream lines{std::string(host_source(module))};
    for (std::string line; std::getline(lines, line);) {
      if (!line.starts_with("from .") && !line.starts_with("from __future__")) {
        code += line + "\n";
      } else if (line.ends_with('(')) {
        std::getline(lines, line, ')');
      }
    }
  }
  return "ADAPTER = {\"__name__\": __name__}\nexec(r'''" + code +
         "''', ADAPTER)\n"
         "OPERATIONS, ARRAYS = ADAPTER[\"FUNCTIONS\"], ADAPTER.get(\"ARRAYS\", \"numpy\")\n";
}

}  // namespace

std::optional<std::string> adapter_of(const Reproducer& reproducer) {
  const std::string& subject = reproducer.example.subject;
  const PythonLibrary* library = python_library(subject);
  if (library == nullptr) return std::nullopt;
  if (mentions(host_source(library->modules.back()), "FUNCTIONS")) return whole_adapter(*library);
  const bool has_formula = is_formula(*reproducer.calls.back().call->operation);
  const std::size_t colon = subject.find(':');
  const std::string choice =
      colon == std::string::npos
          ? ""
          : fmt::format("choose_{}(\"{}\")\n", has_formula ? "adamw" : "sgd", subject.substr(colon + 1));
  std::string uses = "ARRAYS " + choice;
  for (const PlacedCall& placed : reproducer.calls) uses += fmt::format(" {} ", placed.call->operation->name);
  const auto excerpt_of = [&](const std::string& module) {
    return adapter_excerpt(host_source(module), uses);
  };
  return excerpt_of(library->modules.front()) +
         (has_formula ? "\n" + excerpt_of(library->modules.back()) : "") + choice;
}

}  // namespace kernlaw::commands
