#include "subjects/protocol/host.hpp"

#include "core/text.hpp"
#include "formulas/library.hpp"
#include "kernlaw/impl.hpp"
#include "runner/cli/commands/commands.hpp"

namespace kernlaw::commands {

int host(const std::string& name, const std::vector<std::string>& formula_texts) {
  if (!formula_texts.empty()) {
    for (formulas::Program& program : formulas::programs_in({"the formulas", join(formula_texts, "")}))
      formulas::register_formula(std::move(program));
  }
  // The checker already runs one host for each core.
  impl::set_threads(1);
  return serve([&] { return open_in_process(name); }) ? 0 : 2;
}

}  // namespace kernlaw::commands
