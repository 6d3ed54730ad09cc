#pragma once

#include <map>
#include <string>

namespace kernlaw {

/// The processor, the features of it that kernels choose their paths by, and the cores in use.
std::map<std::string, std::string> describe_machine();

}  // namespace kernlaw
