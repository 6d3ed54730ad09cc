#include "formulas/library.hpp"

#include <fmt/format.h>

#include "core/operations.hpp"
#include "core/text.hpp"

namespace kernlaw {

std::string_view formula_file(std::string_view path);

namespace formulas {
namespace {

/// In the order in which they are listed.
constexpr std::array shipped_files{"products.kl",  "softmax.kl", "norms.kl",    "activations.kl",
                                   "attention.kl", "losses.kl",  "training.kl", "serving.kl"};

const std::map<std::string, std::string>& shipped_texts() {
  static const std::map<std::string, std::string> texts = [] {
    std::map<std::string, std::string> registered;
    for (const char* file : shipped_files) {
      for (Program& program :
           programs_in({file, std::string(formula_file(std::string("library/") + file))})) {
        registered[program.name()] = program.text;
        register_formula(std::move(program));
      }
    }
    return registered;
  }();
  return texts;
}

/// The start of the line that holds that byte, or of the comment lines straight above it.
std::size_t start_with_comments(const std::string& text, std::size_t at) {
  const auto line_start = [&](std::size_t inside) {
    return inside == 0 ? 0 : text.rfind('\n', inside - 1) + 1;
  };
  std::size_t start = line_start(at);
  while (start > 0 && text[line_start(start - 1)] == '#') start = line_start(start - 1);
  return start;
}

}  // namespace

const std::map<std::string, syntax::Expression>& library_functions() {
  static const auto bodies = [] {
    std::map<std::string, syntax::Expression> parsed;
    const syntax::Formula file =
        syntax::parse({"functions.kl", std::string(formula_file("functions.kl"))})[0];
    for (const syntax::Statement& function : file.statements) parsed[function.name.text] = function.value;
    return parsed;
  }();
  return bodies;
}

std::vector<Program> programs_in(Source source) {
  const auto shared = std::make_shared<const Source>(std::move(source));
  std::vector<Program> programs;
  for (syntax::Formula& written : syntax::parse(*shared)) {
    if (std::ranges::count(programs, written.name.text, &Program::name) > 0)
      shared->fail(written.name.at,
                   fmt::format("there is already an operation named '{}' here", written.name.text));
    programs.push_back(checked(std::move(written), shared));
  }
  return programs;
}

const Operation& register_formula(Program program) {
  const Operation* earlier = find_operation(program.name());
  if (earlier != nullptr && !is_formula(*earlier)) {
    program.source->fail(
        program.written.name.at,
        fmt::format("{} is an operation of the specification; choose another name", program.name()));
  }
  const auto shared = std::make_shared<const Program>(std::move(program));
  return replace_operation({shared->name(), shared->parameters, shared->results, shared});
}

void register_shipped_formulas() { shipped_texts(); }

bool replaces_shipped(const Program& program) {
  return !program.reference && shipped_texts().contains(program.name()) && !is_shipped(program);
}

bool is_shipped(const Program& program) {
  const auto found = shipped_texts().find(program.name());
  return found != shipped_texts().end() && found->second == program.text;
}

std::string as_written(const Program& program) {
  const std::string& text = program.source->text;
  const std::vector<syntax::Formula> all = syntax::parse(*program.source);
  const auto own = std::ranges::find(all, program.written);
  if (own == all.end()) return program.text;
  const std::size_t start = start_with_comments(text, own->name.at);
  const std::size_t end = own + 1 == all.end() ? text.size() : start_with_comments(text, own[1].name.at);
  std::string lines = text.substr(start, end - start);
  std::erase(lines, '\r');
  return lines.substr(0, lines.find_last_not_of(" \t\n") + 1) + "\n";
}

std::vector<std::string> tensors_of_values(const Program& program) {
  std::vector<std::string> names;
  for (const auto* list : {&program.parameters, &program.results}) {
    for (const Operand& operand : *list) {
      const std::size_t place = program.operand_places.at(operand.name);
      if (operand.is_tensor() && (place >= program.structures.size() || !program.indexed_axis[place]))
        names.push_back(operand.name);
    }
  }
  return names;
}

Program with_type(const Program& program, std::string_view tensor, Element element) {
  syntax::Formula written = program.written;
  for (auto* list : {&written.parameters, &written.results}) {
    for (syntax::Declaration& declared : *list) {
      if (declared.name.text == tensor)
        declared.type = syntax::Text{std::string(name_of(element)), declared.name.at};
    }
  }
  return checked(std::move(written), program.source);
}

}  // namespace formulas
}  // namespace kernlaw
