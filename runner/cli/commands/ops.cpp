#include <fmt/format.h>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "formulas/library.hpp"
#include "runner/cli/commands/commands.hpp"
#include "runner/report/console.hpp"
#include "runner/search/narrowing.hpp"

namespace kernlaw::commands {
namespace {

void print_operation(const Operation& operation) {
  const Signature& signature = signature_of(operation);
  print_text(signature.formula ? formulas::as_written(*signature.formula) + "\n" : show(signature) + "\n\n");
  std::vector<std::string> axes = signature.axes;
  if (const Operand* placed = placed_operand(signature))
    axes.push_back(fmt::format("by their place in {}, such as 0 or -1", placed->name));
  fmt::print("Axes, for --axis and --shape: {}\n", axes.empty() ? "none" : join(axes, ", "));
  std::vector<std::string> others;
  for (const Operand& parameter : signature.parameters) {
    if (!parameter.is_tensor() && parameter.kind != Kind::tape) others.push_back(parameter.name);
  }
  fmt::print("Arguments, for --set: {}\n\n", others.empty() ? "none" : join(others, ", "));
  fmt::print("The laws that --op {} checks:\n", operation.name);
  const Narrowing alone{.operations = {std::string(operation.name)}};
  for (const Law& law : all_laws()) {
    if (is_named(alone, law)) fmt::print("  {}\n    {}\n", law.name, law.says);
  }
}

}  // namespace

int ops(const std::optional<std::string>& name) {
  if (name) {
    print_operation(operation_named(*name));
    return 0;
  }
  for (const Operation* operation : all_operations()) {
    if (is_formula(*operation)) {
      fmt::print("{}\n", formulas::syntax::print_heading(formulas::program_of(*operation).written));
    } else if (!operation->inner) {
      fmt::print("{}\n", show(signature_of(*operation)));
    }
  }
  return 0;
}

}  // namespace kernlaw::commands
