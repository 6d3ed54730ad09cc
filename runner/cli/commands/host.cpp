#include "subjects/protocol/host.hpp"

#include "kernlaw/impl.hpp"
#include "runner/cli/commands/commands.hpp"

namespace kernlaw::commands {

int host(const std::string& name) {
  // The checker already runs one host for each core.
  impl::set_threads(1);
  return serve([&] { return open_in_process(name); }) ? 0 : 2;
}

}  // namespace kernlaw::commands
